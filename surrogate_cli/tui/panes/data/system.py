"""A built-in system: its equation, its settings, what it will cost, and a sample."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from surrogate_common.errors import SurrogateError
from surrogate_common.options import arguments_for
from surrogate_common.records import to_plain
from surrogate_pipeline.data_stage import TRAINING_SIMULATIONS
from surrogate_pipeline.reports.tables import duration
from surrogate_pipeline.workspace import Workspace
from surrogate_solvers.plan import DatasetPlan, estimate
from surrogate_solvers.settings import DEFAULT_SIDES, GenerateSettings
from surrogate_solvers.system import System
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Container, Horizontal
from textual.events import Mount
from textual.widgets import Static

from ... import tasks
from ...job_process import JobProcess
from ...primary_action import PrimaryAction
from ...text import MUTED, error_text, format_bytes, join_lines, plain
from ...widgets.form import Form
from ...widgets.form_rows import FormRow, rows_for
from ...widgets.movie import Movie
from ...widgets.player import Player
from ..pane import Pane

SAMPLE_FRAMES = 60
DEBOUNCE = 0.3  # seconds without a change before a sample is simulated
_OWN = "set-"  # begins the key of a system's own setting


def _form_rows(system: System) -> list[FormRow]:
    general = rows_for(
        GenerateSettings,
        *("train", "valid", "test", "ood", "grid", "frames", "seed", "all_fields"),
        train={"placeholder": str(TRAINING_SIMULATIONS), "heading": "Simulations"},
        grid={"placeholder": str(DEFAULT_SIDES[2]), "heading": "Each simulation"},
    )
    own: list[FormRow] = []
    for name, setting in system.settings.items():
        unit = f" ({setting.unit})" if setting.unit else ""
        varies = "" if setting.whole else " LOW..HIGH draws a value for each simulation."
        help = f"{setting.meaning[:1].upper()}{setting.meaning[1:]}{unit}.{varies}"
        own.append(FormRow(_OWN + name, name, help, f"{setting.default:g}", heading="" if own else "Physics"))
    return general + own


def _plan(system: System, /, **values: Any) -> DatasetPlan:
    own = tuple(f"{key.removeprefix(_OWN)}={text}" for key, text in values.items() if key.startswith(_OWN))
    general = {key: value for key, value in values.items() if not key.startswith(_OWN)}
    general.setdefault("train", TRAINING_SIMULATIONS)
    return DatasetPlan.of(system, GenerateSettings(**general, set=own))


class SystemView(Container):
    """A system's settings and a sample. `on_made` is given the new dataset's path."""

    def __init__(self, workspace: Workspace, on_made: Callable[[Path], None]) -> None:
        super().__init__()
        self.workspace, self.on_made = workspace, on_made
        self.forms: dict[str, Form[DatasetPlan]] = {}  # by system, so that each keeps what was typed
        self.form: Form[DatasetPlan] | None = None
        self.about, self.player = Static(classes="card equation"), Player("Sample")
        self.row = Horizontal(self.player)
        self._samples: dict[tuple[object, ...], Any] = {}
        self._wanted: tuple[object, ...] = ()

    def compose(self) -> ComposeResult:
        yield self.about
        yield self.row

    def show(self, system: System) -> None:
        self.about.border_title = plain(system.name)
        self.about.border_subtitle = plain(f"{system.paper_name} · {system.solver}")
        unseen = "; ".join(system.families.values())
        starts = f"Starts from {system.usual_start}. Also tested on: {unseen}."
        self.about.update(join_lines([plain(system.equation, "bold"), plain(starts, MUTED)]))
        if system.name not in self.forms:
            self.forms[system.name] = Form(_form_rows(system), partial(_plan, system))
        self.form = self.forms[system.name]
        if self.row.is_attached:
            self._show_form()

    @on(Mount)
    def _show_form(self) -> None:
        for form in self.forms.values():
            form.display = form is self.form
            if form.parent is None:
                self.row.mount(form, before=0)
        self.on_form_changed()

    def primary_action(self) -> PrimaryAction:
        if not (self.form and (plan := self.form.value)):
            return PrimaryAction("Generate", "Mend the marked setting first.")
        name, source = plan.system.name, to_plain(plan.source)
        place, cost = self.workspace.place_for_dataset(name, source.__eq__), estimate(name, plan.settings)
        cores = min(os.cpu_count() or 1, max(cost.simulations, 1))
        time = float(f"{5 + (cost.core_seconds or 0) / cores:.1g}")  # with the solver's start, roughly
        hint = f"{cost.simulations:,} simulations, {format_bytes(cost.disk_bytes)}, roughly {duration(time)}."
        return PrimaryAction(
            "Resume" if place.error else "Generate",
            hint + " Those that exist are kept." * bool(place.manifest),
            ("generate", name, "--out", place.path, *arguments_for(plan.settings)),
            partial(tasks.stage, "surrogate_solvers.generate", name, place.path, plan.settings),
            on_finish=lambda _: self.on_made(place.path),
        )

    def on_form_changed(self) -> None:
        plan = self.form.value if self.form else None
        if plan and (wanted := (plan.system.name, plan.settings.set, plan.settings.seed)) != self._wanted:
            self._wanted = wanted
            self._show_sample(plan, wanted)

    @work(exclusive=True, group="sample")
    async def _show_sample(self, plan: DatasetPlan, key: tuple[object, ...]) -> None:
        if key not in self._samples:
            self.player.show_message(plain("Simulating a sample…"))
            await asyncio.sleep(DEBOUNCE)
            try:
                settings = GenerateSettings(set=plan.settings.set, seed=plan.settings.seed)
                job = JobProcess(partial(tasks.sample, plan.system.name, SAMPLE_FRAMES, settings))
                self._samples[key] = await job.run()
            except SurrogateError as error:
                self.player.show_message(error_text(error))
                return
        grid, frames = self._samples[key]
        movie = Movie.of_field(plan.system.fields[0], grid, range(len(frames)), frames)
        self.player.load(movie, len(frames) // 3)
        self.post_message(Pane.Changed())
