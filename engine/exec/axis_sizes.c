#include "engine/exec/axis_sizes.h"

#include <stdlib.h>

enum { USUAL_LENGTH = 16, USUAL_IMAGE_SIDE = 224 };

static bool is_cache(const char *name)
{
    return mentions(name, "past") || (mentions(name, "cache") && !mentions(name, "position"));
}

/* Whether its second last axis counts all earlier tokens, as a state's and a window's do not. */
static bool holds_whole_past(const struct edge *edge)
{
    const struct fact *declared = edge->declared;
    if (declared->rank < 3 || !is_cache(edge->name) || mentions(edge->name, "conv") ||
        mentions(edge->name, "recurrent"))
        return false;
    const char *length = dim_name(declared->dims[declared->rank - 2]);
    return !length || !(mentions(length, "sliding") || mentions(length, "window"));
}

/* Notes the input's part in a decoder, and its named axes. */
static bool add_input(struct axis_sizes *sizes, const struct edge *edge)
{
    const struct fact *declared = edge->declared;
    if (!sizes->measured && declared->dtype && declared->rank > 1)
        sizes->measured = edge;
    if (!sizes->has_past && holds_whole_past(edge)) {
        sizes->past = declared->dims[declared->rank - 2];
        sizes->has_past = true;
    }
    if (!sizes->has_tokens && declared->rank > 1 &&
        (mentions(edge->name, "input_ids") || mentions(edge->name, "inputs_embeds"))) {
        sizes->tokens = declared->dims[1];
        sizes->has_tokens = true;
    }
    for (int i = 0; i < declared->rank; i++) {
        struct named_axis axis = { dim_name(declared->dims[i]), edge, i, 0, false, false };
        if (axis.name && !table_get(&sizes->by_name, axis.name) &&
            !(table_put(&sizes->by_name, axis.name, edge) && VECTOR_PUSH(&sizes->axes, axis)))
            return false;
    }
    return true;
}

struct axis_sizes *axis_sizes_new(const struct graph *graph)
{
    struct axis_sizes *sizes = calloc(1, sizeof *sizes);
    bool ok = sizes != NULL;
    for (int i = 0; ok && i < graph->input_count; i++)
        ok = !graph->inputs[i]->declared || add_input(sizes, graph->inputs[i]);
    /* The axes no longer move, so the table can point at them. */
    for (size_t i = 0; ok && i < sizes->axes.count; i++)
        ok = table_put(&sizes->by_name, sizes->axes.items[i].name, &sizes->axes.items[i]);
    if (ok)
        return sizes;
    axis_sizes_free(sizes);
    return NULL;
}

void axis_sizes_free(struct axis_sizes *sizes)
{
    if (!sizes)
        return;
    table_free(&sizes->by_name);
    free(sizes->axes.items);
    free(sizes);
}

static int64_t usual_size(const struct named_axis *axis)
{
    const struct edge *edge = axis->first;
    const struct fact *declared = edge->declared;
    if (mentions(axis->name, "batch") || (axis->position == 0 && declared->rank > 1))
        return 1;
    if (is_cache(edge->name) && !mentions(edge->name, "encoder"))
        return 0;
    /* A recurrent network's state is [layers, batch, width]. */
    if (declared->rank == 3 && axis->position == 1 && dim_known(declared->dims[0]) &&
        mentions(edge->name, "state") && !mentions(edge->name, "hidden_states"))
        return 1;
    if (declared->rank == 4 && dtype_is_float(declared->dtype) && !is_cache(edge->name))
        return mentions(axis->name, "chan") ||
                       (axis->position == 1 && !dim_known(declared->dims[3]))
                   ? 3
                   : USUAL_IMAGE_SIDE;
    /* Lengths and the like come one per sample. */
    return declared->rank == 1 && mentions(edge->name, "len") ? 1 : USUAL_LENGTH;
}

/* -1 where no input has that axis. */
static int64_t named_size(const struct axis_sizes *sizes, const char *name)
{
    const struct named_axis *axis = table_get(&sizes->by_name, name);
    return axis ? axis->size : -1;
}

static int64_t decoder_length(const struct axis_sizes *sizes, struct dim dim)
{
    return dim_name(dim) ? named_size(sizes, dim_name(dim)) : max_i64(dim.size, 0);
}

int64_t axis_sizes_past(const struct axis_sizes *sizes)
{
    return sizes->has_past ? decoder_length(sizes, sizes->past) : -1;
}

/* Exporters name an axis by a sum of others, as in "past_length + length". -1 where it is none. */
static int64_t summed_size(const struct axis_sizes *sizes, const char *name)
{
    int64_t sum = 0;
    for (const char *at = strchr(name, '+') ? name : NULL; at;) {
        at += strspn(at, " +");
        struct label term = label_printf("%.*s", (int)strcspn(at, " +"), at);
        int64_t size;
        if (!text_to_int(term.text, &size))
            size = named_size(sizes, term.text);
        if (size < 0 || !checked_add(sum, size, &sum))
            return -1;
        if (!(at = strchr(at, '+')))
            return sum;
    }
    return -1;
}

/* The size of an axis that follows from others; -1 for one that does not. */
static int64_t derived_size(const struct axis_sizes *sizes, const struct edge *edge, int position,
                            const char *name)
{
    /* A decoder's mask covers the past and the new tokens, whatever its axis is called. */
    int64_t size;
    if (position == 1 && sizes->has_past && sizes->has_tokens && mentions(edge->name, "mask") &&
        !mentions(edge->name, "encoder") &&
        checked_add(axis_sizes_past(sizes), decoder_length(sizes, sizes->tokens), &size))
        return size;
    return summed_size(sizes, name);
}

static int64_t axis_size(const struct axis_sizes *sizes, const struct edge *edge, int position)
{
    struct dim dim = edge->declared->dims[position];
    if (!dim_name(dim))
        return dim_known(dim) ? dim.size : 1;
    const struct named_axis *axis = table_get(&sizes->by_name, dim_name(dim));
    int64_t derived = axis->settled ? -1 : derived_size(sizes, edge, position, axis->name);
    return derived >= 0 ? derived : axis->size;
}

bool axis_sizes_shape(const struct inputs *inputs, const struct edge *edge, struct shape *shape)
{
    const struct value *value = inputs->items[edge->index].value;
    if (value && value->kind == VALUE_TENSOR) {
        *shape = value->shape;
        return true;
    }
    if (!edge->declared || !edge->declared->dtype)
        return false;
    shape->rank = (int)max_i64(edge->declared->rank, 0);
    for (int i = 0; i < shape->rank; i++)
        shape->dims[i] = axis_size(inputs->sizes, edge, i);
    return true;
}

static void settle(struct axis_sizes *sizes, const char *name, int64_t size)
{
    struct named_axis *axis = name ? table_get(&sizes->by_name, name) : NULL;
    if (axis && !axis->settled) {
        axis->settled = true;
        axis->size = size;
    }
}

bool axis_sizes_update(const struct inputs *inputs)
{
    struct axis_sizes *sizes = inputs->sizes;
    const struct graph *graph = inputs->model->graph;
    if (sizes->current)
        return true;
    struct named_axis *const axes = sizes->axes.items;
    for (size_t i = 0; i < sizes->axes.count; i++) {
        axes[i].settled = false;
        axes[i].size = usual_size(&axes[i]);
    }
    for (size_t i = 0; i < inputs->axes.count; i++)
        settle(sizes, inputs->axes.items[i].name, inputs->axes.items[i].size);
    for (int i = 0; i < graph->input_count; i++) {
        const struct fact *declared = graph->inputs[i]->declared;
        const struct value *value = inputs->items[i].source ? inputs->items[i].value : NULL;
        for (int axis = 0;
             value && value->kind == VALUE_TENSOR && declared && axis < declared->rank; axis++)
            settle(sizes, dim_name(declared->dims[axis]), value->shape.dims[axis]);
    }
    bool guesses = false;
    for (size_t i = 0; i < sizes->axes.count; i++) {
        axes[i].open = !axes[i].settled &&
                       derived_size(sizes, axes[i].first, axes[i].position, axes[i].name) < 0;
        guesses |= axes[i].open;
    }
    return sizes->current = !guesses || axis_sizes_search(inputs);
}

bool inputs_shape(const struct inputs *inputs, const struct edge *edge, struct shape *shape)
{
    /* A lack of memory shows when the input is made. */
    if (!inputs->items[edge->index].value)
        (void)axis_sizes_update(inputs);
    return axis_sizes_shape(inputs, edge, shape);
}
