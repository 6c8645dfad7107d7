"""Any dataset, by split, simulation, field and frame."""

from collections.abc import Callable

from surrogate_common.arrays import Array
from surrogate_common.errors import SurrogateError
from surrogate_fields.colours import ColourScale
from surrogate_fields.dataset.folder import Dataset
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.problem import Problem
from surrogate_pipeline.workspace import DatasetEntry
from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll
from textual.widgets import Static

from ...proposal import Proposal, move_to
from ...widgets.picture import Panel
from ...widgets.player import Film, Player
from ...words import facts, plain, trouble
from ...workspace import Workspace


def film_of(name: str, count: int, frame: Callable[[int], Array]) -> Film:
    """Each frame spans the colour bar, since fields grow and decay; the kind of map stays the same."""
    colours = ColourScale.fitted(frame(0)).colours

    def panels(index: int) -> list[Panel]:
        values = frame(index)
        return [Panel(name, values, ColourScale.fitted(values, colours))]

    return Film(range(count), panels)


class DatasetView(Container):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.entry: DatasetEntry | None = None
        self.dataset: Dataset | None = None
        self.about, self.player = Static(), Player("split", "simulation", "field")

    def compose(self) -> ComposeResult:
        with VerticalScroll(self.about, classes="card about", can_focus=False) as card:
            card.border_title = "Dataset"
        yield self.player

    def propose(self) -> Proposal:
        entry = self.entry
        if entry and entry.fault:
            unfinished = "It is unfinished. Choose the same system or files and settings to go on with it."
            return Proposal("Next: Train", unfinished if entry.manifest else entry.fault)
        return move_to("train", "The data is ready. Look through it, or go on.")

    def show(self, entry: DatasetEntry) -> None:
        if self.entry and (self.entry.path, self.entry.manifest) == (entry.path, entry.manifest):
            return
        self.entry, self.dataset = entry, entry.dataset
        self.player.border_title = plain(self.workspace.label(entry.path))
        self.about.update(
            facts(_facts(entry.manifest.problem, entry.manifest.counts)) if entry.manifest else ""
        )
        problem = self.dataset and self.dataset.problem
        self.player.offer(
            split=self.dataset.splits if self.dataset else [],
            field=problem.fields + problem.constants if problem else [],
            simulation=[],
        )
        self.on_choice_changed()

    def on_choice_changed(self) -> None:
        try:
            if self.entry and self.entry.fault:
                raise self.entry.fault
            assert self.dataset
            simulations = self.dataset[self.player.choices["split"].value]
            self.player.offer(simulation=[str(number) for number in range(len(simulations))])
            self.player.load(self._film(simulations[self.player.choices["simulation"].index]))
        except SurrogateError as error:
            self.player.say(trouble(error))

    def _film(self, simulation: Simulation) -> Film:
        field, fields = self.player.choices["field"], len(simulation.problem.fields)
        name, channel = field.value, field.index
        if channel >= fields:
            return film_of(name, 1, lambda _: simulation.constants()[channel - fields])
        values = zip(simulation.problem.parameters, simulation.parameters(), strict=True)
        title = ", ".join([name, *(f"{key} = {value:.3g}" for key, value in values)])
        return film_of(title, simulation.frames, lambda index: simulation.read(index, index + 1)[0, channel])


def _facts(problem: Problem, counts: dict[str, int]) -> list[tuple[str, object]]:
    rows = {
        "fields": ", ".join(problem.fields),
        "constants": ", ".join(problem.constants),
        "parameters": ", ".join(problem.parameters),
        "grid": "{} × {}".format(*problem.grid),
        "spacing": "{:.4g} × {:.4g}".format(*problem.spacing),
        "boundary": ", ".join(dict.fromkeys(problem.boundaries)),
        "time step": f"{problem.frame_time:g}",
        "tracks": problem.quantity.label,
    }
    held = "\n".join(f"{count:,} {split}" for split, count in counts.items() if count)
    return [(label, value) for label, value in (rows | {"files": held}).items() if value]
