"""Our schema, against the descriptor in the onnx package."""

import re

import onnx
from google.protobuf.descriptor import FieldDescriptor
from harness import ROOT

SCALARS = {
    getattr(FieldDescriptor, n): n[5:].lower()
    for n in dir(FieldDescriptor)
    if n.startswith("TYPE_")
}


def test_every_field_matches():
    known = {
        **onnx.ModelProto.DESCRIPTOR.file.message_types_by_name,
        **onnx.SequenceProto.DESCRIPTOR.file.message_types_by_name,
    }
    stack, checked = [], 0
    for line in (ROOT / "proto" / "onnx.proto").read_text().splitlines():
        if opened := re.match(r"\s*(message|enum) (\w+)", line):
            outer = (
                {**stack[-1].nested_types_by_name, **stack[-1].enum_types_by_name}
                if stack
                else known
            )
            stack.append(outer[opened[2]])
        elif line.strip() == "}":
            stack.pop()
        elif field := re.match(r"\s*(optional|repeated) (\w+) (\w+) = (\d+)", line):
            if field[3].startswith("left_"):
                assert int(field[4]) not in stack[-1].fields_by_number
                continue
            theirs = stack[-1].fields_by_name[field[3]]
            named = theirs.message_type or theirs.enum_type
            assert field[2] == (named.name if named else SCALARS[theirs.type]), line
            assert (field[1] == "repeated", int(field[4])) == (theirs.is_repeated, theirs.number), (
                line
            )
            assert ("packed" in line) == theirs.is_packed, line
            checked += 1
        elif constant := re.match(r"\s*([A-Z_]+) = (\d+);", line):
            assert stack[-1].values_by_name[constant[1]].number == int(constant[2])
    assert checked > 100
