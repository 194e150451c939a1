/* Facts as the types that a file declares. A failure shows in `arena->failed`. */
#include <string.h>

#include "engine/model/write/revision.h"

Onnx__TensorShapeProto *shape_proto_new(struct arena *arena, const struct fact *fact)
{
    Onnx__TensorShapeProto shape = ONNX__TENSOR_SHAPE_PROTO__INIT;
    shape.n_dim = (size_t)fact->rank;
    shape.dim = ARENA_NEW(arena, Onnx__TensorShapeProto__Dimension *, fact->rank);
    for (int i = 0; shape.dim && i < fact->rank; i++) {
        Onnx__TensorShapeProto__Dimension dim = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT;
        dim.has_dim_value = dim_known(fact->dims[i]);
        dim.dim_value = fact->dims[i].size;
        const char *name = dim_text(fact->dims[i]);
        dim.dim_param = name ? arena_string(arena, name, strlen(name)) : NULL;
        shape.dim[i] = MESSAGE_KEPT(arena, dim);
    }
    return MESSAGE_KEPT(arena, shape);
}

static Onnx__TypeProto *type_of(struct arena *arena, const struct fact *fact, enum value_kind kind)
{
    Onnx__TypeProto type = ONNX__TYPE_PROTO__INIT;
    if (kind == VALUE_TENSOR) {
        Onnx__TypeProto__Tensor tensor = ONNX__TYPE_PROTO__TENSOR__INIT;
        tensor.has_elem_type = true;
        tensor.elem_type = (int32_t)fact->dtype;
        tensor.shape = fact->rank == RANK_UNKNOWN ? NULL : shape_proto_new(arena, fact);
        type.tensor_type = MESSAGE_KEPT(arena, tensor);
    } else if (kind == VALUE_MAP) {
        Onnx__TypeProto__Map map = ONNX__TYPE_PROTO__MAP__INIT;
        map.has_key_type = true;
        map.key_type = (int32_t)fact->key_dtype;
        map.value_type = type_of(arena, fact, VALUE_TENSOR);
        type.map_type = MESSAGE_KEPT(arena, map);
    } else if (kind == VALUE_SEQUENCE) {
        Onnx__TypeProto__Sequence sequence = ONNX__TYPE_PROTO__SEQUENCE__INIT;
        sequence.elem_type =
            type_of(arena, fact, fact->item_kind == VALUE_MAP ? VALUE_MAP : VALUE_TENSOR);
        type.sequence_type = MESSAGE_KEPT(arena, sequence);
    } else {
        Onnx__TypeProto__Optional optional = ONNX__TYPE_PROTO__OPTIONAL__INIT;
        optional.elem_type = type_of(
            arena, fact, fact->item_kind == VALUE_OPTIONAL ? VALUE_TENSOR : fact->item_kind);
        type.optional_type = MESSAGE_KEPT(arena, optional);
    }
    return MESSAGE_KEPT(arena, type);
}

Onnx__ValueInfoProto *value_info_new(struct arena *arena, const char *name, const struct fact *fact)
{
    Onnx__ValueInfoProto info = ONNX__VALUE_INFO_PROTO__INIT;
    info.name = arena_string(arena, name, strlen(name));
    info.type = fact && fact->dtype ? type_of(arena, fact, fact->kind) : NULL;
    return MESSAGE_KEPT(arena, info);
}
