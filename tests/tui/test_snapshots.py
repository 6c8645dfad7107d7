"""After a change to the looks: pytest tests/tui/test_snapshots.py --snapshot-update, and look at them."""

import pytest

from surrogate_cli.tui.app import SurrogateApp

SMALL, LARGE = (80, 24), (150, 44)
SCREENS = {
    "dataset": (SMALL, []),
    "system": (SMALL, ["down"]),
    "import": (SMALL, ["end"]),
    "train": (LARGE, ["2"]),
    "wrong-setting": (SMALL, ["2", "tab", "x"]),
    "evaluate": (LARGE, ["3"]),
    "scores": (SMALL, ["3", "v"]),
    "export": (SMALL, ["4"]),
    "rollout": (LARGE, ["5", "enter", "left"]),
    "help": (SMALL, ["question_mark"]),
    "dataset-1d": (SMALL, ["left"]),
    "evaluate-1d": (SMALL, ["3"]),
    "dataset-3d": (SMALL, ["t", "full_stop"]),
    "rollout-3d": (LARGE, ["5", "enter", "left", "T"]),
}
GRIDS = {"1d": (48,), "3d": (16, 24, 20)}


@pytest.fixture
def grid(screen):
    return GRIDS.get(screen[-2:], (16, 16))


@pytest.mark.parametrize("screen", SCREENS)
def test_screen(screen, snap_compare, furnished, staged, driver_of):
    size, keys = SCREENS[screen]

    async def walk(pilot):
        user = driver_of(pilot)
        await user.settle()
        await user.press(*keys)
        await user.settle()  # charts are drawn after the screen that holds them

    assert snap_compare(SurrogateApp(), terminal_size=size, run_before=walk)
