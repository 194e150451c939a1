"""Models that several of the screen's tests open."""

import numpy as np
from harness import BOOL, F32, I64, make_graph, make_model, node, save


def counting_loop(folder, trips):
    """Adds 1 to x in each iteration."""
    body = make_graph(
        [node("Add", "sum one", "more", name="count"), node("Identity", "go", "again")],
        {"i": (I64, []), "go": (BOOL, []), "sum": (F32, [1])},
        "again more",
    )
    weights = {"trips": np.int64(trips), "yes": np.True_, "one": np.float32([1])}
    nodes = [node("Loop", "trips yes x", "y", body=body)]
    return save(folder, make_model(nodes, {"x": (F32, [1])}, "y", weights))


def holding(folder, array):
    """The arguments for a model whose input x is this array."""
    np.save(folder / "x.npy", array)
    return save(folder, make_model([node("Identity", "x", "y")], {"x": array}, "y")), "-ix.npy"
