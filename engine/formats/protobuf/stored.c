/* Finds where each stored tensor's payload lies. */
#include "engine/formats/protobuf/stored.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct external_file {
    struct file file;
    const char *problem;
};

bool storage_open(struct storage *storage, struct arena *arena, const char *path,
                  struct error *error)
{
    *storage = (struct storage){ .arena = arena, .file.descriptor = -1 };
    const char *kept = arena_string(arena, path, strlen(path));
    return kept ? file_open(&storage->file, kept, error) : error_no_memory(error);
}

void storage_close(struct storage *storage)
{
    file_close(&storage->file);
    table_free(&storage->external_by_location);
    free(storage->externals.items);
    free(storage->lenders.items);
}

bool storage_holds(const struct storage *storage, const char *path)
{
    for (size_t i = 0; i < storage->externals.count; i++)
        if (file_is(&storage->externals.items[i]->file, path))
            return true;
    for (size_t i = 0; i < storage->lenders.count; i++)
        if (storage_holds(storage->lenders.items[i], path))
            return true;
    return storage->file.descriptor >= 0 && file_is(&storage->file, path);
}

static bool climbs(const char *location)
{
    return location[0] == '/' || strcmp(location, "..") == 0 || text_starts_with(location, "../") ||
           text_ends_with(location, "/..") || strstr(location, "/../");
}

static bool lies_in(const char *path, const char *folder)
{
    char real[PATH_MAX];
    if (!folder || !realpath(folder, real))
        return false;
    size_t length = strlen(real);
    return strncmp(path, real, length) == 0 && (path[length] == '/' || length == 1);
}

/* A link may lead into the model's folder, or into the one that the model itself is a link into,
 * as in Hugging Face's cache. */
static bool stays_beside_model(struct storage *storage, const char *path)
{
    char real[PATH_MAX], real_model[PATH_MAX];
    if (!realpath(path, real))
        return false;
    return lies_in(real, path_folder(storage->arena, storage->file.path)) ||
           (realpath(storage->file.path, real_model) &&
            lies_in(real, path_folder(storage->arena, real_model)));
}

/* Weights are often renamed along with their model. */
static const char *describe_missing(struct storage *storage, const char *location, int cause)
{
    struct arena *arena = storage->arena;
    const char *folder = path_folder(arena, storage->file.path);
    const char **names = folder ? folder_list(arena, folder, &(struct error){ 0 }) : NULL;
    struct nearest nearest = { .wanted = location };
    for (size_t i = 0; names && names[i]; i++) {
        if (strcmp(names[i], path_base(storage->file.path)) == 0)
            continue;
        nearest_offer(&nearest, names[i]);
        if (!nearest.best && (text_ends_with(names[i], "data") || text_ends_with(names[i], ".bin")))
            nearest = (struct nearest){ location, names[i], SIZE_MAX };
    }
    if (!nearest.best)
        return arena_printf(arena, "its data file %s cannot be read: %s", location,
                            strerror(cause));
    return arena_printf(arena, "its data file %s cannot be read: %s; was it renamed to %s?",
                        location, strerror(cause), nearest.best);
}

static const struct external_file *find_external(struct storage *storage, const char *location)
{
    struct external_file *external = table_get(&storage->external_by_location, location);
    if (external)
        return external;
    struct arena *arena = storage->arena;
    external = ARENA_NEW(arena, struct external_file, 1);
    const char *path = path_join(arena, path_folder(arena, storage->file.path), location);
    if (!external || !path)
        return NULL;

    external->file = (struct file){ .path = path, .descriptor = -1 };
    if (!climbs(location) && stat(path, &external->file.seen) != 0)
        external->problem = describe_missing(storage, location, errno);
    else if (climbs(location) || !stays_beside_model(storage, path))
        external->problem =
            arena_printf(arena, "its data file %s lies outside the model's folder", location);
    else if (!S_ISREG(external->file.seen.st_mode))
        external->problem = arena_printf(arena, "its data file %s is not a file", location);

    bool kept = !arena->failed && table_put(&storage->external_by_location, location, external) &&
                VECTOR_PUSH(&storage->externals, external);
    return kept ? external : NULL;
}

PRINTF_LIKE(4, 5)
static void set_problem(struct storage *storage, struct stored_tensor *stored, enum error_kind kind,
                        const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!stored->problem) {
        stored->problem = arena_vprintf(storage->arena, format, arguments);
        stored->problem_kind = kind;
    }
    va_end(arguments);
}

static bool locate_external(struct storage *storage, struct storage *home,
                            struct stored_tensor *stored)
{
    stored->length = stored_bytes(stored);
    stored->location = "";
    for (size_t i = 0; i < stored->proto->n_external_data; i++) {
        const Onnx__StringStringEntryProto *entry = stored->proto->external_data[i];
        const char *key = entry->key ? entry->key : "", *value = entry->value ? entry->value : "";
        int64_t *number = strcmp(key, "offset") == 0   ? &stored->offset
                          : strcmp(key, "length") == 0 ? &stored->length
                                                       : NULL;
        if (strcmp(key, "location") == 0)
            stored->location = value;
        else if (number && (!text_to_int(value, number) || *number < 0))
            set_problem(storage, stored, ERROR_MISSING_DATA, "its data's %s is \"%s\"", key, value);
    }
    if (!stored->length) /* which onnx reads as "the rest of the file" */
        stored->length = stored_bytes(stored);
    if (!*stored->location)
        set_problem(storage, stored, ERROR_MISSING_DATA, "its data is external and names no file");
    if (stored->problem)
        return true;

    const struct external_file *external = find_external(home, stored->location);
    if (!external)
        return false;
    stored->file = &external->file;
    int64_t size = external->file.seen.st_size;
    if (external->problem)
        set_problem(storage, stored, ERROR_MISSING_DATA, "%s", external->problem);
    else if (stored->length > size - stored->offset)
        set_problem(storage, stored, ERROR_SHORT_DATA,
                    "it needs %" PRId64 " bytes at offset %" PRId64
                    " of %s, which has only %" PRId64
                    "; is that file cut short, or another model's?",
                    stored->length, stored->offset, stored->location, size);
    return true;
}

static void describe_shape(struct storage *storage, struct stored_tensor *stored,
                           const int64_t *dims, size_t rank)
{
    int64_t count;
    stored->shape.rank = rank <= MAX_RANK ? (int)rank : 0;
    for (int i = 0; i < stored->shape.rank; i++)
        stored->shape.dims[i] = dims[i];
    if (rank > MAX_RANK || !shape_count(&stored->shape, &count) || count > INT64_MAX / 128) {
        set_problem(storage, stored, ERROR_SHAPE,
                    "its shape %s is negative, too large, or has over %d axes",
                    label_ints(dims, (int64_t)rank).text, MAX_RANK);
        stored->shape.rank = 0;
    }
}

struct stored_tensor *stored_describe(struct storage *storage, const Onnx__TensorProto *proto)
{
    struct stored_tensor *stored = ARENA_NEW(storage->arena, struct stored_tensor, 1);
    if (!stored)
        return NULL;
    stored->proto = proto;
    stored->dtype = dtype_from_onnx(proto->data_type);
    describe_shape(storage, stored, proto->dims, proto->n_dims);
    if (!stored->dtype)
        set_problem(storage, stored, ERROR_TYPE, "its element type %d is unknown",
                    proto->data_type);

    struct storage *home = storage_named_by(proto) ? storage_named_by(proto) : storage;
    bool raw = proto->has_raw_data || proto->left_raw;
    if (proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL) {
        raw = true;
        if (!locate_external(storage, home, stored))
            return NULL;
    } else if (proto->has_left_offset) {
        stored->file = &home->file;
        stored->offset = proto->left_offset;
        stored->length = proto->left_length;
    } else {
        stored->length = (int64_t)proto->raw_data.len;
    }

    size_t typed = proto->n_float_data + proto->n_int32_data + proto->n_string_data +
                   proto->n_int64_data + proto->n_double_data + proto->n_uint64_data;
    if (raw && stored->dtype == DTYPE_STRING && stored_count(stored))
        set_problem(storage, stored, ERROR_TYPE, "strings cannot be stored as raw data");
    else if ((raw || (!typed && !stored->file)) && stored->length != stored_bytes(stored))
        set_problem(storage, stored, stored->length ? ERROR_SHORT_DATA : ERROR_MISSING_DATA,
                    "%s%s takes %" PRId64 " bytes, and its data has %" PRId64,
                    dtype_table[stored->dtype].brief, label_shape(&stored->shape).text,
                    stored_bytes(stored), stored->length);
    return storage->arena->failed ? NULL : stored;
}

struct stored_tensor *stored_describe_sparse(struct storage *storage,
                                             const Onnx__SparseTensorProto *proto)
{
    struct stored_tensor *stored = ARENA_NEW(storage->arena, struct stored_tensor, 1);
    if (!stored)
        return NULL;
    describe_shape(storage, stored, proto->dims, proto->n_dims);
    if (!proto->values || !proto->indices) {
        set_problem(storage, stored, ERROR_MISSING_DATA, "it is sparse, with no values or indices");
        return storage->arena->failed ? NULL : stored;
    }
    stored->sparse_values = stored_describe(storage, proto->values);
    stored->sparse_indices = stored_describe(storage, proto->indices);
    if (!stored->sparse_values || !stored->sparse_indices)
        return NULL;
    stored->dtype = stored->sparse_values->dtype;
    const struct stored_tensor *part =
        stored->sparse_values->problem ? stored->sparse_values : stored->sparse_indices;
    if (part->problem)
        set_problem(storage, stored, part->problem_kind, "%s", part->problem);
    return storage->arena->failed ? NULL : stored;
}

int64_t stored_count(const struct stored_tensor *stored)
{
    return shape_product(&stored->shape, 0, stored->shape.rank);
}

int64_t stored_bytes(const struct stored_tensor *stored)
{
    return ceil_divide(stored_count(stored) * dtype_table[stored->dtype].bits, 8);
}
