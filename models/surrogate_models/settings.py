"""What a user can choose about training."""

from dataclasses import dataclass
from typing import Literal

from surrogate_common.errors import InvalidOption, Unsupported, unknown_name
from surrogate_common.options import option, require_at_least
from surrogate_fields.problem import Problem

DEFAULT_MODEL = "me-unet"
DEFAULT_MINUTES = 3.0
NETWORKS = {
    "me-unet": "me_unet:build",
    "vit": "vit:ViT",
    "afno": "afno:AFNO",
    "pde-transformer": "pde_transformer:PDETransformer",
    "kan-unet": "kan_unet:KANUNet",
}
PAPER_BATCH, PAPER_EPOCHS = 40, 1000
STEPS_A_MINUTE = 3000  # roughly, on a CPU
INGREDIENTS = (
    "core",
    "equation",
    "scheduling",
    "laws",
    "symmetries",
    "hints",
    "memory",
    "unrolling",
    "noise",
    "soap",
)


@dataclass(frozen=True)
class Round:
    """What the clock, or the step count, decided for one stretch of training."""

    steps: int
    validated: bool
    restarts: int = 0  # times so far that the loss was not finite; each halves the learning rate
    batch: int | None = None  # what fits in memory, where the recipe's did not


@dataclass(frozen=True)
class TrainSettings:
    """The options of `surrogate train`; each is described by its help."""

    model: str | None = option(
        None,
        f"{', '.join(NETWORKS)}, or FILE.py:CLASS. Left out: me-unet, where it adds to the core.",
        metavar="NAME",
    )
    recipe: Literal["default", "paper"] = option("default", "Our recipe, or the paper's as printed.")
    size: Literal["auto", "small", "paper"] = option("auto", "Network size; auto grows with the budget.")
    minutes: float | None = option(None, f"Wall-clock budget. [default: {DEFAULT_MINUTES:g}]")
    steps: int | None = option(None, "Train for this many updates instead; repeatable with --seed.")
    history: int | None = option(None, "Frames that the model sees. [default: found from the data]")
    seed: int = option(0, "Seed of every random choice.")
    device: Literal["auto", "cpu", "cuda"] = option("auto", "Where to compute; auto takes a GPU that works.")
    learning_rate: float | None = option(None, "Peak learning rate. [default: the recipe's]")
    batch: int | None = option(None, "Samples an update. [default: the recipe's]")
    first_simulations: int | None = option(None, "Train on only this many simulations.")
    first_frames: int | None = option(None, "Train on only this many frames of each simulation.")
    without: tuple[str, ...] = option(
        (),
        f"Leave an ingredient out of the default recipe: {', '.join(INGREDIENTS)}. "
        "Hints are the extra input features.",
        metavar="NAME",
    )
    snapshots: int = option(0, "Keep the weights at this many moments, for `surrogate explain`.")
    compile: bool = option(False, "Use torch.compile, on a GPU; it needs a C++ compiler.")
    replay: tuple[Round, ...] = ()  # an earlier run's rounds, followed in place of the clock
    replay_stops: tuple[float | None, ...] | None = None  # and where its earlier phases were cut short

    def __post_init__(self) -> None:
        require_at_least(self, minutes=0.01, steps=1, history=1, seed=0, learning_rate=1e-12, batch=1)
        require_at_least(self, first_simulations=1, first_frames=3, snapshots=0)
        if self.minutes is not None and self.steps is not None:
            raise InvalidOption(
                "--minutes and --steps are two ways to set one budget.", "Give only one of them."
            )
        if self.model is not None and self.model not in NETWORKS and ":" not in self.model:
            raise unknown_name("model", self.model, [*NETWORKS, "FILE.py:CLASS"])
        for ingredient in self.without:
            if ingredient not in INGREDIENTS:
                raise unknown_name("ingredient", ingredient, INGREDIENTS)

    @property
    def seconds(self) -> float:
        """The budget; for one in steps, about what they take."""
        return 60 * (self.steps / STEPS_A_MINUTE if self.steps else self.minutes or DEFAULT_MINUTES)

    def require_suits(self, problem: Problem) -> None:
        """Refuse what exists only for two axes: the paper's recipe, and its networks as it has them."""
        chosen = {"--recipe": self.recipe, "--size": self.size, "--model": self.model}
        planar = {"paper", *NETWORKS} - {DEFAULT_MODEL}
        for flag, value in chosen.items():
            if value in planar and problem.domain.ndim != 2:
                raise Unsupported(
                    f"{flag} {value} is for 2D grids only, and this one is {problem.domain.ndim}D.",
                    f"Leave out {flag}: by default, the compact {DEFAULT_MODEL} takes one to three axes.",
                )
