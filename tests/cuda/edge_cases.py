"""Cases for the kernels that random shapes seldom reach: long rows, the usual windows,
padded products, every size of element, and integer powers."""

import itertools

import numpy as np
from harness import to_tensor
from kernel_cases import BINARY, UNARY, ints, numbers, unaligned
from oracle import one_node


def long_rows(random, dtype):
    """Too long for one team, in packs and without."""
    for size in 8200 * 4 // dtype.itemsize * 2, 8201:
        x = numbers(random, dtype, (2, size)) + np.linspace(0, 4, size).astype(dtype)
        yield one_node("LayerNormalization", [x, x[0], x[1]], outputs=3)
        masked = x.copy()
        masked[0, : size * 3 // 4], masked[1, 5] = -np.inf, np.nan
        yield one_node("Softmax", [masked])
        yield one_node("LogSoftmax", [x.round()])
    yield one_node("InstanceNormalization", [numbers(random, dtype, (1, 2, 8, 4104)), *x[:, :2]])


def filters(random, dtype):
    for kernel, stride in (3, 1), (3, 2), (5, 1), (7, 1), (5, 2):
        x, w = (
            numbers(random, dtype, (2, 3, 19, 11)),
            numbers(random, dtype, (6, 1, kernel, kernel)),
        )
        how = {"group": 3, "strides": [stride] * 2, "pads": [kernel // 2, 1, 0, kernel // 2]}
        yield one_node("Conv", [x, w, numbers(random, dtype, 6)], **how)
    x[0, 0, 3, 3], x[0, 1, :4] = np.nan, -np.inf
    for (kernel, stride), odd in itertools.product([(2, 2), (3, 1), (3, 2)], [0, 1]):
        how = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [1, odd, 0, 1]}
        yield one_node("MaxPool", [x], ceil_mode=odd, **how)
        yield one_node("AveragePool", [x], ceil_mode=1, count_include_pad=odd, **how)
    a, b = numbers(random, dtype, (2, 65, 67)), numbers(random, dtype, (2, 67, 69))
    yield one_node("MatMul", [a, b])
    yield one_node("MatMul", [a[0], b])
    yield one_node("Gemm", [b[0], a[0], a[1, :, 0]], transA=1, transB=1)
    x, w = numbers(random, dtype, (2, 18, 9, 9)), numbers(random, dtype, (130, 9, 3, 3))
    yield one_node("Conv", [x, w, numbers(random, dtype, 130)], group=2, pads=[1] * 4)


def every_function(random, dtype):
    x, y = random.uniform(0.1, 0.9, (2, 3, 24)).astype(dtype)
    for op in UNARY.split():
        yield one_node(op, [x + dtype.type(1) if op == "Acosh" else x], opset=24)
    for op in [*BINARY.split(), "PRelu"]:
        yield one_node(op, [x, y])
    for op in "Expm1", "Log1p":
        yield one_node(op, [x], opset=29)
    yield one_node("Gelu", [x], approximate="tanh")
    yield one_node("Mod", [x, y], opset=29)
    for power in 2, 3:
        yield one_node("Pow", [x, dtype.type(power)])


def corners(random, dtype):
    for cases in long_rows, filters, every_function:
        yield from cases(random, dtype)


def whole_powers():
    bases = np.array([*range(-9, 34), 49, 81, 125, 1000, 1024, 46340**2]).reshape(-1, 1)
    exponents = [0, 1, 2, 3, 5, 9, 10, 0.5, 1.5, 0.25, 1 / 3, 2.7, -1, -0.5, -1e-30, 70, np.nan]
    for whole, real in ("i4", "f4"), ("i8", "f8"), ("i4", "f2"):
        yield one_node(
            "Pow", [bases[: 49 if whole == "i4" else 48].astype(whole), np.array(exponents, real)]
        )


def exact(random, dtype):
    """Results that have one right value, whatever `dtype` is: it only picks a third of them."""
    if dtype not in (np.float32, np.float16):
        yield from whole_powers()
        return
    for kind in ["u1", "f2"] if dtype == np.float16 else ["f4", "f8", "i8", "u8"]:
        x = random.integers(1, 99, (3, 9, 33)).astype(kind)
        yield one_node("Where", [x[:, :1] > 50, x, x[0, 0]])
        yield one_node("Add", [x, x[:, :, :1]])
        yield unaligned("Sub", [x, x // 2])
        yield one_node("Transpose", [x], perm=[0, 2, 1])
        yield one_node("Trilu", [x])
        for mode in "constant", "reflect":
            yield one_node("Pad", [x, ints(0, 0, 2, 0, 0, -1)], mode=mode)
        for rows in x, x[..., :32]:
            yield one_node("Concat", [rows, rows], axis=2)
            yield one_node("Gather", [rows, ints(8, 0, 3)], axis=1)
            yield one_node("Slice", [rows, ints(1), ints(5), ints(1)])
        for rows, axis in itertools.product([x, x[..., :32]], [1, 2] if kind != "u1" else []):
            yield one_node("ReduceMax", [rows, ints(axis)])
            yield one_node("ArgMax", [rows], axis=axis)
        yield one_node("ConstantOfShape", [ints(3, 300)], value=to_tensor(np.full(1, 3, kind)))
    flags = random.random((5, 37)) < 0.5
    for op in "And", "Or", "Xor":
        yield one_node(op, [flags, flags[0]])
    yield one_node("Not", [flags])


FAMILIES = {"corners": corners, "exact": exact}
