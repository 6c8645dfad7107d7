import asyncio

import numpy as np
import pytest
from surrogate_fields.colours import ColourScale, palette
from textual.app import App

from surrogate_cli.tui.text import distinct_labels
from surrogate_cli.tui.widgets.chart import Chart, Curve, numbered
from surrogate_cli.tui.widgets.picture import FieldImage, Picture


class Showing(App):
    def __init__(self, widget):
        super().__init__()
        self.widget = widget

    def compose(self):
        yield self.widget


async def test_a_picture_has_x_to_the_right_and_y_up(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    values = np.zeros((24, 16), np.float32)
    values[23, 15], values[0, 0] = 1, np.nan
    picture = Picture()
    picture.styles.height = 10
    async with Showing(picture).run_test(size=(24, 10)):
        picture.show([FieldImage("u", values, ColourScale(0, 1))])
        top, bottom = ([cell.style for cell in picture.render_line(y) if cell.text == "▀"] for y in (1, 8))
    low, high, missing = palette("sequential")[[0, 254, 255]].astype(int)
    assert len(top) == 24
    for colour, wanted in ((top[-1].color, high), (top[-1].bgcolor, low), (bottom[0].bgcolor, missing)):
        assert np.abs(colour.triplet - wanted).max() <= 4


async def drawing_of(chart):
    chart.render()
    await asyncio.gather(*(worker.wait() for worker in chart.workers), return_exceptions=True)
    return str(chart.render())


@pytest.mark.parametrize("log", [True, False])
async def test_a_chart_draws_flat_huge_and_broken_curves(log):
    chart = Chart("", log=log)
    async with Showing(chart).run_test(size=(60, 15)):
        for values in (
            [1.0],
            [3.0, 3.0],
            [1e4, 1e4 + 1e-12],
            [1e-30, 1e38],
            [0.0, None, np.nan, np.inf, 2.0],
        ):
            chart.show([Curve("", numbered(values))])
            assert any("⠁" <= character <= "⣿" for character in await drawing_of(chart)), values
        chart.show([Curve("", numbered([None]))], "Nothing.")
        assert await drawing_of(chart) == "Nothing."


def test_labels_tell_close_values_apart():
    assert distinct_labels([9999.99, 10000.01]) == ["9999.99", "10000"]
    assert distinct_labels([-3.14e-4, 0.0, 1.2e6]) == ["-3.1e-4", "0", "1.2e6"]
