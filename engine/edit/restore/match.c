/* Which tensors of a quantised model and of its float twin are the same. */
#include <string.h>

#include "engine/edit/restore/plan.h"

bool restore_plan_init(struct restore_plan *plan, const struct facts *quantized,
                       const struct facts *twin, struct arena *arena)
{
    *plan = (struct restore_plan){
        .to_float = ARENA_NEW(arena, const struct edge *, quantized->program->model->edges.count),
        .to_quantized = ARENA_NEW(arena, const struct edge *, twin->program->model->edges.count),
    };
    return plan->to_float && plan->to_quantized &&
           coding_init(&plan->quantized, quantized, arena) && coding_init(&plan->twin, twin, arena);
}

static bool may_match(const struct restore_plan *plan, const struct edge *quantized,
                      const struct edge *twin)
{
    const struct fact *a = &plan->quantized.facts->of[quantized->id],
                      *b = &plan->twin.facts->of[twin->id];
    enum dtype dtype = coding_real_type(&plan->quantized, quantized);
    return !plan->quantized.of[quantized->id].is_fixed && !plan->twin.of[twin->id].is_fixed &&
           (a->rank < 0 || b->rank < 0 || a->rank == b->rank) &&
           (!dtype || !b->dtype || dtype == b->dtype ||
            (dtype_is_float(dtype) && dtype_is_float(b->dtype)));
}

void restore_plan_match(struct restore_plan *plan, const struct edge *quantized,
                        const struct edge *twin)
{
    quantized = coding_source(&plan->quantized, quantized);
    if (plan->to_quantized[twin->id] || !may_match(plan, quantized, twin))
        return;
    plan->to_quantized[twin->id] = quantized;
    if (!plan->to_float[quantized->id])
        plan->to_float[quantized->id] = twin;
}

/* The branches of an If may use the same names, so the graph must be in the same place too. */
static bool same_place(const struct graph *a, const struct graph *b)
{
    if (!a->owner || !b->owner)
        return !a->owner && !b->owner;
    return a->attribute && b->attribute && strcmp(a->attribute, b->attribute) == 0 &&
           strcmp(a->name, b->name) == 0 && same_place(a->owner->graph, b->owner->graph);
}

static const struct edge *find_named(const struct graph *graph, const char *name)
{
    static const char *const suffixes[] = { "_quantized", "_QuantizeLinear_Input" };
    const struct edge *found = table_get(&graph->by_name, name);
    for (size_t i = 0; !found && i < COUNT_OF(suffixes); i++) {
        if (!text_ends_with(name, suffixes[i]))
            continue;
        int length = (int)(strlen(name) - strlen(suffixes[i]));
        found = table_get(&graph->by_name, label_printf("%.*s", length, name).text);
    }
    return found;
}

/* From the end, since the later of two names has what a quantiser folded into the node. */
void restore_plan_match_names(struct restore_plan *plan)
{
    const struct model *model = plan->quantized.facts->program->model,
                       *twin = plan->twin.facts->program->model;
    for (size_t i = 0; i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i];
        for (size_t j = 0; j < twin->graphs.count; j++) {
            for (int k = same_place(graph, twin->graphs.items[j]) ? graph->edge_count : 0; k--;) {
                const struct edge *named = find_named(twin->graphs.items[j], graph->edges[k]->name);
                if (named)
                    restore_plan_match(plan, graph->edges[k], named);
            }
        }
    }
}

const struct edge *restore_plan_operand(const struct restore_plan *plan, const struct node *node,
                                        const struct edge *twin)
{
    const struct edge *edge = plan->to_quantized[twin->id];
    const struct node *reader = edge ? node_within(node, edge->graph) : NULL;
    return reader && (!edge->producer || edge->producer->schedule_index < reader->schedule_index)
               ? edge
               : NULL;
}

const struct node *restore_plan_folded_clamp(const struct restore_plan *plan,
                                             const struct edge *edge)
{
    const struct edge *twin = plan->to_float[edge->id];
    const struct node *clamp = twin ? twin->producer : NULL;
    if (!program_has(plan->twin.facts->program, clamp, TRAIT_CLAMPS) ||
        !coding_is_calibrated(&plan->quantized, edge) ||
        (edge->producer && node_same_operator(edge->producer, clamp)))
        return NULL;
    for (int i = 1; i < clamp->input_count; i++)
        if (clamp->inputs[i] && !plan->twin.of[clamp->inputs[i]->id].is_fixed)
            return NULL;
    return clamp;
}

bool restore_plan_reads(const struct restore_plan *plan, const struct quantized_node *node,
                        const struct edge *head)
{
    const struct coding *coding = &plan->quantized;
    for (int i = 0; i < node->node->input_count; i++)
        if (node->node->inputs[i] && coding->of[node->node->inputs[i]->id].head == head)
            return !coding->of[head->id].is_fixed && coding_is_calibrated(coding, head);
    return false;
}

static bool feeds(const struct restore_plan *plan, const struct quantized_node *from,
                  const struct quantized_node *to)
{
    for (int i = 0; i < from->node->output_count; i++)
        if (from->results[i] &&
            restore_plan_reads(plan, to, plan->quantized.of[from->results[i]->id].head))
            return true;
    return false;
}

bool restore_plan_are_neighbours(const struct restore_plan *plan, const struct quantized_node *a,
                                 const struct quantized_node *b)
{
    for (int i = 0; i < a->node->input_count; i++)
        if (a->node->inputs[i] &&
            restore_plan_reads(plan, b, plan->quantized.of[a->node->inputs[i]->id].head))
            return true;
    return feeds(plan, a, b) || feeds(plan, b, a);
}
