/* Inputs that the user has not given: seeded, and legal as far as names and readers show. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/random.h"
#include "engine/exec/axis_sizes.h"

enum {
    USUAL_SAMPLE_RATE = 16000,
    LONGEST_SEARCH = 256, /* edges followed in search of the table that an input indexes */
};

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

/* Whether a node that reads `edge` copies its elements to output 0. A variadic operator treats all
 * its later inputs alike, so thousands of them need not be searched. */
static bool passes_on(const struct op_def *def, const struct node *node, const struct edge *edge)
{
    enum { DISTINCT = 31 };
    if (!def || !node->output_count || !node->outputs[0])
        return false;
    for (int i = 0; i < node->input_count && i <= DISTINCT; i++)
        if ((node->inputs[i] == edge || i == DISTINCT) &&
            (input_in(i, def->moves) || (!i && op_has(def, TRAIT_CASTS))))
            return true;
    return false;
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
            int arguments = def && node->is_call ? node->subgraphs[0]->input_count : 0;
            for (int j = 0; j < arguments && j < node->input_count && count < LONGEST_SEARCH; j++)
                if (node->inputs[j] == edge)
                    found[count++] = node->subgraphs[0]->inputs[j];
            if (count < LONGEST_SEARCH && passes_on(def, node, edge))
                found[count++] = node->outputs[0];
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
    const struct edge *measured = inputs->sizes->measured;
    struct shape shape;
    if (!measured || !inputs_shape(inputs, measured, &shape) || shape.rank < 2)
        return 1;
    return shape.rank == 2 ? shape.dims[1] : min_i64(shape.dims[0], shape.dims[1]);
}

static bool is_sample_rate(const char *name)
{
    return strcasecmp(name, "sr") == 0 || (mentions(name, "sampl") && mentions(name, "rate"));
}

bool made_up_constant(const struct inputs *inputs, const struct edge *edge, int64_t *number)
{
    enum filling filling = inputs->items[edge->index].filling;
    enum dtype dtype = edge->declared ? edge->declared->dtype : DTYPE_F32;
    const char *name = edge->name;
    if (filling != FILL_LEGAL) {
        *number = filling == FILL_ONES;
        return filling != FILL_RANDOM;
    }
    if (mentions(name, "mask") || dtype == DTYPE_BOOL)
        *number = mentions(name, "mask") || !mentions(name, "cache");
    else if (dtype_is_integer(dtype) && !mentions(name, "position") &&
             (mentions(name, "token_type") || mentions(name, "segment")))
        *number = 0;
    else if (dtype_is_integer(dtype) && dtype_size(dtype) > 1 && is_sample_rate(name))
        *number = USUAL_SAMPLE_RATE;
    else
        return false;
    return true;
}

static struct recipe recipe_for(const struct inputs *inputs, const struct facts *facts,
                                const struct edge *edge)
{
    enum filling filling = inputs->items[edge->index].filling;
    enum dtype dtype = edge->declared ? edge->declared->dtype : DTYPE_F32;
    const char *name = filling == FILL_LEGAL ? edge->name : "";
    int64_t number;
    if (made_up_constant(inputs, edge, &number))
        return (struct recipe){ CONSTANT, number };
    if (dtype == DTYPE_BOOL)
        return (struct recipe){ BELOW, 2 };
    if (dtype_is_integer(dtype) && mentions(name, "position"))
        return (struct recipe){ COUNTING, max_i64(axis_sizes_past(inputs->sizes), 0) };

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
    if (input_is_empty(&inputs->items[edge->index]))
        return label_printf("empty");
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
    if (!axis_sizes_update(inputs)) {
        (void)error_no_memory(error);
        return NULL;
    }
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
    inputs->has_made_up |= !input->source;
    return value_retain(input->value);
}
