/* Finds the quantised nodes, and for each the part of the twin between its inputs and results. */
#include "engine/edit/restore/plan.h"

#include "engine/model/weights.h"

enum {
    LONGEST_TAIL = 6,     /* nodes that scale an integer product and add its bias */
    LARGEST_REGION = 256, /* float nodes that one quantised node may stand for */
};

static const struct op_def *def_of(const struct coding *coding, const struct node *node)
{
    return coding->facts->program->ops[node->id].def;
}

static bool holds_codes(const struct coding *coding, const struct edge *edge)
{
    return edge && coding->of[edge->id].scale;
}

static bool is_rounded(const struct coding *coding, const struct edge *edge)
{
    return edge && !coding->of[edge->id].is_fixed &&
           (holds_codes(coding, edge) || coding_source(coding, edge) != edge);
}

/* Whether it computes on data, and is neither a constant nor a conversion. */
static bool is_candidate(const struct coding *coding, const struct node *node)
{
    const struct op_def *def = def_of(coding, node);
    bool computes = false;
    for (int i = 0; i < node->output_count; i++)
        computes |= node->outputs[i] && !coding->of[node->outputs[i]->id].is_fixed;
    return computes && def && !node->subgraph_count && !(def->flags & OP_SHAPE_ONLY) &&
           !coding_converts(coding, node);
}

/* Fills in all that needs no twin, and tells whether the node is quantised. */
static bool describe(const struct coding *coding, struct quantized_node *found)
{
    const struct node *node = found->node;
    bool on_codes = op_has(def_of(coding, node), TRAIT_QUANTIZED);
    bool has_fixed_codes = false, reads_rounded = false, reads_floats = false,
         is_rounded_after = false;
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        on_codes |= holds_codes(coding, edge);
        is_rounded_after |=
            edge && coding_is_calibrated(coding, edge) && coding->of[edge->id].head == edge;
    }
    for (int i = 0; i < node->input_count; i++) {
        const struct edge *edge = node->inputs[i];
        if (!edge)
            continue;
        const struct fact *fact = &coding->facts->of[edge->id];
        bool fixed = coding->of[edge->id].is_fixed;
        on_codes |= holds_codes(coding, edge);
        has_fixed_codes |= fixed && fact->rank && dtype_holds_codes(fact->dtype);
        found->has_weights |= coding->of[edge->id].is_dequantized;
        reads_rounded |= is_rounded(coding, edge);
        reads_floats |= !fixed && dtype_is_float(fact->dtype);
    }
    found->has_weights |= on_codes && has_fixed_codes;
    found->has_activations = reads_rounded || (reads_floats && is_rounded_after);
    found->is_replaced = on_codes || found->has_weights;
    return found->is_replaced || (reads_rounded && is_rounded_after);
}

static bool is_quantized(const struct coding *coding, const struct node *node)
{
    return is_candidate(coding, node) && describe(coding, &(struct quantized_node){ .node = node });
}

/* The first tensor from `edge` on that the twin has too, or NULL. */
static const struct edge *find_result(const struct restore_plan *plan, const struct edge *edge)
{
    const struct coding *coding = &plan->quantized;
    for (int i = 0; edge && i < LONGEST_TAIL && !plan->to_float[edge->id]; i++) {
        const struct node *reader = edge->reader_count == 1 ? edge->readers[0] : NULL;
        bool goes_on = reader && !edge->is_output && reader->output_count == 1 &&
                       is_candidate(coding, reader) && !is_quantized(coding, reader);
        edge = goes_on ? reader->outputs[0] : NULL;
    }
    return edge && plan->to_float[edge->id] && plan->to_float[edge->id]->producer ? edge : NULL;
}

/* A walk back from a result's match, which ends at the matches of what the node can read. */
struct region {
    const struct restore_plan *plan;
    struct quantized_node *found;
    int *seen; /* by the twin's node id: the mark of the last walk that came by */
    int mark, size;
    int products; /* and convolutions */
    double best_rank;
};

/* The node with our operator is the main one, or else that with the largest weight. */
static void offer_as_main(struct region *region, const struct node *node)
{
    const struct coding *twin = &region->plan->twin;
    double rank = op_has(def_of(twin, node), TRAIT_CLAMPS) ? 0 : 1;
    for (int i = 0; rank && i < node->input_count; i++)
        if (node->inputs[i] && twin->of[node->inputs[i]->id].is_fixed &&
            facts_bytes(twin->facts, node->inputs[i]) > rank)
            rank = facts_bytes(twin->facts, node->inputs[i]);
    rank = node_same_operator(node, region->found->node) ? (double)INT64_MAX : rank;
    if (!region->found->float_node || rank >= region->best_rank) {
        region->found->float_node = node;
        region->best_rank = rank;
    }
}

static bool walk_region(struct region *region, const struct edge *edge, bool is_result)
{
    const struct restore_plan *plan = region->plan;
    const struct node *node = edge->producer;
    if (edge->weight)
        return edge->weight->proto != NULL;
    if (!is_result && restore_plan_operand(plan, region->found->node, edge))
        return true;
    if (!node || node->subgraph_count)
        return false;
    if (region->seen[node->id] == region->mark)
        return true;
    region->seen[node->id] = region->mark;
    if (++region->size > LARGEST_REGION)
        return false;
    if (!plan->twin.of[edge->id].is_fixed)
        offer_as_main(region, node);
    region->products +=
        op_has(def_of(&plan->twin, node), TRAIT_MATRIX_PRODUCT | TRAIT_ABSORBS_NORM);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && !walk_region(region, node->inputs[i], false))
            return false;
    return true;
}

static bool match_node(struct region *region)
{
    struct quantized_node *found = region->found;
    const struct node *node = found->node;
    for (const struct graph *graph = node->graph; graph->owner; graph = graph->owner->graph)
        if (graph->owner->is_call)
            return false; /* all calls of a function share its nodes */
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (!edge || (!edge->reader_count && !edge->is_output))
            continue;
        const struct edge *result = find_result(region->plan, edge);
        if (!result || !walk_region(region, region->plan->to_float[result->id], true))
            return false;
        found->results[i] = found->is_replaced ? result : edge;
    }
    return found->float_node != NULL;
}

static double count_of(const struct coding *coding, const struct edge *edge)
{
    enum dtype dtype = coding->facts->of[edge->id].dtype;
    return dtype ? facts_bytes(coding->facts, edge) / (double)dtype_size(dtype) : 0;
}

/* The codes among a node's constants that are as many as the weight's elements, or NULL. Other
 * codes are zero points, which are as many as the scales. */
static const struct edge *find_weight_codes(const struct restore_plan *plan,
                                            const struct node *node, const struct edge *weight,
                                            bool *has_many_scales)
{
    const struct coding *coding = &plan->quantized;
    const struct edge *codes = NULL;
    for (int i = 0; i < node->input_count; i++) {
        const struct edge *edge = node->inputs[i];
        if (!edge || !coding->of[edge->id].is_fixed)
            continue;
        const struct fact *fact = &coding->facts->of[edge->id];
        bool fits = fact->rank == plan->twin.facts->of[weight->id].rank &&
                    count_of(coding, edge) == count_of(&plan->twin, weight);
        if (fits && coding_converts(coding, edge->producer) && edge->producer->input_count > 1 &&
            edge->producer->inputs[1]) {
            *has_many_scales = count_of(coding, edge->producer->inputs[1]) != 1;
            return edge->producer->inputs[0];
        }
        if (dtype_holds_codes(fact->dtype) && fits && !codes)
            codes = edge;
        else if (dtype_holds_codes(fact->dtype))
            *has_many_scales |= count_of(coding, edge) != 1;
    }
    return codes;
}

static int channel_axis_of(const struct coding *twin, const struct node *node)
{
    const struct fact *weight = &twin->facts->of[node->inputs[1]->id];
    const struct attribute *transposes = node_attribute(node, "transB");
    if (weight->rank == 2 || op_has(def_of(twin, node), TRAIT_MATRIX_PRODUCT))
        return transposes && transposes->kind == ATTRIBUTE_INT && transposes->ints[0]
                   ? 0
                   : weight->rank - 1;
    return 0;
}

static void describe_weight(const struct restore_plan *plan, struct quantized_node *found)
{
    const struct node *node = found->node, *main = found->float_node;
    const struct edge *weight = main->input_count > 1 ? main->inputs[1] : NULL;
    if (!found->has_weights || !weight || !plan->twin.of[weight->id].is_fixed)
        return;
    bool has_many_scales = false;
    const struct edge *codes = find_weight_codes(plan, node, weight, &has_many_scales);
    if (!codes)
        return; /* they are packed in blocks, and the node computes in float */
    found->weight_type = plan->quantized.facts->of[codes->id].dtype;
    found->rounds_input = op_has(def_of(&plan->quantized, node), TRAIT_QUANTIZED) &&
                          node->inputs[0] &&
                          plan->quantized.facts->of[node->inputs[0]->id].dtype == DTYPE_F32;
    found->has_activations |= found->rounds_input;
    if (!has_many_scales && edge_weight(weight) && edge_weight(weight)->shape.rank > 1 &&
        dtype_in(found->weight_type, TYPES_INTEGER) &&
        op_has(def_of(&plan->twin, main), TRAIT_MATRIX_PRODUCT | TRAIT_ABSORBS_NORM)) {
        found->per_tensor_weight = weight;
        found->channel_axis = channel_axis_of(&plan->twin, main);
    }
}

/* A Relu or a Clip of the twin that has no match was folded into the range of a quantisation. */
static void match_folded_clamps(struct restore_plan *plan)
{
    const struct model *model = plan->quantized.facts->program->model;
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *twin = plan->to_float[i];
        const struct node *reader = twin && twin->reader_count == 1 ? twin->readers[0] : NULL;
        if (!program_has(plan->twin.facts->program, reader, TRAIT_CLAMPS) || twin->is_output ||
            !reader->output_count || !reader->outputs[0] ||
            plan->to_quantized[reader->outputs[0]->id])
            continue;
        plan->to_float[i] = reader->outputs[0];
        if (restore_plan_folded_clamp(plan, model->edges.items[i]))
            plan->to_quantized[reader->outputs[0]->id] = model->edges.items[i];
        else
            plan->to_float[i] = twin;
    }
}

/* By edge id: a quantised node reads the tensor, and so answers for its rounding. */
static bool *find_claimed(const struct coding *coding, struct arena *arena)
{
    const struct model *model = coding->facts->program->model;
    bool *claimed = ARENA_NEW(arena, bool, model->edges.count);
    for (size_t i = 0; claimed && i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        for (int j = is_quantized(coding, node) ? node->input_count : 0; j--;)
            if (node->inputs[j])
                claimed[coding->of[node->inputs[j]->id].head->id] = true;
    }
    return claimed;
}

/* Rounding that no quantised node reads counts for the node that makes the tensor or, for an input
 * of the model, for those that read it. */
static bool has_unclaimed_rounding(const struct coding *coding, const struct node *node,
                                   const bool *claimed)
{
    bool has = false;
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        has |= edge && coding->of[edge->id].head == edge && !claimed[edge->id] &&
               coding_is_calibrated(coding, edge);
    }
    for (int i = 0; i < node->input_count; i++) {
        const struct edge *head = node->inputs[i] ? coding->of[node->inputs[i]->id].head : NULL;
        has |= is_rounded(coding, node->inputs[i]) && !head->producer && !claimed[head->id];
    }
    return has;
}

bool restore_plan_complete(struct restore_plan *plan, struct arena *arena)
{
    const struct coding *coding = &plan->quantized;
    const struct model *model = coding->facts->program->model;
    const bool *claimed = find_claimed(coding, arena);
    int *seen = ARENA_NEW(arena, int, plan->twin.facts->program->model->nodes.count);
    plan->nodes = ARENA_NEW(arena, struct quantized_node, model->nodes.count);
    plan->unmatched = ARENA_NEW(arena, const struct node *, model->nodes.count);
    match_folded_clamps(plan);
    for (size_t i = 0; !arena->failed && i < model->nodes.count; i++) {
        struct quantized_node found = { .node = model->nodes.items[i] };
        if (!is_candidate(coding, found.node) ||
            !(describe(coding, &found) || has_unclaimed_rounding(coding, found.node, claimed)))
            continue;
        found.has_activations |= !found.has_weights;
        if (!(found.results = ARENA_NEW(arena, const struct edge *, found.node->output_count)))
            break;
        struct region region = { plan, &found, seen, .mark = (int)i + 1 };
        if (match_node(&region)) {
            plan->widened_count += region.products > 1;
            describe_weight(plan, &found);
            plan->nodes[plan->count++] = found;
        } else {
            plan->unmatched[plan->unmatched_count++] = found.node;
        }
    }
    return !arena->failed;
}
