"""Appending shares a sequence's memory, which must never show."""

from harness import floats, make_model, node
from oracle import check_model


def test_two_items_appended_to_one_sequence_stay_apart():
    inputs = {"a": floats(2), "b": floats(3), "c": floats(2, 2)}
    nodes = [node("SequenceEmpty", "", "s0")]
    nodes += [node("SequenceInsert", f"s{i} a", f"s{i + 1}") for i in range(6)]
    nodes += [node("SequenceInsert", f"s{i} {x}", f"{x}{i}") for i in (5, 6) for x in "bc"]
    model = make_model(nodes, inputs, "s5 s6 b5 c5 b6 c6")
    a, b, c = ([x] for x in inputs.values())
    check_model(model, inputs, [5 * a, 6 * a, 5 * a + b, 5 * a + c, 6 * a + b, 6 * a + c])
