/* A batch norm that still trains has no repair, since its learnt statistics may be spoilt too. */
#include "engine/edit/repairs/repairs.h"
#include "engine/schema/schema.h"

static bool is_dropout(const struct facts *facts, const struct node *node, const struct edge *edge)
{
    (void)edge;
    return program_has(facts->program, node, TRAIT_PASSES_ON);
}

static void turn_off(struct edit *edit, const struct node *node, const struct edge *edge)
{
    enum { TRAINING_MODE = 2 };
    (void)edge;
    Onnx__NodeProto *proto = edit_node(edit, node);
    if (schema_attribute(schema_of(node), "is_test"))
        edit_set_int(edit, proto, "is_test", 1);
    else if (proto->n_input > TRAINING_MODE)
        proto->n_input = *proto->input[TRAINING_MODE - 1] ? TRAINING_MODE : 1;
}

const struct repair repair_dropout = {
    .does = "turn the Dropout off", .applies = is_dropout, .make = turn_off, .changes_outputs = true
};
