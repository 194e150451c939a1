#include "engine/model/attribute_text.h"

#include <inttypes.h>

#include "engine/report/value_text.h"

enum { MOST_ITEMS = 8 };

static struct label label_item(const struct attribute *attribute, int64_t index)
{
    if (attribute->kind == ATTRIBUTE_INT || attribute->kind == ATTRIBUTE_INTS)
        return label_printf("%" PRId64, attribute->ints[index]);
    if (attribute->kind == ATTRIBUTE_FLOAT || attribute->kind == ATTRIBUTE_FLOATS)
        return label_exact(attribute->floats[index], DTYPE_F32);
    return label_printf("%s", attribute->strings[index].bytes);
}

static struct label label_tensor(const struct stored_tensor *stored)
{
    struct label label =
        label_printf("%s%s", dtype_table[stored->dtype].brief, label_shape(&stored->shape).text);
    bool spelt = !stored->file && stored->proto && stored_count(stored) <= MOST_ITEMS;
    struct value *tensor = spelt ? stored_load(stored, NULL, &(struct error){ 0 }) : NULL;
    for (int64_t i = 0; tensor && i < tensor->count; i++)
        label = label_printf("%s%s%s", label.text, i ? "," : " ", label_element(tensor, i).text);
    value_release(tensor);
    return label;
}

struct label label_attribute(const struct attribute *attribute)
{
    struct label list = { "" };
    switch (attribute->kind) {
    case ATTRIBUTE_INT:
    case ATTRIBUTE_FLOAT:
    case ATTRIBUTE_STRING:
        return label_item(attribute, 0);
    case ATTRIBUTE_INTS:
    case ATTRIBUTE_FLOATS:
    case ATTRIBUTE_STRINGS:
        for (int64_t i = 0; i < attribute->count && i < MOST_ITEMS; i++)
            list =
                label_printf("%s%s%.20s", list.text, i ? "," : "", label_item(attribute, i).text);
        return attribute->count > MOST_ITEMS
                   ? label_printf("[%s,...] (%" PRId64 ")", list.text, attribute->count)
                   : label_printf("[%s]", list.text);
    case ATTRIBUTE_TENSOR:
        return label_tensor(attribute->tensor);
    case ATTRIBUTE_GRAPH:
        return label_printf("a graph of %s",
                            label_plural(attribute->graph->node_count, "node").text);
    case ATTRIBUTE_TYPE:
        return label_fact(attribute->type);
    default:
        return label_printf("(not shown)");
    }
}
