"""Breaks one rule at a time, and holds `check` to what onnx.checker and ONNX Runtime both say.

ONNXVIEW_SWEEP sets how many models are broken in each way."""

import functools
import os
import random

import numpy as np
import onnx
import pytest
from faults_of_the_ir import FAULTS, broken, whole_model
from harness import to_tensor
from judges import apart, checker_refusal, errors, findings_of, runtime_refusal
from onnx import defs, helper
from onnx_cases import CASES, PLAIN

COUNT = int(os.environ.get("ONNXVIEW_SWEEP", "1500"))
VALUES = [1, 1.0, "text", [1], [1.0], ["text"], to_tensor(np.float32([1]))]
TYPES = [number for number in onnx.TensorProto.DataType.values() if number]


@functools.cache
def cases_by_operator():
    """So that an operator with many cases is not chosen more often than another."""
    found = {}
    for case in PLAIN:
        graph = onnx.load(case / "model.onnx").graph
        found.setdefault(graph.node[0].op_type, []).append(case)
    return list(found.values())


@functools.cache
def versions_of(op):
    return [schema for schema in defs.get_all_schemas_with_history() if schema.name == op]


def forget_output_types(model):
    """Else a stale declaration would give the fault away."""
    for output in model.graph.output:
        output.ClearField("type")


def tensors_of(model):
    return [x.type.tensor_type for x in model.graph.input if x.type.HasField("tensor_type")]


def unknown_attribute(model, node, chance):
    node.attribute.append(helper.make_attribute("unheard_of", chance.choice(VALUES)))


def attribute_of_another_version(model, node, chance):
    names = {name for schema in versions_of(node.op_type) for name in schema.attributes}
    names -= {attribute.name for attribute in node.attribute}
    if names:
        name = chance.choice(sorted(names))
        node.attribute.append(helper.make_attribute(name, chance.choice(VALUES)))


def attribute_of_another_kind(model, node, chance):
    if node.attribute:
        attribute = chance.choice(node.attribute)
        attribute.CopyFrom(helper.make_attribute(attribute.name, chance.choice(VALUES)))


def attribute_of_another_value(model, node, chance):
    if node.attribute:
        attribute = chance.choice(node.attribute)
        if attribute.type == attribute.INT:
            attribute.i = chance.choice([-9, -1, 0, 2, 9, 99])
        elif attribute.type == attribute.STRING:
            attribute.s = b"unheard_of"
        elif attribute.ints:
            attribute.ints[-1:] = chance.choice([[], [-9], [0], [9], [1, 1]])
        forget_output_types(model)


def input_of_another_shape(model, node, chance):
    if tensors_of(model):
        dims = chance.choice(tensors_of(model)).shape.dim
        way = chance.randrange(3) if dims else 0
        if way == 0:
            dims.add(dim_value=2)
        elif way == 1:
            dims.pop()
        else:
            chance.choice(dims).dim_value += 1
        forget_output_types(model)


def attribute_left_out(model, node, chance):
    if node.attribute:
        node.attribute.remove(chance.choice(node.attribute))
        forget_output_types(model)


def one_input_of_another_type(model, node, chance):
    if tensors_of(model):
        chance.choice(tensors_of(model)).elem_type = chance.choice(TYPES)
        forget_output_types(model)


def one_type_for_another(model, node, chance):
    tensors = tensors_of(model)
    old, new = tensors and chance.choice(tensors).elem_type, chance.choice(TYPES)
    for tensor in tensors:
        tensor.elem_type = new if tensor.elem_type == old else tensor.elem_type
    forget_output_types(model)


def input_of_another_kind(model, node, chance):
    if model.graph.input:
        port = chance.choice(model.graph.input)
        wrap = chance.choice([helper.make_sequence_type_proto, helper.make_optional_type_proto])
        port.type.CopyFrom(wrap(port.type))
        forget_output_types(model)


def output_of_another_type(model, node, chance):
    chance.choice(model.graph.output).type.tensor_type.elem_type = chance.choice(TYPES)


def another_count_of_inputs(model, node, chance):
    if node.input and chance.random() < 0.5:
        node.input.pop()
    else:
        node.input.append(chance.choice([*node.input, ""]))
    forget_output_types(model)


def input_omitted(model, node, chance):
    if node.input:
        node.input[chance.randrange(len(node.input))] = ""


def another_output(model, node, chance):
    node.output.append(chance.choice(["more", ""]))


def older_opset(model, node, chance):
    opset = next(opset for opset in model.opset_import if opset.domain == node.domain)
    opset.version = chance.randint(1, opset.version)


def misspelt_operator(model, node, chance):
    node.op_type = chance.choice([node.op_type[:-1], node.op_type.lower(), node.op_type + "V2"])


BREAKS = [
    unknown_attribute,
    attribute_of_another_version,
    attribute_of_another_kind,
    attribute_of_another_value,
    attribute_left_out,
    input_of_another_shape,
    one_input_of_another_type,
    one_type_for_another,
    input_of_another_kind,
    output_of_another_type,
    another_count_of_inputs,
    input_omitted,
    another_output,
    older_opset,
    misspelt_operator,
]


def joint_refusal(model):
    """The checker wants every output typed, which is no fault of the node's."""
    typed = onnx.ModelProto()
    typed.CopyFrom(model)
    if not all(output.HasField("type") for output in model.graph.output):
        typed.graph.ClearField("output")
    return checker_refusal(typed) and runtime_refusal(model)


def loadable_case(chance):
    """One that ONNX Runtime has the opset of, so that it refuses the fault and nothing else."""
    while True:
        case = chance.choice(chance.choice(cases_by_operator()))
        model = onnx.load(case / "model.onnx")
        if not refusal_of_case(case):
            return case.name, model


@functools.cache
def refusal_of_case(case):
    return runtime_refusal(onnx.load(case / "model.onnx"))


def spoilt_models(seed, count):
    chance = random.Random(seed)
    for spoil in BREAKS:
        for number in range(count):
            name, model = loadable_case(chance)
            spoil(model, chance.choice(model.graph.node), chance)
            yield f"{spoil.__name__} {number} in {name}", model


@pytest.mark.slow
def test_what_both_refuse_is_an_error(tmp_path):
    spoilt = dict(spoilt_models(0, COUNT))
    refusals = dict(zip(spoilt, apart(joint_refusal, list(spoilt.values())), strict=True))
    refused = [name for name in spoilt if refusals[name]]
    found = findings_of(tmp_path, [spoilt[name] for name in refused])
    missed = [
        f"{name}: {refusals[name][-150:]}"
        for name, findings in zip(refused, found, strict=True)
        if not errors(findings)
    ]
    print(f"{len(missed)} of {len(refused)} got no error", *missed, sep="\n")
    assert len(refused) > len(BREAKS) * COUNT / 2
    assert len(missed) <= len(refused) / 100


def test_what_we_say_the_runtime_refuses_it_does(tmp_path):
    spoilt = dict(spoilt_models(1, COUNT // 5))
    found = zip(spoilt, findings_of(tmp_path, list(spoilt.values())), strict=True)
    said = [name for name, items in found if any("Runtime refuses" in x["message"] for x in items)]
    loads = apart(lambda name: not runtime_refusal(spoilt[name]), said)
    assert len(said) > COUNT / 10
    assert not [name for name, loaded in zip(said, loads, strict=True) if loaded]


def test_no_conformance_case_is_an_error(tmp_path):
    found = findings_of(tmp_path, [case / "model.onnx" for case in CASES])
    blamed = {case: errors(findings) for case, findings in zip(CASES, found, strict=True)}
    assert not {
        case.name: faults[0]["message"]
        for case, faults in blamed.items()
        if faults and not checker_refusal(onnx.load(case / "model.onnx"))
    }


@pytest.fixture(scope="module")
def ir_findings(tmp_path_factory):
    models = [whole_model(), *map(broken, FAULTS)]
    sound, *found = findings_of(tmp_path_factory.mktemp("ir"), models)
    assert not sound
    return dict(zip(FAULTS, found, strict=True))


@pytest.mark.parametrize("name", FAULTS)
def test_rule_of_the_ir(name, ir_findings):
    findings = ir_findings[name]
    checker, runtime = checker_refusal(broken(name)), runtime_refusal(broken(name))
    if checker and runtime:
        assert errors(findings)
    if not checker and not runtime:
        assert not errors(findings)
    if any("Runtime refuses" in finding["message"] for finding in findings):
        assert runtime
    if any(finding["code"] == "nonstandard" for finding in findings) and not errors(findings):
        assert checker and not runtime
