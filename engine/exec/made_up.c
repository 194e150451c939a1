/* Inputs that the user has not given: seeded, and legal as far as names and readers show. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/random.h"
#include "engine/exec/inputs.h"

enum {
    USUAL_LENGTH = 16,
    USUAL_IMAGE_SIDE = 224,
    LONGEST_SEARCH = 256, /* edges followed in search of the table that an input indexes */
};

static bool mentions(const char *name, const char *word)
{
    return strcasestr(name, word) != NULL;
}

static bool is_cache(const char *name)
{
    return mentions(name, "past") || (mentions(name, "cache") && !mentions(name, "position"));
}

/* The size that a fixed axis or a given input has for `name`, or -1. */
static int64_t settled_size(const struct inputs *inputs, const char *name)
{
    for (size_t i = 0; i < inputs->axes.count; i++)
        if (strcmp(inputs->axes.items[i].name, name) == 0)
            return inputs->axes.items[i].size;
    for (int i = 0; i < inputs->model->graph->input_count; i++) {
        const struct fact *declared = inputs->model->graph->inputs[i]->declared;
        const struct value *value = inputs->items[i].source ? inputs->items[i].value : NULL;
        for (int axis = 0;
             value && value->kind == VALUE_TENSOR && declared && axis < declared->rank; axis++)
            if (dim_name(declared->dims[axis]) && strcmp(dim_name(declared->dims[axis]), name) == 0)
                return value->shape.dims[axis];
    }
    return -1;
}

static int64_t usual_size(const struct edge *edge, int axis, const char *name)
{
    const struct fact *declared = edge->declared;
    if (mentions(name, "batch") || (axis == 0 && declared->rank > 1))
        return 1;
    if (is_cache(edge->name) && !mentions(edge->name, "encoder"))
        return 0;
    if (declared->rank == 4 && dtype_is_float(declared->dtype) && !is_cache(edge->name))
        return mentions(name, "chan") || (axis == 1 && !dim_known(declared->dims[3]))
                   ? 3
                   : USUAL_IMAGE_SIDE;
    /* Lengths and the like come one per sample. */
    return declared->rank == 1 && mentions(edge->name, "len") ? 1 : USUAL_LENGTH;
}

/* The first input that has an axis decides its size, so that all agree. -1 where none has it. */
static int64_t named_size(const struct inputs *inputs, const char *name)
{
    int64_t size = settled_size(inputs, name);
    for (int i = 0; size < 0 && i < inputs->model->graph->input_count; i++) {
        const struct edge *edge = inputs->model->graph->inputs[i];
        for (int axis = 0; size < 0 && edge->declared && axis < edge->declared->rank; axis++) {
            const char *own = dim_name(edge->declared->dims[axis]);
            if (own && strcmp(own, name) == 0)
                size = usual_size(edge, axis, name);
        }
    }
    return size;
}

/* Exporters name an axis by a sum of others, as in "past_length + length". -1 where it is none. */
static int64_t summed_size(const struct inputs *inputs, const char *name)
{
    int64_t sum = 0;
    for (const char *at = strchr(name, '+') ? name : NULL; at;) {
        at += strspn(at, " +");
        struct label term = label_printf("%.*s", (int)strcspn(at, " +"), at);
        int64_t size;
        if (!text_to_int(term.text, &size))
            size = named_size(inputs, term.text);
        if (size < 0 || !checked_add(sum, size, &sum))
            return -1;
        if (!(at = strchr(at, '+')))
            return sum;
    }
    return -1;
}

/* The length of what a decoder's cache holds, and of the tokens that it is given. */
static int64_t decoder_length(const struct inputs *inputs, bool of_cache)
{
    const struct graph *graph = inputs->model->graph;
    for (int i = 0; i < graph->input_count; i++) {
        const struct edge *edge = graph->inputs[i];
        int axis = !edge->declared ? -1 : of_cache ? edge->declared->rank - 2 : 1;
        if (axis < 1 || axis >= edge->declared->rank ||
            !(of_cache ? is_cache(edge->name) : mentions(edge->name, "input_ids")))
            continue;
        struct dim dim = edge->declared->dims[axis];
        return dim_name(dim) ? named_size(inputs, dim_name(dim)) : max_i64(dim.size, 0);
    }
    return -1;
}

static int64_t axis_size(const struct inputs *inputs, const struct edge *edge, int axis)
{
    struct dim dim = edge->declared->dims[axis];
    const char *name = dim_name(dim);
    if (!name)
        return dim_known(dim) ? dim.size : 1;
    int64_t size = settled_size(inputs, name);
    if (size >= 0)
        return size;
    /* A decoder's mask covers the past and the new tokens, whatever its axis is called. */
    int64_t past = decoder_length(inputs, true), tokens = decoder_length(inputs, false);
    if (axis == 1 && mentions(edge->name, "mask") && !mentions(edge->name, "encoder") &&
        past >= 0 && tokens >= 0 && checked_add(past, tokens, &size))
        return size;
    size = summed_size(inputs, name);
    return size >= 0 ? size : named_size(inputs, name);
}

bool inputs_shape(const struct inputs *inputs, const struct edge *edge, struct shape *shape)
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
        shape->dims[i] = axis_size(inputs, edge, i);
    return true;
}

/* How many rows `node` can index with `edge`; 0 where it takes no indices from it. */
static int64_t index_limit(const struct facts *facts, const struct node *node,
                           const struct edge *edge)
{
    const struct edge *table = NULL;
    const struct op_def *def = facts->program->ops[node->id].def;
    for (size_t i = 0; def && i < COUNT_OF(def->lookups); i++) {
        struct table_lookup lookup = def->lookups[i];
        if (lookup.indices != lookup.table &&
            max_i64(lookup.indices, lookup.table) < node->input_count &&
            node->inputs[lookup.indices] == edge)
            table = node->inputs[lookup.table];
    }
    const struct attribute *attribute = node_attribute(node, "axis");
    int64_t axis = attribute && attribute->kind == ATTRIBUTE_INT ? attribute->ints[0] : 0;
    const struct fact *fact = table ? &facts->of[table->id] : NULL;
    if (!fact || axis < -fact->rank || axis >= fact->rank)
        return 0;
    struct dim dim = fact->dims[axis < 0 ? axis + fact->rank : axis];
    return dim_known(dim) ? dim.size : 1;
}

/* The smallest table that the input indexes, itself or after being moved about; 0 for none. */
static int64_t smallest_table(const struct facts *facts, const struct edge *input)
{
    const struct edge *found[LONGEST_SEARCH] = { input };
    int64_t smallest = 0;
    for (int next = 0, count = 1; next < count; next++) {
        const struct edge *edge = found[next];
        for (int i = 0; i < edge->reader_count; i++) {
            const struct node *node = edge->readers[i];
            const struct op_def *def = facts->program->ops[node->id].def;
            int64_t limit = index_limit(facts, node, edge);
            smallest = limit && (!smallest || limit < smallest) ? limit : smallest;
            for (int j = 0; def && j < node->input_count && count < LONGEST_SEARCH; j++) {
                bool passes = input_in(j, def->moves) || (!j && op_has(def, TRAIT_CASTS));
                if (node->inputs[j] == edge && node->is_call && j < node->subgraphs[0]->input_count)
                    found[count++] = node->subgraphs[0]->inputs[j];
                else if (node->inputs[j] == edge && passes && node->output_count &&
                         node->outputs[0])
                    found[count++] = node->outputs[0];
            }
        }
    }
    return smallest;
}

struct recipe {
    enum { NORMAL, BELOW, CONSTANT, COUNTING } kind;
    int64_t number; /* the limit, the constant, or where counting starts */
};

/* For an input such as "lengths": the longest axis that it could be measuring. */
static int64_t measured_length(const struct inputs *inputs)
{
    struct shape shape;
    for (int i = 0; i < inputs->model->graph->input_count; i++)
        if (inputs_shape(inputs, inputs->model->graph->inputs[i], &shape) && shape.rank > 1)
            return shape.rank == 2 ? shape.dims[1] : min_i64(shape.dims[0], shape.dims[1]);
    return 1;
}

static struct recipe recipe_for(const struct inputs *inputs, const struct facts *facts,
                                const struct edge *edge)
{
    enum filling filling = inputs->items[edge->index].filling;
    enum dtype dtype = edge->declared ? edge->declared->dtype : DTYPE_F32;
    const char *name = filling == FILL_LEGAL ? edge->name : "";
    if (filling == FILL_ZEROS || filling == FILL_ONES)
        return (struct recipe){ CONSTANT, filling == FILL_ONES };
    if (mentions(name, "mask"))
        return (struct recipe){ CONSTANT, 1 };
    if (dtype == DTYPE_BOOL)
        return filling == FILL_LEGAL ? (struct recipe){ CONSTANT, !mentions(name, "cache") }
                                     : (struct recipe){ BELOW, 2 };
    if (dtype_is_integer(dtype) && mentions(name, "position"))
        return (struct recipe){ COUNTING, max_i64(decoder_length(inputs, true), 0) };
    if (dtype_is_integer(dtype) && (mentions(name, "token_type") || mentions(name, "segment")))
        return (struct recipe){ CONSTANT, 0 };

    int64_t table = smallest_table(facts, edge);
    int64_t holds = (int64_t)fmin(dtype_table[dtype].highest + 1, INT32_MAX);
    if (table && dtype_in(dtype, TYPES_NUMBER))
        return (struct recipe){ BELOW, min_i64(table, holds) };
    if (!dtype_is_integer(dtype))
        return (struct recipe){ NORMAL, 0 };
    if (dtype_size(dtype) == 1)
        return (struct recipe){ BELOW, holds };
    /* Other integers are mostly counts, sizes and divisors, for which 1 is the safest. */
    if (filling == FILL_LEGAL)
        return (struct recipe){ CONSTANT, mentions(name, "len") ? measured_length(inputs) : 1 };
    return (struct recipe){ BELOW, 10 };
}

struct label inputs_describe_filling(const struct inputs *inputs, const struct facts *facts,
                                     const struct edge *edge)
{
    const struct fact *declared = edge->declared;
    if (declared && (declared->kind != VALUE_TENSOR || !dtype_in(declared->dtype, TYPES_REAL)))
        return label_printf(
            declared->dtype == DTYPE_STRING || declared->kind != VALUE_TENSOR ? "empty" : "zeros");
    struct recipe recipe = recipe_for(inputs, facts, edge);
    switch (recipe.kind) {
    case NORMAL:
        return label_printf("random, normally distributed");
    case BELOW:
        return label_printf("random integers below %" PRId64, recipe.number);
    case COUNTING:
        return label_printf("counting from %" PRId64, recipe.number);
    default:
        return recipe.number > 1 ? label_printf("all %" PRId64, recipe.number)
                                 : label_printf(recipe.number ? "ones" : "zeros");
    }
}

static void fill(struct value *tensor, struct recipe recipe, uint64_t seed)
{
    enum { BLOCK = 512 };
    struct random random;
    random_seed(&random, (uint32_t)seed);
    int64_t row = tensor->shape.rank ? tensor->shape.dims[tensor->shape.rank - 1] : 1;
    for (int64_t at = 0; at < tensor->count; at += BLOCK) {
        double block[BLOCK];
        int64_t count = min_i64(BLOCK, tensor->count - at);
        for (int64_t i = 0; i < count; i++)
            block[i] = recipe.kind == NORMAL     ? random_normal(&random)
                       : recipe.kind == BELOW    ? (double)(random_bits(&random) % recipe.number)
                       : recipe.kind == COUNTING ? (double)(recipe.number + (at + i) % row)
                                                 : (double)recipe.number;
        convert(tensor->dtype, tensor_at(tensor, at), DTYPE_F64, block, count);
    }
}

static struct value *make_container(struct pool *pool, const struct fact *declared,
                                    struct error *error)
{
    if (declared->kind != VALUE_MAP)
        return container_new(pool, declared->kind, declared->dtype, NULL, 0, error);
    struct value *parts[] = { tensor_new(pool, declared->key_dtype, SHAPE(0), error),
                              tensor_new(pool, declared->dtype, SHAPE(0), error) };
    struct value *map = parts[0] && parts[1]
                            ? container_new(pool, VALUE_MAP, declared->dtype, parts, 2, error)
                            : NULL;
    values_release(parts, 2);
    return map;
}

static struct value *make_up(const struct inputs *inputs, const struct facts *facts,
                             const struct edge *edge, struct error *error)
{
    struct shape shape;
    if (!inputs_shape(inputs, edge, &shape)) {
        error_set(error, ERROR_USAGE, "it declares no type");
        return NULL;
    }
    if (edge->declared->kind != VALUE_TENSOR)
        return make_container(inputs->pool, edge->declared, error);
    struct value *tensor = tensor_new(inputs->pool, edge->declared->dtype, &shape, error);
    if (tensor && value_is_real(tensor))
        fill(tensor, recipe_for(inputs, facts, edge),
             random_mix(inputs->seed, (uint64_t)edge->index));
    else if (tensor && tensor->dtype != DTYPE_STRING)
        memset(tensor->data, 0, value_bytes(tensor));
    return tensor;
}

struct value *inputs_get(struct inputs *inputs, const struct facts *facts, const struct edge *edge,
                         struct error *error)
{
    struct input *input = &inputs->items[edge->index];
    if (!input->value && !(input->value = make_up(inputs, facts, edge, error)))
        error_prefix(error, "the input \"%s\" was not given, and cannot be made up: ", edge->name);
    return value_retain(input->value);
}
