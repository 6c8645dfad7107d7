"""Running `surrogate` inside the test's process, and looking at what it left."""

import json
from functools import cache
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from surrogate_common.checksums import file_checksum
from typer.testing import CliRunner

from surrogate_cli.main import build_app

app = cache(build_app)

TINY_NETWORK = f"{Path(__file__).with_name('tiny_network.py')}:Tiny"


def surrogate(*words, status=0):
    result = CliRunner().invoke(app(), list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def surrogate_json(*words, status=0):
    return json.loads(surrogate(*words, "--json", status=status).stdout)


def refusal(*words, status=2):
    """The cause and the cure, which stderr and the JSON must both give."""
    result = surrogate(*words, "--json", status=status)
    error = json.loads(result.stdout)["error"]
    assert error["cause"] and error["cure"] and error["cure"] in result.stderr
    assert "Traceback" not in result.stderr
    return f"{error['cause']} {error['cure']}"


def save_simulations(path, simulate, count=6, **shape):
    np.save(path, np.stack([simulate(np.random.default_rng(i), **shape) for i in range(count)]).astype("f4"))
    return path


def _files(folder):
    return {
        str(p.relative_to(folder)): p for p in Path(folder).rglob("*") if p.is_file() and p.name != ".lock"
    }


def contents(folder):
    return {name: file_checksum(path) for name, path in _files(folder).items()}


def write_times(folder):
    return {name: path.stat().st_mtime_ns for name, path in _files(folder).items()}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    @property
    def images(self):
        return {found["alt"]: found["src"] for tag, found in self.elements if tag == "img"}
