"""The default's net, against torch's autograd and Adam."""

import numpy as np
import pytest
import torch

from raystab.learners.nets import small


def plain_forward(w, v, x):
    z = w @ x
    return v @ ((1 + z[: small.HIDDEN] ** 2).sqrt() - 1) + z[small.HIDDEN :]


def plain_cost(w, v, x, y, censored, hidden, line):
    def rho(part):
        return (
            small.KNEE * torch.log1p((part[:, :6].square().sum(0) + 1e-6).sqrt() / small.KNEE).sum()
        )

    errors = plain_forward(w, v, x) - y
    errors = torch.where(censored, errors.clamp(max=0), errors)
    penalty = hidden * (rho(w[: small.HIDDEN]) + small.DECAY / 2 * v.square().sum())
    return errors.square().mean(1).sum() / len(y) ** 0.5 + penalty + line * rho(w[small.HIDDEN :])


@pytest.mark.parametrize("outputs", [1, 3])
def test_it_trains_and_scores_like_a_plain_net(outputs):
    rng = np.random.default_rng(0)
    x, y = (rng.standard_normal((2, rows, 30), np.float32) for rows in (8, outputs))
    batches = list(map(small.Batch, x, y, rng.random((2, 30)) < 0.3))
    net = small.Net.start(6, 2, outputs, rng)
    w, v = (torch.tensor(part[0], requires_grad=True) for part in (net.w, net.v))
    optimiser = torch.optim.Adam([w, v], 0.02, small.BETAS, eps=1e-12)
    for step in range(1, 7):
        optimiser.zero_grad()
        plain_cost(w, v, *map(torch.tensor, batches[step % 2]), 0.1, 0.2).backward()
        optimiser.step()
        small.step(net, batches[step % 2], step, 0.02, 0.1, 0.2)
    assert net.w[0] == pytest.approx(w.detach().numpy(), abs=1e-4)
    assert net.v[0] == pytest.approx(v.detach().numpy(), abs=1e-4)
    inputs = torch.tensor(x[0], requires_grad=True)
    slopes = [
        torch.autograd.grad(out.sum(), inputs, retain_graph=True)[0][:6]
        for out in plain_forward(w, v, inputs)
    ]
    wanted = sum(slope.square().mean(1) for slope in slopes).numpy()
    assert net.squared_gradients(x[0]) == pytest.approx(wanted, rel=1e-2)


def test_pruning_keeps_the_largest_inputs_and_those_that_are_given():
    net = small.Net.start(6, 2, 1, np.random.default_rng(0))
    net.w[0][:, [1, 4]] *= 10
    pruned, alive = net.pruned(2)
    assert alive.tolist() == [1, 4]
    assert (pruned.w == net.w[:, :, [1, 4, 6, 7]]).all()
