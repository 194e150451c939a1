#include "engine/formats/arrays/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/formats/format.h"
#include "engine/kernels/array/strided.h"

#define MAGIC "\x93NUMPY"

enum { MAGIC_LENGTH = 6, LONGEST_HEADER = 1 << 16 };

static const char *const codes[DTYPE_COUNT] = {
    [DTYPE_BOOL] = "b1", [DTYPE_I8] = "i1",    [DTYPE_I16] = "i2", [DTYPE_I32] = "i4",
    [DTYPE_I64] = "i8",  [DTYPE_U8] = "u1",    [DTYPE_U16] = "u2", [DTYPE_U32] = "u4",
    [DTYPE_U64] = "u8",  [DTYPE_F16] = "f2",   [DTYPE_F32] = "f4", [DTYPE_F64] = "f8",
    [DTYPE_C64] = "c8",  [DTYPE_C128] = "c16",
};

struct header {
    enum dtype dtype;
    struct shape shape;
    bool big_endian, fortran;
    int64_t item_size;
    int64_t word_size; /* what byte order applies to: a number, half a complex one, a character */
};

static bool take(struct npy_source *source, void *bytes, int64_t length, struct error *error)
{
    if (length > source->size - source->position)
        return error_fail(error, ERROR_FILE, "truncated: it ends after %" PRId64 " bytes",
                          source->size);
    bool ok = source->read(source, bytes, (size_t)length, error);
    source->position += length;
    return ok;
}

/* What follows a key of the header, which is a Python dictionary. */
static const char *after_key(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static bool parse_type(const char *descr, struct header *header, struct error *error)
{
    int length = (int)strcspn(descr, "'\"");
    header->big_endian = descr[0] == '>';
    struct label code = label_printf("%.*s", length, descr);
    const char *type = code.text + strspn(code.text, "<>|=");
    if (type[0] == 'O')
        return error_fail(error, ERROR_FILE,
                          "it holds pickled Python objects, which are never loaded; save it with a "
                          "plain type, as in array.astype(str)");
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (codes[i] && strcmp(codes[i], type) == 0)
            header->dtype = (enum dtype)i;
    header->item_size = (int64_t)dtype_size(header->dtype);
    header->word_size = header->item_size / (type[0] == 'c' ? 2 : 1);

    int64_t characters;
    if ((type[0] == 'U' || type[0] == 'S') && text_to_int(type + 1, &characters) &&
        characters >= 0 && characters < INT32_MAX) {
        header->dtype = DTYPE_STRING;
        header->word_size = type[0] == 'U' ? 4 : 1;
        header->item_size = characters * header->word_size;
    }
    if (!header->dtype)
        return error_fail(error, ERROR_FILE, "its element type (%s) is none that ONNX has",
                          descr[0] == '[' ? "a record" : code.text);
    return true;
}

static bool parse_shape(const char *at, struct shape *shape)
{
    if (*at++ != '(')
        return false;
    for (char *end;; at = end) {
        at += strspn(at, ", L");
        if (*at == ')')
            return shape_count(shape, &(int64_t){ 0 });
        int64_t size = strtoll(at, &end, 10);
        if (end == at || shape->rank == MAX_RANK)
            return false;
        shape->dims[shape->rank++] = size;
    }
}

static bool read_header(struct npy_source *source, struct header *header, struct error *error)
{
    unsigned char start[MAGIC_LENGTH + 2] = { 0 };
    uint32_t length = 0;
    if (!take(source, start, min_i64(sizeof start, source->size), error))
        return false;
    if (memcmp(start, MAGIC, MAGIC_LENGTH) != 0)
        return error_fail(error, ERROR_FILE, "%s",
                          !source->size ? "it is empty"
                          : memcmp(start, "PK", 2) == 0
                              ? "it is a zip archive, not one array; name it .npz"
                              : "it is not a NumPy array");
    if (!take(source, &length, start[MAGIC_LENGTH] == 1 ? 2 : 4, error))
        return false;
    if (length >= LONGEST_HEADER)
        return error_fail(error, ERROR_FILE, "its header is damaged");

    char *text = calloc(length + 1, 1);
    bool ok = text ? take(source, text, length, error) : error_no_memory(error);
    ok = ok && parse_type(after_key(text, "descr"), header, error);
    if (ok && !parse_shape(after_key(text, "shape"), &header->shape))
        ok = error_fail(error, ERROR_FILE, "its shape is damaged, or has over %d axes", MAX_RANK);
    header->fortran = ok && after_key(text, "fortran_order")[0] == 'T';
    free(text);
    return ok;
}

static void swap_words(unsigned char *bytes, int64_t length, int64_t word)
{
    for (; length > 0; bytes += word, length -= word) {
        for (int64_t i = 0; i < word / 2; i++) {
            unsigned char byte = bytes[i];
            bytes[i] = bytes[word - 1 - i];
            bytes[word - 1 - i] = byte;
        }
    }
}

/* UTF-8 is never longer than UTF-32, so each item is rewritten where it lies. */
static struct string decode_string(unsigned char *item, const struct header *header)
{
    size_t length = (size_t)header->item_size;
    if (header->word_size == 4) {
        length = 0;
        for (int64_t i = 0; i < header->item_size; i += 4) {
            uint32_t c;
            memcpy(&c, item + i, sizeof c);
            int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
            item[length++] = (unsigned char)(more ? 0xff80U >> more | c >> 6 * more : c);
            while (more--)
                item[length++] = (unsigned char)(0x80 | (c >> 6 * more & 0x3f));
        }
    }
    while (length && !item[length - 1])
        length--;
    return (struct string){ (const char *)item, length };
}

/* `bytes` holds the items as the file does. Strings go on pointing into it until they are sealed.
 */
static struct value *arrange(const struct header *header, struct value *bytes, struct arena *arena,
                             struct pool *pool, struct error *error)
{
    struct value *tensor = bytes;
    if (header->big_endian)
        swap_words(bytes->data, (int64_t)value_bytes(bytes), header->word_size);
    if (header->dtype == DTYPE_STRING) {
        tensor = value_lend(arena, tensor_new(pool, DTYPE_STRING, &header->shape, error), error);
        for (int64_t i = 0; tensor && i < tensor->count; i++)
            ((struct string *)tensor->data)[i] =
                decode_string(tensor_at(bytes, i * header->item_size), header);
    }
    for (int64_t i = 0; header->dtype == DTYPE_BOOL && i < bytes->count; i++)
        ((uint8_t *)bytes->data)[i] = ((uint8_t *)bytes->data)[i] != 0;

    if (tensor && header->fortran) {
        struct layout layout = { 0 };
        for (int i = 0; i < header->shape.rank; i++)
            layout_add(&layout, header->shape.dims[i], shape_product(&header->shape, 0, i));
        const struct value *columns = tensor;
        tensor = value_lend(arena, tensor_new(pool, header->dtype, &header->shape, error), error);
        if (tensor)
            strided_read(tensor->data, columns->data, &layout, dtype_size(header->dtype), 0,
                         tensor->count);
    }
    return tensor && tensor_seal(tensor, error) ? value_retain(tensor) : NULL;
}

static bool read_checked_header(struct npy_source *source, struct header *header,
                                struct error *error)
{
    int64_t length;
    if (!read_header(source, header, error))
        return false;
    if (checked_multiply(shape_product(&header->shape, 0, header->shape.rank), header->item_size,
                         &length) &&
        length <= source->size - source->position)
        return true;
    return error_fail(error, ERROR_FILE, "truncated: %" PRId64 " bytes cannot hold %s%s",
                      source->size, dtype_table[header->dtype].brief,
                      label_shape(&header->shape).text);
}

static int64_t body_length(const struct header *header)
{
    return shape_product(&header->shape, 0, header->shape.rank) * header->item_size;
}

static struct value *read_body(struct npy_source *source, const struct header *header,
                               struct pool *pool, struct error *error)
{
    int64_t length = body_length(header);
    struct arena arena = { 0 };
    struct value *bytes = value_lend(&arena,
                                     header->dtype == DTYPE_STRING
                                         ? tensor_new(pool, DTYPE_U8, SHAPE(length), error)
                                         : tensor_new(pool, header->dtype, &header->shape, error),
                                     error);
    struct value *tensor = bytes && take(source, bytes->data, length, error)
                               ? arrange(header, bytes, &arena, pool, error)
                               : NULL;
    arena_free(&arena);
    return tensor;
}

struct value *npy_decode(struct npy_source *source, struct pool *pool, struct error *error)
{
    struct header header = { 0 };
    return read_checked_header(source, &header, error) ? read_body(source, &header, pool, error)
                                                       : NULL;
}

struct npy_rows {
    struct npy_source *source;
    struct header header;
    int64_t start; /* of the first */
};

struct npy_rows *npy_open_rows(struct npy_source *source, struct arena *arena, struct error *error)
{
    struct npy_rows *rows = ARENA_NEW(arena, struct npy_rows, 1);
    if (!(rows ? read_checked_header(source, &rows->header, error) : error_no_memory(error)))
        return NULL;
    rows->source = source;
    rows->start = source->position;
    return rows;
}

const struct shape *npy_rows_shape(const struct npy_rows *rows)
{
    return rows->header.fortran ? NULL : &rows->header.shape;
}

struct value *npy_read_row(struct npy_rows *rows, int64_t index, struct pool *pool,
                           struct error *error)
{
    struct header row = rows->header;
    row.shape.dims[0] = 1;
    rows->source->position = rows->start + index * body_length(&row);
    return read_body(rows->source, &row, pool, error);
}

/* A row of UTF-32 per string, as wide as the longest. */
static struct value *encode_strings(const struct value *tensor, struct pool *pool,
                                    struct error *error)
{
    const struct string *strings = tensor->data;
    int64_t width = 1;
    for (int64_t i = 0; i < tensor->count; i++) {
        int64_t characters = 0;
        for (const char *at = strings[i].bytes, *end = at + strings[i].length; at < end;
             characters++)
            utf8_next(&at, end);
        width = max_i64(width, characters);
    }
    struct value *rows = tensor_new(pool, DTYPE_I32, SHAPE(tensor->count, width), error);
    if (rows)
        memset(rows->data, 0, value_bytes(rows));
    for (int64_t i = 0; rows && i < tensor->count; i++) {
        int32_t *next = tensor_at(rows, i * width);
        for (const char *at = strings[i].bytes, *end = at + strings[i].length; at < end; next++)
            if ((*next = utf8_next(&at, end)) == UTF8_INVALID)
                *next = 0xfffd;
    }
    return rows;
}

bool npy_encode(const struct value *value, struct pool *pool, struct npy_encoding *encoding,
                struct error *error)
{
    *encoding = (struct npy_encoding){ 0 };
    if (value->kind != VALUE_TENSOR)
        return error_fail(error, ERROR_USAGE, "NumPy's formats hold tensors, not a %s; use .pb",
                          value_kind_name(value->kind));
    enum dtype dtype = value->dtype;
    if (!codes[dtype])
        dtype = dtype_is_float(dtype)           ? DTYPE_F32
                : dtype_in(dtype, TYPES_SIGNED) ? DTYPE_I8
                                                : DTYPE_U8;
    encoding->body = value->dtype == DTYPE_STRING ? encode_strings(value, pool, error)
                                                  : tensor_convert(pool, value, dtype, error);
    if (!encoding->body)
        return false;

    struct text *header = &encoding->header;
    text_add_bytes(header, MAGIC "\1\0\0\0", MAGIC_LENGTH + 4);
    if (value->dtype == DTYPE_STRING)
        text_printf(header, "{'descr': '<U%" PRId64, encoding->body->shape.dims[1]);
    else
        text_printf(header, "{'descr': '%c%s", dtype_size(dtype) == 1 ? '|' : '<', codes[dtype]);
    text_add(header, "', 'fortran_order': False, 'shape': (");
    for (int i = 0; i < value->shape.rank; i++)
        text_printf(header, "%" PRId64 ",", value->shape.dims[i]);
    text_add(header, "), }");
    text_repeat(header, " ", 63 - (int64_t)header->length % 64);
    text_add(header, "\n");
    if (header->failed) {
        npy_encoding_free(encoding);
        return error_no_memory(error);
    }
    uint16_t length = (uint16_t)(header->length - MAGIC_LENGTH - 4);
    memcpy(header->bytes + MAGIC_LENGTH + 2, &length, sizeof length);
    return true;
}

void npy_encoding_free(struct npy_encoding *encoding)
{
    text_free(&encoding->header);
    values_release(&encoding->body, 1);
}

static bool read_file(struct npy_source *source, void *bytes, size_t length, struct error *error)
{
    return file_read(source->state, source->position, bytes, length, error);
}

static struct value *npy_get(const struct archive *archive, size_t index,
                             const struct fact *expected, struct pool *pool, struct error *error)
{
    (void)index, (void)expected;
    struct file file;
    if (!file_open(&file, archive->state, error))
        return NULL;
    struct npy_source source = { read_file, &file, 0, file.seen.st_size };
    struct value *tensor = npy_decode(&source, pool, error);
    file_close(&file);
    return tensor;
}

static struct npy_source *npy_stream(const struct archive *archive, size_t index,
                                     struct arena *arena, struct error *error)
{
    (void)index;
    struct npy_source *source = ARENA_NEW(arena, struct npy_source, 1);
    struct file *file = ARENA_NEW(arena, struct file, 1);
    if (!(source && file ? file_open_in(file, archive->state, arena, error)
                         : error_no_memory(error)))
        return NULL;
    *source = (struct npy_source){ read_file, file, 0, file->seen.st_size };
    return source;
}

static bool npy_open(struct archive *archive, const char *path, struct arena *arena,
                     struct error *error)
{
    archive->get = npy_get;
    archive->stream = npy_stream;
    archive->state = (void *)path;
    return archive_init_single(archive, arena, "", error);
}

static bool npy_write(struct output *output, const struct archive *archive, struct pool *pool,
                      struct error *error)
{
    struct value *value = archive->get(archive, 0, NULL, pool, error);
    struct npy_encoding encoding;
    bool ok = value && npy_encode(value, pool, &encoding, error);
    value_release(value);
    if (!ok)
        return false;
    fwrite(encoding.header.bytes, 1, encoding.header.length, output->stream);
    fwrite(encoding.body->data, 1, value_bytes(encoding.body), output->stream);
    npy_encoding_free(&encoding);
    return true;
}

const struct format npy_format = { .extension = ".npy", .open = npy_open, .write = npy_write };
