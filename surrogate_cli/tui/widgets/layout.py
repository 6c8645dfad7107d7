"""Views that a large terminal shows together, and a small one shows one at a time."""

from collections.abc import Sequence
from typing import TypeVar

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widget import Widget
from textual.widgets import Tab, Tabs

W = TypeVar("W", bound=Widget)


def card(title: str, widget: W) -> W:
    """Give a widget a border with a title."""
    widget.border_title = title
    return widget.add_class("card")


class ViewTabs(Vertical):
    """Named views, as tabs or as a grid; the style sheet decides which."""

    def __init__(self, placed: Sequence[str] = (), **views: Widget) -> None:
        """`placed` is the order in which they fill the grid, where it is not that of the tabs."""
        super().__init__()
        self.views = {name: views[name] for name in placed or views}
        self.tabs = Tabs(*(Tab(name.title(), id=name) for name in views))
        self.tabs.can_focus = False
        for place, (name, view) in enumerate(views.items()):
            view.add_class("view", f"view-{name}").set_class(place == 0, "-front")

    def compose(self) -> ComposeResult:
        yield self.tabs
        yield Container(*self.views.values(), classes="views")

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        for name, view in self.views.items():
            view.set_class(name == event.tab.id, "-front")
