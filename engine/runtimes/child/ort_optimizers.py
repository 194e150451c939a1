"""The names that ONNX Runtime's `disabled_optimizers` takes. It has no call that lists them."""

from __future__ import annotations

import os
import re
from typing import Callable

# These are never logged, since a LevelN_RuleBasedTransformer applies them.
_REWRITE_RULES = """
    EliminateIdentity EliminateSlice UnsqueezeElimination EliminateDropout ExpandElimination
    CastElimination CastChainElimination PreShapeNodeElimination NoopElimination DivMulFusion
    FuseReluClip GemmSumFusion GemmTransposeFusion NotWhereFusion ConvAddFusion ConvMulFusion
    ConvBNFusion Pad_Fusion MatMul_BatchNormalization_Fusion LabelEncoderFusion ClipQuantRewrite
    ReluQuantRewrite
"""

# They prepare the ground for others, so disabling one may cure a fault that is not its own.
_GENERAL = "RuleBased", "ConstantFolding", "ConstantSharing", "CommonSubexpression", "EnsureUnique"

# One Relu, from the float x to y, at IR version 7 and opset 13.
SMALLEST_MODEL = (
    b'\x08\x07:\x27\n\x0c\n\x01x\x12\x01y"\x04Relu\x12\x01g'
    b"Z\t\n\x01x\x12\x04\n\x02\x08\x01b\t\n\x01y\x12\x04\n\x02\x08\x01B\x02\x10\r"
)
_STDERR = 2


def _printed_by(action: Callable[[], object]) -> str:
    before = os.dup(_STDERR)
    with open(os.memfd_create("log"), "rb") as log:
        os.dup2(log.fileno(), _STDERR)
        try:
            action()
        finally:
            os.dup2(before, _STDERR)
            os.close(before)
        log.seek(0)
        return log.read().decode(errors="replace")


def list_optimizers(load_with_log: Callable[[], object]) -> list[str]:
    """Those that make the least telling cure come first."""
    logged = re.findall(r"GraphTransformer (\S+) modified", _printed_by(load_with_log))
    names = dict.fromkeys(_REWRITE_RULES.split() + logged)
    return sorted(
        names,
        key=lambda name: next((i for i, x in enumerate(_GENERAL) if x in name), len(_GENERAL)),
    )
