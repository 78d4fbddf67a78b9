"""The CUDA path: on a GPU, or else on a stand-in that computes on the CPU by CUDA's rules."""

from contextlib import nullcontext
from itertools import islice

import pytest
import torch
from helpers import KINDS, LASSO, table, task
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import raystab
from raystab.config import Search
from raystab.learners import catalogue

CUDA, REAL = torch.device("cuda"), torch.cuda.is_available()


def on_device(tensor):
    return getattr(tensor.untyped_storage(), "on_device", False)


def tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


class StandIn(TorchFunctionMode):
    """Marks the storage of whatever is made on `cuda`, or from something that was."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        there = any(map(on_device, tensors((args, kwargs))))
        if function == Tensor.device.__get__ and there:
            return CUDA
        if function == Tensor.is_cpu.__get__:
            return not there
        if function in (Tensor.numpy, Tensor.__array__) and there:
            raise TypeError("A tensor on the device cannot be an array.")
        if function is Tensor.cpu:
            return args[0].clone()
        if function is Tensor.to and isinstance(args[-1], str | torch.device):
            function, args, there = Tensor.clone, args[:1], torch.device(args[-1]) == CUDA
        elif kwargs.get("device"):
            there = torch.device(kwargs["device"]) == CUDA
            kwargs["device"] = "cpu" if there else kwargs["device"]
        elif there and not all(
            on_device(t) or t.ndim == 0 for t in together(function, args, kwargs)
        ):
            raise RuntimeError(f"{function} got tensors on two devices.")
        found = function(*args, **kwargs)
        for tensor in tensors(found) if there else ():
            tensor.untyped_storage().on_device = True
        return found


def together(function, args, kwargs):
    """The tensors that must share a device. A plain copy may cross, and so may an index."""
    if function is Tensor.copy_ or (function is Tensor.__setitem__ and not tensors(args[1])):
        return []
    if function in (Tensor.__getitem__, Tensor.__setitem__):
        return tensors((args[0], args[2:]))
    return tensors((args, kwargs))


def test_the_stand_in_rejects_what_cuda_rejects():
    with StandIn():
        here, there = torch.ones(3), torch.ones(3, device="cuda")
        assert (there[1:] * 2).cpu().numpy().sum() == (here.to("cuda") + there)[1:].sum() == 4
        for mixed in (lambda: here + there.exp()[:], lambda: here[there.long()]):
            with pytest.raises(RuntimeError, match="two devices"):
                mixed()
        with pytest.raises(TypeError):
            there.numpy()


@pytest.mark.parametrize(
    ("learner", "kind", "importance"),
    [
        *((learner, kind, "builtin") for learner in ("deeplink", "lasso") for kind in KINDS),
        ("ard", "continuous", "builtin"),
        ("ard", "multiclass", "builtin"),
        ("mlp", "binary", "builtin"),
        *(("deeplink", "binary", name) for name in ("deeplift", "lime", "integrated_gradients")),
    ],
)
def test_a_learner_gives_on_the_device_what_it_gives_on_the_cpu(learner, kind, importance):
    search = Search(learner=learner, lambdas=2, depths=[2], width=5, importance=importance)
    search = search.model_copy(update={"cuda_graphs": REAL})
    data, settings = task(kind, covariates=1), catalogue.grid(search)[:2]

    def third_epoch(device):
        epochs = catalogue.FAMILIES[learner].train(data, settings, search, device)
        return list(islice(epochs, 3))[-1]

    here = third_epoch("cpu")
    with nullcontext() if REAL else StandIn():
        there = third_epoch("cuda")
    assert there.losses == pytest.approx(here.losses, rel=1e-3)
    assert abs(there.importances - here.importances).max() < 0.01 * here.importances.max()


def test_a_gpu_that_is_too_old_leaves_the_work_to_the_cpu(monkeypatch, caplog):
    class TooOld(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if (kwargs or {}).get("device") == "cuda":
                raise torch.AcceleratorError("CUDA error: no kernel image is available")
            return function(*args, **(kwargs or {}))

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with TooOld():
        result = raystab.select(*table(), config=LASSO)
    assert {setting["device"] for setting in result.settings} == {"cpu"}
    assert "no kernel image" in caplog.text
