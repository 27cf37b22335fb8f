"""Two local gloo processes."""

import copy
import itertools
import os

import pytest
import torch
import torch.distributed as dist
from peers import has_term_per_sample, listed_losses
from support import every_loss, module, pair, python, reference
from test_composites import CASES, values
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_module, distribute_tensor
from torch.nn.parallel import DistributedDataParallel

RANKS = 2


def model_and_data():
    torch.manual_seed(0)
    x, t = pair(10 * RANKS)
    return torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Sigmoid()).double(), x.detach(), t


def sharded_cases():
    """Each has a loss of an input and a target, those two, and what else to call it with."""
    torch.manual_seed(0)
    for name in listed_losses():
        weight = torch.rand((10,) if has_term_per_sample(name) else (10, 1), dtype=torch.float64)
        yield name, module(name), *pair(10), ()
        yield f"{name}, weighted", module(name), *pair(10), (weight,)
    for case, (criterion, _, targets) in CASES.items():
        yield f"composite {case}", criterion, values(10).requires_grad_(), targets(10), ()


def take_sharded_losses():
    mesh, results = init_device_mesh("cpu", (RANKS,)), {}
    for case, criterion, *tensors, rest in sharded_cases():
        for axis in 0, 1:
            y, t, *more = (
                distribute_tensor(
                    x, mesh, [Shard(axis) if x.dim() > axis and x.size(axis) > 1 else Replicate()]
                )
                for x in (*tensors, *rest)
            )
            value = distribute_module(copy.deepcopy(criterion), mesh)(y, t, *more).full_tensor()
            results[case, axis] = value, torch.autograd.grad(value, y)[0].full_tensor()
    return results


def take_gradients(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    gradients = {}
    for name in listed_losses():
        model, x, t = model_and_data()
        replica = DistributedDataParallel(model)
        module(name)(replica(x.chunk(RANKS)[rank]), t.chunk(RANKS)[rank]).backward()
        gradients[name] = model[0].weight.grad
    gradients["sharded"] = take_sharded_losses()
    torch.save(gradients, folder / f"{rank}.pt")
    dist.barrier()
    os._exit(0)  # gloo's threads can abort an orderly exit, with or without losskit


@pytest.fixture(scope="module")
def gradients_by_rank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        torch.multiprocessing.spawn(take_gradients, (folder,), RANKS)
    return [torch.load(folder / f"{rank}.pt") for rank in range(RANKS)]


@every_loss
def test_data_parallel_descends_the_mean_of_the_ranks_losses(name, gradients_by_rank):
    """That is the loss of the whole batch, except for log_exp."""
    model, x, t = model_and_data()
    parts = RANKS if name == "log_exp" else 1
    losses = map(reference(name), model(x).chunk(parts), t.chunk(parts))
    (sum(losses) / parts).backward()
    for gradients in gradients_by_rank:
        torch.testing.assert_close(gradients[name], model[0].weight.grad)


def test_dtensors_give_the_result_of_the_whole_tensors(gradients_by_rank):
    for case, criterion, y, t, rest in sharded_cases():
        value = criterion(y, t, *rest)
        expected = value, *torch.autograd.grad(value, y)
        for gradients, axis in itertools.product(gradients_by_rank, (0, 1)):
            torch.testing.assert_close({case: gradients["sharded"][case, axis]}, {case: expected})


SHARED_STUDY = """
import os, sys, torch, losskit
torch.manual_seed(0)
X, y = torch.randn(90, 4), torch.arange(90) % 3
call = dict(losses=["ce", "mse", "exp:tau=-4"], hidden=[2], repeats=5, epochs=30)
done = []
shared = losskit.study(X, y, **call, progress=done.append)
alone = losskit.study(X, y, **call, distributed=False)
assert torch.distributed.get_world_size() == 2 and bool(done) == (os.environ["RANK"] == "0")
for a, b in zip(shared.rows, alone.rows, strict=True):
    assert all(str(a[key]) == str(b[key]) for key in ("loss", "error", "std", "epoch", "p_value"))
    assert all((a[key] == b[key]).all() for key in a if key.endswith(("curve", "errors")))
try:
    losskit.study(X + int(os.environ["RANK"]), y, **call)
except ValueError as error:
    print(error, flush=True)
torch.distributed.barrier()
os._exit(0)
"""


def test_a_study_under_torchrun_gives_the_single_process_result(tmp_path, monkeypatch):
    (tmp_path / "study.py").write_text(SHARED_STUDY)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    printed = python(
        "-m", "torch.distributed.run", *local, "--nproc-per-node=2", tmp_path / "study.py"
    )
    assert printed.count("the ranks have different data or options") == 2
