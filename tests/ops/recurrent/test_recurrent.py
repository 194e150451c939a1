import numpy as np
import pytest
from harness import floats
from oracle import check_op, one_node, op_error, run_onnxruntime, run_reference

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
OUTPUTS = {"RNN": 2, "GRU": 2, "LSTM": 3}


def layer(op, directions=1, steps=6, batch=3, features=11, hidden=19):
    """Every input of the operator."""
    width, state = GATES[op] * hidden, (directions, batch, hidden)
    lengths = (steps - np.arange(batch, dtype=np.int32) * 3) % (steps + 1)
    inputs = [
        floats(steps, batch, features),
        floats(directions, width, features) / features**0.5,
        floats(directions, width, hidden, seed=1) / hidden,
        floats(directions, 2 * width) / 4,
        lengths,
        floats(*state, seed=2),
    ]
    return inputs + [floats(*state, seed=3), floats(directions, 3 * hidden) / 2] * (op == "LSTM")


def check(op, inputs, *oracle, **details):
    return check_op(
        op, inputs, *oracle, outputs=OUTPUTS[op], hidden_size=inputs[2].shape[2], **details
    )


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_directions_with_all_inputs_and_with_few(op, direction):
    inputs = layer(op, 2 if direction == "bidirectional" else 1)
    check(op, inputs, direction=direction)
    check(op, inputs[:3], direction=direction, opset=7)


@pytest.mark.parametrize("op", GATES)
def test_large_batches_and_single_samples(op):
    check(op, layer(op, steps=4, batch=70, features=90, hidden=130))
    check(op, layer(op, batch=1, hidden=130))
    check(op, layer(op, batch=7, hidden=161))
    check(op, layer(op, steps=2, batch=1))


@pytest.mark.parametrize("op", GATES)
def test_batch_first_is_the_same_transposed(op):
    inputs, details = layer(op, 2), {"direction": "bidirectional"}
    model = one_node(op, inputs, OUTPUTS[op], hidden_size=19, **details)
    y, *states = run_onnxruntime(*model)
    inputs = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    check(op, inputs, expected, layout=1, **details)


def test_variants_of_the_cells():
    check("GRU", layer("GRU"), linear_before_reset=1)
    check("GRU", layer("GRU"), clip=0.4)
    check("RNN", layer("RNN"), clip=0.4)
    check("LSTM", layer("LSTM"), input_forget=1)


@pytest.mark.parametrize(
    ("names", "alphas", "betas"),
    [
        ("HardSigmoid LeakyRelu Softsign Sigmoid ScaledTanh Relu", [0.3, 0.1, 0.9], [0.4, 1.2]),
        ("Sigmoid Elu Affine Sigmoid ThresholdedRelu Softplus", [0.7, 0.5, 0.2], [0.1]),
    ],
)
def test_activations_take_their_parameters_in_order(names, alphas, betas):
    details = {"activations": names.split(), "activation_alpha": alphas, "activation_beta": betas}
    check("LSTM", layer("LSTM", 2), direction="bidirectional", **details)


def test_clip_bounds_the_argument_of_every_activation():
    """That includes an LSTM's last, which onnxruntime leaves unbounded."""
    x, w, memory = np.full((1, 1, 1), 9.0), np.ones((1, 4, 1)), np.full((1, 1, 1), 5.0)
    gate = 1 / (1 + np.exp(-0.5))
    state, after = np.full((1, 1, 1), gate * np.tanh(0.5)), gate * (memory + np.tanh(0.5))
    check("LSTM", [x, w, w, None, None, None, memory], [state[None], state, after], clip=0.5)


@pytest.mark.parametrize("op", GATES)
def test_other_precisions(op):
    inputs = layer(op)[:4]
    exact = [x.astype(np.float64) for x in inputs]
    check_op(op, exact, run_reference, outputs=2, hidden_size=19)
    halves = [x.astype(np.float16) for x in inputs]
    wide = run_onnxruntime(*one_node(op, [x.astype(np.float32) for x in halves], hidden_size=19))
    check_op(op, halves, [wide[0].astype(np.float16)])


def test_nan_spoils_its_own_sample_from_its_own_step():
    inputs = layer("LSTM")[:4]
    (clean,) = check_op("LSTM", inputs, hidden_size=19)
    inputs[0][2, 1, 0] = np.nan
    expected = clean.copy()
    expected[2:, :, 1] = np.nan
    check_op("LSTM", inputs, [expected], 0)


def test_no_steps():
    inputs = layer("GRU", steps=0)[:3]
    check("GRU", inputs, [floats(0, 1, 3, 19), np.zeros((1, 3, 19), np.float32)])


def test_errors():
    x, w, r, bias, lengths, *_ = layer("GRU")
    assert "must have [1,76,11]" in op_error("LSTM", [x, w, r])
    assert "must have [2,57,11]" in op_error("GRU", [x, w, r], direction="bidirectional")
    assert "is 7, and a length must be from 0 to 6" in op_error("GRU", [x, w, r, bias, lengths + 1])
    assert "1 activation, and takes 2" in op_error("GRU", [x, w, r], activations=["Tanh"])
    assert '"Gelu" must be one of' in op_error("GRU", [x, w, r], activations=["Tanh", "Gelu"])
