/* Facts as the types that a file declares. A failure shows in `arena->failed`. */
#include "engine/model/write/write.h"

#define KEPT(arena, message) arena_copy(arena, &(message), 1, sizeof(message))

static Onnx__TensorShapeProto *shape_of(struct arena *arena, const struct fact *fact)
{
    Onnx__TensorShapeProto shape = ONNX__TENSOR_SHAPE_PROTO__INIT;
    shape.n_dim = (size_t)fact->rank;
    shape.dim = ARENA_NEW(arena, Onnx__TensorShapeProto__Dimension *, fact->rank);
    for (int i = 0; shape.dim && i < fact->rank; i++) {
        Onnx__TensorShapeProto__Dimension dim = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT;
        dim.has_dim_value = dim_known(fact->dims[i]);
        dim.dim_value = fact->dims[i].size;
        dim.dim_param = (char *)dim_name(fact->dims[i]);
        shape.dim[i] = KEPT(arena, dim);
    }
    return KEPT(arena, shape);
}

static Onnx__TypeProto *type_of(struct arena *arena, const struct fact *fact, enum value_kind kind)
{
    Onnx__TypeProto type = ONNX__TYPE_PROTO__INIT;
    if (kind == VALUE_TENSOR) {
        Onnx__TypeProto__Tensor tensor = ONNX__TYPE_PROTO__TENSOR__INIT;
        tensor.has_elem_type = true;
        tensor.elem_type = (int32_t)fact->dtype;
        tensor.shape = fact->rank == RANK_UNKNOWN ? NULL : shape_of(arena, fact);
        type.tensor_type = KEPT(arena, tensor);
    } else if (kind == VALUE_MAP) {
        Onnx__TypeProto__Map map = ONNX__TYPE_PROTO__MAP__INIT;
        map.has_key_type = true;
        map.key_type = (int32_t)fact->key_dtype;
        map.value_type = type_of(arena, fact, VALUE_TENSOR);
        type.map_type = KEPT(arena, map);
    } else if (kind == VALUE_SEQUENCE) {
        Onnx__TypeProto__Sequence sequence = ONNX__TYPE_PROTO__SEQUENCE__INIT;
        sequence.elem_type =
            type_of(arena, fact, fact->item_kind == VALUE_MAP ? VALUE_MAP : VALUE_TENSOR);
        type.sequence_type = KEPT(arena, sequence);
    } else {
        Onnx__TypeProto__Optional optional = ONNX__TYPE_PROTO__OPTIONAL__INIT;
        optional.elem_type = type_of(
            arena, fact, fact->item_kind == VALUE_OPTIONAL ? VALUE_TENSOR : fact->item_kind);
        type.optional_type = KEPT(arena, optional);
    }
    return KEPT(arena, type);
}

Onnx__ValueInfoProto *value_info_new(struct arena *arena, const char *name, const struct fact *fact)
{
    Onnx__ValueInfoProto info = ONNX__VALUE_INFO_PROTO__INIT;
    info.name = (char *)name;
    info.type = fact && fact->dtype ? type_of(arena, fact, fact->kind) : NULL;
    return KEPT(arena, info);
}
