"""The loops of quantised products, on each instruction set, with and without kept layouts."""

import numpy as np
import pytest
from harness import ask, make_model, node, save
from oracle import assert_close, run_onnxruntime, run_ours

f32 = np.float32
# A processor that lacks a set runs the one before it.
INSTRUCTIONS = ["plain", "avx2", "avx-vnni", "avx512", "avx512-vnni", "amx"]


class Products:
    """A model with many products side by side."""

    def __init__(self):
        self.nodes, self.feeds, self.weights, self.expected = [], {}, {}, []

    def add(self, op, inputs, expected, fed=1, **attributes):
        index = len(self.nodes)
        names = ["" if x is None else f"x{index}_{i}" for i, x in enumerate(inputs)]
        for i, (name, x) in enumerate(zip(names, inputs, strict=True)):
            if name:
                (self.feeds if i < fed else self.weights)[name] = x
        self.nodes.append(node(op, names, [f"y{index}"], **attributes))
        self.expected.append(expected)

    def model(self):
        outputs = {f"y{i}": y for i, y in enumerate(self.expected)}
        return make_model(
            self.nodes, self.feeds, outputs, self.weights, domains={"com.microsoft": 1}
        )

    def run(self, *options):
        return run_ours(self.model(), self.feeds, options)


def random_bytes(random, dtype, shape, extreme):
    info = np.iinfo(dtype)
    if extreme:
        return np.asarray(random.choice([info.min, info.max], shape), dtype)
    return np.asarray(random.integers(info.min, info.max + 1, shape), dtype)


@pytest.mark.parametrize("instructions", INSTRUCTIONS)
def test_bytes_are_exact(instructions, monkeypatch):
    monkeypatch.setenv("ONNXVIEW_INSTRUCTIONS", instructions)
    random, products = np.random.default_rng(1), Products()
    for case in range(48):
        rows, depth, columns = random.integers(1, [220 if case % 8 == 0 else 40, 900, 200])
        if case % 4 < 2:  # the sizes that AMX takes
            depth, columns = depth // 64 * 64 + 64, columns // 32 * 32 + 32
        batch = (3,) if case % 5 == 0 else ()
        a_type, b_type = (random.choice([np.uint8, np.int8]) for _ in range(2))
        a = random_bytes(random, a_type, (rows, depth), case % 3 == 0)
        b = random_bytes(random, b_type, (*batch, depth, columns), case % 3 == 0)
        a_zero = random_bytes(random, a_type, (rows, 1), case % 3 == 0)
        b_zero = random_bytes(random, b_type, columns, case % 3 == 0) * (case % 7 > 1)
        expected = (a.astype(float) - a_zero) @ (b.astype(float) - b_zero)
        inputs = [a, b, a_zero[:, 0], b_zero]
        products.add("MatMulInteger", inputs, expected.astype(np.int32), fed=1 + case % 2)
    assert_close(products.run("--threads", 3), products.expected)


def unpacked(packed, bits):
    planes = [packed >> shift & (1 << bits) - 1 for shift in range(0, 8, bits)]
    return np.stack(planes, -1).reshape(len(packed), -1).astype(np.int64)


def rounded_product(a, codes, scales, block):
    """What accuracy_level 4 is to give, to the bit."""
    total, span = np.zeros((len(a), len(codes)), f32), min(block, 256)
    for at in range(0, a.shape[1], span):
        x = a[:, at : at + span]
        peak = np.abs(x).max(1, keepdims=True)
        sums = np.rint(x * (f32(127) / peak)).astype(float) @ codes[:, at : at + x.shape[1]].T
        total += sums.astype(f32) * (peak / f32(127) * scales[:, at // block])
    return total


def code_products(level, seed=2):
    random, products = np.random.default_rng(seed), Products()
    for case in range(36):
        bits = [4, 8, 4, 2][case % 4]
        block = int(random.choice([32, 64, 128] if bits == 2 else [16, 32, 32, 128, 512, 1024]))
        rows = int(random.choice([1, 1, 2, 7, 19, 41, 110]))
        depth, columns = (int(size) for size in random.integers(1, [1300, 100]))
        blocks = -(-depth // block)
        a = random.standard_normal((rows, depth), f32)
        a = np.sign(a) if case % 3 == 0 else a
        packed = random_bytes(random, np.uint8, (columns, blocks, block * bits // 8), case % 3 == 0)
        scales = random.uniform(-1, 1, (columns, blocks)).astype(f32)
        zeros, middle = None, 1 << bits - 1
        if case % 5 < 2:
            zeros = random_bytes(random, np.uint8, (columns, -(-blocks * bits // 8)), False)
            middle = unpacked(zeros, bits)[:, :blocks].repeat(block, 1)
        codes = unpacked(packed, bits) - middle
        if level:
            expected = rounded_product(a, codes, scales, block)
        else:
            expected = (a @ (codes * scales.repeat(block, 1))[:, :depth].T).astype(f32)
        bias = random.standard_normal(columns, f32) if case % 7 < 3 else None
        products.add(
            "MatMulNBits",
            [a, packed, scales, zeros, None, bias],
            expected if bias is None else expected + bias,
            domain="com.microsoft",
            **{"K": depth, "N": columns, "bits": bits, "block_size": block},
            accuracy_level=level,
        )
    return products


@pytest.mark.parametrize("instructions", INSTRUCTIONS)
def test_rounded_rows_give_the_same_bits_everywhere(instructions, monkeypatch):
    monkeypatch.setenv("ONNXVIEW_INSTRUCTIONS", instructions)
    products = code_products(level=4)
    assert_close(products.run(), products.expected, tolerance=0)


@pytest.mark.parametrize("instructions", INSTRUCTIONS)
def test_rows_of_floats(instructions, monkeypatch):
    monkeypatch.setenv("ONNXVIEW_INSTRUCTIONS", instructions)
    products = code_products(level=0)
    assert_close(products.run(), products.expected)


def test_rows_of_floats_agree_with_onnxruntime():
    products = code_products(level=0, seed=3)
    assert_close(products.run(), run_onnxruntime(products.model(), products.feeds))


@pytest.mark.parametrize("level", [0, 4])
def test_threads_and_the_budget_change_no_bit(level):
    products = code_products(level)
    # Layouts are kept only in the first half of the budget, and the inputs fill that.
    budget = 2 * sum(x.nbytes for x in products.feeds.values())
    tight = products.run("--threads", 3, "--memory", budget)
    assert_close(tight, products.run("--threads", 1), tolerance=0)


@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("instructions", INSTRUCTIONS)
def test_nan_stays_in_its_row_or_column(level, instructions, monkeypatch):
    monkeypatch.setenv("ONNXVIEW_INSTRUCTIONS", instructions)
    products = code_products(level)
    expected = [np.zeros(y.shape, bool) for y in products.expected]
    for i, spoilt in enumerate(expected):
        row, column = len(spoilt) // 2, spoilt.shape[1] // 2
        if i % 2:
            products.feeds[f"x{i}_0"][row, 0] = np.nan
            spoilt[row] = True
        else:
            products.weights[f"x{i}_2"][column, -1] = np.nan
            spoilt[:, column] = True
    assert_close([np.isnan(y) for y in products.run()], expected)


def test_a_kept_layout_follows_set(tmp_path):
    products, a = Products(), np.ones((1, 64), f32)
    inputs = [a, np.full((40, 2, 16), 0x99, np.uint8), np.ones((40, 2), f32)]
    attributes = {"domain": "com.microsoft", "K": 64, "N": 40, "block_size": 32}
    products.add("MatMulNBits", inputs, np.ones((1, 40), f32), **attributes)
    inputs = [a.astype(np.uint8), np.ones((64, 40), np.int8)]
    products.add("MatMulInteger", inputs, np.ones((1, 40), np.int32))
    np.savez(tmp_path / "x.npz", **products.feeds)
    look = "run", "p y0[0,39]", "p y1[0,39]"
    commands = *look, "set x0_2 = x0_2 * 3", "set x1_1 = x1_1 + 1", *look
    replies = ask(save(tmp_path, products.model()), *commands, options=["-i", tmp_path / "x.npz"])
    assert [reply["values"] for reply in replies if "values" in reply] == [64, 64, 192, 128]


@pytest.mark.parametrize("level", [0, 4])
def test_computing_again_changes_no_bit(level, tmp_path):
    products = code_products(level)
    np.savez(tmp_path / "x.npz", **products.feeds)
    folders, commands = [tmp_path / "first", tmp_path / "again"], []
    for folder in folders:
        folder.mkdir()
        commands += ["run", f"dump --outputs {folder}", "restart"]
    ask(save(tmp_path, products.model()), *commands, options=["-i", tmp_path / "x.npz"])
    first, again = ({file.name: file.read_bytes() for file in at.iterdir()} for at in folders)
    assert len(first) == len(products.nodes)
    assert first == again
