#include "engine/formats/protobuf/wire.h"

#include <inttypes.h>
#include <string.h>

#include "engine/base/text.h"

enum {
    FIELD_LEFT_OFFSET = FIRST_OWN_FIELD,
    FIELD_LEFT_LENGTH,
    FIELD_LEFT_RAW,
    LENGTH_BYTES = 5, /* lengths are padded to this, so that they can be filled in afterwards */
};

struct pass {
    const struct file *file;
    struct error *error;
    struct text slim;
    int64_t at;
    int64_t window_start, window_end;
    unsigned char window[16384];
};

/* The next field of a message: for DELIMITED, `number` is the length and `at` stands before it. */
struct field {
    uint32_t id;
    enum wire_type type;
    uint64_t number;
    int64_t start, end;
};

static bool damaged(struct pass *pass, int64_t at, const char *what)
{
    return error_fail(pass->error, ERROR_FILE, "damaged at byte %" PRId64 ": %s", at, what);
}

static bool overrun(struct pass *pass, int64_t end, int64_t at, uint64_t wanted_end)
{
    if (end < pass->file->seen.st_size)
        return damaged(pass, at, "a field runs past the end of its message");
    return error_fail(pass->error, ERROR_FILE,
                      "truncated: it ends after %" PRId64 " bytes, inside a field that runs from "
                      "byte %" PRId64 " to %" PRIu64,
                      end, at, wanted_end);
}

static bool fill_window(struct pass *pass)
{
    if (pass->at >= pass->window_start && pass->at < pass->window_end)
        return true;
    int64_t length = min_i64(sizeof pass->window, pass->file->seen.st_size - pass->at);
    pass->window_start = pass->at;
    pass->window_end = pass->at + length;
    return file_read(pass->file, pass->at, pass->window, (size_t)length, pass->error);
}

static bool read_varint(struct pass *pass, int64_t end, uint64_t *number)
{
    int64_t start = pass->at;
    *number = 0;
    for (int shift = 0; shift < 70; shift += 7) {
        if (pass->at >= end)
            return overrun(pass, end, start, (uint64_t)end + 1);
        if (!fill_window(pass))
            return false;
        unsigned char byte = pass->window[pass->at++ - pass->window_start];
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return damaged(pass, start, "a number has no end");
}

static bool read_field(struct pass *pass, int64_t end, struct field *field)
{
    uint64_t tag, length = 0;
    *field = (struct field){ .start = pass->at };
    if (!read_varint(pass, end, &tag))
        return false;
    field->id = (uint32_t)(tag >> 3);
    field->type = (enum wire_type)(tag & 7);
    if (!field->id || tag > UINT32_MAX || (field->type > DELIMITED && field->type != FIXED32))
        return damaged(pass, field->start, "this is no protobuf field");
    if (field->type == FIXED32 || field->type == FIXED64)
        length = field->type == FIXED32 ? 4 : 8;
    else if (!read_varint(pass, end, &field->number))
        return false;
    if (field->type == DELIMITED)
        length = field->number;
    if (length > (uint64_t)(end - pass->at))
        return overrun(pass, end, field->start, (uint64_t)pass->at + length);
    field->end = pass->at + (int64_t)length;
    return true;
}

static void put_varint(struct pass *pass, uint64_t number)
{
    unsigned char bytes[10];
    text_add_bytes(&pass->slim, bytes, wire_encode_varint(number, bytes));
}

static void put_number_field(struct pass *pass, uint32_t id, int64_t number)
{
    put_varint(pass, (uint64_t)id << 3 | VARINT);
    put_varint(pass, (uint64_t)number);
}

static bool copy_bytes(struct pass *pass, int64_t end, bool hold_nuls)
{
    while (pass->at < end && !pass->slim.failed) {
        if (!fill_window(pass))
            return false;
        const unsigned char *bytes = pass->window + (pass->at - pass->window_start);
        size_t length = (size_t)(min_i64(end, pass->window_end) - pass->at);
        const unsigned char *nul = hold_nuls ? memchr(bytes, 0, length) : NULL;
        text_add_bytes(&pass->slim, bytes, nul ? (size_t)(nul - bytes) : length);
        if (nul)
            text_add(&pass->slim, TEXT_HELD_NUL);
        pass->at += nul ? nul - bytes + 1 : (int64_t)length;
    }
    return true;
}

static bool type_fits(const ProtobufCFieldDescriptor *known, enum wire_type type)
{
    switch (known->type) {
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return type == DELIMITED;
    default:
        if (type == DELIMITED)
            return known->label == PROTOBUF_C_LABEL_REPEATED;
        if (known->type == PROTOBUF_C_TYPE_FLOAT || known->type == PROTOBUF_C_TYPE_DOUBLE)
            return type == (known->type == PROTOBUF_C_TYPE_FLOAT ? FIXED32 : FIXED64);
        return type == VARINT;
    }
}

static bool copy_message(struct pass *pass, const ProtobufCMessageDescriptor *descriptor,
                         int64_t end, int depth);

/* `known` is NULL for a field that is only carried along. */
static bool copy_field(struct pass *pass, const ProtobufCFieldDescriptor *known,
                       const struct field *field, int depth)
{
    put_varint(pass, (uint64_t)field->id << 3 | field->type);
    if (field->type == VARINT)
        put_varint(pass, field->number);
    if (field->type != DELIMITED)
        return copy_bytes(pass, field->end, false);

    text_add_bytes(&pass->slim, (char[LENGTH_BYTES]){ 0 }, LENGTH_BYTES);
    size_t start = pass->slim.length;
    if (known && known->type == PROTOBUF_C_TYPE_MESSAGE
            ? !copy_message(pass, known->descriptor, field->end, depth + 1)
            : !copy_bytes(pass, field->end, known && known->type == PROTOBUF_C_TYPE_STRING))
        return false;
    if (pass->slim.failed)
        return error_no_memory(pass->error);
    size_t length = pass->slim.length - start;
    for (int i = 0; i < LENGTH_BYTES; i++, length >>= 7)
        pass->slim.bytes[start - LENGTH_BYTES + (size_t)i] =
            (char)((length & 0x7f) | (i < LENGTH_BYTES - 1 ? 0x80 : 0));
    return true;
}

static bool is_payload(uint32_t id)
{
    return id >= 4 && id <= 11 && id != 8;
}

/* The payload of a large tensor, which stays in the file. */
struct span {
    int64_t start, end;
    bool raw;
    bool scattered; /* other fields lie between its parts, so it cannot stay there */
};

static void extend_span(struct span *span, const struct pass *pass, const struct field *field)
{
    bool raw = field->id == FIELD_RAW_DATA;
    if (span->end)
        span->scattered |= raw || span->raw || field->start != span->end;
    else
        *span = (struct span){ .start = raw ? pass->at : field->start, .raw = raw };
    span->end = field->end;
}

/* With a `span`, a tensor's payload is noted there and not copied. */
static bool copy_fields(struct pass *pass, const ProtobufCMessageDescriptor *descriptor,
                        int64_t end, int depth, struct span *span)
{
    for (struct field field; pass->at < end; pass->at = field.end) {
        if (!read_field(pass, end, &field))
            return false;
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(descriptor, field.id);
        if (known && field.id >= FIRST_OWN_FIELD)
            continue;
        if (known && !type_fits(known, field.type))
            return damaged(
                pass, field.start,
                label_printf("%s.%s has the wrong encoding", descriptor->short_name, known->name)
                    .text);
        bool is_flat = field.type == DELIMITED && !(known && known->descriptor);
        if (span && is_payload(field.id))
            extend_span(span, pass, &field);
        else if (pass->slim.length + (is_flat ? field.number : 0) > INT32_MAX)
            return error_fail(pass->error, ERROR_FILE, "over 2 GB, not counting its tensors");
        else if (!copy_field(pass, known, &field, depth))
            return false;
    }
    return true;
}

static bool copy_message(struct pass *pass, const ProtobufCMessageDescriptor *descriptor,
                         int64_t end, int depth)
{
    if (depth > WIRE_MAX_DEPTH)
        return error_fail(pass->error, ERROR_FILE,
                          "nested too deeply: over %d levels at byte %" PRId64, WIRE_MAX_DEPTH,
                          pass->at);
    if (descriptor != &onnx__tensor_proto__descriptor || end - pass->at <= WIRE_LARGEST_INLINE)
        return copy_fields(pass, descriptor, end, depth, NULL);

    int64_t start = pass->at;
    size_t slim_length = pass->slim.length;
    struct span span = { 0 };
    if (!copy_fields(pass, descriptor, end, depth, &span))
        return false;
    if (span.scattered) {
        pass->at = start;
        text_truncate(&pass->slim, slim_length);
        return copy_fields(pass, descriptor, end, depth, NULL);
    }
    if (span.end) {
        put_number_field(pass, FIELD_LEFT_OFFSET, span.start);
        put_number_field(pass, FIELD_LEFT_LENGTH, span.end - span.start);
        put_number_field(pass, FIELD_LEFT_RAW, span.raw);
    }
    return true;
}

static void *arena_allocator(void *arena, size_t size)
{
    return arena_alloc(arena, 1, size);
}

static void arena_keeps(void *arena, void *memory)
{
    (void)arena;
    (void)memory;
}

void *wire_read(const struct file *file, const ProtobufCMessageDescriptor *descriptor,
                struct arena *arena, struct error *error)
{
    struct pass pass = { .file = file, .error = error };
    void *message = NULL;
    if (copy_message(&pass, descriptor, file->seen.st_size, 0)) {
        ProtobufCAllocator allocator = { arena_allocator, arena_keeps, arena };
        if (!pass.slim.failed)
            message = protobuf_c_message_unpack(descriptor, &allocator, pass.slim.length,
                                                (const uint8_t *)text_string(&pass.slim));
        if (pass.slim.failed || (!message && arena->failed))
            (void)error_no_memory(error);
        else if (!message)
            error_set(error, ERROR_FILE, "damaged: a list of numbers in it is cut short");
    }
    text_free(&pass.slim);
    return message;
}
