"""Two local gloo processes."""

import os

import pytest
import torch
import torch.distributed as dist
from peers import listed_losses
from support import every_loss, module, pair, reference
from torch.nn.parallel import DistributedDataParallel

RANKS = 2


def model_and_data():
    torch.manual_seed(0)
    x, t = pair(10 * RANKS)
    return torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Sigmoid()).double(), x.detach(), t


def take_gradients(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=RANKS)
    gradients = {}
    for name in listed_losses():
        model, x, t = model_and_data()
        replica = DistributedDataParallel(model)
        module(name)(replica(x.chunk(RANKS)[rank]), t.chunk(RANKS)[rank]).backward()
        gradients[name] = model[0].weight.grad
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
