from pathlib import Path
from typing import ClassVar

from surrogate_pipeline.workspace import DatasetEntry
from surrogate_solvers.catalogue import SYSTEMS
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from ...proposal import Proposal
from ...words import BAD, MUTED, WARNING, plain
from ...workspace import Workspace
from ..pane import Pane
from .browser import DatasetView
from .files import FilesView
from .system import SystemView

FIRST_SYSTEM = "cdd"


class Sources(OptionList, inherit_bindings=False):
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
        self.sources = Sources(classes="card")
        self._rest.display = False
        self.sources.border_title = "Source"
        self.system, self.files = SystemView(workspace, self._made), FilesView(workspace, self._made)
        self.browser = DatasetView(workspace)
        self.views = {"system": self.system, "files": self.files, "dataset": self.browser}
        self.source = f"system:{FIRST_SYSTEM}"
        self._followed: Path | None = None  # the workspace's dataset, when this pane last saw it

    def compose(self) -> ComposeResult:
        yield self.sources

    def take_focus(self) -> None:
        self.sources.focus()

    def propose(self) -> Proposal:
        return self.views[self.source.partition(":")[0]].propose()  # type: ignore[attr-defined, no-any-return]

    def reload(self) -> None:
        space = self.workspace
        if space.dataset and space.dataset_path != self._followed:
            self.source, self._followed = f"dataset:{space.dataset_path}", space.dataset_path
        options = [
            *([_heading("Your datasets"), *map(self._option, space.datasets)] if space.datasets else []),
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
        state = (
            plain("")
            if entry.dataset
            else plain(" unfinished", WARNING)
            if entry.manifest
            else plain(" damaged", BAD)
        )
        return Option(plain(f" {self.workspace.label(entry.path)}") + state, f"dataset:{entry.path}")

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

    def _made(self, path: Path) -> None:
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
        self._made(self.files.path)
        self.reload()
        self.take_focus()
        self.post_message(self.Changed(by_user=True))


def _heading(text: str) -> Option:
    return Option(plain(text.upper(), f"bold {MUTED}"), disabled=True)
