#include "engine/analysis/diff/verdict.h"

#include <inttypes.h>
#include <stdlib.h>

bool diff_init(struct diff *diff, const struct model *model, const char *other,
               struct tolerance asked, struct arena *arena, struct error *error)
{
    const struct graph *graph = model->graph;
    *diff = (struct diff){ .other = other,
                           .iteration = -1,
                           .outputs = ARENA_NEW(arena, struct diff_output, graph->output_count),
                           .output_places = ARENA_NEW(arena, int, model->edges.count),
                           .passes = 1,
                           .changes.arena = arena,
                           .asked = asked,
                           .passing = asked };
    if (!diff->outputs || !diff->output_places)
        return error_no_memory(error);
    diff->output_count = graph->output_count;
    for (int i = graph->output_count; i-- > 0;) {
        int *place = &diff->output_places[graph->outputs[i]->id];
        diff->outputs[i] = (struct diff_output){ .edge = graph->outputs[i], .again = *place };
        *place = i + 1;
    }
    return true;
}

void diff_free(struct diff *diff)
{
    free(diff->rows.items);
    free(diff->changes.list.items);
}

static void count_choices(struct top_one *top, const struct edge *edge, const struct value *ours,
                          const struct value *other)
{
    if (!value_is_real(ours) || !value_is_real(other) || !shape_equal(&ours->shape, &other->shape))
        return;
    bool scores = dtype_is_float(ours->dtype);
    int64_t length = scores && ours->shape.rank ? ours->shape.dims[ours->shape.rank - 1] : 1;
    for (int64_t at = 0; at < ours->count && length > scores; at += length) {
        top->edge = edge;
        top->count++;
        top->agreeing +=
            scores ? metrics_largest_at(ours, at, length) == metrics_largest_at(other, at, length)
                   : tensor_i64(ours, at) == tensor_i64(other, at);
    }
}

void diff_add_output(struct diff *diff, const struct facts *facts, const struct edge *edge,
                     const struct value *ours, const struct value *other, bool over)
{
    for (int place = diff->output_places[edge->id]; place; place = diff->outputs[place - 1].again) {
        struct diff_output *output = &diff->outputs[place - 1];
        metrics_add(&output->metrics, ours, other, metrics_scores_of(facts, edge));
        output->over |= over;
        if (place == 1)
            count_choices(&diff->top_one, edge, ours, other);
    }
}

const char *diff_describe(struct arena *arena, const struct edge *edge,
                          const struct comparison *comparison)
{
    if (comparison->mismatch.text[0])
        return arena_printf(arena, "%s: %s", edge->name, comparison->mismatch.text);
    return arena_printf(arena, "%s: %" PRId64 " of %s %s; the worst, %s, is %s here and %s there",
                        edge->name, comparison->over,
                        label_plural(comparison->count, "element").text,
                        comparison->over == 1 ? "differs" : "differ", comparison->worst_at.text,
                        comparison->worst_expected.text, comparison->worst_actual.text);
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = { [VERDICT_AGREES] = "agrees",
                                         [VERDICT_DIFFERS] = "differs",
                                         [VERDICT_DRIFTS] = "drifts",
                                         [VERDICT_FAILS] = "fails" };
    return names[verdict];
}

const char *cause_kind_name(enum cause_kind kind)
{
    static const char *const names[] = {
        [CAUSE_OPTIMIZER] = "optimizer",
        [CAUSE_KERNEL] = "kernel",
        [CAUSE_MISSING_KERNEL] = "missing-kernel",
        [CAUSE_PRECISION] = "precision",
        [CAUSE_MODEL] = "model",
        [CAUSE_CRASH] = "crash",
    };
    return names[kind];
}
