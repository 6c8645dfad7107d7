"""Timing a network on made-up inputs. Runs in a worker, with the threads that a run will have."""

import time
from collections.abc import Callable

import torch
from surrogate_fields.problem import GIVEN_FRAMES, Problem
from surrogate_models.devices import choose_device, describe, fast_at_bfloat16
from surrogate_models.networks import build_network, register
from surrogate_models.networks.spec import NetworkSpec
from surrogate_models.recipes import curriculum as curriculum
from surrogate_models.recipes import default, paper
from surrogate_models.recipes.model_selection import width_for
from surrogate_models.recipes.perceptual import PerceptualLoss
from surrogate_models.recipes.soap import Soap
from surrogate_models.settings import DEFAULT_MODEL, TrainSettings

from .cost import Pace

CPU_SAMPLES = 4


def measure_pace(job: tuple[Problem, TrainSettings]) -> Pace:
    problem, settings = job
    device, printed = choose_device(settings.device), settings.recipe == "paper"
    perceptual = PerceptualLoss().to(device) if printed else None  # fetched here once, not by every run
    gpu, fields = device.type == "cuda", len(problem.fields)
    batch = settings.batch or (paper.BATCH if printed else default.GPU_BATCH if gpu else default.BATCH)
    samples = batch if gpu else min(batch, CPU_SAMPLES)
    full = paper.takes_full_size(settings, gpu) if printed else settings.size == "paper"
    spec = NetworkSpec(
        GIVEN_FRAMES * fields,
        fields,
        problem.grid,
        problem.boundaries,
        "paper" if full else "small",
        width_for(settings, gpu),
    )
    inputs = torch.rand(samples, spec.inputs, *spec.grid, device=device)
    passes = batch / samples * (1 if printed else _mean_unroll(settings))
    halved = not printed and fast_at_bfloat16(device)

    def seconds(work: Callable[[], object]) -> float:
        """The lesser of two tries, since the first also prepares kernels."""
        timings = []
        for _ in range(2):
            began = time.perf_counter()
            work()
            if gpu:
                torch.cuda.synchronize()
            timings.append(time.perf_counter() - began)
        return min(timings)

    def gradient() -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=halved):
            answer = network(
                inputs.contiguous(memory_format=torch.channels_last) if halved else inputs
            ).float()
        (perceptual(answer, inputs[:, :fields]) if perceptual else answer.square().mean()).backward()

    try:
        network = build_network(register(settings.model or DEFAULT_MODEL), spec).to(device)
        optimizer = (torch.optim.Adam if printed else Soap)(network.parameters(), lr=1e-6)
        update = passes * seconds(gradient) + seconds(optimizer.step)
        with torch.no_grad():
            frame = seconds(lambda: network.eval()(inputs)) / samples
    except Exception:  # a network that cannot run fails at once in its own run, which says why
        update = frame = 0.0
    return Pace(describe(device), gpu, batch, paper.EPOCHS, update, frame)


def _mean_unroll(settings: TrainSettings) -> float:
    """Whether a core will be used is not known yet, so take the dearer case where it may be."""
    if "unrolling" in settings.without:
        return 1
    stages = (curriculum.STEADY if "core" in settings.without else curriculum.ON_A_CORE).unrolls
    ends = [*(stage[0] for stage in stages[1:]), 1.0]
    return sum((end - stage[0]) * stage[1] for stage, end in zip(stages, ends, strict=True))
