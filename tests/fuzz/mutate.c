/* Changes one field of a protobuf message and mends the lengths around it. libFuzzer's own changes
 * nearly always break those, and never get past the wire format. */
#include <math.h>
#include <string.h>

#include "engine/formats/protobuf/wire.h"
#include "tests/fuzz/target.h"

enum { DEEPEST = 24, LONGEST_LEAF = 4096 };

/* A field runs from `start` to `end`, and its contents from `body` on. */
struct field {
    const ProtobufCFieldDescriptor *known;
    unsigned type;
    const uint8_t *start, *body, *end;
};

/* A field and those around it, the outermost first. */
struct path {
    int depth;
    struct field fields[DEEPEST];
};

/* Draws one of all fields, or of those of one kind. */
struct draw {
    uint64_t state;
    const ProtobufCFieldDescriptor *wanted; /* or NULL */
    size_t seen;
    struct path at, chosen;
};

static size_t below(struct draw *draw, size_t bound)
{
    draw->state = draw->state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(draw->state >> 33) % bound;
}

static bool take_varint(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        *number |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            return true;
    }
    return false;
}

static void put_varint(struct text *out, uint64_t number)
{
    do
        text_add_bytes(out, &(uint8_t){ (number & 0x7f) | (number > 0x7f) << 7 }, 1);
    while (number >>= 7);
}

static void put_span(struct text *out, const uint8_t *start, const uint8_t *end)
{
    text_add_bytes(out, start, (size_t)(end - start));
}

static bool take_field(const ProtobufCMessageDescriptor *message, const uint8_t *at,
                       const uint8_t *end, struct field *field)
{
    uint64_t tag, number = 0;
    field->start = at;
    if (!take_varint(&at, end, &tag))
        return false;
    field->known = protobuf_c_message_descriptor_get_field(message, (unsigned)(tag >> 3));
    field->type = tag & 7;
    field->body = at;
    if ((field->type == VARINT || field->type == DELIMITED) && !take_varint(&at, end, &number))
        return false;
    uint64_t length = field->type == VARINT      ? 0
                      : field->type == DELIMITED ? number
                      : field->type == FIXED32   ? 4
                                                 : 8;
    if (length > (size_t)(end - at))
        return false;
    field->body = field->type == DELIMITED ? at : field->body;
    field->end = at + length;
    return true;
}

static bool is_message(const struct field *field)
{
    return field->type == DELIMITED && field->known->type == PROTOBUF_C_TYPE_MESSAGE;
}

static void visit(struct draw *draw, const ProtobufCMessageDescriptor *message, const uint8_t *at,
                  const uint8_t *end)
{
    struct field *field = &draw->at.fields[draw->at.depth++];
    for (; take_field(message, at, end, field); at = field->end) {
        if (!field->known)
            continue;
        /* Numbers and data lead further than names do. */
        size_t weight = field->known->type == PROTOBUF_C_TYPE_STRING || is_message(field) ? 1 : 4;
        if ((!draw->wanted || draw->wanted == field->known) &&
            below(draw, draw->seen += weight) < weight)
            draw->chosen = draw->at;
        if (is_message(field) && draw->at.depth < DEEPEST)
            visit(draw, field->known->descriptor, field->body, field->end);
    }
    draw->at.depth--;
}

static struct path choose(struct draw *draw, const ProtobufCFieldDescriptor *wanted,
                          const uint8_t *bytes, size_t length)
{
    *draw = (struct draw){ .state = draw->state, .wanted = wanted };
    size_t skipped = target_in_use()->files[0] ? CHOOSING_BYTES : 0;
    if (target_in_use()->message && length > skipped)
        visit(draw, target_in_use()->message, bytes + skipped, bytes + length);
    return draw->chosen;
}

static uint64_t odd_number(struct draw *draw)
{
    uint64_t number = below(draw, 3) ? below(draw, below(draw, 2) ? 5 : 30)
                                     : (UINT64_C(1) << below(draw, 64)) - below(draw, 2);
    return below(draw, 5) ? number : -number;
}

static void spoil_bytes(struct draw *draw, const struct field *field, struct text *out)
{
    static const float floats[] = { 0, -1, 0.5F, 2, 1e-30F, 3e9F, 1e30F, INFINITY, -INFINITY, NAN };
    uint8_t bytes[2 * LONGEST_LEAF];
    size_t length = (size_t)min_i64(field->end - field->body, LONGEST_LEAF), kind = below(draw, 3);
    memcpy(bytes, field->body, length);
    bool numeric = field->known->type != PROTOBUF_C_TYPE_STRING;
    if (numeric && kind == 0 && length >= 8)
        memcpy(bytes + below(draw, length / 8) * 8, &(uint64_t){ odd_number(draw) }, 8);
    else if (numeric && length >= 4 && (kind == 1 || field->type != DELIMITED))
        memcpy(bytes + below(draw, length / 4) * 4, &floats[below(draw, COUNT_OF(floats))], 4);
    else
        length = LLVMFuzzerMutate(bytes, length, length + 32);
    if (field->type == DELIMITED)
        put_varint(out, length);
    text_add_bytes(out, bytes, length);
}

/* An empty or numeric field that the message may not have had. */
static void invent(struct draw *draw, const struct field *field, struct text *out)
{
    const ProtobufCMessageDescriptor *message = field->known->descriptor;
    const ProtobufCFieldDescriptor *known = &message->fields[below(draw, message->n_fields)];
    bool delimited = known->type == PROTOBUF_C_TYPE_STRING ||
                     known->type == PROTOBUF_C_TYPE_BYTES || known->type == PROTOBUF_C_TYPE_MESSAGE;
    struct text body = { 0 };
    put_span(&body, field->body, field->end);
    put_varint(&body, known->id << 3 | (delimited ? DELIMITED : VARINT));
    put_varint(&body, delimited ? 0 : odd_number(draw));
    put_varint(out, body.length);
    text_add_bytes(out, text_string(&body), body.length);
    text_free(&body);
}

/* Writes the input with `replacement`, which it frees, in place of the path's last field. */
static size_t replace(const struct path *path, struct text *replacement, const uint8_t *bytes,
                      size_t length, uint8_t *out, size_t room)
{
    for (int level = path->depth - 1; level >= 0; level--) {
        const struct field *field = &path->fields[level], *outer = level ? field - 1 : NULL;
        const uint8_t *start = outer ? outer->body : bytes;
        const uint8_t *end = outer ? outer->end : bytes + length;
        struct text whole = { 0 };
        if (outer) {
            put_varint(&whole, outer->known->id << 3 | DELIMITED);
            put_varint(&whole,
                       (size_t)(field->start - start + (end - field->end)) + replacement->length);
        }
        put_span(&whole, start, field->start);
        text_add_bytes(&whole, text_string(replacement), replacement->length);
        put_span(&whole, field->end, end);
        text_free(replacement);
        *replacement = whole;
    }
    length = (size_t)min_i64((int64_t)replacement->length, (int64_t)room);
    memcpy(out, text_string(replacement), length);
    text_free(replacement);
    return length;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed)
{
    struct draw draw = { .state = seed };
    struct path path = choose(&draw, NULL, bytes, length);
    if (!path.depth || !below(&draw, target_in_use()->files[0] ? 2 : 20))
        return LLVMFuzzerMutate(bytes, length, room);

    const struct field *field = &path.fields[path.depth - 1];
    struct text out = { 0 };
    size_t kind = below(&draw, 10);
    if (kind == 0) {
        put_span(&out, field->start, field->end);
        put_span(&out, field->start, field->end);
    } else if (kind == 1 || (kind < 6 && field->known->type == PROTOBUF_C_TYPE_STRING)) {
        struct path twin = choose(&draw, field->known, bytes, length);
        put_span(&out, twin.fields[twin.depth - 1].start, twin.fields[twin.depth - 1].end);
    } else if (kind < 9) { /* otherwise it is left out */
        put_varint(&out, field->known->id << 3 | field->type);
        if (is_message(field))
            invent(&draw, field, &out);
        else if (field->type == VARINT)
            put_varint(&out, odd_number(&draw));
        else
            spoil_bytes(&draw, field, &out);
    }
    return replace(&path, &out, bytes, length, bytes, room);
}

/* Puts a field of the other input beside or in place of one of its kind; or joins two pieces. */
size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t length, const uint8_t *other,
                                 size_t other_length, uint8_t *out, size_t room, unsigned seed)
{
    struct draw draw = { .state = seed };
    struct text joined = { 0 };
    struct path path = choose(&draw, NULL, bytes, length), donor = { 0 };
    if (path.depth) {
        path.depth = 1 + (int)below(&draw, (size_t)path.depth);
        donor = choose(&draw, path.fields[path.depth - 1].known, other, other_length);
    }
    if (!donor.depth) {
        put_span(&joined, bytes, bytes + below(&draw, length + 1));
        put_span(&joined, other + below(&draw, other_length + 1), other + other_length);
        return replace(&donor, &joined, bytes, length, out, room);
    }
    if (below(&draw, 2))
        put_span(&joined, path.fields[path.depth - 1].start, path.fields[path.depth - 1].end);
    put_span(&joined, donor.fields[donor.depth - 1].start, donor.fields[donor.depth - 1].end);
    return replace(&path, &joined, bytes, length, out, room);
}
