"""The processes that train together under torchrun, or one process alone."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from surrogate_common.errors import InvalidOption, Unavailable
from torch import distributed

from ..devices import choose_device, cuda_obstacle

T = TypeVar("T")

_RENDEZVOUS_VARIABLES = ("RANK", "MASTER_ADDR", "MASTER_PORT")
_LAUNCH_CURE = "Start the processes with torchrun, or unset WORLD_SIZE to train in one process."


@dataclass(frozen=True)
class ProcessGroup:
    """This process's rank among `size` of them."""

    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """The main process alone reads the clock, reports and writes."""
        return self.rank == 0

    def broadcast(self, value: T) -> T:
        """The main process's value, in every process."""
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def rows(self, batch: int) -> range:
        """This process's share of a batch, which is rounded up to divide evenly."""
        return range(self.rank, batch + -batch % self.size, self.size)


@contextmanager
def join_process_group(device: str) -> Iterator[ProcessGroup]:
    """Join the process group that the environment describes, if any, and select this process's GPU."""
    size = _integer("WORLD_SIZE", least=1) or 1
    if size == 1:
        yield ProcessGroup()
        return
    _require_rendezvous(size)
    gpus = device != "cpu" and any(not cuda_obstacle(index) for index in range(torch.cuda.device_count()))
    if gpus:
        torch.cuda.set_device(_local_gpu())
    else:
        choose_device(device)  # refuses `cuda` now, not after waiting for the other processes
    distributed.init_process_group("nccl" if gpus else "gloo")
    try:
        yield ProcessGroup(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _integer(name: str, least: int = 0, most: float = math.inf) -> int | None:
    """An environment variable's value. Like torch, this takes an empty one as unset."""
    text = os.environ.get(name)
    if not text:
        return None
    if not (text.strip().isdecimal() and least <= int(text) <= most):
        allowed = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InvalidOption(f"{name} is '{text}', but must be a whole number {allowed}.", _LAUNCH_CURE)
    return int(text)


def _require_rendezvous(size: int) -> None:
    # SLURM_PROCID is no substitute for RANK: a batch script has it too, and would wait for peers in vain.
    if missing := [name for name in _RENDEZVOUS_VARIABLES if not os.environ.get(name)]:
        raise InvalidOption(
            f"WORLD_SIZE is {size}, but the environment lacks {', '.join(missing)}.", _LAUNCH_CURE
        )
    _integer("RANK", most=size - 1)
    _integer("MASTER_PORT", most=65535)


def _local_gpu() -> int:
    count, index = torch.cuda.device_count(), _integer("LOCAL_RANK")
    if index is None:  # a scheduler may show each process only its own GPU
        index = 0 if count == 1 else _integer("SLURM_LOCALID")
    if index is None:
        raise InvalidOption(
            f"This process sees {count} GPUs, and LOCAL_RANK does not say which is its own.",
            "Start the processes with torchrun, or set LOCAL_RANK in each.",
        )
    if index >= count:
        raise Unavailable(
            f"This process has local rank {index}, but sees only {count} GPU(s).",
            "Start one process a GPU, or use --device cpu. If each sees only its own GPU, unset LOCAL_RANK.",
        )
    if obstacle := cuda_obstacle(index):  # falling to the CPU alone would leave the others waiting on NCCL
        cause, cure = obstacle
        raise Unavailable(f"GPU {index} cannot train with the others: {cause}.", cure)
    return index
