/* .safetensors files: the header's length, a header of JSON, and then the tensors' bytes. */
#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "engine/formats/arrays/raw.h"
#include "engine/report/json_text.h"

#define METADATA "__metadata__"

enum {
    LONGEST_HEADER = 100000000, /* the format's own limit */
    LONGEST_ENTRY = 160,        /* without its name; a shape's product has at most 19 digits */
};

static const char *const type_names[DTYPE_COUNT] = {
    [DTYPE_BOOL] = "BOOL",
    [DTYPE_U8] = "U8",
    [DTYPE_I8] = "I8",
    [DTYPE_U16] = "U16",
    [DTYPE_I16] = "I16",
    [DTYPE_U32] = "U32",
    [DTYPE_I32] = "I32",
    [DTYPE_U64] = "U64",
    [DTYPE_I64] = "I64",
    [DTYPE_F16] = "F16",
    [DTYPE_BF16] = "BF16",
    [DTYPE_F32] = "F32",
    [DTYPE_F64] = "F64",
    [DTYPE_C64] = "C64",
    [DTYPE_F8E4M3FN] = "F8_E4M3",
    [DTYPE_F8E5M2] = "F8_E5M2",
    [DTYPE_F8E8M0] = "F8_E8M0",
    [DTYPE_F8E4M3FNUZ] = "F8_E4M3FNUZ",
    [DTYPE_F8E5M2FNUZ] = "F8_E5M2FNUZ",
};

struct entry {
    const char *type_name;
    enum dtype dtype; /* unknown for a type that is not read, which spoils no other tensor */
    struct shape shape;
    int64_t begin, end;
};

struct contents {
    const struct file *file;
    int64_t data_offset;
    struct entry *entries;
};

static struct value *safetensors_get(const struct archive *archive, size_t index,
                                     const struct fact *expected, struct pool *pool,
                                     struct error *error)
{
    (void)expected;
    const struct contents *contents = archive->state;
    const struct entry *entry = &contents->entries[index];
    if (entry->dtype)
        return raw_load(contents->file, contents->data_offset + entry->begin, entry->dtype,
                        &entry->shape, pool, error);
    error_set(error, ERROR_FILE, "tensor \"%s\" has the type %s, which cannot be read",
              archive->names[index], entry->type_name);
    return NULL;
}

static bool read_sizes(const json_t *list, int64_t *sizes, size_t most)
{
    bool ok = json_is_array(list) && json_array_size(list) <= most;
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        sizes[i] = json_integer_value(item);
        ok = json_is_integer(item) && sizes[i] >= 0;
    }
    return ok;
}

static bool read_entry(struct entry *entry, const json_t *object, int64_t data_size,
                       struct arena *arena, struct error *error)
{
    const char *type = json_string_value(json_object_get(object, "dtype"));
    const json_t *shape = json_object_get(object, "shape");
    int64_t offsets[2] = { 0, -1 }, count, bytes;
    if (!type)
        return error_fail(error, ERROR_FILE, "it has no dtype");
    entry->shape.rank = (int)json_array_size(shape);
    if (!read_sizes(shape, entry->shape.dims, MAX_RANK) || !shape_count(&entry->shape, &count))
        return error_fail(error, ERROR_FILE, "its shape is not a list of up to %d possible sizes",
                          MAX_RANK);
    if (!read_sizes(json_object_get(object, "data_offsets"), offsets, 2) || offsets[1] < offsets[0])
        return error_fail(error, ERROR_FILE, "its data_offsets are not a beginning and an end");
    entry->begin = offsets[0];
    entry->end = offsets[1];
    if (entry->end > data_size)
        return error_fail(error, ERROR_FILE,
                          "the file is truncated: its data ends after %" PRId64
                          " bytes, and the tensor after %" PRId64,
                          data_size, entry->end);
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (type_names[i] && strcmp(type_names[i], type) == 0)
            entry->dtype = (enum dtype)i;
    if (entry->dtype && (!checked_multiply(count, (int64_t)dtype_size(entry->dtype), &bytes) ||
                         bytes != entry->end - entry->begin))
        return error_fail(error, ERROR_FILE, "its %" PRId64 " bytes are not the size of %s%s",
                          entry->end - entry->begin, type, label_shape(&entry->shape).text);
    entry->type_name = arena_string(arena, type, strlen(type));
    return true;
}

static int by_offset(const void *first, const void *second)
{
    const int64_t *a = first, *b = second;
    int key = a[0] == b[0];
    return (a[key] > b[key]) - (a[key] < b[key]);
}

/* Each byte belongs to one tensor, so a wrong offset shows as a gap or an overlap. */
static bool check_coverage(const struct entry *entries, size_t count, int64_t data_size,
                           struct arena *arena, struct error *error)
{
    int64_t *spans = ARENA_NEW(arena, int64_t, 2 * count), reached = 0;
    if (!spans)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        spans[2 * i] = entries[i].begin;
        spans[2 * i + 1] = entries[i].end;
    }
    qsort(spans, count, 2 * sizeof *spans, by_offset);
    for (size_t i = 0; i <= count; i++) {
        int64_t begin = i < count ? spans[2 * i] : data_size;
        if (begin != reached)
            return error_fail(error, ERROR_FILE, "%s at byte %" PRId64 " of its data",
                              begin < reached ? "two tensors overlap" : "no tensor lies",
                              min_i64(begin, reached));
        reached = i < count ? spans[2 * i + 1] : reached;
    }
    return true;
}

static bool list_entries(struct archive *archive, json_t *header, struct arena *arena,
                         struct error *error)
{
    struct contents *contents = archive->state;
    int64_t data_size = contents->file->seen.st_size - contents->data_offset;
    archive->names = ARENA_NEW(arena, const char *, json_object_size(header));
    contents->entries = ARENA_NEW(arena, struct entry, json_object_size(header));
    for (void *at = json_object_iter(header); at && !arena->failed;
         at = json_object_iter_next(header, at)) {
        const char *name = json_object_iter_key(at);
        if (strcmp(name, METADATA) == 0)
            continue;
        if (!read_entry(&contents->entries[archive->count], json_object_iter_value(at), data_size,
                        arena, error)) {
            error_prefix(error, "tensor \"%s\": ", name);
            return false;
        }
        archive->names[archive->count++] = arena_string(arena, name, strlen(name));
    }
    if (arena->failed)
        return error_no_memory(error);
    return check_coverage(contents->entries, archive->count, data_size, arena, error);
}

static json_t *read_header(struct contents *contents, struct error *error)
{
    const struct file *file = contents->file;
    struct {
        uint64_t length;
        char brace;
    } start;
    if (!file_read(file, 0, &start, sizeof start.length + 1, error))
        return NULL;
    if (start.length > LONGEST_HEADER || start.brace != '{') {
        error_set(error, ERROR_FILE, "it does not start as a safetensors file does");
        return NULL;
    }
    contents->data_offset = (int64_t)(sizeof start.length + start.length);
    if (contents->data_offset > file->seen.st_size) {
        error_set(error, ERROR_FILE, "it is truncated within its header of %" PRIu64 " bytes",
                  start.length);
        return NULL;
    }
    char *text = malloc(start.length + 1);
    json_error_t problem;
    json_t *header = NULL;
    if (!text)
        (void)error_no_memory(error);
    else if (file_read(file, sizeof start.length, text, start.length, error) &&
             !(header = json_loadb(text, start.length, JSON_REJECT_DUPLICATES, &problem)))
        error_set(error, ERROR_FILE, "its header is not JSON: %s", problem.text);
    free(text);
    return header;
}

static bool safetensors_open(struct archive *archive, const char *path, struct arena *arena,
                             struct error *error)
{
    struct contents *contents = ARENA_NEW(arena, struct contents, 1);
    if (!contents)
        return error_no_memory(error);
    if (!(contents->file = file_new(arena, path, error)))
        return false;
    *archive = (struct archive){ .get = safetensors_get, .state = contents };
    json_t *header = read_header(contents, error);
    bool ok = header && list_entries(archive, header, arena, error);
    json_decref(header);
    return ok;
}

static bool write_tensor(FILE *stream, const char *name, const struct value *value,
                         struct text *header, int64_t *offset, struct pool *pool,
                         struct error *error)
{
    if (strcmp(name, METADATA) == 0)
        return error_fail(error, ERROR_USAGE, "the format keeps the name " METADATA " for itself");
    const char *type = type_names[raw_type(value->dtype)];
    if (value->kind != VALUE_TENSOR || !type)
        return error_fail(error, ERROR_USAGE, "the format cannot hold \"%s\", which is %s; use .pb",
                          name, label_value(value).text);
    int64_t begin = *offset;
    *offset += value->count * (int64_t)dtype_size(raw_type(value->dtype));
    json_text_string(header, name, strlen(name));
    text_printf(header, ":{\"dtype\":\"%s\",\"shape\":[", type);
    for (int i = 0; i < value->shape.rank; i++)
        text_printf(header, "%s%" PRId64, i ? "," : "", value->shape.dims[i]);
    text_printf(header, "],\"data_offsets\":[%" PRId64 ",%" PRId64 "]}", begin, *offset);
    return raw_store(stream, value, pool, error);
}

static bool seek(FILE *stream, uint64_t offset, struct error *error)
{
    return fseeko(stream, (off_t)offset, SEEK_SET) == 0 ||
           error_fail(error, ERROR_FILE, "cannot write it: %s", strerror(errno));
}

/* Shapes are known only as the tensors come, so the header is written last, into room enough for
 * any. The format lets blanks fill the rest. */
static bool safetensors_write(struct output *output, const struct archive *archive,
                              struct pool *pool, struct error *error)
{
    struct text header = { 0 };
    for (size_t i = 0; i < archive->count; i++)
        json_text_string(&header, archive->names[i], strlen(archive->names[i]));
    uint64_t room = (header.length + archive->count * LONGEST_ENTRY) / 8 * 8 + 16;
    text_truncate(&header, 0);
    text_add(&header, "{");

    int64_t offset = 0;
    bool ok = seek(output->stream, sizeof room + room, error);
    for (size_t i = 0; ok && i < archive->count && !ferror(output->stream); i++) {
        struct value *value = archive->get(archive, i, NULL, pool, error);
        text_add(&header, i ? "," : "");
        ok = value &&
             write_tensor(output->stream, archive->names[i], value, &header, &offset, pool, error);
        value_release(value);
    }
    text_add(&header, "}");
    text_repeat(&header, " ", (int64_t)room - (int64_t)header.length);
    ok = ok && (!header.failed || error_no_memory(error)) && seek(output->stream, 0, error);
    if (ok) {
        fwrite(&room, sizeof room, 1, output->stream);
        fwrite(header.bytes, 1, header.length, output->stream);
    }
    text_free(&header);
    return ok;
}

const struct format safetensors_format = { .extension = ".safetensors",
                                           .holds_several = true,
                                           .open = safetensors_open,
                                           .write = safetensors_write };
