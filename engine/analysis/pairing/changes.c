#include "engine/analysis/pairing/changes.h"

#include <math.h>
#include <string.h>

#include "engine/analysis/compare.h"
#include "engine/model/attribute_text.h"
#include "engine/report/value_text.h"

static bool add(struct changes *changes, struct difference difference, struct label message)
{
    difference.message = arena_string(changes->arena, message.text, strlen(message.text));
    return difference.message && VECTOR_PUSH(&changes->list, difference);
}

static bool same_tensor(const struct stored_tensor *a, const struct stored_tensor *b)
{
    struct error error;
    struct value *x = stored_load(a, NULL, &error), *y = stored_load(b, NULL, &error);
    bool same = x && y && compare_values(x, y, (struct tolerance){ .given = true }).agrees;
    value_release(x);
    value_release(y);
    return same;
}

/* Graphs are paired, and not compared here. */
static bool same_attribute(const struct attribute *a, const struct attribute *b)
{
    if (!a || !b || a->kind != b->kind || a->count != b->count)
        return false;
    bool same = a->kind != ATTRIBUTE_TENSOR || same_tensor(a->tensor, b->tensor);
    for (int64_t i = 0; same && i < a->count; i++) {
        if (a->kind == ATTRIBUTE_FLOAT || a->kind == ATTRIBUTE_FLOATS)
            same = a->floats[i] == b->floats[i] || (isnan(a->floats[i]) && isnan(b->floats[i]));
        else if (a->kind == ATTRIBUTE_INT || a->kind == ATTRIBUTE_INTS)
            same = a->ints[i] == b->ints[i];
        else if (a->kind == ATTRIBUTE_STRING || a->kind == ATTRIBUTE_STRINGS)
            same = a->strings[i].length == b->strings[i].length &&
                   memcmp(a->strings[i].bytes, b->strings[i].bytes, a->strings[i].length) == 0;
    }
    return same;
}

bool changes_same_attributes(const struct node *a, const struct node *b)
{
    bool same = a->attribute_count == b->attribute_count;
    for (int i = 0; same && i < a->attribute_count; i++)
        same = same_attribute(&a->attributes[i], node_attribute(b, a->attributes[i].name));
    return same;
}

static struct label attribute_or_default(const struct facts *facts, const struct node *node,
                                         const char *name)
{
    const struct attribute *attribute = node_attribute(node, name);
    if (attribute)
        return label_attribute(attribute);
    struct arena arena = { 0 };
    const struct op_default *used = program_defaults(facts->program, node, &arena);
    while (used && strcmp(used->name, name) != 0)
        used = used->next;
    struct label text = label_printf("%s", used ? used->text : "not set");
    arena_free(&arena);
    return text;
}

static bool add_attributes(struct changes *changes, const struct facts *ours,
                           const struct node *node, const struct facts *other,
                           const struct node *match)
{
    for (int i = 0; i < node->attribute_count + match->attribute_count; i++) {
        bool own = i < node->attribute_count;
        const char *name =
            own ? node->attributes[i].name : match->attributes[i - node->attribute_count].name;
        const struct attribute *a = node_attribute(node, name), *b = node_attribute(match, name);
        if ((!own && a) || same_attribute(a, b))
            continue;
        struct label here = attribute_or_default(ours, node, name);
        struct label there = attribute_or_default(other, match, name);
        if (((a && b) || strcmp(here.text, there.text) != 0) &&
            !add(changes, (struct difference){ DIFFERENCE_ATTRIBUTE, node, match, name, NULL },
                 label_printf("%s is %s here and %s there", name, here.text, there.text)))
            return false;
    }
    return true;
}

static bool add_node(struct changes *changes, const struct facts *ours, const struct node *node,
                     const struct facts *other, const struct node *match)
{
    if (!match)
        return add(changes, (struct difference){ .kind = DIFFERENCE_REMOVED, .node = node },
                   label_printf("only here"));
    if (node_same_operator(node, match))
        return add_attributes(changes, ours, node, other, match);
    return add(changes, (struct difference){ DIFFERENCE_OPERATOR, node, match, NULL, NULL },
               label_printf("%s there", match->op));
}

bool changes_add_nodes(struct changes *changes, const struct pairing *pairing,
                       const struct facts *ours, const struct facts *other, struct error *error)
{
    const struct model *model = ours->program->model;
    bool ok = true;
    for (size_t i = 0; ok && i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i], *match = pairing->graphs[i];
        for (int j = 0; ok && match && j < graph->node_count; j++) {
            const struct node *node = &graph->nodes[j];
            ok = !ours->varies[node->id] ||
                 add_node(changes, ours, node, other, pairing->nodes[node->id]);
        }
        for (int j = 0; ok && match && j < match->node_count; j++) {
            const struct node *node = &match->nodes[j];
            ok = !other->varies[node->id] || pairing->other_nodes[node->id] ||
                 add(changes, (struct difference){ .kind = DIFFERENCE_ADDED, .other_node = node },
                     label_printf("only there"));
        }
    }
    return ok || error_no_memory(error);
}

bool changes_add_weight(struct changes *changes, const struct node *node,
                        const struct node *other_node, const struct edge *edge,
                        const struct value *ours, const struct value *other, struct error *error)
{
    /* Folding a normalisation into a weight rounds differently from one exporter to the next. */
    double step = fmax(dtype_table[ours->dtype].epsilon, dtype_table[other->dtype].epsilon);
    bool retyped = ours->dtype != other->dtype;
    struct tolerance rounding = { step, retyped && step ? 1e-7 : 0, retyped ? 0 : 4 * step, true };
    struct comparison comparison = compare_across(other, ours, rounding, false);
    if (comparison.agrees)
        return true;
    struct label how = comparison.mismatch;
    if (dtype_is_float(ours->dtype) != dtype_is_float(other->dtype))
        how = label_printf("it is %s here and %s there", label_value(ours).text,
                           label_value(other).text);
    else if (!how.text[0] && (comparison.over == 1 || isnan(comparison.sqnr_db)))
        how = label_printf("%s%s%s here and %s there",
                           ours->count > 1 ? comparison.worst_at.text : "",
                           ours->count > 1 ? " is " : "it is ", comparison.worst_expected.text,
                           comparison.worst_actual.text);
    else if (!how.text[0])
        how = label_printf("it differs by %s%%",
                           label_real(100 * pow(10, -comparison.sqnr_db / 20), 2).text);
    return add(changes,
               (struct difference){ DIFFERENCE_WEIGHT, node, other_node, edge->name, NULL },
               label_printf("the %s \"%.100s\": %s", edge->weight ? "weight" : "constant",
                            edge->name, how.text)) ||
           error_no_memory(error);
}
