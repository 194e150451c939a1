"""A file that no Makefile.inc names builds in a clone, and is then missing from the tarball."""

import pytest
from harness import ROOT

SUFFIXES = ".c", ".h", ".cu", ".cuh", ".inc", ".py", ".sh", ".txt"


@pytest.mark.parametrize("top", ["engine", "views", "src"])
def test_every_source_file_is_listed(top):
    lists = set((ROOT / top).rglob("Makefile.inc"))
    listed = {
        path.parent / word.removeprefix("%D%/")
        for path in lists
        for word in path.read_text().split()
    }
    files = {path for path in (ROOT / top).rglob("*") if path.suffix in SUFFIXES}
    assert files and not files - lists - listed
