#include "engine/report/json_text.h"

#include <math.h>
#include <string.h>

#include "engine/report/value_text.h"

void json_text_string(struct text *out, const char *bytes, size_t length)
{
    text_add(out, "\"");
    const char *plain = bytes;
    for (const char *end = bytes + length; bytes < end;) {
        const char *start = bytes;
        int32_t c = utf8_next(&bytes, end);
        bool control = c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x2028 || c == 0x2029;
        if (!control && c != '"' && c != '\\')
            continue;
        text_add_bytes(out, plain, (size_t)(start - plain));
        plain = bytes;
        if (c == '\n' || !control)
            text_printf(out, "\\%c", c == '\n' ? 'n' : (char)c);
        else
            text_printf(out, "\\u%04x", c == UTF8_INVALID ? 0xfffdU : (unsigned)c);
    }
    text_add_bytes(out, plain, (size_t)(bytes - plain));
    text_add(out, "\"");
}

void json_text_real(struct text *out, double x, enum dtype dtype)
{
    struct label label = label_exact(x, dtype);
    if (!isfinite(x)) {
        text_printf(out, "\"%s\"", label.text);
        return;
    }
    text_add(out, label.text);
    if (!strpbrk(label.text, ".e"))
        text_add(out, ".0");
}

static void add_element(struct text *out, const struct value *tensor, int64_t index)
{
    if (tensor->dtype == DTYPE_STRING) {
        const struct string *string = tensor_at(tensor, index);
        json_text_string(out, string->bytes, string->length);
    } else if (tensor->dtype == DTYPE_C64 || tensor->dtype == DTYPE_C128) {
        enum dtype part = tensor->dtype == DTYPE_C64 ? DTYPE_F32 : DTYPE_F64;
        for (int i = 0; i < 2; i++) {
            text_add(out, i ? "," : "[");
            json_text_real(out, element_f64(part, tensor->data, 2 * index + i), part);
        }
        text_add(out, "]");
    } else if (dtype_is_float(tensor->dtype)) {
        json_text_real(out, tensor_f64(tensor, index), tensor->dtype);
    } else {
        element_text(out, tensor, index, 0);
    }
}

/* The items in each list for this axis: none where they would be over a million empty lists. */
static int64_t count_items(const struct value *tensor, int axis)
{
    enum { MOST_EMPTY_LISTS = 1 << 20 };
    bool endless = !tensor->count && shape_product(&tensor->shape, 0, axis + 1) > MOST_EMPTY_LISTS;
    return endless ? 0 : tensor->shape.dims[axis];
}

static void add_map(struct text *out, const struct value *map)
{
    const struct value *keys = map->items[MAP_KEYS];
    const char *quote = keys->dtype == DTYPE_STRING ? "" : "\"";
    text_add(out, "{");
    for (int64_t i = 0; i < keys->count; i++) {
        text_printf(out, "%s%s", i ? "," : "", quote);
        add_element(out, keys, i);
        text_printf(out, "%s:", quote);
        add_element(out, map->items[MAP_VALUES], i);
    }
    text_add(out, "}");
}

void json_flush(const struct json_writer *writer)
{
    if (!writer->text->failed)
        fwrite(text_string(writer->text), 1, writer->text->length, writer->stream);
    text_truncate(writer->text, 0);
}

static bool can_go_on(const struct json_writer *writer)
{
    enum { LONG_TEXT = 1 << 16 };
    if (writer->stream && writer->text->length > LONG_TEXT) {
        json_flush(writer);
        if (ferror(writer->stream) || (writer->cancel && *writer->cancel))
            return false;
    }
    return !writer->text->failed;
}

static bool write_axis(const struct json_writer *writer, const struct value *tensor, int axis,
                       int64_t *next)
{
    if (axis == tensor->shape.rank) {
        add_element(writer->text, tensor, (*next)++);
        return can_go_on(writer);
    }
    const char *separator = writer->line_per_row && axis + 1 < tensor->shape.rank ? ",\n" : ",";
    text_add(writer->text, "[");
    for (int64_t i = 0, items = count_items(tensor, axis); i < items; i++) {
        text_add(writer->text, i ? separator : "");
        if (!write_axis(writer, tensor, axis + 1, next))
            return false;
    }
    text_add(writer->text, "]");
    return can_go_on(writer);
}

bool json_write_value(const struct json_writer *writer, const struct value *value)
{
    if (value->kind == VALUE_TENSOR)
        return write_axis(writer, value, 0, &(int64_t){ 0 });
    if (value->kind == VALUE_MAP) {
        add_map(writer->text, value);
        return can_go_on(writer);
    }
    bool is_list = value->kind == VALUE_SEQUENCE;
    text_add(writer->text, is_list ? "[" : value->count ? "" : "null");
    for (int64_t i = 0; i < value->count; i++) {
        text_add(writer->text, !i ? "" : writer->line_per_row ? ",\n" : ",");
        if (!json_write_value(writer, value->items[i]))
            return false;
    }
    text_add(writer->text, is_list ? "]" : "");
    return can_go_on(writer);
}
