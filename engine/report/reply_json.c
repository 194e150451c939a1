/* A reply as JSON. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/report/json_text.h"
#include "engine/report/reply.h"
#include "engine/report/value_text.h"

static void add_axis(struct text *out, const struct value *tensor, int axis, int64_t *next)
{
    if (axis == tensor->shape.rank) {
        json_text_element(out, tensor, (*next)++);
        return;
    }
    text_add(out, "[");
    for (int64_t i = 0, items = json_text_items(tensor, axis); i < items && !out->failed; i++) {
        text_add(out, i ? "," : "");
        add_axis(out, tensor, axis + 1, next);
    }
    text_add(out, "]");
}

static void add_value(struct text *out, const struct value *value)
{
    if (value->kind == VALUE_TENSOR) {
        add_axis(out, value, 0, &(int64_t){ 0 });
    } else if (value->kind == VALUE_MAP) {
        json_text_map(out, value);
    } else if (value->kind == VALUE_OPTIONAL && !value->count) {
        text_add(out, "null");
    } else if (value->kind == VALUE_OPTIONAL) {
        add_value(out, value->items[0]);
    } else {
        text_add(out, "[");
        for (int64_t i = 0; i < value->count; i++) {
            text_add(out, i ? "," : "");
            add_value(out, value->items[i]);
        }
        text_add(out, "]");
    }
}

static void add_items(struct text *out, const struct reply *parent)
{
    bool object = parent->kind == REPLY_OBJECT;
    const char *separator = "";
    text_add(out, object ? "{" : "[");
    for (const struct reply *item = parent->first; item; item = item->next) {
        if (object && parent->layout && item->key[0] == '_')
            continue;
        text_add(out, separator);
        separator = ",";
        if (object) {
            json_text_string(out, item->key, strlen(item->key));
            text_add(out, ":");
        }
        reply_json(item, out);
    }
    text_add(out, object ? "}" : "]");
}

void reply_json(const struct reply *reply, struct text *out)
{
    switch (reply->kind) {
    case REPLY_NULL:
        text_add(out, "null");
        break;
    case REPLY_BOOL:
        text_add(out, reply->integer ? "true" : "false");
        break;
    case REPLY_INT:
        text_printf(out, "%" PRId64, reply->integer);
        break;
    case REPLY_REAL:
        json_text_real(out, reply->real, DTYPE_F64);
        break;
    case REPLY_STRING:
        json_text_string(out, reply->string, strlen(reply->string));
        break;
    case REPLY_VALUE:
        add_value(out, reply->value);
        break;
    case REPLY_LIST:
    case REPLY_OBJECT:
        add_items(out, reply);
        break;
    }
}
