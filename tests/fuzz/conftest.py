import pytest
from fixtures import write_fixtures
from harness import PROGRAM


@pytest.fixture
def files(tmp_path):
    return write_fixtures(tmp_path / "files")


def built(name):
    path = PROGRAM.parent / "tests" / "fuzz" / name
    if not path.exists():
        pytest.skip(f"`make check` builds {name}")
    return path


@pytest.fixture
def replay():
    return built("replay")


@pytest.fixture
def fail_alloc():
    return built("fail_alloc")
