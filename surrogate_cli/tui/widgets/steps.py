"""The five steps, always in view."""

from collections.abc import Collection

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from ..primary_action import STEPS
from ..text import plain


class StepTab(Static):
    """One step's name, which can be clicked."""

    ALLOW_SELECT = False

    async def on_click(self) -> None:
        await self.run_action(f"screen.step('{self.name}')")


class StepBar(Horizontal):
    """The steps, and the name of the selected run or dataset."""

    def compose(self) -> ComposeResult:
        yield Static("≋ surrogate", id="brand")
        for place, step in enumerate(STEPS):
            if place:
                yield Static("›", classes="arrow")
            yield StepTab(name=step)
        yield Static(id="subject")

    def show(self, current: str, done: Collection[str], busy: str | None, subject: str) -> None:
        for (number, step), tile in zip(enumerate(STEPS, 1), self.query(StepTab), strict=True):
            mark = "●" if step == busy else "✓" if step in done else str(number)
            if tile.content != (label := Content(f"{mark} {step.title()}")):
                tile.update(label)
            tile.set_class(step == current, "-current").set_class(step in done, "-done")
            tile.set_class(step == busy, "-busy")
        self.query_one("#subject", Static).update(plain(subject), layout=False)
