import os
import resource

import numpy as np
import pytest
from harness import ask, floats, is_under_asan, onnxview, save
from oracle import check_op, one_node, op_error, run_reference

PRODUCTS = [
    ((5,), (5,)),
    ((70,), (3, 70, 9)),
    ((2, 300, 45), (45,)),
    ((3, 0), (0, 4)),
    ((0, 3, 2), (2, 4)),
    ((1, 4500), (4500, 530)),
    ((1, 37), (37, 4101)),
    ((2, 1, 7, 33), (3, 33, 19)),
    ((20, 41), (5, 41, 1)),
    ((900, 2, 3), (900, 3, 2)),
    ((2, 263, 530), (530, 401)),
    ((13, 4200), (4200, 23)),
    ((20, 70), (70, 512)),
    ((5, 100), (100, 2100)),
    ((1100, 30), (30, 49)),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shapes", PRODUCTS)
def test_matmul(shapes, dtype):
    a, b = floats(*shapes[0], dtype=dtype), floats(*shapes[1], seed=1, dtype=dtype)
    check_op("MatMul", [a, b], [a @ b])


@pytest.mark.parametrize("rows", range(2, 15))
def test_every_edge_of_a_tile(rows):
    a, b = floats(rows, 40), floats(40, 13 + 5 * rows)
    check_op("MatMul", [a, b])


def test_half_precision_is_rounded_once():
    a, b = floats(20, 900, dtype=np.float16), floats(900, 30, dtype=np.float16)
    check_op("MatMul", [a, b], [(a.astype(np.float64) @ b).astype(np.float16)])


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_integers_are_exact_and_wrap(dtype):
    info, random = np.iinfo(dtype), np.random.default_rng(0)
    a, b, c = (
        random.integers(info.min, info.max, shape, dtype) for shape in [(21, 300), (300, 140), 140]
    )
    check_op("MatMul", [a, b], [a @ b])
    check_op("Gemm", [a, b.T, c], [a @ b * 3 - c], transB=1, alpha=3.0, beta=-1.0)
    check_op("Einsum", [a, b], [(a @ b).sum(0, dtype)], equation="ij,jk->k")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows", [1, 2, 50])
def test_zero_times_infinity_is_nan(rows, dtype):
    a, b = np.zeros((rows, 40), dtype), np.ones((40, 35), dtype)
    b[7, 33] = np.inf
    expected = np.zeros((rows, 35), dtype)
    expected[:, 33] = np.nan
    check_op("MatMul", [a, b], [expected])
    check_op("Gemm", [a + 1, b], [expected], alpha=0.0)


@pytest.mark.parametrize("seed", range(24))
def test_gemm(seed):
    random = np.random.default_rng(seed)
    m, n, k = (int(random.choice([1, 3, 50, 281, 530])) for _ in range(3))
    dtype = np.float64 if seed % 3 == 0 else np.float32
    turn_a, turn_b = seed & 1, seed >> 1 & 1
    a = floats(*((k, m) if turn_a else (m, k)), dtype=dtype)
    b = floats(*((n, k) if turn_b else (k, n)), seed=1, dtype=dtype)
    bias = [(), (n,), (m, 1), (m, n), None][seed % 5]
    inputs = [a, b] + ([] if bias is None else [floats(*bias, seed=2, dtype=dtype)])
    alpha, beta = (float(random.choice([1, -0.5, 2])) for _ in range(2))
    opset = 13 if bias is None else int(random.choice([7, 9, 11, 13]))
    check_op("Gemm", inputs, opset=opset, transA=turn_a, transB=turn_b, alpha=alpha, beta=beta)


def test_gemm_of_no_depth_is_its_bias():
    check_op("Gemm", [floats(3, 0), floats(0, 2), floats(2)], run_reference, beta=2.0)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 40, 17), (2, 3, 50, 17)]),
        ("ij , jk", [(4, 5), (5, 6)]),
        ("ba", [(3, 4)]),
        ("aB,Bc,cD", [(2, 3), (3, 4), (4, 5)]),
        ("ii", [(5, 5)]),
        ("iji->ji", [(3, 4, 3)]),
        ("...ij,...jk->...ik", [(5, 1, 2, 3), (4, 3, 6)]),
        ("i...j,j->...i", [(2, 3, 4, 5), (5,)]),
        ("ab,cd->da", [(2, 3), (4, 5)]),
        ("ij,ij,ij->i", [(3, 4), (3, 1), (3, 4)]),
        ("ij,jk->ik", [(3, 1), (4, 2)]),
        (",i->i", [(), (3,)]),
        ("ij,jk->ik", [(3, 0), (0, 2)]),
        ("abc,cd,be,ef->fad", [(6, 7, 8), (8, 9), (7, 5), (5, 4)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = [floats(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    check_op("Einsum", inputs, [np.einsum(equation, *inputs)], equation=equation)


def test_det():
    check_op("Det", [floats(4, 2, 9, 9)])
    check_op("Det", [floats(2, 0, 0)], [np.ones(2, np.float32)])
    check_op("Det", [np.diag([1e200, 1e200, 1e-200, -1e-200])], [np.float64(-1)])
    check_op("Det", [np.array([[0, 1], [0, 2.0]])], [np.float64(0)])
    check_op("Det", [np.array([[0, np.nan], [0, 2]])], [np.float64(np.nan)])


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("MatMul", [(2, 3), (4, 5)], {}, "3 on axis 1 of input 0 against 4 on axis 0 of input 1"),
        ("MatMul", [(2, 3, 4), (3, 4, 5)], {}, "do not broadcast on axis 0: 2 against 3"),
        ("MatMul", [(), (1,)], {}, "rank at least 1"),
        ("Gemm", [(2, 3), (3, 4)], {"transB": 1}, "against 4 on axis 1 of input 1"),
        ("Gemm", [(2, 3), (3, 4), (2,)], {}, "must broadcast to [2,4]"),
        ("Det", [(2, 3)], {}, "not square"),
        ("Einsum", [(2, 3)], {"equation": "ij,j"}, "has 2 inputs, and the node has 1 input"),
        ("Einsum", [(2, 3)], {"equation": "i.j"}, 'cannot be read from ".j" on'),
        ("Einsum", [(2, 3)], {"equation": "ij->k"}, "the index k is in the output"),
        ("Einsum", [(2, 3)], {"equation": "ij->ii"}, "the index i is in the output"),
        ("Einsum", [(2, 3)], {"equation": "ii"}, "the sizes 2 and 3 in input 0"),
        ("Einsum", [(2, 3)], {"equation": "ijk"}, "must have rank 3"),
        ("Einsum", [(2,), (3,)], {"equation": "i,i"}, "the size 3 in input 1, and 2 before"),
    ],
)
def test_errors(op, shapes, attributes, message):
    assert message in op_error(op, [floats(*shape) for shape in shapes], **attributes)


def test_the_devices_name_the_blas_kernel():
    assert ask(None, "info devices")[0]["devices"][0]["blas"].startswith("OpenBLAS 0.")


def run_a_product_on_blas(folder, **options):
    model, _ = one_node("MatMul", [floats(40, 40, dtype=np.float64)] * 2)
    path = save(folder, model)
    return onnxview("--json", "--threads", "8", "-i", "ones", "-c", "run", path, **options)


def test_a_missing_blas_is_explained(tmp_path):
    (tmp_path / "libopenblas.so.0").write_text("no library")
    result = run_a_product_on_blas(tmp_path, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert "matrix products need OpenBLAS" in result.last["error"]


def test_blas_does_not_hang_without_address_space(tmp_path):
    if is_under_asan():
        pytest.skip("the address sanitizer cannot start under a limit")
    result = run_a_product_on_blas(
        tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (700 << 20,) * 2)
    )
    assert "address space for 8 threads" in result.last["error"]
