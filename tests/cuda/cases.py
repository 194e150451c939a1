"""What a GPU is checked on, as folders in ONNX's test layout: here the simulated one, and through
the kit a real one. The CPU gives the expected outputs of our own cases."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import edge_cases
import kernel_cases
import numpy as np
import onnx
import transformer_cases
from harness import PROGRAM, save
from onnx_cases import CASES, EXCEPTIONS, TOLERANCE, tolerance_of
from oracle import TOLERANCES, write_inputs

FAMILIES = kernel_cases.FAMILIES | transformer_cases.FAMILIES | edge_cases.FAMILIES

# Each must have a kernel for float32, float16 and bfloat16.
OPERATORS = """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool
    BatchNormalization BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike Ceil Celu
    CenterCropPad Clip Compress Concat Constant ConstantOfShape Conv ConvInteger ConvTranspose Cos
    Cosh DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp
    Expand Expm1 Flatten Floor Gather GatherElements GatherND GeGLU Gelu Gemm GlobalAveragePool
    GlobalLpPool GlobalMaxPool Greater GreaterOrEqual GroupNormalization HardSigmoid HardSwish
    Identity InstanceNormalization IsInf IsNaN LRN LayerNormalization LeakyRelu Less LessOrEqual Log
    Log1p LogSoftmax LpNormalization LpPool MatMul MatMulInteger Max MaxPool Mean
    MeanVarianceNormalization Min Mish Mod Mul Neg Not Or PRelu Pad Pow QLinearConv QLinearMatMul
    QuantizeLinear RMSNormalization Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp
    ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize
    ReverseSequence RotaryEmbedding Round Selu Shape Shrink Sigmoid Sign Sin Sinh Size Slice Softmax
    Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum SwiGLU Swish Tan Tanh ThresholdedRelu
    Tile Transpose Trilu Unsqueeze Upsample Where Xor
"""
TYPES = "FLOAT FLOAT16 BOOL INT2 INT4 INT8 INT16 INT32 INT64 UINT2 UINT4 UINT8 UINT16 UINT32 UINT64"
NUMBERS = {getattr(onnx.TensorProto, name) for name in TYPES.split()}


@dataclass
class Group:
    name: str
    tolerance: str
    folders: list


def is_meant_for_the_gpu(case):
    graph = onnx.load(case / "model.onnx").graph
    types = {port.type.tensor_type.elem_type for port in [*graph.input, *graph.output]}
    typed = "to", "softmax_precision"
    types |= {a.i for node in graph.node for a in node.attribute if a.name in typed}
    sums_nothing = "empty_features" in case.name  # a product of depth 0 is left to the CPU
    trains = "training" in case.name and "zero_ratio" not in case.name
    return (
        types <= NUMBERS
        and not trains
        and not sums_nothing
        and {x.op_type for x in graph.node} <= set(OPERATORS.split())
    )


def conformance():
    """The cases that must stay on the GPU, and the others, which must pass wherever they run.
    Those with bfloat16 results have a tolerance of their own, and are in `bfloat16_conformance`."""
    passing = [case for case in CASES if case.name not in EXCEPTIONS]
    meant = {case for case in passing if is_meant_for_the_gpu(case)}
    others = [case for case in passing if case not in meant and tolerance_of(case) == TOLERANCE]
    return Group("conformance", TOLERANCE, sorted(meant)), Group("others", TOLERANCE, others)


def bfloat16_conformance():
    coarse = [
        case for case in CASES if case.name not in EXCEPTIONS and tolerance_of(case) != TOLERANCE
    ]
    return Group("conformance-bfloat16", tolerance_of(coarse[0]), coarse)


def write_group(root, family, dtype):
    folders, script = [], []
    random = np.random.default_rng(list(family.encode()))
    for index, (model, inputs) in enumerate(FAMILIES[family](random, np.dtype(dtype))):
        folder = Path(root) / f"{family}-{dtype}" / f"{index}-{model.graph.node[-1].op_type}"
        data = folder / "test_data_set_0"
        data.mkdir(parents=True)
        write_inputs(data, inputs)
        script += [f"open {save(folder, model)}", f"input {data}", f"dump --outputs {data}"]
        folders.append(folder)
    subprocess.run(
        [PROGRAM, "-f", "/dev/stdin"],
        input="\n".join(script),
        text=True,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    # Errors add up through a network.
    share = TOLERANCES[dtype] * (5 if family in ("networks", "decoders") else 1)
    share = 0 if family in ("movers", "casts", "exact", "quantized") else share
    return Group(f"{family}-{dtype}", f"--rtol {share} --atol 0 --of-peak {share}", folders)


GROUPS = [(family, dtype) for family in FAMILIES for dtype in ("float32", "float16", "bfloat16")]
