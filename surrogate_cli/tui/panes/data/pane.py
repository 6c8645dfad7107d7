"""The first step: a list of sources, and a view of the one that is highlighted."""

from pathlib import Path
from typing import ClassVar

from surrogate_pipeline.workspace import DatasetEntry, Workspace
from surrogate_solvers.catalogue import SYSTEMS
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from ...primary_action import PrimaryAction
from ...text import BAD, MUTED, WARNING, plain
from ...widgets.layout import card
from ..pane import Pane
from .browser import DatasetView
from .files import FilesView
from .system import SystemView

FIRST_SYSTEM = "cdd"


class SourceList(OptionList, inherit_bindings=False):
    """Datasets, systems and files, in which Enter takes the primary action."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.go", show=False),
        Binding("down", "cursor_down", "Choose", key_display="↑↓"),
        Binding("up", "cursor_up", show=False),
        Binding("home", "first", show=False),
        Binding("end", "last", show=False),
    ]


class DataPane(Pane):
    """Each source in the list has an id of the form kind:name."""

    def __init__(self, workspace: Workspace, id: str) -> None:
        super().__init__(workspace, id)
        self.sources = card("Source", SourceList())
        self._focus_holder.display = False
        self.system = SystemView(workspace, self._select_new)
        self.files = FilesView(workspace, self._select_new)
        self.browser = DatasetView(workspace)
        self.views = {"system": self.system, "files": self.files, "dataset": self.browser}
        self.source = f"system:{FIRST_SYSTEM}"
        self._followed: Path | None = None  # the workspace's dataset, when this pane last saw it

    def compose(self) -> ComposeResult:
        yield self.sources

    def take_focus(self) -> None:
        self.sources.focus()

    def primary_action(self) -> PrimaryAction:
        return self.views[self.source.partition(":")[0]].primary_action()  # type: ignore[attr-defined, no-any-return]

    def reload(self) -> None:
        workspace = self.workspace
        if workspace.dataset and workspace.dataset_path != self._followed:
            self.source, self._followed = f"dataset:{workspace.dataset_path}", workspace.dataset_path
        datasets = [self._option(entry) for entry in workspace.datasets]
        options = [
            *([_heading("Your datasets"), *datasets] if datasets else []),
            _heading("Simulate"),
            *(Option(plain(f" {name}"), f"system:{name}") for name in SYSTEMS),
            _heading("Import"),
            Option(plain(" your own files…"), "files:"),
        ]
        ids = [option.id for option in options]
        self.source = self.source if self.source in ids else f"system:{FIRST_SYSTEM}"
        with self.sources.prevent(OptionList.OptionHighlighted):
            self.sources.set_options(options)
            self.sources.highlighted = ids.index(self.source)
        self._show()

    def _option(self, entry: DatasetEntry) -> Option:
        label = plain(f" {self.workspace.label(entry.path)}")
        if not entry.dataset:
            label += plain(" unfinished", WARNING) if entry.manifest else plain(" damaged", BAD)
        return Option(label, f"dataset:{entry.path}")

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        self.source = event.option_id or self.source
        self._show()
        self.post_message(self.Changed(by_user=True))

    def _show(self) -> None:
        kind, _, name = self.source.partition(":")
        for key, view in self.views.items():
            view.display = key == kind
        if self.views[kind].parent is None:  # each is mounted when first wanted, to start sooner
            self.mount(self.views[kind])
        if kind == "system":
            self.system.show(SYSTEMS[name])
        elif kind == "dataset":
            entry = next(entry for entry in self.workspace.datasets if entry.path == Path(name))
            self.browser.show(entry)
            if entry.dataset:
                self.workspace.choose_dataset(entry.path)
                self._followed = self.workspace.dataset_path

    def _select_new(self, path: Path) -> None:
        """Turn to the dataset that a job was writing, if it is whole."""
        before = self.workspace.dataset_path
        self.workspace.choose_dataset(path)
        if self.workspace.dataset:
            self._followed = None
        else:
            self.workspace.choose_dataset(before)

    def action_browse(self) -> None:
        self.sources.highlighted = self.sources.get_option_index("files:")
        self.files.browse()

    def action_open_in_place(self) -> None:
        self._select_new(self.files.path)
        self.reload()
        self.take_focus()
        self.post_message(self.Changed(by_user=True))


def _heading(text: str) -> Option:
    return Option(plain(text.upper(), f"bold {MUTED}"), disabled=True)
