#include "engine/ops/parse.h"

#include <inttypes.h>
#include <string.h>

#include "engine/report/value_text.h"
#include "engine/schema/explain.h"

static const struct attribute *look_up(struct op_parse *parse, const char *name)
{
    const struct attribute *attribute = node_attribute(parse->node, name);
    if (attribute)
        parse->asked |= UINT64_C(1) << min_i64(attribute - parse->node->attributes, 63);
    return attribute;
}

bool attr_given(struct op_parse *parse, const char *name)
{
    return look_up(parse, name) != NULL;
}

bool attr_require(struct op_parse *parse, const char *name)
{
    return attr_given(parse, name) ||
           op_fail(parse, ERROR_ATTRIBUTE, "the attribute %s is missing", name);
}

const struct attribute *attr_find(struct op_parse *parse, const char *name,
                                  enum attribute_kind kind)
{
    const struct attribute *attribute = look_up(parse, name);
    if (!attribute || attribute->kind == kind)
        return attribute;
    /* A writer cannot tell what an empty list holds. */
    if (attribute->count || kind < ATTRIBUTE_FLOATS || kind > ATTRIBUTE_STRINGS)
        explain_attribute_kind(attribute, kind, parse->error);
    return NULL;
}

void attr_note_default(struct op_parse *parse, const char *name, const char *text)
{
    if (!parse->defaults)
        return;
    struct op_default *noted = ARENA_NEW(parse->arena, struct op_default, 1);
    const char *copy = arena_string(parse->arena, text, strlen(text));
    if (noted && copy) {
        *noted = (struct op_default){ name, copy, NULL };
        *parse->defaults = noted;
        parse->defaults = &noted->next;
    }
}

int64_t attr_int(struct op_parse *parse, const char *name, int64_t fallback)
{
    const struct attribute *attribute = attr_find(parse, name, ATTRIBUTE_INT);
    if (!attribute && parse->defaults)
        attr_note_default(parse, name, label_printf("%" PRId64, fallback).text);
    return attribute ? attribute->ints[0] : fallback;
}

bool attr_flag(struct op_parse *parse, const char *name, bool fallback)
{
    return attr_int(parse, name, fallback) != 0;
}

int64_t attr_int_in(struct op_parse *parse, const char *name, int64_t fallback, int64_t least,
                    int64_t most)
{
    int64_t number = attr_int(parse, name, fallback);
    if (!attr_given(parse, name) || (number >= least && number <= most))
        return number;
    error_set(parse->error, ERROR_ATTRIBUTE,
              "the attribute %s is %" PRId64 ", and must be at %s %" PRId64, name, number,
              number < least ? "least" : "most", number < least ? least : most);
    return fallback;
}

float attr_float(struct op_parse *parse, const char *name, float fallback)
{
    const struct attribute *attribute = attr_find(parse, name, ATTRIBUTE_FLOAT);
    if (!attribute && parse->defaults)
        attr_note_default(parse, name, label_exact(fallback, DTYPE_F32).text);
    return attribute ? attribute->floats[0] : fallback;
}

const char *attr_string(struct op_parse *parse, const char *name, const char *fallback)
{
    const struct attribute *attribute = attr_find(parse, name, ATTRIBUTE_STRING);
    if (!attribute && fallback)
        attr_note_default(parse, name, fallback);
    return attribute ? attribute->strings[0].bytes : fallback;
}

int attr_choice(struct op_parse *parse, const char *name, const char *const *choices)
{
    const char *chosen = attr_string(parse, name, choices[0]);
    for (int i = 0; choices[i]; i++)
        if (strcmp(choices[i], chosen) == 0)
            return i;
    error_set(parse->error, ERROR_ATTRIBUTE, "the attribute %s is \"%s\", and must be one of", name,
              chosen);
    for (int i = 0; choices[i]; i++)
        error_append(parse->error, "%s %s", i ? "," : "", choices[i]);
    return 0;
}

enum dtype attr_dtype(struct op_parse *parse, const char *name, enum dtype fallback)
{
    const struct attribute *attribute = attr_find(parse, name, ATTRIBUTE_INT);
    if (!attribute && fallback)
        attr_note_default(parse, name, dtype_name(fallback));
    if (!attribute || (!attribute->ints[0] && !fallback))
        return fallback;
    if (!dtype_from_onnx(attribute->ints[0]))
        error_set(parse->error, ERROR_ATTRIBUTE,
                  "the attribute %s is %" PRId64 ", which is no element type", name,
                  attribute->ints[0]);
    return dtype_from_onnx(attribute->ints[0]);
}

struct ints attr_ints(struct op_parse *parse, const char *name)
{
    const struct attribute *list = attr_find(parse, name, ATTRIBUTE_INTS);
    return list ? (struct ints){ list->ints, list->count, true } : (struct ints){ 0 };
}

struct floats attr_floats(struct op_parse *parse, const char *name)
{
    const struct attribute *list = attr_find(parse, name, ATTRIBUTE_FLOATS);
    return list ? (struct floats){ list->floats, list->count, true } : (struct floats){ 0 };
}

struct strings attr_strings(struct op_parse *parse, const char *name)
{
    const struct attribute *list = attr_find(parse, name, ATTRIBUTE_STRINGS);
    return list ? (struct strings){ list->strings, list->count, true } : (struct strings){ 0 };
}

const struct value *attr_tensor(struct op_parse *parse, const char *name)
{
    const struct attribute *attribute = attr_find(parse, name, ATTRIBUTE_TENSOR);
    if (!attribute)
        return NULL;
    const struct value *tensor =
        value_lend(parse->arena, stored_load(attribute->tensor, NULL, parse->error), parse->error);
    if (!tensor)
        error_prefix(parse->error, "the attribute %s: ", name);
    else
        tensor->buffer->is_weight = true;
    return tensor;
}

const struct graph *attr_graph(struct op_parse *parse, const char *name)
{
    const struct attribute *attribute =
        attr_require(parse, name) ? attr_find(parse, name, ATTRIBUTE_GRAPH) : NULL;
    return attribute ? attribute->graph : NULL;
}
