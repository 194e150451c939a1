#include "engine/ops/ignored.h"

#include <inttypes.h>
#include <string.h>

#include "engine/schema/explain.h"

/* Attributes of the schema that `parse` need not read, since they have no effect on values. */
static const struct {
    const char *op; /* NULL for any */
    const char *attribute;
} harmless[] = {
    /* Hints for speed, and notes on how the model was trained. */
    { NULL, "consumed_inputs" },
    { "LinearAttention", "chunk_size" },
    { NULL, "nodes_hitrates" },
    { NULL, "nodes_hitrates_as_tensor" },
    { "LinearClassifier", "multi_class" },

    /* Each element is computed in float64, and rounded once. */
    { "Range", "stash_type" },

    /* Any order is allowed, and ours is sorted. */
    { "TopK", "sorted" },

    /* The node's shapes or its number of outputs say the same. */
    { NULL, "broadcast" },
    { NULL, "output_sequence" },
    { "BatchNormalization", "is_test" },
    { "EmbedLayerNormalization", "mask_index_type" },

    /* These are read only with the mode, the inputs or the type that they apply to. */
    { "Resize", "antialias" },
    { "Resize", "cubic_coeff_a" },
    { "Resize", "exclude_outside" },
    { "Resize", "extrapolation_value" },
    { "Resize", "nearest_mode" },
    { "SplitToSequence", "keepdims" },
    { NULL, "default_float" },
    { NULL, "default_int64" },
    { NULL, "default_string" },
    { "Imputer", "replaced_value_float" },
    { "Imputer", "replaced_value_int64" },
};

static bool is_harmless(const struct node *node, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (strcmp(harmless[i].attribute, name) == 0 &&
            (!harmless[i].op || strcmp(harmless[i].op, node->op) == 0))
            return true;
    return false;
}

static bool is_in_schema(const struct node *node, const char *name)
{
    const struct schema *schema = schema_of(node);
    return schema && schema_attribute(schema, name);
}

bool op_ignores(const struct op *op, const struct attribute *attribute)
{
    const struct node *node = op->node;
    int64_t index = attribute - node->attributes;
    if (op->problem || node->is_call || (op->asked >> min_i64(index, 63) & 1))
        return false;
    return !is_in_schema(node, attribute->name) ||
           (attribute->count && !is_harmless(node, attribute->name));
}

/* The nodes of one operator that have one such attribute. */
struct offence {
    const struct op *first;
    const struct attribute *attribute;
    int64_t count;
    struct offence *next;
};

static void note_offence(const struct offence *offence, struct text *notes)
{
    const struct node *node = offence->first->node;
    const char *name = offence->attribute->name;
    struct text line = { 0 };
    text_printf(&line, "warning: the attribute %s of %s", name, label_node(node).text);
    if (offence->count > 1)
        text_printf(&line, " and %" PRId64 " more like it", offence->count - 1);
    text_add(&line, op_ignores(offence->first, offence->attribute) ? " is ignored"
                                                                   : " is used, but is not valid");
    if (schema_of(node) && !is_in_schema(node, name)) {
        struct error error;
        explain_unknown_attribute(node, name, &error);
        text_printf(&line, ". %s", error.message);
    }
    text_add_visible(notes, text_string(&line), line.length);
    text_add(notes, "\n");
    notes->failed |= line.failed;
    text_free(&line);
}

static bool offends(const struct op *op, const struct attribute *attribute)
{
    const struct schema *schema = op->problem ? NULL : schema_of(op->node);
    return op_ignores(op, attribute) || (schema && !schema_attribute(schema, attribute->name));
}

void program_note_ignored(const struct program *program, struct text *notes)
{
    struct arena arena = { 0 };
    struct table seen = { 0 };
    struct offence *first = NULL, **end = &first;
    for (const struct op *op = program->ops; op < program->ops + program->model->nodes.count;
         op++) {
        for (int i = 0; i < op->node->attribute_count && !arena.failed; i++) {
            const struct attribute *attribute = &op->node->attributes[i];
            const char *key = offends(op, attribute)
                                  ? arena_printf(&arena, "%s %s", op->node->op, attribute->name)
                                  : NULL;
            struct offence *offence = key ? table_get(&seen, key) : NULL;
            if (offence) {
                offence->count++;
            } else if (key && (*end = ARENA_NEW(&arena, struct offence, 1))) {
                **end = (struct offence){ op, attribute, 1, NULL };
                arena.failed |= !table_put(&seen, key, *end);
                end = &(*end)->next;
            }
        }
    }
    for (const struct offence *offence = first; offence; offence = offence->next)
        note_offence(offence, notes);
    notes->failed |= arena.failed;
    table_free(&seen);
    arena_free(&arena);
}
