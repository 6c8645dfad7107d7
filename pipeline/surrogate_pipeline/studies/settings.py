"""What `study` can be told. Each of these replaces what the study's file says."""

from dataclasses import dataclass
from typing import Literal

from surrogate_common.errors import InvalidOption
from surrogate_common.options import option
from surrogate_common.parallel import JobSettings


@dataclass(frozen=True)
class StudySettings(JobSettings):
    """The options of `surrogate study`."""

    data: tuple[str, ...] = option(
        (), "A dataset, or a system to generate. May be repeated.", metavar="DATASET|SYSTEM"
    )
    model: tuple[str, ...] = option((), "A network, or FILE.py:CLASS. May be repeated.", metavar="NAME")
    axis: tuple[str, ...] = option(
        (),
        "Values for any option of `train`, such as seed=0,1,2 or learning-rate=1e-3,1e-4. May be repeated.",
        metavar="KEY=A,B",
    )
    recipe: Literal["default", "paper"] | None = option(None, "Our recipe, or the paper's as printed.")
    size: Literal["auto", "small", "paper"] | None = option(None, "Network size.")
    minutes: float | None = option(None, "Wall-clock budget of each run.")
    steps: int | None = option(None, "Updates of each run instead; repeatable.")
    device: Literal["auto", "cpu", "cuda"] | None = option(None, "Where to compute.")
    only: Literal["estimate", "report"] | None = option(
        None, "Train nothing: say what is left to do, or report on what is done."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("data", "model", "axis"):
            if isinstance(getattr(self, name), str):
                raise InvalidOption(f"`{name}` takes a list.", f"Write {name}=[{getattr(self, name)!r}].")
