"""The tutorial's keys and commands do what it says."""

import tutorial
from harness import PROGRAM


def test_the_tutorial_from_start_to_end(tmp_path):
    with tutorial.open_demo(PROGRAM, tmp_path) as terminal:
        pictures = list(tutorial.follow(terminal))
        assert terminal.press("q").exit_code() == 0
    assert sorted(pictures) == sorted(path.name for path in tutorial.PAGE.parent.glob("*.png"))
    assert (tmp_path / "digits-f16.onnx").exists()


def test_no_row_of_its_tables_is_passed_over():
    text = tutorial.PAGE.read_text()
    rows = [line for line in text.splitlines() if line.startswith("| ")]
    followed = [step[0] for step in tutorial.STEPS.finditer(text) if step["keys"]]
    assert followed == [row for row in rows if not row.startswith("| Press ")]
