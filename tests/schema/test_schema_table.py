"""The generated table is that of the packages which the tests run with."""

import runpy

from harness import ROOT


def test_the_table_is_current():
    script = runpy.run_path(str(ROOT / "engine/schema/make_table.py"))
    assert script["table"]() == script["TABLE"].read_text(), "run `make schema-table`"
