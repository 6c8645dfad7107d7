"""The footer of keys."""

from textual import events
from textual.content import Content
from textual.widget import Widget

_LAST = ("help", "command_palette", "quit")  # actions that stay at the right, however narrow the screen


class KeyBar(Widget):
    """Textual's footer mounts a widget a key at each change of focus, which slows every key."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._ends: list[tuple[int, str]] = []  # the column at which each key's label ends

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        shown = [a.binding for a in self.screen.active_bindings.values() if a.binding.show]
        labels = {
            binding: Content.assemble(
                (self.app.get_key_display(binding), "bold $text-primary"), f" {binding.description}  "
            )
            for binding in reversed({binding.action: binding for binding in reversed(shown)}.values())
        }
        right = [binding for action in _LAST for binding in labels if binding.action == action]
        line, room = Content(), self.size.width + 2 - sum(labels[binding].cell_length for binding in right)
        self._ends = []
        for binding in [*(binding for binding in labels if binding not in right), *right]:
            if binding in right:
                line = line.pad_right(max(0, room - line.cell_length))
                self._ends.append((line.cell_length, ""))
            elif line.cell_length + labels[binding].cell_length > room:
                continue
            line += labels[binding]
            self._ends.append((line.cell_length, binding.key))
        return line.rstrip()

    def on_click(self, event: events.Click) -> None:
        if key := next((key for end, key in self._ends if event.x - self.gutter.left < end), ""):
            self.app.simulate_key(key)
