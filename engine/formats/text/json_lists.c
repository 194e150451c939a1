/* Reads plain JSON: nested lists, or an object of them by name. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "engine/formats/text/json_file.h"

/* What an element needs, in order of width. */
enum need { NEED_BOOL, NEED_I64, NEED_U64, NEED_F64, NEED_STRING };

struct walk {
    struct shape shape;
    int64_t index[MAX_RANK];
    enum need need;
    bool has_negative;
    struct value *tensor; /* NULL in the first pass, which checks the nesting and finds the need */
    int64_t filled;
    struct error *error;
};

/* The strings that stand for numbers: NaN, the infinities and integers beyond int64. */
static enum need need_of_string(const char *text)
{
    const char *word = text + (*text == '-' || *text == '+');
    if (!strcasecmp(word, "nan") || !strcasecmp(word, "inf") || !strcasecmp(word, "infinity"))
        return NEED_F64;
    if (strlen(word) < 19 || word[strspn(word, "0123456789")])
        return NEED_STRING;
    errno = 0;
    (void)strtoull(word, NULL, 10);
    return errno || *text == '-' ? NEED_F64 : NEED_U64;
}

static enum need need_of(const json_t *item)
{
    return json_is_string(item)    ? need_of_string(json_string_value(item))
           : json_is_boolean(item) ? NEED_BOOL
           : json_is_integer(item) ? NEED_I64
                                   : NEED_F64;
}

static double real_of(const json_t *item)
{
    return json_is_string(item)   ? strtod(json_string_value(item), NULL)
           : json_is_number(item) ? json_number_value(item)
           : json_is_null(item)   ? NAN
                                  : json_is_true(item);
}

static bool store_integer(const json_t *item, bool is_unsigned, void *target)
{
    double x = real_of(item);
    if (json_is_string(item)) {
        *(uint64_t *)target = strtoull(json_string_value(item), NULL, 10);
        return is_unsigned && need_of(item) == NEED_U64;
    }
    if (!json_is_integer(item) && (x != floor(x) || fabs(x) >= 0x1p63))
        return false;
    *(int64_t *)target = json_is_integer(item) ? json_integer_value(item) : (int64_t)x;
    return !is_unsigned || x >= 0;
}

static bool store(struct walk *walk, const json_t *item)
{
    enum dtype dtype = walk->tensor->dtype;
    void *target = tensor_at(walk->tensor, walk->filled++);
    bool ok = dtype == DTYPE_STRING ? json_is_string(item) : need_of(item) != NEED_STRING;
    if (ok && dtype == DTYPE_STRING)
        *(struct string *)target =
            (struct string){ json_string_value(item), json_string_length(item) };
    else if (ok && dtype == DTYPE_BOOL)
        *(uint8_t *)target = json_is_true(item);
    else if (ok && dtype == DTYPE_F64)
        *(double *)target = real_of(item);
    else if (ok)
        ok = store_integer(item, dtype == DTYPE_U64, target);
    if (ok)
        return true;
    return error_fail(walk->error, ERROR_FILE, "its element %s is %s, not %s",
                      label_ints(walk->index, walk->shape.rank).text,
                      json_is_string(item) ? label_printf("\"%.40s\"", json_string_value(item)).text
                                           : label_printf("%g", real_of(item)).text,
                      dtype == DTYPE_STRING ? "text"
                      : dtype == DTYPE_F64  ? "a number"
                                            : "an integer in range");
}

static bool visit(struct walk *walk, const json_t *item, int axis)
{
    bool is_leaf = axis == walk->shape.rank;
    if (json_is_object(item))
        return error_fail(walk->error, ERROR_FILE, "it has an object at %s, and tensors are lists",
                          label_ints(walk->index, axis).text);
    if (is_leaf == json_is_array(item) ||
        (!is_leaf && (int64_t)json_array_size(item) != walk->shape.dims[axis]))
        return error_fail(walk->error, ERROR_FILE,
                          "its lists are ragged: %s does not fit the shape %s",
                          label_ints(walk->index, axis).text, label_shape(&walk->shape).text);
    if (is_leaf && walk->tensor)
        return store(walk, item);
    if (is_leaf) {
        walk->need = need_of(item) > walk->need ? need_of(item) : walk->need;
        walk->has_negative |= json_number_value(item) < 0;
        return true;
    }
    for (walk->index[axis] = 0; walk->index[axis] < walk->shape.dims[axis]; walk->index[axis]++)
        if (!visit(walk, json_array_get(item, (size_t)walk->index[axis]), axis + 1))
            return false;
    return true;
}

static bool survey(struct walk *walk, const json_t *root, const struct fact *expected)
{
    struct shape *shape = &walk->shape;
    const json_t *item = root;
    for (; json_is_array(item); item = json_array_get(item, 0)) {
        if (shape->rank == MAX_RANK)
            return error_fail(walk->error, ERROR_FILE, "its lists nest deeper than %d", MAX_RANK);
        shape->dims[shape->rank++] = (int64_t)json_array_size(item);
    }
    /* An empty list cannot show the axes inside it. */
    for (; !item && expected && shape->rank < expected->rank; shape->rank++)
        shape->dims[shape->rank] =
            dim_known(expected->dims[shape->rank]) ? expected->dims[shape->rank].size : 0;
    walk->need = item ? NEED_BOOL : NEED_F64;
    return visit(walk, root, 0);
}

static enum dtype type_to_read(const struct walk *walk, enum dtype wanted)
{
    static const enum dtype types[] = { DTYPE_BOOL, DTYPE_I64, DTYPE_U64, DTYPE_F64, DTYPE_STRING };
    if (wanted == DTYPE_STRING || wanted == DTYPE_U64)
        return wanted;
    if (dtype_in(wanted, TYPES_NUMBER | TYPES_MINIFLOAT))
        return dtype_is_float(wanted) ? DTYPE_F64 : DTYPE_I64;
    return walk->need == NEED_U64 && walk->has_negative ? DTYPE_F64 : types[walk->need];
}

/* Numbers in text have no type of their own. One that is out of range is left for the caller to
 * refuse. */
static struct value *narrow(const struct value *wide, enum dtype wanted, struct pool *pool,
                            struct error *error)
{
    const struct dtype_info *info = &dtype_table[wanted];
    bool fits = dtype_in(wanted, TYPES_NUMBER | TYPES_MINIFLOAT);
    for (int64_t i = 0; fits && i < wide->count; i++) {
        double x = tensor_f64(wide, i);
        fits =
            isfinite(x) ? x >= info->lowest && x <= info->highest : dtype_in(wanted, TYPES_FLOAT);
    }
    return tensor_convert(pool, wide, fits ? wanted : wide->dtype, error);
}

static struct value *read_tensor(const json_t *root, const struct fact *expected, struct pool *pool,
                                 struct error *error)
{
    struct walk walk = { .error = error };
    enum dtype wanted = expected ? expected->dtype : DTYPE_UNKNOWN;
    if (!survey(&walk, root, expected))
        return NULL;
    walk.tensor = tensor_new(pool, type_to_read(&walk, wanted), &walk.shape, error);
    bool ok = walk.tensor && visit(&walk, root, 0) && tensor_seal(walk.tensor, error);
    struct value *tensor = ok ? narrow(walk.tensor, wanted, pool, error) : NULL;
    value_release(walk.tensor);
    return tensor;
}

static struct value *read_sequence(const json_t *list, const struct fact *expected,
                                   struct pool *pool, struct error *error)
{
    struct value *sequence = container_new(pool, VALUE_SEQUENCE, expected->dtype, NULL,
                                           (int64_t)json_array_size(list), error);
    for (int64_t i = 0; sequence && i < sequence->count; i++) {
        struct value *item = sequence->items[i] =
            read_tensor(json_array_get(list, (size_t)i), expected, pool, error);
        if (item && item->dtype == expected->dtype)
            continue;
        if (item)
            error_set(error, ERROR_FILE, "%s cannot hold it", dtype_name(expected->dtype));
        error_prefix(error, "item %" PRId64 ": ", i);
        value_release(sequence);
        return NULL;
    }
    return sequence;
}

static struct value *lists_get(const struct archive *archive, size_t index,
                               const struct fact *expected, struct pool *pool, struct error *error)
{
    const json_t *root = archive->state;
    const char *name = archive->names[index];
    const json_t *item = json_is_object(root) ? json_object_get(root, name) : root;
    struct value *value = expected && expected->kind == VALUE_SEQUENCE && json_is_array(item)
                              ? read_sequence(item, expected, pool, error)
                              : read_tensor(item, expected, pool, error);
    if (!value && *name)
        error_prefix(error, "array \"%s\": ", name);
    return value;
}

bool json_lists_open(struct archive *archive, json_t *root, struct arena *arena,
                     struct error *error)
{
    *archive = (struct archive){ .get = lists_get, .state = root };
    if (!json_is_object(root))
        return archive_init_single(archive, arena, "", error);
    if (!(archive->names = ARENA_NEW(arena, const char *, json_object_size(root))))
        return error_no_memory(error);
    for (void *at = json_object_iter(root); at; at = json_object_iter_next(root, at))
        archive->names[archive->count++] = json_object_iter_key(at);
    return archive->count || error_fail(error, ERROR_FILE, "it holds no arrays");
}
