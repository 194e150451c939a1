#include "engine/analysis/diff/history.h"

#include <math.h>

#include "engine/kernels/array/statistics.h"

void history_add_type(struct history *history, enum dtype dtype)
{
    if (dtype_in(dtype, TYPES_FLOAT) &&
        dtype_table[dtype].epsilon > dtype_table[history->coarsest].epsilon)
        history->coarsest = dtype;
}

static void keep_earlier(struct sighting *kept, const struct sighting *offered)
{
    if (offered->edge && (!kept->edge || offered->step < kept->step))
        *kept = *offered;
}

void history_merge(struct history *history, const struct history *histories,
                   const struct edge *const *edges, int count)
{
    for (int i = 0; i < count; i++) {
        const struct history *before = &histories[edges[i]->id];
        const struct node *owner = edges[i]->graph->owner;
        if (edges[i]->kind == EDGE_INPUT && owner)
            history_merge(history, histories, owner->needs, owner->need_count);
        history_add_type(history, before->coarsest);
        history->unpaired = (int)max_i64(history->unpaired, before->unpaired);
        history->spans |= before->spans;
        history->quantizes |= before->quantizes;
        history->lost |= before->lost;
        history->random |= before->random;
        history->codes |= before->codes;
        history->step = fmax(history->step, before->step);
        history->tipped |= before->tipped;
        if (before->tip.step > history->tip.step)
            history->tip = before->tip;
        keep_earlier(&history->drawn, &before->drawn);
        keep_earlier(&history->resized, &before->resized);
        keep_earlier(&history->adopted, &before->adopted);
        keep_earlier(&history->drift, &before->drift);
    }
}

struct history history_of_node(const struct history *histories, const struct node *node)
{
    struct history history = { 0 };
    history_merge(&history, histories, node->needs, node->need_count);
    for (int i = 0; i < node->subgraph_count; i++)
        history_merge(&history, histories, node->subgraphs[i]->outputs,
                      node->subgraphs[i]->output_count);
    return history;
}

/* Of the codes that a node dequantises, by the largest of its scales. */
static bool find_step(struct history *history, const struct history *codes, struct runtime *runtime,
                      const struct completion *completion, struct error *error)
{
    const struct node *node = completion->node;
    history->step = 0;
    if (codes->step == 0 || node->input_count < 2 || !node->inputs[1])
        return true;
    struct value *scale = fetch_value(runtime, completion->graph_run, node->inputs[1], error);
    if (scale && value_is_real(scale) && scale->count) {
        struct statistics statistics = statistics_of(runtime->machine, scale);
        history->step = codes->step * fmax(fabs(statistics.min), fabs(statistics.max));
    }
    value_release(scale);
    return scale != NULL;
}

bool history_add_result(struct history *history, const struct history *histories,
                        struct runtime *runtime, const struct completion *completion,
                        const struct value *result, struct error *error)
{
    const struct node *node = completion->node;
    const struct op_def *def = runtime->program->ops[node->id].def;
    bool integers = dtype_is_integer(result->dtype);
    history->codes &= integers;
    if (integers && op_has(def, TRAITS_OF_QUANTIZATION)) {
        history->codes = history->quantizes = true;
        history->step = 1;
    } else if (op_has(def, TRAIT_DEQUANTIZES) && node->input_count && node->inputs[0]) {
        return find_step(history, &histories[node->inputs[0]->id], runtime, completion, error);
    } else if (!def || !(def->moves || op_has(def, TRAIT_PASSES_ON | TRAIT_CASTS | TRAIT_CLAMPS |
                                                       TRAIT_PICKS_EXTREMES))) {
        history->step = 0;
    }
    return true;
}

void history_end_span(struct history *history)
{
    history->unpaired = 0;
    history->spans = history->quantizes = history->lost = false;
    history->drawn = (struct sighting){ 0 };
}

/* The type's own covers one node. It grows with the nodes whose rounding adds up, to a limit. */
static struct tolerance tolerance_after(const struct history *history, enum dtype dtype, int nodes,
                                        double step)
{
    if (dtype_is_integer(dtype) || dtype == DTYPE_BOOL)
        return (struct tolerance){ .atol = step };
    struct tolerance tolerance = tolerance_for(history->coarsest ? history->coarsest : DTYPE_F32);
    tolerance.of_peak *= fmin(nodes, dtype_size(history->coarsest) == 2 ? 10 : 32);
    tolerance.atol += step;
    return tolerance;
}

struct tolerance history_own_tolerance(const struct history *history, enum dtype dtype,
                                       bool forgives_step)
{
    return tolerance_after(history, dtype, history->unpaired + 1,
                           forgives_step && history->quantizes ? history->step : 0);
}

struct tolerance history_total_tolerance(const struct history *history, enum dtype dtype,
                                         bool forgives_step)
{
    return tolerance_after(history, dtype, INT32_MAX, forgives_step ? history->step : 0);
}
