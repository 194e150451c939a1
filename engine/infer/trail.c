#include "engine/infer/trail.h"

enum { MOST_CHANGES = 8 };

const struct origin *trail_start(const struct facts *facts, const struct edge *edge, int axis)
{
    const struct fact *fact = &facts->of[edge->id];
    const struct origin *origin = axis < fact->rank ? fact->dims[axis].origin : NULL;
    return origin ? origin->start : NULL;
}

bool trail_changes(const struct facts *facts, const struct origin *at)
{
    struct dim now = facts_dim_at(facts, at), before = facts_dim_at(facts, at->from);
    return at->edge->producer && !dim_same(now, before) &&
           !(dim_is_unknown(now) && dim_is_unknown(before));
}

static const struct edge *input_holding(const struct facts *facts, const struct node *node,
                                        uint32_t inputs, int64_t size)
{
    for (int i = 0; i < node->input_count; i++) {
        const struct value *value = node->inputs[i] ? facts->of[node->inputs[i]->id].value : NULL;
        if (!value || !input_in(i, inputs) || !value_is_real(value) ||
            !dtype_in(value->dtype, TYPES_INDEX))
            continue;
        for (int64_t j = 0; j < value->count; j++)
            if (tensor_i64(value, j) == size)
                return node->inputs[i];
    }
    return NULL;
}

static uint32_t moved_inputs(const struct facts *facts, const struct node *node)
{
    const struct op_def *def = facts->program->ops[node->id].def;
    return def ? def->moves : 0;
}

const struct edge *trail_constant(const struct facts *facts, const struct origin *start)
{
    const struct node *node = start->edge->producer;
    struct dim dim = facts_dim_at(facts, start);
    if (!node || !dim_known(dim))
        return NULL;
    /* What a node moves gives its elements, and the rest gives its axes. */
    uint32_t moved = moved_inputs(facts, node);
    const struct edge *found = input_holding(facts, node,
                                             !moved              ? INPUTS_ALL
                                             : start->is_element ? moved
                                                                 : ~moved,
                                             dim.size);
    for (const struct edge *edge = found; edge && edge->producer;) {
        edge = input_holding(facts, edge->producer, moved_inputs(facts, edge->producer), dim.size);
        found = edge ? edge : found;
    }
    return found;
}

const struct edge *trail_rank_lost(const struct facts *facts, const struct edge *edge)
{
    /* It goes only to earlier nodes, since a broken graph may have a cycle. */
    for (const struct node *node; (node = edge->producer) && !facts->problems[node->id];) {
        const struct edge *vague = NULL;
        for (int i = node->input_count - 1; i >= 0; i--)
            if (node->inputs[i] && facts->of[node->inputs[i]->id].rank == RANK_UNKNOWN)
                vague = node->inputs[i];
        if (!vague || (vague->graph == node->graph && vague->producer &&
                       vague->producer->schedule_index >= node->schedule_index))
            break;
        edge = vague;
    }
    return edge;
}

static void describe_start(const struct facts *facts, const struct origin *start, struct text *text)
{
    const struct edge *edge = start->edge;
    struct dim dim = facts_dim_at(facts, start);
    if (edge->producer) {
        bool open = !dim_known(dim) && !dim_text(dim);
        text_printf(text, "%s %s by %s %s", open ? "a size" : label_dim(dim).text,
                    open ? "that is found at run time" : "as set",
                    label_node_id(edge->producer).text, edge->producer->op);
        return;
    }
    text_printf(text, "from %s%s axis %d", edge->weight ? "the weight " : "", edge->name,
                start->index);
    const struct fact *declared = edge->declared;
    const char *name =
        declared && start->index < declared->rank ? dim_text(declared->dims[start->index]) : NULL;
    if (name && dim_known(dim))
        text_printf(text, " (%s = %s)", name, label_dim(dim).text);
    else
        text_printf(text, " (%s)", label_dim(dim).text);
}

void trail_describe(const struct facts *facts, const struct edge *edge, int axis, struct text *text)
{
    const struct origin *start = trail_start(facts, edge, axis);
    if (!start)
        return;
    /* The trail runs backwards, and only the last few places where the size changed are told. */
    const struct origin *changes[MOST_CHANGES];
    int count = 0;
    for (const struct origin *at = facts->of[edge->id].dims[axis].origin; at->from; at = at->from)
        if (trail_changes(facts, at) && count++ < MOST_CHANGES)
            changes[count - 1] = at;

    describe_start(facts, start, text);
    text_add(text, count > MOST_CHANGES ? ", ..." : "");
    for (int i = (int)min_i64(count, MOST_CHANGES) - 1; i >= 0; i--) {
        const struct node *node = changes[i]->edge->producer;
        text_printf(text, ", %s after %s %s", label_dim(facts_dim_at(facts, changes[i])).text,
                    label_node_id(node).text, node->op);
    }
}
