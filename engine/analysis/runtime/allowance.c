#include "engine/analysis/runtime/allowance.h"

/* A few steps of an 8-bit quantisation, as a share of a tensor's peak. */
#define SHARE_PER_ROUNDING 0.02
#define LARGEST_SHARE 0.5

const struct node *next_within(const struct model *model, const struct node *outer,
                               const struct node *node)
{
    size_t id = (size_t)node->id + 1;
    return id < model->nodes.count && node_within(model->nodes.items[id], outer->graph) == outer
               ? model->nodes.items[id]
               : NULL;
}

/* A Dropout draws nothing unless its third input says so. */
bool node_draws(const struct facts *facts, const struct node *node)
{
    const struct program *program = facts->program;
    for (const struct node *at = node; at; at = next_within(program->model, node, at)) {
        const struct op_def *def = program->ops[at->id].def;
        if (!def || !(def->flags & OP_RANDOM))
            continue;
        const struct value *trains =
            at->input_count > 2 ? facts->of[at->inputs[2]->id].value : NULL;
        if (!op_has(def, TRAIT_PASSES_ON) ||
            (at->input_count > 2 &&
             !(trains && value_is_real(trains) && trains->count && !tensor_i64(trains, 0))))
            return true;
    }
    return false;
}

/* A product with dequantised weights may become a kernel that quantises its other input. */
static bool rounds_to_codes(const struct program *program, const struct node *node)
{
    return program_has(program, node, TRAIT_QUANTIZES | TRAIT_QUANTIZED) ||
           (program_has(program, node, TRAIT_MATRIX_PRODUCT) && node->input_count > 1 &&
            node->inputs[1] && program_has(program, node->inputs[1]->producer, TRAIT_DEQUANTIZES));
}

/* The step of which every element is a multiple, or 0. It lasts while elements are only moved or
 * chosen among. */
static double find_grid(const struct allowances *allowances, const struct edge *edge)
{
    const struct program *program = allowances->runtime->program;
    const struct fact *facts = allowances->runtime->facts->of;
    const struct node *node = edge->producer;
    const struct history *history = &allowances->histories[edge->id];
    if (history->step == 0 || history->coarsest != DTYPE_F32 || facts[edge->id].dtype != DTYPE_F32)
        return 0;
    if (program_has(program, node, TRAIT_DEQUANTIZES)) {
        const struct fact *scale = &facts[node->inputs[1]->id];
        return scale->rank == 0 || (scale->value && scale->value->count == 1) ? history->step : 0;
    }
    if (program_has(program, node, TRAIT_CASTS | TRAIT_CLAMPS))
        return 0;
    for (int i = 0; i < node->need_count; i++)
        if (!dtype_is_integer(facts[node->needs[i]->id].dtype) &&
            allowances->grids[node->needs[i]->id] != history->step)
            return 0;
    return history->step;
}

static bool add_node(struct allowances *allowances, struct graph_run *graph_run,
                     const struct node *node, struct error *error)
{
    enum { ANY_LENGTH = 1000 }; /* of the chain of nodes in a loop or a call */
    struct runtime *runtime = allowances->runtime;
    const struct facts *facts = runtime->facts;
    struct history history = history_of_node(allowances->histories, node);
    int roundings = 0;
    for (int i = 0; i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        roundings = (int)max_i64(roundings, allowances->roundings[edge->id]);
        if (edge->producer && allowances->histories[edge->id].spans)
            history.unpaired =
                (int)max_i64(history.unpaired, allowances->histories[edge->id].unpaired + 1);
        history_add_type(&history, facts->of[edge->id].dtype);
    }
    for (const struct node *at = node; at; at = next_within(runtime->model, node, at)) {
        roundings += rounds_to_codes(runtime->program, at);
        for (int i = 0; i < at->output_count; i++)
            if (at->outputs[i])
                history_add_type(&history, facts->of[at->outputs[i]->id].dtype);
    }
    history_add_type(&history, timeline_latest(&runtime->timeline)->precision);
    history.unpaired += node->subgraph_count ? ANY_LENGTH : 0;
    history.random |= node_draws(facts, node);
    history.spans = true;
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (!edge)
            continue;
        allowances->histories[edge->id] = history;
        allowances->roundings[edge->id] = roundings;
        if (!history_add_result(&allowances->histories[edge->id], allowances->histories, runtime,
                                &(struct completion){ .node = node, .graph_run = graph_run },
                                &(struct value){ .dtype = facts->of[edge->id].dtype }, error))
            return false;
        allowances->grids[edge->id] = find_grid(allowances, edge);
    }
    return true;
}

bool allowances_find(struct allowances *allowances, struct graph_run *graph_run,
                     struct node_list nodes, struct arena *arena, struct error *error)
{
    size_t count = allowances->runtime->model->edges.count;
    allowances->histories = ARENA_NEW(arena, struct history, count);
    allowances->roundings = ARENA_NEW(arena, int, count);
    allowances->grids = ARENA_NEW(arena, double, count);
    bool ok = (allowances->histories && allowances->roundings && allowances->grids) ||
              error_no_memory(error);
    for (size_t i = 0; ok && i < nodes.count; i++)
        ok = add_node(allowances, graph_run, nodes.items[i], error);
    return ok;
}

bool allowances_get(const struct allowances *allowances, const struct edge *edge, enum dtype dtype,
                    struct tolerance *tolerance)
{
    struct history history = allowances->histories[edge->id];
    history_add_type(&history, dtype);
    *tolerance = history_own_tolerance(&history, dtype, true);
    int roundings = allowances->roundings[edge->id] - (history.step > 0); /* that one is allowed */
    if (allowances->lenient && roundings > 0 && (history.codes || dtype_is_float(dtype)))
        tolerance->of_peak += fmin(SHARE_PER_ROUNDING * roundings, LARGEST_SHARE);
    if (allowances->asked.given)
        *tolerance = allowances->asked;
    return !history.random;
}

double allowances_grid(const struct allowances *allowances, const struct edge *edge)
{
    return allowances->asked.given ? 0 : allowances->grids[edge->id];
}
