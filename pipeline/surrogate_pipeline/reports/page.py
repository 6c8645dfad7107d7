"""Writing a page that needs no other file and no network, and in which users' text stays text."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jinja2
from surrogate_common.artifacts import Artifact, Listing, MadeFrom
from surrogate_common.storage import committed

from .tables import duration, number

TEMPLATES = Path(__file__).parent / "templates"
_MARK = '<meta name="generator" content="pde-surrogate">'


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


class PageArtifact(Artifact):
    """A page can always be made again, so a new one supersedes the last, unless the user has edited that."""

    def recognise(self) -> Listing | None:
        return Listing({}, {self.path.name: None}, complete=True) if is_our_page(self.path) else None

    @contextmanager
    def rewriting(self, made_from: MadeFrom) -> Iterator[Path]:
        with self.locked(), self.writing(made_from, supersedes=True) as work:
            yield work.path()
            work.finish()


def is_our_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK.encode() in file.read(1024)


def write_page(path: Path, template: Path, **context: object) -> None:
    """Fill in `template`, which extends "page.html" and may import "parts.html"."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, TEMPLATES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, duration=duration)
    with committed(path) as draft:
        draft.write_text(environment.get_template(template.name).render(context), "utf-8", "replace")
