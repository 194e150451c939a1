/* The whole model as another runtime gets it. */
#include "engine/analysis/runtime/piece.h"

#include "engine/model/write/revision.h"

static const struct attribute *constant_value(const struct runtime *runtime,
                                              const struct edge *edge)
{
    return program_has(runtime->program, edge->producer, TRAIT_CONSTANT) &&
                   edge->producer->attribute_count == 1
               ? &edge->producer->attributes[0]
               : NULL;
}

static bool apply(struct revision *revision, const struct runtime *runtime, const struct edge *edge,
                  const struct value *value)
{
    const struct attribute *attribute = constant_value(runtime, edge);
    const void *original = attribute      ? (const void *)attribute->proto
                           : edge->weight ? edge->weight->proto
                                          : NULL;
    void *copy = original ? revision_copy_of(revision, original) : NULL;
    if (!copy)
        return error_fail(revision->error, ERROR_USAGE,
                          "\"%s\" has been set, and another runtime can be given only inputs and "
                          "weights; `unset` undoes that",
                          edge->name);
    Onnx__TensorProto *tensor = revision_tensor(revision, edge->name, value);
    Onnx__AttributeProto holder = ONNX__ATTRIBUTE_PROTO__INIT;
    holder.name = (char *)"value";
    holder.has_type = true;
    holder.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__TENSOR;
    holder.t = tensor;
    if (tensor && attribute)
        *(Onnx__AttributeProto *)copy = holder;
    else if (tensor)
        *(Onnx__TensorProto *)copy = *tensor;
    return tensor != NULL;
}

struct model *piece_whole_model(struct runtime *runtime, struct graph_run *root,
                                struct error *error)
{
    struct revision revision = { 0 };
    for (size_t i = 0; i < runtime->store.overrides.count; i++) {
        const struct override *override = &runtime->store.overrides.items[i];
        const struct edge *edge = override->edge;
        const struct value *value =
            edge->graph->owner ? override->value : graph_run_override(root, edge);
        if (!value || (edge->kind == EDGE_INPUT && !edge->graph->owner))
            continue;
        if (!revision.model && !revision_begin(&revision, runtime->model, error))
            return NULL;
        revision.in_memory = true;
        if (!apply(&revision, runtime, edge, value))
            break;
    }
    return revision.model ? revision_finish(&revision) : model_retain(runtime->model);
}

struct model *piece_expose(const struct model *model, const struct facts *facts,
                           const struct edge *const *edges, size_t count, struct error *error)
{
    struct revision revision;
    if (!revision_begin(&revision, model, error))
        return NULL;
    Onnx__GraphProto *graph = revision.proto->graph;
    Onnx__ValueInfoProto **outputs =
        ARENA_NEW(revision.arena, Onnx__ValueInfoProto *, graph->n_output + count);
    for (size_t i = 0; outputs && i < graph->n_output; i++)
        outputs[i] = graph->output[i];
    for (size_t i = 0; outputs && i < count; i++) {
        struct fact type = facts->of[edges[i]->id];
        type.rank = RANK_UNKNOWN;
        outputs[graph->n_output++] = value_info_new(revision.arena, edges[i]->name, &type);
    }
    graph->output = outputs;
    return revision_finish(&revision);
}
