"""Writing a page that needs no other file and no network, and in which users' text stays text."""

import base64
import hashlib
from collections.abc import Callable
from pathlib import Path

import jinja2
from surrogate_common.artifacts import Artifact, Listing, State
from surrogate_common.events import Note, Progress, Reporter
from surrogate_common.records import package_versions
from surrogate_common.storage import committed
from surrogate_common.text import counted

from .tables import duration, number

TEMPLATES = Path(__file__).parent / "templates"
_MARK = '<meta name="generator" content="pde-surrogate">'


def data_uri(kind: str, content: bytes) -> str:
    """The `src` of an <img> that holds its own content. `kind` is a media type."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


class PageArtifact(Artifact):
    """A page can always be made again, so a new one supersedes the last, unless the user has edited that."""

    def recognise(self) -> Listing | None:
        if not self.path.is_file():
            return None
        with self.path.open("rb") as file:
            return Listing({}, {self.path.name: None}, True) if _MARK.encode() in file.read(1024) else None

    def refresh(self, sources: object, draw: Callable[[Path], None], force: bool, report: Reporter) -> None:
        """Have `draw` write the page, unless it is up to date and not forced.

        Args:
            sources: all that the page is made from; it is known by their `repr`.
        """
        made_from = {"the records": hashlib.sha256(repr((sources, package_versions())).encode()).hexdigest()}
        if self.state(made_from) is State.DONE and not force:
            report(Note(f"{self.path} is up to date."))
            return
        report(Progress("Reporting", 0, 1))
        with self.locked(), self.writing(made_from, supersedes=True) as work:
            draw(work.path())
            work.finish()
        report(Progress("Reporting", 1, 1))


def write_page(path: Path, template: Path, **context: object) -> None:
    """Fill in `template`, which extends "page.html" and may import "parts.html"."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, counted=counted, duration=duration)
    with committed(path) as draft:
        draft.write_text(environment.get_template(template.name).render(context), "utf-8", "replace")
