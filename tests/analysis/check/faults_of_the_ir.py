"""Ways to break the IR's rules, one at a time, in a model that has a little of everything."""

import numpy as np
import onnx
from harness import BOOL, F32, make_graph, make_model, node, port, to_tensor
from onnx import helper

PAIR = (F32, [2])


def whole_model():
    """Weights, a constant, a branch and a call."""
    then = make_graph([node("Neg", "a", "t")], {}, {"t": PAIR}, name="then")
    otherwise = make_graph([node("Add", "a k", "e")], {}, {"e": PAIR}, {"k": np.float32([1, 2])})
    body = [node("LeakyRelu", "p", "q")]
    body[0].attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    body[0].attribute[0].ref_attr_name = "alpha"
    opsets = [helper.make_opsetid("", 17)]
    function = helper.make_function("local", "Leak", ["p"], ["q"], body, opsets, ["alpha"])
    nodes = [
        node("Mul", "x w", "a"),
        node("If", "flag", "b", then_branch=then, else_branch=otherwise),
        node("Leak", "b", "c", domain="local", alpha=0.5),
        node("Constant", "", "one", value=to_tensor(np.float32([1, 1]))),
        node("Add", "c one", "d"),
        node("Softmax", "d", "y", axis=0),
    ]
    inputs, weights = {"x": PAIR, "flag": (BOOL, [])}, {"w": np.float32([2, 3])}
    return make_model(
        nodes, inputs, {"y": PAIR}, weights, 17, {"local": 1}, ir_version=8, functions=[function]
    )


def branch(model, name="else_branch"):
    return next(item.g for item in model.graph.node[1].attribute if item.name == name)


def axis(model):
    return model.graph.node[5].attribute[0]


def weight(model):
    return model.graph.initializer[0]


def constant(model):
    return model.graph.node[3].attribute[0].t


def rename(graph, old, new):
    for item in [*graph.input, *graph.output, *graph.initializer]:
        item.name = new if item.name == old else item.name
    for names in [names for each in graph.node for names in (each.input, each.output)]:
        names[:] = [new if name == old else name for name in names]


def return_outer(model):
    del branch(model).node[:]
    branch(model).output[0].name = "a"


def add_sparse(model, indices):
    values, where = to_tensor(np.float32([1, 2]), "sparse"), to_tensor(np.int64(indices))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, where, [2]))
    model.graph.node[4].input[1] = "sparse"


def untyped_input(model, kind):
    model.graph.input.append(onnx.ValueInfoProto(name="more"))
    getattr(model.graph.input[-1].type, kind).SetInParent()


def float_data_in(tensor, field):
    tensor.ClearField("raw_data")
    getattr(tensor, field).extend([1, 2])


def put(message, **fields):
    for name, value in fields.items():
        setattr(message, name, value)


FAULTS = {
    "no IR version": lambda m: m.ClearField("ir_version"),
    "IR version 0": lambda m: put(m, ir_version=0),
    "IR version 2 with opsets": lambda m: put(m, ir_version=2),
    "IR version 3 with unlisted weights": lambda m: put(m, ir_version=3),
    "IR version of the future": lambda m: put(m, ir_version=99),
    "no opsets": lambda m: m.ClearField("opset_import"),
    "no default opset": lambda m: m.opset_import.pop(0),
    "no opset for a function": lambda m: m.opset_import.pop(1),
    "opset 0": lambda m: put(m.opset_import[0], version=0),
    "negative opset": lambda m: put(m.opset_import[0], version=-1),
    "metadata key twice": lambda m: [m.metadata_props.add(key="k", value=v) for v in "ab"],
    "nameless graph": lambda m: put(m.graph, name=""),
    "nameless branch": lambda m: put(branch(m), name=""),
    "nameless input": lambda m: m.graph.input.append(port("", PAIR)),
    "nameless output": lambda m: m.graph.output.append(port("", PAIR)),
    "nameless weight": lambda m: m.graph.initializer.append(to_tensor(np.float32(1), "")),
    "input twice": lambda m: m.graph.input.append(m.graph.input[0]),
    "weight twice": lambda m: m.graph.initializer.append(weight(m)),
    "input without a type": lambda m: m.graph.input[0].ClearField("type"),
    "unread input without a type": lambda m: m.graph.input.append(port("more")),
    "input of element type 0": lambda m: put(m.graph.input[0].type.tensor_type, elem_type=0),
    "input of element type 99": lambda m: put(m.graph.input[0].type.tensor_type, elem_type=99),
    "output of element type 0": lambda m: put(m.graph.output[0].type.tensor_type, elem_type=0),
    "output of element type 99": lambda m: put(m.graph.output[0].type.tensor_type, elem_type=99),
    "output of another type": lambda m: put(m.graph.output[0].type.tensor_type, elem_type=7),
    "sequence of nothing": lambda m: untyped_input(m, "sequence_type"),
    "optional of nothing": lambda m: untyped_input(m, "optional_type"),
    "map of nothing": lambda m: untyped_input(m, "map_type"),
    "weight listed as another type": lambda m: m.graph.input.append(port("w", (7, [2]))),
    "weight listed with another shape": lambda m: m.graph.input.append(port("w", (F32, [3]))),
    "weight declared as another type": lambda m: m.graph.value_info.append(port("w", (7, [2]))),
    "result declared as another type": lambda m: m.graph.value_info.append(port("a", (7, [2]))),
    "output that nothing makes": lambda m: put(m.graph.output[0], name="nowhere"),
    "result named as an input": lambda m: rename(m.graph, "d", "x"),
    "result named as a weight": lambda m: rename(m.graph, "d", "w"),
    "one output twice": lambda m: m.graph.node.append(node("Split", "x", "s s")),
    "cycle": lambda m: m.graph.node[0].input.__setitem__(0, "d"),
    "node without an operator": lambda m: put(m.graph.node[4], op_type=""),
    "node without ports": lambda m: m.graph.node.append(node("Vendor", "", "", domain="local")),
    "misspelt operator": lambda m: put(m.graph.node[4], op_type="Addd"),
    "operator of another domain": lambda m: put(m.graph.node[4], op_type="Scaler"),
    "domain not imported": lambda m: put(m.graph.node[4], domain="vendor"),
    "nameless attribute": lambda m: put(axis(m), name=""),
    "attribute twice": lambda m: m.graph.node[5].attribute.append(axis(m)),
    "attribute without a type": lambda m: axis(m).ClearField("type"),
    "attribute with two values": lambda m: put(axis(m), f=1.0),
    "attribute in the wrong field": lambda m: (axis(m).ClearField("i"), put(axis(m), f=1.0)),
    "reference outside a function": lambda m: put(axis(m), ref_attr_name="axis"),
    "tensor attribute without a tensor": lambda m: m.graph.node[3].attribute[0].ClearField("t"),
    "graph attribute without a graph": lambda m: m.graph.node[1].attribute[0].ClearField("g"),
    "constant with two values": lambda m: m.graph.node[3].attribute.append(
        helper.make_attribute("value_float", 1.0)
    ),
    "weight of element type 0": lambda m: put(weight(m), data_type=0),
    "weight of element type 99": lambda m: put(weight(m), data_type=99),
    "weight without data": lambda m: weight(m).ClearField("raw_data"),
    "weight that is too short": lambda m: put(weight(m), raw_data=bytes(4)),
    "weight with a negative axis": lambda m: weight(m).dims.__setitem__(0, -2),
    "weight in the wrong field": lambda m: float_data_in(weight(m), "int64_data"),
    "weight in two fields": lambda m: weight(m).float_data.extend([1, 2]),
    "weight that lies nowhere": lambda m: put(weight(m), data_location=1),
    "strings as raw data": lambda m: put(weight(m), data_type=8),
    "constant of element type 0": lambda m: put(constant(m), data_type=0),
    "constant without data": lambda m: constant(m).ClearField("raw_data"),
    "constant in the wrong field": lambda m: float_data_in(constant(m), "int64_data"),
    "sparse index out of range": lambda m: add_sparse(m, [0, 5]),
    "sparse indices out of order": lambda m: add_sparse(m, [1, 0]),
    "sparse indices too few": lambda m: add_sparse(m, [0]),
    "branch returns an outer result": return_outer,
    "branch returns an outer input": lambda m: (return_outer(m), rename(branch(m), "a", "x")),
    "branch returns an outer weight": lambda m: (return_outer(m), rename(branch(m), "a", "w")),
    "branch returns its weight": lambda m: put(branch(m).output[0], name="k"),
    "branch makes an outer name": lambda m: rename(branch(m), "e", "x"),
    "branch makes an outer result": lambda m: rename(branch(m), "e", "a"),
    "branch makes a later name": lambda m: rename(branch(m), "e", "d"),
    "branch's weight has an outer name": lambda m: rename(branch(m), "k", "w"),
    "branch reads nothing known": lambda m: rename(branch(m), "a", "nowhere"),
    "branch with an input": lambda m: branch(m).input.append(port("more", PAIR)),
    "branch with two outputs": lambda m: branch(m).output.append(branch(m).output[0]),
    "branch with a nameless output": lambda m: put(branch(m).output[0], name=""),
    "branch lists its weight": lambda m: branch(m).input.append(port("k", PAIR)),
    "function twice": lambda m: m.functions.append(m.functions[0]),
    "function calls itself": lambda m: put(m.functions[0].node[0], op_type="Leak", domain="local"),
    "function without opsets": lambda m: m.functions[0].ClearField("opset_import"),
    "function of another opset": lambda m: put(m.functions[0].opset_import[0], version=6),
    "function's input twice": lambda m: m.functions[0].input.append("p"),
    "function's output twice": lambda m: m.functions[0].output.append("q"),
    "function's attribute twice": lambda m: m.functions[0].attribute.append("alpha"),
    "function reads an outer name": lambda m: m.functions[0].node[0].input.__setitem__(0, "x"),
    "function's output is not made": lambda m: m.functions[0].output.__setitem__(0, "nowhere"),
    "function with a bad attribute": lambda m: put(m.functions[0].node[0].attribute[0], name="b"),
    "call with an input too many": lambda m: m.graph.node[2].input.append("x"),
    "call with an input too few": lambda m: m.graph.node[2].input.pop(),
    "call with an output too many": lambda m: m.graph.node[2].output.append("more"),
    "call with an unknown attribute": lambda m: put(m.graph.node[2].attribute[0], name="beta"),
}


def broken(name):
    model = whole_model()
    FAULTS[name](model)
    return model
