import pytest
from toys import drifting_heat, write_dataset


@pytest.fixture(scope="session")
def heat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heat")
    return write_dataset(folder, lambda rng: drifting_heat(rng, frames=10), train=3, valid=1, test=1).path
