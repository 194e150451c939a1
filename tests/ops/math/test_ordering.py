"""TopK, Unique, and the running sums and products."""

import numpy as np
import pytest
from harness import floats
from oracle import check_op, op_error, run_reference


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize(("axis", "k"), [(0, 1), (1, 70), (-1, 9), (1, 0)])
def test_top_k_with_ties(dtype, axis, k):
    x = (floats(9, 70, 61) * 4).round().astype(dtype)
    check_op("TopK", [x, np.array([k])], outputs=2, axis=axis, largest=k % 2)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_of_long_rows_with_nan(largest):
    x = floats(3, 5000)
    x[1, 4000] = x[2, :3] = np.nan
    order = np.argsort(np.where(np.isnan(x), 99, x) * (-1 if largest else 1), kind="stable")[:, :5]
    expected = [np.take_along_axis(x, order, 1), order]
    check_op("TopK", [x, np.array([5])], expected, outputs=2, largest=largest)


def test_top_k_of_old_opsets_and_odd_values():
    check_op("TopK", [floats(3, 8)], outputs=2, k=3, opset=9)
    x, three = np.array([0.0, np.nan, -np.inf, -0.0, np.inf], np.float16), np.array([3])
    check_op("TopK", [x, three], [x[[1, 4, 0]], np.array([1, 4, 0])], outputs=2)
    check_op("TopK", [x, three], [x[[2, 0, 3]], np.array([2, 0, 3])], outputs=2, largest=0)
    x = np.array([2**63, 1, 2**63 + 1], np.uint64)
    check_op("TopK", [x, three], [x[[2, 0, 1]], np.array([2, 0, 1])], outputs=2)


@pytest.mark.parametrize("ordered", [0, 1])
def test_unique(ordered):
    x = (floats(40, 50) * 9).round()
    check_op("Unique", [x], outputs=4, sorted=ordered)
    check_op(
        "Unique", [np.array(["b", "", "ab", "a", "b", "é"], object)], outputs=4, sorted=ordered
    )
    for axis, shape in (0, (40, 3)), (1, (2, 60, 2)), (-1, (3, 30)):
        signs = np.sign(floats(*shape)).astype(np.int8)
        check_op("Unique", [signs], outputs=4, sorted=ordered, axis=axis)


def test_unique_of_nan_scalars_and_nothing():
    for x in np.array([np.nan, 1, np.nan, 1], np.float32), np.array(True), floats(0, 3):
        check_op("Unique", [x], np.unique(x.ravel(), True, True, True), outputs=4)


@pytest.mark.parametrize("exclusive", [0, 1])
@pytest.mark.parametrize("reverse", [0, 1])
def test_running_sums_and_products(exclusive, reverse):
    x, flags = floats(5, 20, 300), {"exclusive": exclusive, "reverse": reverse}
    check_op("CumSum", [x, np.array(1)], **flags)
    check_op("CumSum", [(x * 2**53).astype(np.int64) + 1, np.array(-1, np.int32)], **flags)
    check_op("CumProd", [x, np.array(0)], run_reference, opset=26, **flags)


def test_errors():
    x = floats(2, 3)
    assert "k is 4, and axis 1 has 3 elements" in op_error("TopK", [x, np.array([4])], outputs=2)
    assert "k is -1" in op_error("TopK", [x, np.array([-1])], outputs=2)
    assert "no axis 2" in op_error("Unique", [x], axis=2)
    assert "no axis -3" in op_error("CumSum", [x, np.array(-3)])
