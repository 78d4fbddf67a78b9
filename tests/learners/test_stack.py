from itertools import product

import numpy as np
import pytest
import torch
from helpers import KINDS, task
from torch.nn import functional

from raystab.config import Search
from raystab.learners import catalogue
from raystab.learners.losses import loss
from raystab.learners.nets.attribution import attribute_stack
from raystab.learners.nets.fused import elements
from raystab.learners.nets.fused.matrices import multiply
from raystab.learners.nets.fused.stack import FusedStack
from raystab.learners.nets.module import Member
from raystab.learners.nets.stack import Batches, Inputs, Stack


def plain_loss(kind, out, y):
    if kind == "continuous":
        return functional.mse_loss(out, y)
    if kind == "binary":
        return functional.binary_cross_entropy_with_logits(out, y)
    if kind == "multiclass":
        return functional.cross_entropy(out, y)
    time, event = y.T
    terms = [
        e * (out[time >= t, 0].exp().mean().log() - h + 1)
        for t, e, h in zip(time, event, out[:, 0], strict=True)
    ]
    return sum(terms) / len(y)


def build(data, form=FusedStack, sets=1, batch=16, **search):
    search = Search(
        **{"learner": "deeplink", "lambdas": [0.001, 0.02], "depths": [2], "width": 6} | search
    )
    settings, inputs = (
        catalogue.grid(search),
        Inputs.place(data, search.learner == "deeplink", batch, "cpu"),
    )
    return form(inputs, settings, sets), settings


@pytest.mark.parametrize("form", [FusedStack, Stack])
@pytest.mark.parametrize(
    ("kind", "shape", "search"),
    [
        *((kind, {"covariates": 2}, {"depths": [3]}) for kind in KINDS),
        ("continuous", {"slots": 2}, {"depths": [1], "activation": "tanh"}),
        ("continuous", {"p": 1100, "slots": 6}, {"activation": "relu"}),  # several tiles
        ("multiclass", {}, {"width": 2}),  # more outputs than hidden units
        ("binary", {}, {"learner": "mlp"}),
    ],
)
def test_a_member_trains_like_a_plain_net(form, kind, shape, search):
    data = task(kind, **shape)
    stack, settings = build(data, form, 2, **search)
    x, given, y = (
        torch.tensor(a)
        for a in (data.x.transpose(2, 0, 1), data.covariates.T, data.target.values.T)
    )
    net = Member(stack, 0, 1, settings[1].params["activation"])
    optimiser, rng = torch.optim.Adam(net.parameters(), 0.001), np.random.default_rng(0)
    for _ in range(4):
        batches = Batches.draw(stack.inputs, [np.arange(50), np.arange(20, 90)], 0.5, rng)
        stack.epoch(batches)
        for rows, weight, keep in batches:
            mine = rows[0][weight[0] > 0]
            out = net(x[mine], given[mine], keep.flatten(1)[: len(mine), : stack.inputs.columns])
            optimiser.zero_grad()
            (plain_loss(kind, out, y[mine]) + 0.02 * net.layers[0].weight.abs().sum()).backward()
            optimiser.step()
    everything, out = torch.arange(90).expand(2, -1), net(x.requires_grad_(), given)
    stacked = loss(kind, stack.predict(everything), y.T, torch.full((90,), 1 / 90))
    assert float(stacked[0, 1]) == pytest.approx(plain_loss(kind, out, y).item(), rel=1e-4)
    gradients = sum(
        torch.autograd.grad(o.sum(), x, retain_graph=True)[0].abs().mean(0) for o in out.T
    )
    assert stack.gradient_importances(everything)[1].numpy() == pytest.approx(
        gradients.numpy(), rel=0.02, abs=2e-6
    )


@pytest.mark.parametrize("kind", ["continuous", "multiclass"])
def test_the_built_in_gradient_is_captums(kind):
    stack, settings = build(task(kind, covariates=1))
    rows = torch.arange(90)
    assert stack.gradient_importances(rows[None]).numpy() == pytest.approx(
        attribute_stack(stack, settings, rows, "gradient").numpy(), rel=1e-4
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("batch", "width"), [(5, 1), (16, 16), (40, 35)])
def test_the_kernels_train_every_net_like_the_tensor_code(kind, batch, width):
    data, folds = task(kind, covariates=1), [np.arange(61), np.arange(20, 90)]
    stacks = [
        build(data, form, 2, batch, lambdas=5, width=width)[0] for form in (FusedStack, Stack)
    ]
    for stack in stacks:
        for seed in range(3):
            stack.epoch(Batches.draw(stack.inputs, folds, 0.3, np.random.default_rng(seed)))
    rows = torch.arange(74).view(2, 37)
    fused, plain = (stack.predict(rows).numpy() for stack in stacks)
    if kind == "survival":  # the loss ignores the level, which then drifts with the rounding
        fused, plain = (out - out.mean(axis=-1, keepdims=True) for out in (fused, plain))
    assert fused == pytest.approx(plain, abs=1e-4)


def test_the_small_products_are_right_at_every_size_and_write_nothing_else():
    rng = np.random.default_rng(0)
    for rows, columns, depth in product(range(1, 20), (16, 32, 48), (1, 7)):
        a, b, out = (
            rng.random(shape, np.float32)
            for shape in [(rows, depth), (depth + 1, columns), (rows + 1, columns)]
        )
        wanted = out + np.vstack([a @ b[:-1], np.zeros(columns)])
        multiply(a, b, out, True)
        assert out == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("name", elements.ACTIVATIONS)
def test_the_kernels_activations_are_exact_to_single_precision(name):
    sizes = np.geomspace(1e-8, 1e8, 2000, dtype=np.float32)
    h = np.concatenate([-sizes, sizes, np.float32([0, np.inf, -np.inf, np.nan])])
    wanted = getattr(functional, name)(torch.tensor(h).double()).numpy()
    elements.activate(elements.ACTIVATIONS.index(name), h)
    assert h == pytest.approx(wanted, rel=2e-6, nan_ok=True)


def test_packing_changes_no_setting():
    data, search = task(), Search(learner="deeplink", lambdas=3, depths=[2], epochs=3)
    settings = catalogue.grid(search)
    together, alone = (
        list(catalogue.FAMILIES["deeplink"].train(data, s, search, "cpu"))[-1]
        for s in (settings, settings[2:])
    )
    assert together.importances[2] == pytest.approx(alone.importances[0], rel=1e-4)
    assert [
        len(t.settings) for t in catalogue.packs(0, catalogue.grid(Search(learner="deeplink")), 1)
    ] == [1] * 60


def test_packs_shrink_with_the_devices_memory():
    sizes = [
        catalogue.pack_size(Search(learner="deeplink", width=50), (6, 7596, 675), b)
        for b in (80e9, 2e9, 1e8)
    ]
    assert sizes[0] == 100 > sizes[1] > sizes[2] == 1


@pytest.mark.parametrize("kind", KINDS)
def test_an_epoch_never_reads_a_value_back_from_the_device(kind):
    """Tensors on the meta device have shapes and no values, so any synchronisation raises."""
    search = Search(learner="deeplink", lambdas=2, depths=[2])
    inputs = Inputs.place(task(kind, covariates=1), True, 32, "meta")
    stack = Stack(inputs, catalogue.grid(search), 1)
    stack.epoch(Batches.draw(inputs, [np.arange(90)], 0.5, np.random.default_rng(0)))
    assert stack.gradient_importances(torch.arange(90, device="meta")[None]).shape == (2, 3, 7)
