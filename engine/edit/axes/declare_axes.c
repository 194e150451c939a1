/* Changing what a model says of its axes. */
#include <string.h>

#include "engine/edit/axes/axes.h"
#include "engine/edit/tidy.h"

void edit_declare_axes(struct edit *edit, const struct input_axis *axes, int count, struct dim dim)
{
    const struct declaration **declarations = count ? edit_declarations(edit) : NULL;
    for (int i = 0; declarations && i < count; i++) {
        for (const struct declaration *at = declarations[axes[i].input->id]; at; at = at->next) {
            const Onnx__TypeProto__Tensor *tensor = declared_tensor(at->info);
            if (tensor && tensor->shape && (size_t)axes[i].axis < tensor->shape->n_dim)
                declare_axis(edit, tensor->shape->dim[axes[i].axis], dim);
        }
    }
}

void edit_replace_axis(struct edit *edit, const char *name, struct dim dim)
{
    const struct graph *graph = edit->model->graph;
    const struct declaration **declarations = edit_declarations(edit);
    for (int i = 0; declarations && i < graph->edge_count; i++) {
        const struct edge *edge = graph->edges[i];
        for (const struct declaration *at = declarations[edge->id]; at; at = at->next) {
            const Onnx__TypeProto__Tensor *tensor = declared_tensor(at->info);
            for (int j = 0; tensor && tensor->shape && j < (int)tensor->shape->n_dim; j++) {
                /* An input's axis without a name in the file has one of ours. */
                const char *own = edge->kind == EDGE_INPUT && edge->declared
                                      ? dim_name(fact_axis(edge->declared, j))
                                      : tensor->shape->dim[j]->dim_param;
                if (own && strcmp(own, name) == 0)
                    declare_axis(edit, tensor->shape->dim[j], dim);
            }
        }
    }
}

static int note_size(struct fixed_axis *traced, int count, const char *name, int64_t size)
{
    for (int i = 0; i < count; i++)
        if (strcmp(traced[i].name, name) == 0)
            return count;
    traced[count] = (struct fixed_axis){ name, size };
    return count + 1;
}

/* Where one axis is left, the number of elements tells its size. */
static int solve_last(const struct facts *facts, const struct fact *in, const struct fact *out,
                      struct fixed_axis *traced, struct arena *arena)
{
    const struct graph *graph = facts->program->model->graph;
    struct dim count = fact_count(arena, in), wanted = fact_count(arena, out);
    for (int i = 0; i < graph->input_count; i++) {
        const struct fact *declared = graph->inputs[i]->declared;
        for (int j = 0; declared && j < declared->rank; j++) {
            const char *name = dim_name(declared->dims[j]);
            struct dim each = dim_floor_divide(arena, count, declared->dims[j]);
            if (!name || !dim_known(each) || each.size < 1)
                continue;
            /* A -1 takes up any size, and a model is traced at 1 more often than at any other. */
            if (!dim_known(wanted) || (wanted.size > 0 && wanted.size % each.size == 0))
                return note_size(traced, 0, name, dim_known(wanted) ? wanted.size / each.size : 1);
        }
    }
    return 0;
}

int find_traced_sizes(const struct facts *facts, const struct node *node, const struct edge *edge,
                      struct fixed_axis **traced, struct arena *arena)
{
    if (!node->output_count || !node->outputs[0] ||
        !(*traced = ARENA_NEW(arena, struct fixed_axis, MAX_RANK)))
        return 0;
    const struct fact *in = &facts->of[edge->id], *out = &facts->of[node->outputs[0]->id];
    bool reshapes = program_has(facts->program, node, TRAIT_RESHAPES);
    int count = reshapes ? solve_last(facts, in, out, *traced, arena) : 0;
    /* A reshape keeps leading axes in their places, and a broadcast trailing ones. */
    int shift = reshapes ? 0 : out->rank - in->rank;
    for (int i = count ? in->rank : 0; i < in->rank && shift >= 0; i++) {
        struct dim size = fact_axis(out, i + shift);
        if (dim_name(in->dims[i]) && dim_known(size) && size.size > 0)
            count = note_size(*traced, count, dim_name(in->dims[i]), size.size);
        else if (reshapes && !dim_same(in->dims[i], size))
            break;
    }
    return count;
}
