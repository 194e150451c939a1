/* The operators of ai.onnx.ml that look categories up, and those that take or make maps. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/ops/ml/ml.h"
#include "engine/report/value_text.h"

/* A string, an integer, or the bits of a float; and where in its tensor it stands. */
struct key {
    struct string string;
    int64_t number, position;
};

/* A dictionary from `keys` to their positions, or to `values`. */
struct lookup {
    const struct value *keys;
    const struct key *sorted;
    const struct value *values, *fallback;
};

static struct key key_at(const struct value *tensor, int64_t index)
{
    struct key key = { .position = index };
    if (tensor->dtype == DTYPE_STRING) {
        key.string = *(const struct string *)tensor_at(tensor, index);
    } else if (dtype_is_float(tensor->dtype)) {
        double x = tensor_f64(tensor, index);
        x = isnan(x) ? NAN : x == 0 ? 0 : x; /* all NaNs are one key, and so are both zeros */
        memcpy(&key.number, &x, sizeof x);
    } else {
        key.number = tensor_i64(tensor, index);
    }
    return key;
}

static int compare_keys(const struct key *a, const struct key *b)
{
    if (a->string.length != b->string.length)
        return a->string.length < b->string.length ? -1 : 1;
    return a->string.length ? memcmp(a->string.bytes, b->string.bytes, a->string.length)
                            : (a->number > b->number) - (a->number < b->number);
}

static int order_keys(const void *left, const void *right)
{
    const struct key *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static const struct key *sort_keys(struct arena *arena, const struct value *keys,
                                   struct error *error)
{
    struct key *sorted = ARENA_NEW(arena, struct key, keys->count);
    if (!sorted) {
        (void)error_no_memory(error);
        return NULL;
    }
    for (int64_t i = 0; i < keys->count; i++)
        sorted[i] = key_at(keys, i);
    qsort(sorted, (size_t)keys->count, sizeof *sorted, order_keys);
    return sorted;
}

static bool lookup_init(struct op_parse *parse, struct lookup *lookup, const struct value *keys)
{
    lookup->keys = keys;
    return keys && (lookup->sorted = sort_keys(parse->arena, keys, parse->error));
}

/* The position of the last key that equals an element, or -1. */
static int64_t look_up(const struct lookup *lookup, const struct value *tensor, int64_t index)
{
    struct key wanted = key_at(tensor, index);
    int64_t low = 0, high = lookup->keys->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (compare_keys(&lookup->sorted[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low && !compare_keys(&lookup->sorted[low - 1], &wanted)
               ? lookup->sorted[low - 1].position
               : -1;
}

static const struct value *parse_fallback(struct op_parse *parse, enum dtype dtype)
{
    struct value *fallback;
    if (attr_given(parse, "default_tensor")) {
        const struct value *given = attr_tensor(parse, "default_tensor");
        if (given && (given->dtype != dtype || given->count != 1))
            error_set(parse->error, ERROR_ATTRIBUTE, "default_tensor is %s, and must be one %s",
                      label_value(given).text, dtype_name(dtype));
        return op_failed(parse) ? NULL : given;
    }
    if (dtype == DTYPE_STRING) {
        const char *text = attr_string(parse, "default_string", "_Unused");
        fallback = tensor_from(NULL, dtype, SHAPE_SCALAR, &(struct string){ text, strlen(text) },
                               parse->error);
    } else if ((fallback = tensor_new(NULL, dtype, SHAPE_SCALAR, parse->error))) {
        if (dtype_is_float(dtype))
            convert(dtype, fallback->data, DTYPE_F32,
                    &(float){ attr_float(parse, "default_float", -0.0F) }, 1);
        else
            convert(dtype, fallback->data, DTYPE_I64,
                    &(int64_t){ attr_int(parse, "default_int64", -1) }, 1);
    }
    return value_lend(parse->arena, fallback, parse->error);
}

static bool mapping_init(struct op_parse *parse, struct lookup *lookup, const struct value *keys,
                         const struct value *values)
{
    const uint32_t types = TYPES_NUMBER | TYPE(STRING);
    if (!keys || !values)
        return false;
    if (!dtype_in(keys->dtype, types) || !dtype_in(values->dtype, types) ||
        keys->count != values->count)
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "its keys are %s and its values %s, and each key needs one number or string",
                       label_value(keys).text, label_value(values).text);
    lookup->values = values;
    lookup->fallback = parse_fallback(parse, values->dtype);
    return lookup->fallback && lookup_init(parse, lookup, keys);
}

/* The older encoders work both ways, and the input's type chooses. */
struct encoder {
    struct lookup ways[2];
};

static bool parse_both_ways(struct op_parse *parse, const struct value *strings,
                            const struct value *integers)
{
    struct encoder *op = parse->params;
    return mapping_init(parse, &op->ways[0], strings, integers) &&
           mapping_init(parse, &op->ways[1], integers, strings);
}

static bool category_mapper_parse(struct op_parse *parse)
{
    const struct value *strings = ML_ATTR_ONE_OF(parse, "cats_strings");
    return strings && parse_both_ways(parse, strings, ML_ATTR_ONE_OF(parse, "cats_int64s"));
}

static bool label_encoder_1_parse(struct op_parse *parse)
{
    const struct value *strings = ML_ATTR_ONE_OF(parse, "classes_strings");
    if (!strings)
        return false;
    struct value *positions = value_lend(
        parse->arena, tensor_new(NULL, DTYPE_I64, &strings->shape, parse->error), parse->error);
    for (int64_t i = 0; positions && i < positions->count; i++)
        ((int64_t *)positions->data)[i] = i;
    return parse_both_ways(parse, strings, positions);
}

static bool label_encoder_parse(struct op_parse *parse)
{
    struct encoder *op = parse->params;
    const struct value *keys =
        ML_ATTR_ONE_OF(parse, "keys_strings", "keys_int64s", "keys_floats", "keys_tensor");
    return keys && mapping_init(parse, &op->ways[0], keys,
                                ML_ATTR_ONE_OF(parse, "values_strings", "values_int64s",
                                               "values_floats", "values_tensor"));
}

static const struct lookup *way_for(const struct encoder *op, enum dtype dtype)
{
    return &op->ways[op->ways[1].keys && dtype == DTYPE_I64];
}

static bool encoder_infer(struct op_infer *infer)
{
    const struct encoder *op = infer->params;
    enum dtype dtype = infer->in[0]->dtype;
    uint32_t types = UINT32_C(1) << op->ways[0].keys->dtype | (op->ways[1].keys ? TYPE(I64) : 0);
    bool ok = infer_expect_type(infer, 0, types) && infer_like_input(infer);
    infer->out[0]->dtype =
        dtype || !op->ways[1].keys ? way_for(op, dtype)->values->dtype : DTYPE_UNKNOWN;
    return ok;
}

static bool encoder_run(struct op_run *run)
{
    const struct lookup *way = way_for(run->params, run->in[0]->dtype);
    for (int64_t i = 0; i < run->in[0]->count; i++) {
        int64_t found = look_up(way, run->in[0], i);
        ml_copy(run->out[0], i, found < 0 ? way->fallback : way->values, max_i64(found, 0));
    }
    return true;
}

struct one_hot {
    struct lookup categories;
    bool zeros;
};

static bool one_hot_parse(struct op_parse *parse)
{
    struct one_hot *op = parse->params;
    op->zeros = attr_flag(parse, "zeros", true);
    return lookup_init(parse, &op->categories,
                       ML_ATTR_ONE_OF(parse, "cats_int64s", "cats_strings"));
}

static bool one_hot_infer(struct op_infer *infer)
{
    const struct value *keys = ((const struct one_hot *)infer->params)->categories.keys;
    const struct fact *x = infer->in[0];
    struct fact *out = infer->out[0];
    out->dtype = DTYPE_F32;
    if (!infer_expect_type(infer, 0, keys->dtype == DTYPE_STRING ? TYPE(STRING) : TYPES_FEATURE))
        return false;
    if (x->rank == RANK_UNKNOWN)
        return true;
    if (!infer_set_rank(infer, out, x->rank + 1))
        return false;
    for (int i = 0; i <= x->rank; i++)
        out->dims[i] = i < x->rank ? x->dims[i] : dim_of(keys->count);
    return true;
}

static bool one_hot_run(struct op_run *run)
{
    const struct one_hot *op = run->params;
    const struct value *keys = op->categories.keys, *given = run->in[0];
    const struct value *x = op_convert(run, given, keys->dtype);
    float *y = memset(run->out[0]->data, 0, value_bytes(run->out[0]));
    for (int64_t i = 0; x && i < x->count; i++) {
        /* A NaN would be cast to the category 0. */
        bool missing = dtype_is_float(given->dtype) && isnan(tensor_f64(given, i));
        int64_t found = missing ? -1 : look_up(&op->categories, x, i);
        if (found >= 0)
            y[i * keys->count + found] = 1;
        else if (!op->zeros)
            return op_fail_element(run, ERROR_VALUE, 0, i, "which is none of its categories");
    }
    return x != NULL;
}

static bool expect_map(struct op_infer *infer, enum dtype keys, uint32_t values)
{
    const struct fact *map = infer->in[0];
    if (!infer_expect_kind(infer, 0, VALUE_MAP))
        return false;
    /* An empty map cannot tell what its keys are. */
    bool empty = map->value && map->kind == VALUE_MAP && !map->value->items[MAP_KEYS]->count;
    if (!empty && map->key_dtype && (map->key_dtype == DTYPE_STRING) != (keys == DTYPE_STRING))
        return op_fail(infer, ERROR_TYPE, "the map's keys are %s, and must be %s",
                       dtype_name(map->key_dtype), dtype_name(keys));
    return infer_expect_type(infer, 0, values);
}

static bool dict_vectorizer_parse(struct op_parse *parse)
{
    return lookup_init(parse, parse->params,
                       ML_ATTR_ONE_OF(parse, "string_vocabulary", "int64_vocabulary"));
}

static bool dict_vectorizer_infer(struct op_infer *infer)
{
    const struct lookup *vocabulary = infer->params;
    FACT_SET_DIMS(infer->out[0], dim_of(1), dim_of(vocabulary->keys->count));
    return expect_map(infer, vocabulary->keys->dtype, TYPES_FEATURE | TYPE(STRING));
}

/* A key outside the vocabulary is passed over, as in scikit-learn. */
static bool dict_vectorizer_run(struct op_run *run)
{
    struct value *const *map = run->in[0]->items, *y = run->out[0];
    if (y->dtype != DTYPE_STRING)
        memset(y->data, 0, value_bytes(y));
    for (int64_t i = 0; i < map[MAP_KEYS]->count; i++) {
        int64_t found = look_up(run->params, map[MAP_KEYS], i);
        if (found >= 0)
            ml_copy(y, found, map[MAP_VALUES], i);
    }
    return true;
}

struct cast_map {
    enum dtype to;
    bool sparse;
    int64_t length;
};

static bool cast_map_parse(struct op_parse *parse)
{
    static const enum dtype types[] = { DTYPE_F32, DTYPE_STRING, DTYPE_I64 };
    struct cast_map *op = parse->params;
    op->to = types[ATTR_CHOICE(parse, "cast_to", "TO_FLOAT", "TO_STRING", "TO_INT64")];
    op->sparse = ATTR_CHOICE(parse, "map_form", "DENSE", "SPARSE");
    op->length = attr_int_in(parse, "max_map", 1, op->sparse, INT64_MAX);
    return true;
}

static bool cast_map_infer(struct op_infer *infer)
{
    const struct cast_map *op = infer->params;
    const struct value *map = infer->in[0]->value;
    if (!expect_map(infer, DTYPE_I64, TYPE(F32) | TYPE(STRING)))
        return false;
    infer->out[0]->dtype = op->to;
    FACT_SET_DIMS(infer->out[0], dim_of(1),
                  op->sparse                      ? dim_of(op->length)
                  : map && map->kind == VALUE_MAP ? dim_of(map->items[MAP_KEYS]->count)
                                                  : dim_unknown());
    return true;
}

static bool cast_item(struct op_run *run, int64_t to, const struct value *values, int64_t from)
{
    struct value *y = run->out[0];
    if (y->dtype == values->dtype) {
        ml_copy(y, to, values, from);
    } else if (y->dtype == DTYPE_STRING) {
        const char *text = arena_printf(run->arena, "%f", tensor_f64(values, from));
        if (!text)
            return error_no_memory(run->error);
        ((struct string *)y->data)[to] = (struct string){ text, strlen(text) };
    } else if (values->dtype != DTYPE_STRING) {
        convert(y->dtype, tensor_at(y, to), values->dtype, tensor_at(values, from), 1);
    } else {
        const char *text = ((const struct string *)values->data)[from].bytes;
        char *end;
        errno = 0;
        if (y->dtype == DTYPE_F32)
            ((float *)y->data)[to] = strtof(text, &end);
        else
            ((int64_t *)y->data)[to] = strtoll(text, &end, 10);
        if (end == text || (errno && y->dtype == DTYPE_I64))
            return op_fail(run, ERROR_VALUE, "the map holds %s, which is no %s",
                           label_element(values, from).text, dtype_name(y->dtype));
    }
    return true;
}

static bool cast_map_run(struct op_run *run)
{
    const struct cast_map *op = run->params;
    struct value *const *map = run->in[0]->items, *y = run->out[0];
    const struct key *sorted = sort_keys(run->arena, map[MAP_KEYS], run->error);
    if (op->to != DTYPE_STRING)
        memset(y->data, 0, value_bytes(y));
    for (int64_t i = 0; op->to == DTYPE_STRING && i < y->count; i++)
        ((struct string *)y->data)[i] = (struct string){ "0.f", 3 }; /* ONNX Runtime's zero */
    for (int64_t i = 0; sorted && i < map[MAP_KEYS]->count; i++) {
        int64_t place = op->sparse ? sorted[i].number : i;
        if (place < 0 || place >= y->count)
            return op_fail(run, ERROR_INDEX,
                           "the map has the key %" PRId64 ", and max_map is %" PRId64, place,
                           op->length);
        if (!cast_item(run, place, map[MAP_VALUES], sorted[i].position))
            return false;
    }
    return sorted != NULL;
}

static bool zip_map_parse(struct op_parse *parse)
{
    struct lookup *op = parse->params;
    op->keys = ML_ATTR_ONE_OF(parse, "classlabels_int64s", "classlabels_strings");
    return op->keys != NULL;
}

static bool zip_map_infer(struct op_infer *infer)
{
    const struct value *keys = ((const struct lookup *)infer->params)->keys;
    struct fact *out = infer->out[0];
    struct dim columns;
    if (!ml_infer_rows(infer, &out->length, &columns))
        return false;
    if (dim_differ(columns, dim_of(keys->count)))
        return infer_fail_on_axis(infer, -1,
                                  "a row has %s values, and there are %" PRId64 " labels",
                                  label_dim(columns).text, keys->count);
    out->kind = VALUE_SEQUENCE;
    out->item_kind = VALUE_MAP;
    out->key_dtype = keys->dtype;
    out->dtype = DTYPE_F32;
    out->rank = 0;
    return true;
}

/* All maps share the keys, and each sees its row of the input. */
static bool zip_map_run(struct op_run *run)
{
    const struct value *keys = ((const struct lookup *)run->params)->keys;
    struct pool *pool = run->machine->pool;
    int64_t rows = run->in[0]->count / keys->count;
    struct value *maps = value_lend(
        run->arena, container_new(pool, VALUE_SEQUENCE, DTYPE_F32, NULL, rows, run->error),
        run->error);
    for (int64_t row = 0; maps && row < rows; row++) {
        struct value *parts[] = {
            [MAP_KEYS] = (struct value *)keys,
            [MAP_VALUES] = tensor_view(run->in[0], &keys->shape, row * keys->count, run->error),
        };
        if (parts[MAP_VALUES])
            maps->items[row] = container_new(pool, VALUE_MAP, DTYPE_F32, parts, 2, run->error);
        value_release(parts[MAP_VALUES]);
        if (op_failed(run))
            return false;
    }
    return op_output_set(run, 0, maps);
}

#define LOOKUP(title, first) \
    .name = (title), .domain = DOMAIN_ML, .since = (first), .inputs = { 1, 1 }
#define ENCODER(parse_function) \
    OP_PARAMS(struct encoder, parse_function), .infer = encoder_infer, .run = encoder_run

const struct op_def ml_lookup_ops[] = {
    { LOOKUP("CastMap", 1), .flags = OP_CONTAINERS, OP_PARAMS(struct cast_map, cast_map_parse),
      .infer = cast_map_infer, .run = cast_map_run },
    { LOOKUP("CategoryMapper", 1), ENCODER(category_mapper_parse) },
    { LOOKUP("DictVectorizer", 1), .flags = OP_CONTAINERS,
      OP_PARAMS(struct lookup, dict_vectorizer_parse), .infer = dict_vectorizer_infer,
      .run = dict_vectorizer_run },
    { LOOKUP("LabelEncoder", 1), ENCODER(label_encoder_1_parse) },
    { LOOKUP("LabelEncoder", 2), ENCODER(label_encoder_parse) },
    { LOOKUP("OneHotEncoder", 1), OP_PARAMS(struct one_hot, one_hot_parse), .infer = one_hot_infer,
      .run = one_hot_run },
    { LOOKUP("ZipMap", 1), .types = TYPE(F32), .flags = OP_MAKES_OUTPUTS,
      OP_PARAMS(struct lookup, zip_map_parse), .infer = zip_map_infer, .run = zip_map_run },
    { 0 },
};
