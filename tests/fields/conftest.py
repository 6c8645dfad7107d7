import itertools

import numpy as np
import pytest
from surrogate_fields import BadInput, import_files
from toys import drifting_heat, walled_reaction


@pytest.fixture(scope="session")
def heat():
    """(sim, time, x, y), periodic, and not square so that swapped axes show."""
    return np.array([drifting_heat(np.random.default_rng(i), (20, 24), 10)[:, 0] for i in range(4)], "f4")


@pytest.fixture(scope="session")
def reaction():
    """(sim, time, field, x, y), with walls in y."""
    return np.array([walled_reaction(np.random.default_rng(i), frames=10) for i in range(4)], "f4")


@pytest.fixture
def saved(tmp_path):
    def save(array, name="data.npy"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / name, array)
        return tmp_path / name

    return save


@pytest.fixture
def imported(tmp_path_factory):
    """Imports files, giving the problem and all frames (time, field, x, y) in the order of the splits."""

    def run(files, **options):
        dataset = import_files(files, tmp_path_factory.mktemp("dataset"), **options)
        simulations = itertools.chain(*(dataset[split] for split in dataset.splits))
        return dataset.problem, np.concatenate([one.read() for one in simulations])

    return run


@pytest.fixture
def refusal(tmp_path_factory):
    def run(files, **options):
        out = tmp_path_factory.mktemp("refused")
        with pytest.raises(BadInput) as caught:
            import_files(files, out, **options)
        assert not list(out.glob("[!.]*"))
        return str(caught.value)

    return run
