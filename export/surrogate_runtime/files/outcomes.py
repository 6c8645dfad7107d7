"""What became of each simulation: a journal that lets a screening resume, and the summary made from it."""

import csv
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from surrogate_common.storage import committed

from ..card import ModelCard
from ..guard.verdicts import Verdict

_COLUMNS = ("simulation", "verdict", "first_bad_step", "check", "value", "limit", "notices", "misfit")


@dataclass(frozen=True)
class SimulationOutcome:
    """One line of the journal."""

    simulation: int
    verdict: Verdict
    good_steps: int
    seconds: float  # its share of its batch's
    last_checks: list[float | None]  # of the last good frame
    rmse: float | None = None
    persistence_rmse: float | None = None


class Journal:
    """One line a finished simulation, in order."""

    def __init__(self, path: Path) -> None:
        self.path, self.count = path, 0
        with path.open("ab+") as file:
            file.seek(0)
            size = 0
            for line in file:
                if line.endswith(b"\n"):  # a kill may have cut the last one short
                    self.count, size = self.count + 1, size + len(line)
            file.truncate(size)

    def add(self, outcomes: list[SimulationOutcome]) -> None:
        """Append a batch's outcomes, durably."""
        with self.path.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(outcomes))
            file.flush()
            os.fsync(file.fileno())
        self.count += len(outcomes)

    def __iter__(self) -> Iterator[SimulationOutcome]:
        with self.path.open("rb") as file:
            yield from map(msgspec.json.Decoder(SimulationOutcome).decode, file)


def is_summary(path: Path) -> bool:
    """Whether this is a table that `write_summary` wrote."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(1024).startswith(",".join(_COLUMNS).encode())


def write_summary(path: Path, outcomes: Iterable[SimulationOutcome], card: ModelCard) -> None:
    """Every cell of text starts with our own words, so a spreadsheet runs no field's name as a formula."""
    header = [*_COLUMNS, "rmse", "persistence_rmse", *(f"final {check.name}" for check in card.checks)]
    with committed(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(header)
        for outcome in outcomes:
            verdict, failure = outcome.verdict, outcome.verdict.failure
            word = "failed" if failure else "notice" if verdict.notices else "passed"
            cause = (failure.step, failure.check, failure.value, failure.limit) if failure else [None] * 4
            scores = (verdict.residual, outcome.rmse, outcome.persistence_rmse, *outcome.last_checks)
            row = (outcome.simulation, word, *cause, "; ".join(map(str, verdict.notices)), *scores)
            table.writerow(f"{cell:.8g}" if isinstance(cell, float) else cell for cell in row)
