import numpy as np
import pytest
import torch
from helpers import KINDS, task
from torch.nn import functional

from raystab.config import Search
from raystab.learners import catalogue
from raystab.learners.attribution import attribute_stack
from raystab.learners.deeplink import batches
from raystab.learners.losses import loss
from raystab.learners.module import Member
from raystab.learners.stack import Inputs, Stack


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


def build(data, fused=True, sets=1, **search):
    search = Search(
        **{"learner": "deeplink", "lambdas": [0.001, 0.02], "depths": [2], "width": 6} | search
    )
    settings, inputs = (
        catalogue.grid(search),
        Inputs.place(data, search.learner == "deeplink", 128, "cpu"),
    )
    return Stack(inputs, settings, sets, fused), settings


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(
    ("kind", "shape", "search"),
    [
        *((kind, {"covariates": 2}, {"depths": [3]}) for kind in KINDS),
        ("continuous", {"slots": 2}, {"depths": [1], "activation": "tanh"}),
        ("continuous", {"p": 300, "slots": 6}, {"activation": "relu"}),  # several tiles
        ("binary", {}, {"learner": "mlp"}),
    ],
)
def test_a_member_trains_like_a_plain_net(fused, kind, shape, search):
    data = task(kind, **shape)
    stack, settings = build(data, fused, 2, **search)
    x, given, y = (
        torch.tensor(a)
        for a in (data.x.transpose(2, 0, 1), data.covariates.T, data.target.values.T)
    )
    net = Member(stack, 0, 1, settings[1].params["activation"])
    optimiser, rng = torch.optim.Adam(net.parameters(), 0.001), np.random.default_rng(0)
    for _ in range(4):
        for rows, weight, keep in batches(
            stack.inputs, [np.arange(50), np.arange(20, 90)], 16, 0.5, rng
        ):
            stack.step(rows, weight, keep)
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


def test_packing_changes_no_setting():
    data, search = task(), Search(learner="deeplink", lambdas=3, depths=[2], epochs=3)
    settings = catalogue.grid(search)
    together, alone = (
        list(catalogue.train(data, s, search, "cpu"))[-1] for s in (settings, settings[2:])
    )
    assert together.importances[2] == pytest.approx(alone.importances[0], rel=1e-4)
    assert [
        len(t.settings) for t in catalogue.pack(0, catalogue.grid(Search(learner="deeplink")), 1)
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
    for batch in batches(inputs, [np.arange(90)], 32, 0.5, np.random.default_rng(0)):
        stack.step(*batch)
    assert stack.gradient_importances(torch.arange(90, device="meta")[None]).shape == (2, 3, 7)
