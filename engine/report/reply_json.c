/* A reply as JSON. */
#include <inttypes.h>
#include <string.h>

#include "engine/report/json_text.h"
#include "engine/report/reply.h"

static void add_reply(const struct json_writer *writer, const struct reply *reply);

static void add_items(const struct json_writer *writer, const struct reply *parent)
{
    struct text *out = writer->text;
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
        add_reply(writer, item);
    }
    text_add(out, object ? "}" : "]");
}

static void add_reply(const struct json_writer *writer, const struct reply *reply)
{
    struct text *out = writer->text;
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
        json_write_value(writer, reply->value);
        break;
    case REPLY_LIST:
    case REPLY_OBJECT:
        add_items(writer, reply);
        break;
    }
}

void reply_json(const struct reply *reply, struct text *out)
{
    add_reply(&(struct json_writer){ .text = out }, reply);
}

bool reply_json_print(const struct reply *reply, FILE *stream)
{
    struct text text = { 0 };
    struct json_writer writer = { .text = &text, .stream = stream };
    add_reply(&writer, reply);
    text_add(&text, "\n");
    json_flush(&writer);
    bool complete = !text.failed;
    text_free(&text);
    return complete;
}
