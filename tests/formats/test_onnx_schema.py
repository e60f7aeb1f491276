"""Our schema agrees with ONNX's own."""

import subprocess
from pathlib import Path

import onnx
from google.protobuf import descriptor_pb2

SCHEMA = Path(__file__).parents[2] / "src/formats/onnx/schema.proto"
Field = descriptor_pb2.FieldDescriptorProto


def described(messages):
    """The number and encoding of each field, and the number of each enumerator, by name."""
    facts = {}
    for message in messages:
        for field in message.field:
            kind = Field.TYPE_BYTES if field.type == Field.TYPE_STRING else field.type
            target = field.type_name.rpartition(".")[2]
            facts[message.name, field.name] = (field.number, field.label, field.options.packed, kind, target)
        for enumeration in message.enum_type:
            facts |= {(enumeration.name, value.name): value.number for value in enumeration.value}
        facts |= described(message.nested_type)
    return facts


def test_every_field_is_declared_as_onnx_declares_it(tmp_path):
    subprocess.run(["protoc", f"-I{SCHEMA.parent}", f"-o{tmp_path / 'set'}", SCHEMA], check=True)
    ours = described(descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file[0].message_type)
    theirs = described(
        descriptor_pb2.FileDescriptorProto.FromString(onnx.ModelProto.DESCRIPTOR.file.serialized_pb).message_type
    )
    for kind in ["sequence", "map", "sparse_tensor", "optional"]:
        key = ("TypeProto", f"{kind}_type")
        theirs[key] = (*theirs[key][:3], Field.TYPE_BYTES, "")  # We leave these encoded.
    assert len(ours) > 70
    assert ours == {key: theirs.get(key) for key in ours}
