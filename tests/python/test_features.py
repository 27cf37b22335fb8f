"""Every loss under each of PyTorch's eager features."""

import contextlib
import copy
import gc
import inspect
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torch.autograd.forward_ad as forward_ad
from peers import arguments, has_term_per_sample, takes
from support import (
    OUTPUTS,
    assert_agrees,
    every_device,
    every_loss,
    function,
    module,
    pair,
    probabilities,
    reference,
    with_gradient,
)
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.multiprocessing.reductions import StorageWeakRef
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

import losskit


def weight_per_row(name, rows=7):
    return torch.rand((rows,) if has_term_per_sample(name) else (rows, 1), dtype=torch.float64)


@every_loss
@every_device
def test_each_interface_agrees_with_torch(name):
    op, extra = getattr(torch.ops.losskit, f"{name}_loss"), arguments(name, OUTPUTS)
    forms = [{}, {"weight": weight_per_row(name)}]
    if takes(name, "reduction"):
        forms += [{"reduction": "none"}, {"reduction": "sum", "weight": weight_per_row(name)}]
    for form in forms:
        assert_agrees(lambda y, t, form=form: op(y, t, *extra, **form), name, *pair(), **form)
        assert_agrees(function(name, **form), name, *pair(), **form)
        assert_agrees(module(name, **form), name, *pair(), **form)


@pytest.mark.parametrize("are_tensors", [(True, True), (True, False), (False, True)])
def test_a_tensor_parameter_is_never_printed(are_tensors, monkeypatch):
    """That is slow, and would wait for a GPU."""
    y, t = pair()
    alpha, beta = (torch.tensor(2.0) if is_tensor else 2.0 for is_tensor in are_tensors)
    printed = []
    monkeypatch.setattr(torch.Tensor, "__repr__", lambda self: printed.append(1) or "")
    values = losskit.functional.moller_loss(y, t, alpha, beta), losskit.nn.ExpLoss(alpha)(y, t)
    squares = (t - y).square()
    assert_close(
        values, ((2 * (squares - 4)).exp().mean() / 2, 2 * (squares.sum(1) / 2).exp().mean())
    )
    assert not printed


@every_loss
def test_wrappers_have_the_arguments_and_defaults_of_the_op(name):
    schema = getattr(torch.ops.losskit, f"{name}_loss").default._schema
    empty = inspect.Parameter.empty
    expected = [
        (each.name, each.default_value if each.has_default_value() else empty)
        for each in schema.arguments
    ]
    wrapper = getattr(losskit.functional, f"{name}_loss")
    for callee, skipped in (wrapper, 0), (type(module(name)), 2):
        parameters = inspect.signature(callee).parameters.values()
        assert [(each.name, each.default) for each in parameters] == expected[skipped:]
    assert "Source:" in wrapper.__doc__


@every_loss
@every_device
def test_opcheck(name):
    op, extra = getattr(torch.ops.losskit, f"{name}_loss").default, arguments(name, OUTPUTS)
    y, t = pair()
    torch.library.opcheck(op, (y, t, *extra))
    keywords = {"reduction": "none"} if takes(name, "reduction") else {}
    transposed = y.detach().t().contiguous().t().requires_grad_()
    torch.library.opcheck(op, (transposed, t, *extra), {"weight": weight_per_row(name), **keywords})


@every_loss
@every_device
def test_gradcheck(name):
    def loss(y, t, weight):
        return function(name, weight=weight)(y, t)

    inputs = probabilities(), probabilities(), weight_per_row(name).requires_grad_()
    assert torch.autograd.gradcheck(loss, inputs, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(loss, inputs)


@every_loss
@every_device
def test_function_transforms(name):
    y, t, direction = (probabilities().detach() for _ in range(3))
    ours, theirs = function(name), lambda x: reference(name)(x, t)
    gradient = torch.autograd.functional.jacobian(theirs, y)
    assert_close(torch.func.grad(ours)(y, t), gradient)
    assert_close(torch.func.hessian(ours)(y, t), torch.autograd.functional.hessian(theirs, y))
    value_and_slope = torch.func.jvp(lambda x: ours(x, t), (y,), (direction,))
    assert_close(value_and_slope, (theirs(y), (gradient * direction).sum()))
    batched = torch.vmap(ours, (0, None))(torch.stack([y, direction]), t)
    assert_close(batched, torch.stack([theirs(y), theirs(direction)]))


@every_loss
@every_device
def test_forward_mode(name):
    y, t = pair()
    direction = torch.randn_like(y)
    with forward_ad.dual_level():
        value = function(name)(forward_ad.make_dual(y.detach(), direction), t)
        slope = forward_ad.unpack_dual(value).tangent
    assert_close(slope, (with_gradient(reference(name), y, t)[1] * direction).sum())


@every_loss
@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_autocast_gives_float32(name, half, device):
    y, t = pair(dtype=half)
    with torch.autocast(device, half):
        value, gradient = with_gradient(function(name), y, t)
    expected = with_gradient(reference(name), y.float(), t.float())
    assert_close((value, gradient), (expected[0], expected[1].to(half)))


@every_loss
@every_device
def test_inference_mode(name):
    y, t = pair()
    with torch.inference_mode():
        value = function(name)(y.clone(), t.clone())
    assert not value.requires_grad
    assert_close(value, reference(name)(y, t))


@every_loss
@every_device
def test_meta_tensors(name):
    keywords = {"reduction": "none"} if takes(name, "reduction") else {}
    y, t = pair()
    real = with_gradient(function(name, **keywords), y, t)
    meta = with_gradient(function(name, **keywords), y.to("meta"), t.to("meta"))
    assert_close(meta, tuple(each.to("meta") for each in real))


@every_loss
@every_device
@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(name, reentrant):
    y, t = pair()
    checkpoint(lambda x: function(name)(x * x, t), y, use_reentrant=reentrant).backward()
    assert_close(y.grad, with_gradient(lambda x, t: reference(name)(x * x, t), y, t)[1])


def input_sized_tensors_made_by(function, size):
    """Its result, and weak references to the memory of each such tensor that an op gave."""
    made = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            result = op(*args, **(kwargs or {}))
            large = (
                x for x in tree_leaves(result) if isinstance(x, torch.Tensor) and x.numel() >= size
            )
            made.extend(StorageWeakRef(x.untyped_storage()) for x in large if not op.is_view)
            return result

    with Watch():
        return function(), made


@every_loss
@pytest.mark.parametrize("without_kernels", [False, True])
def test_checkpointing_frees_all_that_forward_made(name, without_kernels):
    with FakeTensorMode() if without_kernels else contextlib.nullcontext():
        device = "lazy" if without_kernels else "cpu"
        y, t = (
            torch.full((50, OUTPUTS), 0.5, device=device, requires_grad=x) for x in (True, False)
        )
        value, made = input_sized_tensors_made_by(
            lambda: checkpoint(
                lambda: function(name)(y * y, t), use_reentrant=False, preserve_rng_state=False
            ),
            y.numel(),
        )
        gc.collect()
        assert value.requires_grad
        assert made
        assert all(each.expired() for each in made)


@every_loss
@every_device
def test_several_threads(name):
    # Large enough for the threads to compete for recycled memory.
    cases = [pair(100_000, torch.float32) for _ in range(4)]
    expected = [with_gradient(function(name), *case) for case in cases]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda case: with_gradient(function(name), *case), 2 * cases))
    assert_close(results, 2 * expected, rtol=0, atol=0)


@every_loss
def test_a_device_without_kernels_gets_tensor_ops(name, other_device):
    y, t = pair(dtype=torch.float32)
    weight = weight_per_row(name).float()
    moved = (y.detach().to(other_device).requires_grad_(), t.to(other_device))
    results = with_gradient(function(name, weight=weight.to(other_device)), *moved)
    assert all(each.device.type == other_device for each in results)
    expected = with_gradient(reference(name, weight=weight), y, t)
    assert_close([each.cpu() for each in results], expected)


@pytest.fixture(scope="module")
def other_device():
    """The lazy device, which any torch has."""
    pytest.importorskip("torch._lazy.ts_backend").init()
    return "lazy"


@every_loss
@every_device
def test_modules_pickle_and_copy(name):
    weight = weight_per_row(name)
    original = module(name, weight=weight)
    for clone in copy.deepcopy(original), pickle.loads(pickle.dumps(original)):
        assert_agrees(clone, name, *pair(), weight=weight)
    other = weight_per_row(name)
    assert_agrees(lambda y, t: original(y, t, other), name, *pair(), weight=other)


def test_module_settings_are_buffers_parameters_or_numbers():
    trained = losskit.nn.CauchyLoss(torch.nn.Parameter(torch.tensor(2.0)))
    trained(*pair()).backward()
    assert [name for name, each in trained.named_parameters() if each.grad != 0] == ["c"]

    scheduled = losskit.nn.ExpLoss(torch.tensor(2.0), weight=torch.ones(7)).double()
    assert {each.dtype for each in scheduled.state_dict().values()} == {torch.float64}
    assert list(scheduled.state_dict()) == ["tau", "weight"]

    plain = losskit.nn.HuberLoss(np.float32(0.5), reduction="sum")
    assert repr(plain) == "HuberLoss(delta=0.5, reduction='sum')"
    y, t = pair()
    expected = torch.nn.functional.huber_loss(y, t, delta=0.5, reduction="sum")
    assert_close(plain(y, t), expected)
    assert_close(losskit.functional.huber_loss(y, t, np.float32(0.5), reduction="sum"), expected)
