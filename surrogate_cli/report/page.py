"""Writing a page that needs no other file and no network, and in which users' text stays text."""

import base64
from pathlib import Path

import jinja2
from surrogate_fields.errors import BadInput
from surrogate_fields.storage import committed

from .tables import duration, number

TEMPLATES = Path(__file__).parent / "templates"
_MARK = '<meta name="generator" content="pde-surrogate">'


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def head_holds(path: Path, text: str) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return text.encode() in file.read(1024)


def require_replaceable(path: Path) -> None:
    """Our own pages can always be made again. Any other file is the user's."""
    if path.exists() and not head_holds(path, _MARK):
        raise BadInput(
            f"{path} already exists, and this command did not make it.",
            "Choose another --out, or add --force to replace it.",
        )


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
