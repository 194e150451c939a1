"""Each attribute and input of each schema that we run is read, or refused, or has no effect.

Those that have no effect are listed in engine/ops/ignored.c."""

import functools
import itertools
import re

import numpy as np
import onnx
from harness import make_model, onnxview, save, to_tensor
from onnx import defs, helper
from onnx_cases import PLAIN
from onnxruntime.capi._pybind_state import get_all_operator_schema

VALUES = {
    "INT": 1,
    "FLOAT": 1.0,
    "STRING": "text",
    "INTS": [1],
    "FLOATS": [1.0],
    "STRINGS": ["text"],
    "TENSOR": to_tensor(np.float32([1])),
    "SPARSE_TENSOR": helper.make_sparse_tensor(
        to_tensor(np.float32([1])), to_tensor(np.int64([0])), [1]
    ),
    "TYPE_PROTO": helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [1]),
    "GRAPH": helper.make_graph([], "empty", [], []),
}

TREE = {
    **{f"nodes_{name}ids": [0] for name in ("node", "tree", "feature", "truenode", "falsenode")},
    "nodes_modes": ["LEAF"],
}
ML, MICROSOFT = "ai.onnx.ml", "com.microsoft"


def example(op, inputs=1, domain=ML, **attributes):
    return helper.make_node(op, ["x"] * inputs, ["y"], domain=domain, **attributes)


def tree_examples(op, kind, **labels):
    """With its numbers as lists, and as tensors."""
    leaves = {f"{kind}_{name}": [0] for name in ("treeids", "nodeids", "ids")}
    for suffix, value in ("", [1.0]), ("_as_tensor", VALUES["TENSOR"]):
        numbers = {f"{name}{suffix}": value for name in ("nodes_values", f"{kind}_weights")}
        yield example(op, **TREE, **leaves, **numbers, **labels)


# Valid nodes, for operators of which ONNX has no case that serves.
EXAMPLES = [
    example("GRU", 3, "", hidden_size=1, activations=["Sigmoid", "Tanh"]),
    example("LSTM", 3, "", activations=["Sigmoid", "Tanh", "Tanh"]),
    example("DynamicQuantizeLSTM", 12, MICROSOFT, activations=["Sigmoid", "Tanh", "Tanh"]),
    example("MaxRoiPool", 2, "", pooled_shape=[1, 1]),
    example("Resize", 3, "", coordinate_transformation_mode="tf_crop_and_resize"),
    example("Reshape", 1, "", shape=[1]),
    example("CategoryMapper", cats_int64s=[1], cats_strings=["a"]),
    example("Imputer", imputed_value_floats=[1.0]),
    example("LabelEncoder", classes_strings=["a"]),
    example("LinearClassifier", coefficients=[1.0], classlabels_ints=[1]),
    example("LinearRegressor", coefficients=[1.0]),
    example("OneHotEncoder", cats_int64s=[1]),
    example("SVMClassifier", coefficients=[1.0, 1.0], rho=[1.0], classlabels_ints=[0, 1]),
    example(
        "SVMClassifier",
        **dict(coefficients=[1.0, 1.0], support_vectors=[1.0, 1.0], vectors_per_class=[1, 1]),
        **dict(rho=[1.0], prob_a=[1.0], prob_b=[1.0], classlabels_ints=[0, 1]),
        **dict(kernel_type="RBF", kernel_params=[1.0, 1.0, 1.0]),
    ),
    example("SVMRegressor", coefficients=[1.0], rho=[1.0]),
    example(
        "SVMRegressor",
        **dict(coefficients=[1.0], rho=[1.0], n_supports=1, support_vectors=[1.0]),
        **dict(kernel_type="RBF", kernel_params=[1.0, 1.0, 1.0]),
    ),
    *tree_examples("TreeEnsembleClassifier", "class", classlabels_int64s=[0]),
    *tree_examples("TreeEnsembleRegressor", "target", n_targets=1),
    example(
        "GroupQueryAttention", 14, MICROSOFT, k_quant_type="PER_TENSOR", v_quant_type="PER_TENSOR"
    ),
    example("GroupQueryAttention", 9, MICROSOFT, do_rotary=1),
    example("LinearAttention", 6, MICROSOFT),
    example("MatMulNBits", 3, MICROSOFT, block_size=16),
    example(
        "MRotaryEmbedding",
        4,
        MICROSOFT,
        mrope_section=[1, 1, 1],
        rotary_embedding_dim=6,
        num_heads=1,
    ),
    example("MultiHeadAttention", 3, MICROSOFT),
    example("QGemm", 9, MICROSOFT),
    example("QLinearConcat", 5, MICROSOFT),
    example("QMoE", 7, MICROSOFT),
    example("RotaryEmbedding", 4, MICROSOFT, rotary_embedding_dim=2, num_heads=1),
]

# A rule that looks at some inputs only once it knows the shapes of others.
SHAPES_NEEDED = {"MatMulNBits": {"x1": (0, [1, 1, 8])}}

# These take any type and shape. Values come out of them, as the conformance cases show.
INPUTS_OF_ANY_KIND = {"Optional input", "OptionalHasElement input"}


def schemas():
    found = {
        (schema.domain, schema.name, schema.since_version): schema
        for schema in [*get_all_operator_schema(), *defs.get_all_schemas_with_history()]
        if isinstance(schema, defs.OpSchema) or schema.domain in ("", "com.microsoft")
    }
    return [found[key] for key in sorted(found) if not found[key].deprecated]


@functools.cache
def examples():
    found = {}
    cases = [node for case in PLAIN for node in onnx.load(case / "model.onnx").graph.node]
    for node in [*EXAMPLES, *cases]:
        found.setdefault((node.domain, node.op_type), []).append(node)
    return found


def fits(attribute, schema):
    known = schema.attributes.get(attribute.name)
    return known and known.type.name == onnx.AttributeProto.AttributeType.Name(attribute.type)


def candidates(schema, name=None, inputs=0):
    """Nodes of this schema with that attribute or that many inputs. One of them should be valid."""
    known = examples().get((schema.domain, schema.name), [])
    having = [node for node in known if name in [x.name for x in node.attribute]]
    bare = helper.make_node("", ["x"] * schema.min_input, ["y"] * schema.min_output)
    for model in [*having[:2], *known[:2], *known[-1:], bare]:
        count = min(max(len(model.input), schema.min_input, inputs), schema.max_input)
        outputs = min(max(len(model.output), schema.min_output, 1), schema.max_output)
        names = [f"x{i}" for i in range(count)], [f"y{i}" for i in range(outputs)]
        node = helper.make_node(schema.name, *names, domain=schema.domain)
        node.attribute.extend(x for x in model.attribute if fits(x, schema))
        for key, attribute in schema.attributes.items():
            if (attribute.required or key == name) and key not in [x.name for x in node.attribute]:
                node.attribute.append(value_for(attribute))
        yield node


def value_for(attribute):
    default = getattr(attribute, "default_value", None)
    if default is None:
        default = onnx.AttributeProto.FromString(attribute._default_value)
    return (
        default
        if default.type
        else helper.make_attribute(attribute.name, VALUES[attribute.type.name])
    )


def model_of(schema, node, types=None):
    inputs = {name: (types or {}).get(name) for name in node.input if name}
    opsets = {"": 21, schema.domain: schema.since_version}
    return make_model([node], inputs, " ".join(node.output), None, opsets.pop(""), opsets)


def problems_and_warnings(folder, models):
    """For each model: why its node cannot run, whatever its inputs are, and what a run warns of."""
    paths = [save(folder, model, f"{index}.onnx") for index, model in enumerate(models)]
    script = "".join(f"open {path}\nshapes\nrun\n" for path in paths)
    replies = onnxview("--json", "--keep-going", "--threads", 1, stdin=script).replies
    for shapes, run in zip(replies[1::3], replies[2::3], strict=True):
        problems = [tensor["problem"] for tensor in shapes["tensors"] if "problem" in tensor]
        yield " ".join(problems[:1]), " ".join(run.get("notes", []))


def title(schema, name):
    return f"{schema.domain}:{schema.name}-{schema.since_version} {name}"


def is_unimplemented(problem):
    return "no implementation" in problem or "came with opset" in problem


def test_every_attribute_is_read_or_refused(tmp_path):
    trials = [
        (title(schema, name), name, model_of(schema, node))
        for schema in schemas()
        for name in schema.attributes
        for node in candidates(schema, name)
    ]
    outcomes = problems_and_warnings(tmp_path, [model for _, _, model in trials])
    settled, ignored, unknown = set(), set(), {}
    for (key, name, _), (problem, warnings) in zip(trials, outcomes, strict=True):
        if f"attribute {name} of" in warnings:
            ignored.add(key)
        elif not problem or re.search(rf"\b{name}\b", problem) or is_unimplemented(problem):
            settled.add(key)
        else:
            unknown[key] = problem
    assert len(settled) > 1000
    assert not ignored - settled
    assert not {key: problem for key, problem in unknown.items() if key not in settled}


def test_no_conformance_case_is_warned_of():
    script = "".join(f"open {case / 'model.onnx'}\nrun nothing\n" for case in PLAIN)
    replies = onnxview("--json", "--keep-going", stdin=script).replies
    assert len(replies) == 2 * len(PLAIN)
    assert not [x for reply in replies for x in reply.get("notes", []) if "the attribute" in x]


def trials_of_input(schema, index):
    """Pairs of models that differ only in that input, which is absurd in the second."""
    for node in candidates(schema, inputs=index + 1):
        for alone in False, True:
            for other, port in enumerate(schema.inputs[: len(node.input)]):
                if alone and other != index and port.option.name == "Optional":
                    node.input[other] = ""
            for rank in None, 3, 4:
                types = {name: rank and (0, [None] * rank) for name in node.input}
                types |= SHAPES_NEEDED.get(schema.name, {})
                for own in None, (onnx.TensorProto.STRING, [2] * 15):
                    yield model_of(schema, node, {**types, f"x{index}": own})


def test_every_optional_input_is_read_or_refused(tmp_path):
    """A rule that reads an input refuses strings of rank 15 there. No operator can be computed
    without its required inputs, so the tests of values cover those."""
    ports = [
        (schema, index)
        for schema in schemas()
        for index, port in enumerate(schema.inputs)
        if port.option.name == "Optional"
    ]
    # The first pair settles most.
    for most in 2, None:
        trials = [
            (port, model)
            for port in ports
            for model in itertools.islice(trials_of_input(*port), most)
        ]
        problems = [x for x, _ in problems_and_warnings(tmp_path, [model for _, model in trials])]
        pairs = zip(trials[::2], problems[::2], problems[1::2], strict=True)
        settled = [
            (schema, index)
            for ((schema, index), _), plain, absurd in pairs
            if absurd != plain
            or is_unimplemented(plain)
            or re.search(rf"takes at most|input {index}\) is not implemented", plain)
        ]
        assert settled
        ports = [port for port in ports if port not in settled]
    assert {f"{schema.name} {schema.inputs[i].name}" for schema, i in ports} == INPUTS_OF_ANY_KIND
