/* Inputs that the user gives. */
#include "engine/exec/inputs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/exec/axis_sizes.h"
#include "engine/report/value_text.h"

bool inputs_init(struct inputs *inputs, struct program *program, struct pool *pool, uint64_t seed)
{
    const struct model *model = program->model;
    *inputs = (struct inputs){
        .model = model, .program = program, .pool = pool, .seed = seed, .sample = -1
    };
    inputs->items = calloc((size_t)model->graph->input_count + 1, sizeof *inputs->items);
    inputs->sizes = axis_sizes_new(model->graph);
    return inputs->items && inputs->sizes;
}

void inputs_destroy(struct inputs *inputs)
{
    for (int i = 0; inputs->items && i < inputs->model->graph->input_count; i++) {
        value_release(inputs->items[i].value);
        free(inputs->items[i].source);
        free(inputs->items[i].feed);
    }
    for (size_t i = 0; i < inputs->axes.count; i++)
        free((char *)inputs->axes.items[i].name);
    free(inputs->axes.items);
    free(inputs->items);
    axis_sizes_free(inputs->sizes);
    *inputs = (struct inputs){ 0 };
}

static bool is_input(const struct edge *edge)
{
    return edge->kind == EDGE_INPUT || edge->listed_as_input;
}

const struct edge *inputs_named(const struct model *model, const char *name)
{
    const struct edge *found = NULL;
    for (const struct edge *edge = graph_find(model->graph, name); edge; edge = edge->redefines)
        found = is_input(edge) ? edge : found;
    return found;
}

const struct edge *inputs_find(const struct model *model, const char *name, struct error *error)
{
    enum { MOST_LISTED = 8 };
    const struct graph *graph = model->graph;
    const struct edge *found = inputs_named(model, name);
    if (found)
        return found;
    struct nearest nearest = { .wanted = name };
    for (int i = 0; i < graph->edge_count; i++)
        if (is_input(graph->edges[i]))
            nearest_offer(&nearest, graph->edges[i]->name);
    error_set(error, ERROR_USAGE, "the model has no input \"%s\"", name);
    for (int i = 0; i < graph->input_count && i <= MOST_LISTED; i++)
        error_append(error, "%s%s", i ? ", " : "; it has ",
                     i < MOST_LISTED ? graph->inputs[i]->name : "...");
    if (graph->input_count > 1)
        nearest_suggest(&nearest, error);
    return NULL;
}

/* The first element that the conversion changed, or -1. A float may be rounded, but not overflow.
 */
static int64_t first_change(const struct value *before, const struct value *after)
{
    bool rounds = dtype_is_float(before->dtype) && dtype_is_float(after->dtype);
    for (int64_t i = 0; i < before->count; i++) {
        double x = tensor_f64(before, i), y = tensor_f64(after, i);
        if (rounds ? isfinite(x) && !isfinite(y)
                   : x != y || tensor_i64(before, i) != tensor_i64(after, i))
            return i;
    }
    return -1;
}

static struct value *fit_type(struct pool *pool, const struct value *value, enum dtype dtype,
                              struct error *error)
{
    if (!dtype || value->dtype == dtype || (value->kind != VALUE_TENSOR && !value->count))
        return value_retain(value);
    if (!value_is_real(value) || !dtype_in(dtype, TYPES_REAL)) {
        error_set(error, ERROR_USAGE, "the types differ");
        return NULL;
    }
    struct value *converted = tensor_convert(pool, value, dtype, error);
    int64_t changed = converted ? first_change(value, converted) : -1;
    if (changed < 0)
        return converted;
    error_set(error, ERROR_USAGE, "its element %s is %s, which %s cannot hold",
              label_position(&value->shape, changed).text, label_element(value, changed).text,
              dtype_name(dtype));
    value_release(converted);
    return NULL;
}

static bool shape_fits(const struct shape *shape, const struct fact *declared)
{
    struct draft draft;
    fact_set_shape(draft_init(&draft), shape);
    for (int i = 0; i < shape->rank && shape->rank == declared->rank; i++)
        if (!dim_known(declared->dims[i]))
            draft.dims[i] = dim_unknown();
    return fact_compatible(&draft.fact, declared);
}

static void explain_misfit(const struct shape *shape, const struct fact *declared,
                           struct error *error)
{
    if (shape->rank != declared->rank) {
        error_set(error, ERROR_USAGE, "the ranks differ: %d, not %d", shape->rank, declared->rank);
        return;
    }
    int axis = 0;
    while (!dim_known(declared->dims[axis]) || declared->dims[axis].size == shape->dims[axis])
        axis++;
    error_set(error, ERROR_USAGE, "its axis %d is %" PRId64 ", not %" PRId64, axis,
              shape->dims[axis], declared->dims[axis].size);
    const int64_t *d = shape->dims;
    if (shape->rank == 4 && shape_fits(SHAPE(d[0], d[3], d[1], d[2]), declared))
        error_append(error, "; it looks channels-last, and the model wants channels first");
    else if (shape->rank == 4 && shape_fits(SHAPE(d[0], d[2], d[3], d[1]), declared))
        error_append(error, "; it looks channels-first, and the model wants channels last");
}

static struct value *fit_shape(const struct value *tensor, const struct fact *declared,
                               struct error *error)
{
    const struct shape *shape = &tensor->shape;
    if (tensor->kind != VALUE_TENSOR || shape_fits(shape, declared))
        return value_retain(tensor);
    struct shape batched = { .rank = shape->rank + 1, .dims = { 1 } };
    if (batched.rank == declared->rank) {
        memcpy(batched.dims + 1, shape->dims, (size_t)shape->rank * sizeof(int64_t));
        if (shape_fits(&batched, declared))
            return tensor_view(tensor, &batched, 0, error);
    }
    explain_misfit(shape, declared, error);
    return NULL;
}

static struct value *fit(struct pool *pool, const struct value *value, const struct fact *declared,
                         struct error *error)
{
    bool wraps = declared->kind == VALUE_OPTIONAL && value->kind == declared->item_kind;
    if (value->kind != declared->kind && !wraps && declared->dtype) {
        error_set(error, ERROR_USAGE, "it is not a %s", value_kind_name(declared->kind));
        return NULL;
    }
    struct value *shaped = fit_shape(value, declared, error);
    struct value *typed = shaped ? fit_type(pool, shaped, declared->dtype, error) : NULL;
    struct value *fitted = typed && wraps
                               ? container_new(pool, VALUE_OPTIONAL, typed->dtype, &typed, 1, error)
                               : value_retain(typed);
    value_release(shaped);
    value_release(typed);
    return fitted;
}

struct value *inputs_fit(const struct inputs *inputs, const struct edge *edge,
                         const struct value *value, struct text *notes, struct error *error)
{
    if (!edge->declared)
        return value_retain(value);
    struct value *fitted = fit(inputs->pool, value, edge->declared, error);
    if (!fitted)
        error_prefix(error, "the input \"%s\" takes %s and was given %s: ", edge->name,
                     label_fact(edge->declared).text, label_value(value).text);
    else if (fitted->kind == VALUE_TENSOR && fitted != value)
        text_printf(notes, "the input \"%s\" was converted from %s to %s%s\n", edge->name,
                    label_value(value).text, label_value(fitted).text,
                    fitted->shape.rank != value->shape.rank ? ", with a batch axis added" : "");
    return fitted;
}

bool inputs_stands_for_unchanged(const struct edge *edge, const struct value *value)
{
    return value->kind == VALUE_TENSOR && !value->count && mentions(edge->name, "past") &&
           (mentions(edge->name, "encoder") || mentions(edge->name, "cross"));
}

static void forget_made_up(struct inputs *inputs)
{
    for (int i = 0; inputs->has_made_up && i < inputs->model->graph->input_count; i++)
        if (!inputs->items[i].source)
            values_release(&inputs->items[i].value, 1);
    inputs->has_made_up = false;
    inputs->sizes->current = false;
}

bool inputs_set(struct inputs *inputs, const struct edge *edge, const struct value *value,
                const char *source, enum filling filling, struct error *error)
{
    struct input *input = &inputs->items[edge->index];
    struct input set = { (struct value *)value, source ? strdup(source) : NULL, filling,
                         input->feed, false };
    if (source && !set.source)
        return error_no_memory(error);
    if (input->of_sample)
        inputs->sample = -1;
    value_retain(value);
    value_release(input->value);
    free(input->source);
    *input = set;
    forget_made_up(inputs);
    return true;
}

static bool fail_on_axis_name(const struct axis_sizes *sizes, const char *name, struct error *error)
{
    struct nearest nearest = { .wanted = name };
    error_set(error, ERROR_USAGE, "the inputs have no dynamic axis \"%s\"", name);
    for (size_t i = 0; i < sizes->axes.count; i++) {
        error_append(error, "%s%s", i ? ", " : "; they have ", sizes->axes.items[i].name);
        nearest_offer(&nearest, sizes->axes.items[i].name);
    }
    if (sizes->axes.count > 1)
        nearest_suggest(&nearest, error);
    return false;
}

bool inputs_fix_axis(struct inputs *inputs, const char *name, int64_t size, struct error *error)
{
    if (!table_get(&inputs->sizes->by_name, name))
        return fail_on_axis_name(inputs->sizes, name, error);
    forget_made_up(inputs);
    for (size_t i = 0; i < inputs->axes.count; i++) {
        if (strcmp(inputs->axes.items[i].name, name) == 0) {
            inputs->axes.items[i].size = size;
            return true;
        }
    }
    struct fixed_axis axis = { strdup(name), size };
    if (axis.name && VECTOR_PUSH(&inputs->axes, axis))
        return true;
    free((char *)axis.name);
    return error_no_memory(error);
}

void inputs_find_conflicts(const struct inputs *inputs,
                           void (*visit)(void *context, const struct axis_conflict *conflict),
                           void *context)
{
    struct table sizes = { 0 }, sources = { 0 };
    for (size_t i = 0; i < inputs->axes.count; i++)
        table_put(&sizes, inputs->axes.items[i].name, &inputs->axes.items[i].size);
    for (int i = 0; i < inputs->model->graph->input_count; i++) {
        const struct edge *edge = inputs->model->graph->inputs[i];
        const struct value *value = inputs->items[i].source ? inputs->items[i].value : NULL;
        bool shaped = value && value->kind == VALUE_TENSOR && edge->declared;
        for (int axis = 0; shaped && axis < edge->declared->rank; axis++) {
            const char *name = dim_name(edge->declared->dims[axis]);
            const int64_t *size = name ? table_get(&sizes, name) : NULL;
            if (name && !size && table_put(&sources, name, edge))
                table_put(&sizes, name, &value->shape.dims[axis]);
            else if (size && *size != value->shape.dims[axis])
                visit(context, &(struct axis_conflict){ name, edge, table_get(&sources, name),
                                                        value->shape.dims[axis], *size });
        }
    }
    table_free(&sources);
    table_free(&sizes);
}

static void note_conflict(void *notes, const struct axis_conflict *conflict)
{
    text_printf(notes, "warning: the axis %s is %" PRId64 " in \"%s\" and %" PRId64 " elsewhere\n",
                conflict->axis, conflict->size, conflict->input->name, conflict->earlier_size);
}

void inputs_note_conflicts(const struct inputs *inputs, struct text *notes)
{
    inputs_find_conflicts(inputs, note_conflict, notes);
}
