import numpy as np
import pytest
from harness import F32, ask, floats, make_model, node, save
from onnx import TensorProto
from oracle import check_facts, check_op, one_node, op_error, run_ours

COUNT = 100_000


def draw(op, inputs, options=(), **details):
    model, feeds = one_node(op, inputs, **details)
    outputs = run_ours(model, feeds, options)
    check_facts(model, feeds, outputs)
    return outputs[0]


def test_normal():
    x = draw("RandomNormal", [], shape=[COUNT // 4, 4], mean=3.0, scale=2.0)
    assert (x.dtype, x.shape) == (np.float32, (COUNT // 4, 4))
    assert (x.mean(), x.std()) == pytest.approx((3, 2), abs=0.03)
    assert (abs(x - 3) < 2).mean() == pytest.approx(0.6827, abs=0.01)
    x = draw("RandomNormalLike", [np.zeros((2, 3), bool)], dtype=TensorProto.DOUBLE, scale=0.0)
    assert (x.dtype, x.tolist()) == (np.float64, [[0] * 3] * 2)


def test_uniform_never_rounds_up_to_its_end():
    x = draw("RandomUniformLike", [np.zeros(COUNT, np.float16)], low=-1.0, high=2.0)
    assert x.dtype == np.float16
    assert -1 <= x.min() < -0.99 and 1.99 < x.max() < 2
    assert x.mean(dtype=np.float64) == pytest.approx(0.5, abs=0.02)


def test_the_draw_depends_on_both_seeds_and_the_node_alone():
    def first(*options, **details):
        return tuple(draw("RandomUniform", [], options, shape=[4], **details))

    assert first() == first("--threads", "3")
    assert len({first(), first("--seed", "1"), first(seed=1.0), first(seed=1.5)}) == 4
    twins = [node("RandomUniform", [], name, shape=[4]) for name in "ab"]
    assert not np.array_equal(*run_ours(make_model(twins, {}, "a b"), {}))


def test_bernoulli():
    chances = np.tile(np.array([0, 0.25, 1], np.float32), (COUNT, 1))
    x = draw("Bernoulli", [chances], dtype=TensorProto.BOOL)
    assert x.dtype == bool and not x[:, 0].any() and x[:, 2].all()
    assert x[:, 1].mean() == pytest.approx(0.25, abs=0.01)


def test_multinomial():
    chances = np.array([[0, 0.2, 0.8, 0], [0.5, 0, 0.1, 0.4]], np.float32)
    with np.errstate(divide="ignore"):
        x = draw("Multinomial", [np.log(chances) + 100], sample_size=COUNT)
    shares = np.array([np.bincount(row, minlength=4) / COUNT for row in x])
    assert x.dtype == np.int32 and not shares[chances == 0].any()
    assert shares == pytest.approx(chances, abs=0.01)


def test_dropout_outside_training():
    x = floats(3, 4)
    check_op("Dropout", [x], [x, np.ones_like(x)], outputs=2, opset=7)
    check_op("Dropout", [x], [x], opset=6, is_test=1)
    check_op("Dropout", [x, np.float32(0.5), False], [x, np.ones(x.shape, bool)], outputs=2)


def test_dropout_in_training():
    x = floats(50, 41)
    mask = np.random.RandomState(7).uniform(size=x.shape) >= 0.25
    expected = [x * mask / np.float32(0.75), mask]
    check_op("Dropout", [x, np.float32(0.25), True], expected, outputs=2, seed=7)
    y = draw("Dropout", [np.ones(COUNT, np.float32)], opset=6, ratio=0.75)
    assert set(y) == {0, 4} and y.mean() == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(("training", "shape"), [(False, ["n", 3]), (True, [None, None])])
def test_shapes_pass_through_dropout_unless_it_trains(tmp_path, training, shape):
    nodes = [
        node("Shape", "x", "shape"),
        node("Cast", "shape", "real", to=F32),
        node("Dropout", ["real", "", "training"], "kept"),
        node("Cast", "kept", "whole", to=TensorProto.INT64),
        node("ConstantOfShape", "whole", "y"),
    ]
    model = make_model(nodes, {"x": (F32, ["n", 3])}, "y", {"training": np.array(training)})
    assert ask(save(tmp_path, model), "shapes")[0]["tensors"][-1]["shape"] == shape


def test_errors():
    assert "would have the shape [2,-1]" in op_error("RandomNormal", [], shape=[2, -1])
    assert "would be int64" in op_error("RandomUniformLike", [np.array([1])])
    assert "is 1.5, and a probability" in op_error("Bernoulli", [np.array([0.5, 1.5])])
    assert "row 1 of input 0" in op_error("Multinomial", [np.array([[0], [np.nan]])])
    assert "the ratio is 1" in op_error("Dropout", [floats(2), np.float32(1), True])
