"""Writes table.inc from the installed onnx and onnxruntime packages: `make schema-table`."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime
from onnx import helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

TABLE = Path(__file__).with_name("table.inc")
MICROSOFT = "com.microsoft"
NAME_SIZE, MOST_VARIABLES = 40, 15  # as in schema.h

# The members of `struct schema_types`, by the shape of a type's name.
CONTAINERS = {
    "tensor(*)": "tensor",
    "sparse_tensor(*)": "tensor",
    "seq(tensor(*))": "sequence",
    "optional(tensor(*))": "optional",
    "optional(seq(tensor(*)))": "optional_sequence",
    "map(int64,tensor(*))": "map_from_int",
    "map(string,tensor(*))": "map_from_string",
    "seq(map(int64,tensor(*)))": "map_sequence",
    "seq(map(string,tensor(*)))": "map_sequence",
}
KINDS = {"SPARSE_TENSOR": "TENSOR", "TYPE_PROTO": "TYPE"}


def type_set(names: Iterable[str]) -> str:
    masks: dict[str, int] = {}
    for name in names:
        before, element, after = re.split(r"(\w+)(?=\)+$)", name)
        member = CONTAINERS[f"{before}*{after}"]
        masks[member] = masks.get(member, 0) | 1 << onnx.TensorProto.DataType.Value(element.upper())
    members = dict.fromkeys(member for member in CONTAINERS.values() if member in masks)
    return ", ".join(f".{member} = {masks[member]:#x}" for member in members)


def quoted(name: str) -> str:
    assert len(name) < NAME_SIZE, name
    return f'"{name}"'


def refusal(schema: Any, outputs: int, **attributes: int) -> str:
    """What the schema's owner says of such a node. Neither package shows all of a schema."""
    inputs = [f"x{index}" for index in range(schema.min_input)]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(schema.name, inputs, results, domain=schema.domain)
    node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
    opsets = {"": 13, schema.domain: schema.since_version}
    try:
        if isinstance(schema, onnx.defs.OpSchema):
            context = onnx.checker.C.CheckerContext()
            context.ir_version, context.opset_imports = onnx.IR_VERSION, opsets
            onnx.checker.check_node(node, context)
        else:
            ports = [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, None) for x in inputs]
            imports = [helper.make_opsetid(*item) for item in opsets.items()]
            graph = helper.make_graph([node], "probe", ports, [])
            model = helper.make_model(graph, opset_imports=imports, ir_version=8)
            options = onnxruntime.SessionOptions()
            options.log_severity_level, options.intra_op_num_threads = 4, 1
            onnxruntime.InferenceSession(model.SerializeToString(), options)
    except Exception as error:  # onnxruntime's have no common base
        return str(error)
    return ""


def flags_of(schema: Any) -> str:
    counts = range(schema.min_output, min(schema.max_output, len(schema.outputs)) + 1)
    is_onnx = isinstance(schema, onnx.defs.OpSchema)
    flags = {
        "REMOVED": schema.deprecated,
        "OF_RUNTIME": not is_onnx and schema.domain != MICROSOFT,
        "ANY_ATTRIBUTE": not schema.deprecated
        and "Unrecognized attribute" not in refusal(schema, schema.min_output, unheard_of=1),
        "FIRST_OR_ALL_OUTPUTS": is_onnx
        and any("allowed output sizes" in refusal(schema, count) for count in counts[1:-1]),
    }
    return " | ".join(f"SCHEMA_{name}" for name, holds in flags.items() if holds) or "0"


def ports_of(schema: Any, ports: list[Any], least: int, most: int, sets: dict[str, int]) -> str:
    variables = [constraint.type_param_str for constraint in schema.type_constraints]
    assert len(variables) <= MOST_VARIABLES
    items = []
    for port in ports:
        is_onnx = hasattr(port, "type_str")
        name = port.type_str if is_onnx else port.typeStr
        alike = port.is_homogeneous if is_onnx else port.isHomogeneous
        variable = variables.index(name) + 1 if name in variables and alike else 0
        types = sets.setdefault(type_set(port.types), len(sets))
        items.append(f"{port.option.name.upper()}({quoted(port.name)}, {types}, {variable})")
    limit = "MANY" if most == 2**31 - 1 else most
    return f"PORTS({least}, {limit}, {', '.join(items)})" if items else "NONE"


def attributes_of(schema: Any) -> str:
    items = [
        f"{'NEED' if attribute.required else 'MAY'}"
        f"({quoted(name)}, {KINDS.get(attribute.type.name, attribute.type.name)})"
        for name, attribute in sorted(schema.attributes.items())
    ]
    return f"ATTRIBUTES({', '.join(items)})" if items else "NONE"


def all_schemas() -> list[Any]:
    """ONNX's own, com.microsoft's, and those that ONNX Runtime adds to ONNX's domain."""
    found = {
        (schema.domain, schema.name, schema.since_version): schema
        for schema in [*get_all_operator_schema(), *onnx.defs.get_all_schemas_with_history()]
        if isinstance(schema, onnx.defs.OpSchema) or schema.domain in ("", MICROSOFT)
    }
    return [found[key] for key in sorted(found)]


def releases() -> list[str]:
    """The newest opset of each domain, and the IR version that came with each opset."""
    newest = {domain: last for domain, (_, last) in onnx.defs.C.schema_version_map().items()}
    rows = []
    for domain, last in sorted({**newest, MICROSOFT: 1}.items()):
        versions = [3]
        for opset in range(1, last + 1):
            key = (domain or "ai.onnx", opset)
            versions.append(helper.OP_SET_ID_VERSION_MAP.get(key, versions[-1]))
        rows.append(f'{{ "{domain}", {last}, {{ {", ".join(map(str, versions))} }} }},')
    return rows


def table() -> str:
    sets: dict[str, int] = {}
    rows = []
    for schema in all_schemas():
        fields = [
            f'"{schema.domain}", "{schema.name}", {schema.since_version}',
            flags_of(schema),
            ports_of(schema, schema.inputs, schema.min_input, schema.max_input, sets),
            ports_of(schema, schema.outputs, schema.min_output, schema.max_output, sets),
            attributes_of(schema),
        ]
        rows.append(f"{{ {', '.join(fields)} }},")
    lines = [
        "/* Written by make_table.py. Do not edit. */",
        f"enum {{ NEWEST_IR_VERSION = {onnx.IR_VERSION} }};",
        "static const struct domain domains[] = {",
        *releases(),
        "};",
        "static const struct schema_types type_sets[] = {",
        *(f"[{index}] = {{ {members} }}," for members, index in sets.items()),
        "};",
        "static const struct schema schemas[] = {",
        *rows,
        "};",
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TABLE.write_text(table())
