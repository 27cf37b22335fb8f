"""Lets a study share its networks among the ranks of torch.distributed."""

import functools
import hashlib
from typing import Any

import torch
import torch.distributed as dist

from losskit._library import implement


@functools.cache
def _cpu_group(world: dist.ProcessGroup) -> Any:
    return world if "gloo" in dist.get_backend_config() else dist.new_group(backend="gloo")


def _sum_over_ranks(tensor: torch.Tensor) -> None:
    dist.all_reduce(tensor, group=_cpu_group(dist.group.WORLD))


implement("_sum_over_ranks", _sum_over_ranks)


def _digest(arguments: list[Any]) -> bytes:
    digest = hashlib.sha256()
    for each in arguments:
        if isinstance(each, torch.Tensor):
            digest.update(each.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
        else:
            digest.update(repr(each).encode())
    return digest.digest()


def share(arguments: list[Any]) -> tuple[int, int]:
    """This process's rank and the number of ranks, which must all have the same arguments."""
    if not dist.is_available():
        return 0, 1
    if dist.is_torchelastic_launched() and not dist.is_initialized():
        dist.init_process_group("gloo")
    if not dist.is_initialized() or dist.get_world_size() == 1:
        return 0, 1
    digests: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(digests, _digest(arguments), _cpu_group(dist.group.WORLD))
    if len(set(digests)) > 1:
        raise ValueError(
            "study: the ranks have different data or options; for a study of each rank's own, "
            "pass distributed=False"
        )
    return dist.get_rank(), dist.get_world_size()
