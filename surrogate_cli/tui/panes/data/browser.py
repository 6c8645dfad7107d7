"""Any dataset, by split, simulation, field and frame."""

from surrogate_common.errors import SurrogateError
from surrogate_fields.dataset.simulation import Simulation
from surrogate_fields.problem import Problem
from surrogate_pipeline.workspace import DatasetEntry, Workspace
from textual.app import ComposeResult
from textual.containers import Container, VerticalScroll
from textual.widgets import Static

from ...primary_action import PrimaryAction, move_to
from ...text import error_text, label_table, plain
from ...widgets.layout import card
from ...widgets.movie import Movie, StoredField
from ...widgets.player import Player


class DatasetView(Container):
    """A dataset's description, and a player of its simulations."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.entry: DatasetEntry | None = None
        self.about, self.player = Static(), Player("", "split", "simulation", "field")

    def compose(self) -> ComposeResult:
        yield card("Dataset", VerticalScroll(self.about, classes="about", can_focus=False))
        yield self.player

    def primary_action(self) -> PrimaryAction:
        if (entry := self.entry) and entry.error:
            unfinished = "It is unfinished. Choose the same system or files and settings to go on with it."
            return PrimaryAction("Next: Train", unfinished if entry.manifest else entry.error, advances=True)
        return move_to("train", "The data is ready. Look through it, or go on.")

    def show(self, entry: DatasetEntry) -> None:
        if self.entry and (self.entry.path, self.entry.manifest) == (entry.path, entry.manifest):
            return
        self.entry, manifest, dataset = entry, entry.manifest, entry.dataset
        self.player.border_title = plain(self.workspace.label(entry.path))
        self.about.update(label_table(_facts(manifest.problem, manifest.counts)) if manifest else "")
        names = dataset.problem.fields + dataset.problem.constants if dataset else ()
        self.player.offer(split=dataset.splits if dataset else [], field=names, simulation=[])
        self.on_selector_changed()

    def on_selector_changed(self) -> None:
        try:
            if self.entry and self.entry.error:
                raise self.entry.error
            assert self.entry and self.entry.dataset
            simulations = self.entry.dataset[self.player.choices["split"].value]
            self.player.offer(simulation=[str(number) for number in range(len(simulations))])
            self.player.load(self._movie(simulations[self.player.choices["simulation"].index]))
        except SurrogateError as error:
            self.player.show_message(error_text(error))

    def _movie(self, simulation: Simulation) -> Movie:
        field, fields = self.player.choices["field"], len(simulation.problem.fields)
        grid = simulation.problem.domain
        name, channel = field.value, field.index
        if channel >= fields:
            return Movie.of_field(name, grid, [0], simulation.constants()[None, channel - fields])
        values = zip(simulation.problem.parameters, simulation.parameters(), strict=True)
        title = ", ".join([name, *(f"{key} = {value:.3g}" for key, value in values)])
        return Movie.of_field(title, grid, range(simulation.frames), StoredField(simulation, channel))


def _facts(problem: Problem, counts: dict[str, int]) -> list[tuple[str, object]]:
    kinds = problem.boundaries
    by_axis = "\n".join(map("{} {}".format, problem.domain.names, kinds))
    rows = {
        "fields": ", ".join(problem.fields),
        "constants": ", ".join(problem.constants),
        "parameters": ", ".join(problem.parameters),
        "grid": str(problem.domain),
        "spacing": " x ".join(f"{step:.4g}" for step in problem.spacing),
        "boundary": by_axis if len(set(kinds)) > 1 else kinds[0],
        "time step": f"{problem.frame_time:g}",
        "tracks": problem.quantity.label,
    }
    held = "\n".join(f"{count:,} {split}" for split, count in counts.items() if count)
    return [(label, value) for label, value in (rows | {"files": held}).items() if value]
