import numpy as np
import pytest
from harness import floats
from oracle import check_op, op_error, run_reference

PREVIEW = {"domain": "ai.onnx.preview.training"}


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_losses(reduction):
    scores, weights = floats(6, 5, 7, 3), abs(floats(5))
    labels = np.random.default_rng(0).integers(0, 5, (6, 7, 3))
    check_op("NegativeLogLikelihoodLoss", [scores, labels], reduction=reduction)
    labels[labels == 2] = -100
    details = {"reduction": reduction, "ignore_index": -100}
    check_op("NegativeLogLikelihoodLoss", [scores, labels, weights], **details)
    check_op("SoftmaxCrossEntropyLoss", [scores, labels, weights], outputs=2, **details)


@pytest.mark.parametrize("step", [0, 3])
@pytest.mark.parametrize(
    ("op", "states", "attributes"),
    [
        ("Adagrad", 1, {"decay_factor": 0.1}),
        ("Adam", 2, {"norm_coefficient_post": 0.1, "beta": 0.75}),
        ("Momentum", 1, {"mode": "standard", "alpha": 0.9, "beta": 0.5}),
        ("Momentum", 1, {"mode": "nesterov", "alpha": 0.9, "beta": 0.5}),
    ],
)
def test_optimizers(op, states, attributes, step):
    tensors = [abs(floats(*shape, seed=i)) for i in range(2 + states) for shape in ((3, 4), (5,))]
    inputs = [np.float32(0.1), np.int64(step), *tensors]

    def oracle(model, feeds):
        return [x.astype(np.float32) for x in run_reference(model, feeds)]

    check_op(
        op, inputs, oracle, outputs=2 + 2 * states, norm_coefficient=0.01, **PREVIEW, **attributes
    )


def test_errors():
    scores = floats(2, 3)
    for op in "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss":
        message = op_error(op, [scores, np.array([0, 3])])
        assert "element [1] of input 1 is 3, and there are 3 classes" in message
        assert "must have [2]" in op_error(op, [scores, np.array([0])])
    inputs = [np.float32(1), np.int64(0), *[scores] * 3]
    assert "takes 2+4n and 3n" in op_error("Adam", inputs, outputs=2, **PREVIEW)
