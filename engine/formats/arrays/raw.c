#include "engine/formats/arrays/raw.h"

#include <inttypes.h>

enum dtype raw_type(enum dtype dtype)
{
    if (dtype_table[dtype].bits >= 8 || !dtype_in(dtype, TYPES_REAL) || dtype == DTYPE_BOOL)
        return dtype;
    return dtype_is_float(dtype) ? DTYPE_F32 : dtype_in(dtype, TYPES_SIGNED) ? DTYPE_I8 : DTYPE_U8;
}

struct value *raw_load(const struct file *file, int64_t offset, enum dtype dtype,
                       const struct shape *shape, struct pool *pool, struct error *error)
{
    struct value *tensor = tensor_new(pool, dtype, shape, error);
    if (!tensor || !file_read(file, offset, tensor->data, value_bytes(tensor), error)) {
        value_release(tensor);
        return NULL;
    }
    uint8_t *bytes = tensor->data;
    for (int64_t i = 0; dtype == DTYPE_BOOL && i < tensor->count; i++)
        bytes[i] = bytes[i] != 0;
    return tensor;
}

bool raw_store(FILE *stream, const struct value *tensor, struct pool *pool, struct error *error)
{
    struct value *wide = tensor_convert(pool, tensor, raw_type(tensor->dtype), error);
    if (!wide)
        return false;
    if (wide->count)
        fwrite(wide->data, 1, value_bytes(wide), stream);
    value_release(wide);
    return true;
}

static bool fail_with_open_axes(const struct fact *expected, struct error *error)
{
    error_set(error, ERROR_USAGE,
              "a raw file's size settles only one axis of %s; fix the others first",
              label_fact(expected).text);
    for (int i = 0; i < expected->rank; i++) {
        if (dim_name(expected->dims[i])) {
            error_append(error, ", as in `dim %s=1`", dim_name(expected->dims[i]));
            break;
        }
    }
    return false;
}

static bool find_shape(const struct fact *expected, int64_t size, struct shape *shape,
                       struct error *error)
{
    int open_axis = -1;
    int64_t unit = (int64_t)dtype_size(raw_type(expected->dtype));
    shape->rank = expected->rank == RANK_UNKNOWN ? 1 : expected->rank;
    for (int i = 0; i < shape->rank; i++) {
        struct dim dim = fact_axis(expected, i);
        if (!dim_known(dim) && open_axis >= 0)
            return fail_with_open_axes(expected, error);
        open_axis = dim_known(dim) ? open_axis : i;
        shape->dims[i] = dim_known(dim) ? dim.size : 1;
        if (!checked_multiply(unit, shape->dims[i], &unit))
            return error_fail(error, ERROR_USAGE, "%s is too large", label_fact(expected).text);
    }
    bool divides = open_axis >= 0 && unit > 0;
    if (divides ? size % unit != 0 : size != unit)
        return error_fail(error, ERROR_USAGE, "it has %" PRId64 " bytes, and %s takes %s%" PRId64,
                          size, label_fact(expected).text, divides ? "a multiple of " : "", unit);
    if (divides)
        shape->dims[open_axis] = size / unit;
    return true;
}

static struct value *raw_adapt(const struct adaptation *request)
{
    const struct fact *expected = request->expected;
    struct shape shape;
    if (!expected->dtype || expected->dtype == DTYPE_STRING) {
        error_set(request->error, ERROR_USAGE,
                  "a raw file needs a declared type of numbers, and this is %s; use .npy",
                  expected->dtype ? "text" : "untyped");
        return NULL;
    }
    if (!find_shape(expected, request->file->seen.st_size, &shape, request->error))
        return NULL;
    return raw_load(request->file, 0, raw_type(expected->dtype), &shape, request->pool,
                    request->error);
}

static bool raw_write(struct output *output, const struct archive *archive, struct pool *pool,
                      struct error *error)
{
    struct value *value = archive->get(archive, 0, NULL, pool, error);
    bool ok = value != NULL;
    if (ok && (value->kind != VALUE_TENSOR || value->dtype == DTYPE_STRING))
        ok = error_fail(error, ERROR_USAGE, "a raw file cannot hold %s; use .pb",
                        label_value(value).text);
    ok = ok && raw_store(output->stream, value, pool, error);
    value_release(value);
    return ok;
}

const struct format bin_format = { .extension = ".bin", .adapt = raw_adapt, .write = raw_write };
const struct format raw_format = { .extension = ".raw", .adapt = raw_adapt, .write = raw_write };
