/* One result of a node, beside the other side's: its own and total errors, and where they began. */
#include "engine/analysis/diff/differ.h"
#include "engine/kernels/array/statistics.h"

struct sighting differ_sight(const struct differ *differ, const struct edge *edge,
                             const struct comparison *comparison)
{
    return (struct sighting){ edge, differ->side->debugger->cursor.steps,
                              comparison ? diff_describe(differ->arena, edge, comparison) : NULL };
}

/* Between a float model and its quantised twin, the step is the very loss that is measured. */
static struct tolerance tolerance_of(const struct differ *differ, const struct result *result,
                                     bool own)
{
    if (differ->diff->asked.given)
        return differ->diff->asked;
    return (own ? history_own_tolerance : history_total_tolerance)(
        result->history, result->ours->dtype, !differ->side->quantized);
}

static void record(struct differ *differ, const struct edge *edge, struct diff_error *error,
                   const struct comparison *comparison, bool judged)
{
    bool fits = !comparison->mismatch.text[0];
    error->max_abs = fmax(error->max_abs, fits ? comparison->max_abs : NAN);
    error->cosine = fmin(error->cosine, comparison->cosine);
    error->sqnr_db = fmin(error->sqnr_db, comparison->sqnr_db);
    if (!judged)
        return;
    struct tolerance *passing = &differ->diff->passing;
    passing->of_peak = fmax(passing->of_peak, comparison->needed_of_peak);
    passing->atol = fmax(passing->atol, fits ? comparison->needed_atol : INFINITY);
    if (!comparison->agrees && !error->over_at) {
        error->over_at = differ->side->debugger->cursor.steps;
        error->detail = diff_describe(differ->arena, edge, comparison);
    }
}

static struct diff_row *row_for(struct differ *differ, const struct edge *edge)
{
    struct diff *diff = differ->diff;
    size_t *row = &differ->edges[edge->id].row;
    if (!*row && VECTOR_PUSH(&diff->rows, DIFF_ROW(edge, differ->side->names[edge->id])))
        *row = diff->rows.count;
    return *row ? &diff->rows.items[*row - 1] : NULL;
}

/* A constant that a precision has clamped matters only by what the nodes that read it make. */
static bool is_clamped(const struct differ *differ, const struct node *node)
{
    return differ->side->run_mode && program_has(differ->runtime->program, node, TRAIT_FILLS);
}

/* A float16 mask holds the lowest number, and a score added to it may make -Inf, which is as good.
 */
static bool adds_float16_mask(const struct differ *differ, const struct completion *completion)
{
    const struct node *node = completion->node;
    bool found = false;
    bool adds = program_has(differ->runtime->program, node, TRAIT_ADDS);
    for (int i = 0; adds && !found && i < node->need_count; i++) {
        struct value *value = fetch_value(differ->runtime, completion->graph_run, node->needs[i],
                                          &(struct error){ 0 });
        found = value && value_is_real(value) &&
                statistics_of(differ->runtime->machine, value).min == dtype_table[DTYPE_F16].lowest;
        value_release(value);
    }
    return found;
}

static struct comparison compare_total(const struct differ *differ, const struct result *result,
                                       const struct value *ours)
{
    struct tolerance tolerance = tolerance_of(differ, result, false);
    struct comparison total = compare_across(result->other, ours, tolerance, false);
    if (isinf(total.max_abs) && adds_float16_mask(differ, result->completion))
        total = compare_across(result->other, ours, tolerance, true);
    return total;
}

/* Whether the nodes inside it have been compared one by one. */
static bool is_compared_inside(const struct differ *differ, const struct node *node)
{
    bool covered = node->subgraph_count > 0;
    for (int i = 0; i < node->subgraph_count; i++)
        covered &= differ->side->kind->covers(differ->side, node->subgraphs[i]);
    return covered;
}

/* Where each node inside it is right, what their rounding has grown to is not its doing. In another
 * model, it may still take another branch or count, if nothing inside was seen to drift. */
static bool inherits_from_inside(const struct differ *differ, const struct history *history,
                                 const struct node *node)
{
    bool tipped = history->tip.edge && history->tip.edge->graph->depth > node->graph->depth;
    bool unseen = history->adopted.edge && differ->diff->narrowed;
    return is_compared_inside(differ, node) && !differ->has_fault &&
           (differ->side->run_mode || history->drift.edge || tipped || unseen);
}

/* Whether the node gives another result from the same inputs. */
static bool judge_own(struct differ *differ, const struct result *result, struct diff_row *row,
                      bool masked)
{
    const struct history *history = result->history;
    const struct node *node = result->completion->node;
    struct tolerance tolerance = tolerance_of(differ, result, true);
    struct comparison own;
    if (result->again)
        own = differ->other_is_wider
                  ? compare_across(result->again, result->ours, tolerance, masked)
                  : compare_across(result->other, result->again, tolerance, masked);
    else if (differ->has_fault || !replay_can_run(&differ->own, node))
        return false;
    else
        own = (struct comparison){ .mismatch =
                                       label_printf("the node fails on the other side's inputs"),
                                   .cosine = NAN,
                                   .sqnr_db = NAN };

    /* A draw has a shape to keep. */
    bool judged = history->drawn.edge
                      ? own.mismatch.text[0] && !history->spans && !node->subgraph_count
                      : !history->lost && !is_clamped(differ, node);
    if (inherits_from_inside(differ, history, node))
        judged = false;
    if (!row->own.over_at)
        differ->edges[result->edge->id].tolerance = tolerance;
    if (judged || (!history->drawn.edge && (own.agrees || is_clamped(differ, node))))
        record(differ, result->edge, &row->own, &own, judged);
    differ->has_fault |= judged && !own.agrees;
    return judged && !own.agrees;
}

static bool holds_whole_numbers(const struct value *value)
{
    bool whole = value_is_real(value);
    for (int64_t i = 0; whole && dtype_is_float(value->dtype) && i < value->count; i++)
        whole = tensor_f64(value, i) == floor(tensor_f64(value, i));
    return whole;
}

/* Notes where whole numbers began to differ, and which of those places changed a length. That is of
 * our own run, unless random draws have made it say nothing. */
static void trace_tips(struct differ *differ, const struct result *result,
                       const struct value *theirs)
{
    struct history *history = result->history;
    const struct value *ours = history->random ? result->in_step : result->ours;
    struct comparison exact = { .agrees = true };
    if (history->resized.edge)
        return;
    if (holds_whole_numbers(theirs) && holds_whole_numbers(ours))
        exact = compare_across(theirs, ours, (struct tolerance){ 0 }, false);
    if (!exact.agrees && !history->tipped && !history->codes)
        history->tip = differ_sight(differ, result->edge, &exact);
    history->tipped = !exact.agrees;
    if (ours->kind == VALUE_TENSOR && theirs->kind == VALUE_TENSOR &&
        !shape_equal(&ours->shape, &theirs->shape))
        history->resized = history->tip;
}

/* Notes where an inherited error first rose over its tolerance. True where we are to go on from
 * `theirs`, since its integers or its length are not ours. */
static bool trace_inherited(struct differ *differ, const struct result *result,
                            const struct value *theirs, const struct comparison *total)
{
    struct history *history = result->history;
    bool resized = total->mismatch.text[0];
    trace_tips(differ, result, theirs);

    /* Their integers may not suit our floats, as where they choose a piece of a spline. */
    if (history->adopted.edge && isinf(total->max_abs) && result->in_step != result->ours)
        return true;
    if (total->agrees)
        history->drift = (struct sighting){ 0 };
    else if (!history->drift.edge)
        history->drift = differ_sight(differ, result->edge, total);

    bool adopts =
        !result->edge->graph->owner &&
        (resized || (total->max_abs > 0 && !history->codes && !dtype_is_float(theirs->dtype)));
    if (adopts && !history->adopted.edge)
        history->adopted = history->drift.edge ? history->drift : history->tip;
    if (adopts && !differ->flip.edge)
        differ->flip = history->tip.edge ? history->tip : history->drift;
    return adopts;
}

/* The verdict is of the outputs as we computed them, and only their draws are taken over. */
static void judge_output(struct differ *differ, const struct result *result,
                         const struct value *reference, const struct comparison *total)
{
    const struct history *history = result->history;
    bool resized = total->mismatch.text[0] || (history->random && history->resized.edge);
    bool over = !total->agrees || resized;
    diff_add_output(differ->diff, differ->runtime->facts, result->edge, reference, result->other,
                    over);
    if (!over || differ->drift.edge)
        return;
    struct sighting here = differ_sight(differ, result->edge, total->agrees ? NULL : total);
    differ->drift_effect = here.detail;
    differ->drift = history->drawn.edge                ? history->drawn
                    : resized && history->resized.edge ? history->resized
                    : history->drift.edge              ? history->drift
                    : history->adopted.edge            ? history->adopted
                                                       : here;
    if (history->drawn.edge)
        differ->undrawn = history->drawn;
}

/* Whether the other side's value of this very tensor is its draw. */
static bool is_their_draw(const struct differ *differ, const struct result *result)
{
    const struct node *node = result->completion->node;
    return result->history->drawn.edge && result->history->drawn.edge->producer == node &&
           (!node->subgraph_count || is_compared_inside(differ, node));
}

static bool compare(struct differ *differ, struct result *result)
{
    const struct edge *edge = result->edge;
    struct history *history = result->history;
    struct diff_row *row = row_for(differ, edge);
    if (!row)
        return false;
    row->alone &= !history->spans;
    history_add_type(history, result->ours->dtype);
    history_add_type(history, result->other->dtype);
    differ->diff->narrowed |=
        result->ours->dtype != result->other->dtype && dtype_size(history->coarsest) == 2;

    bool is_output = edge->is_output && !edge->graph->owner;
    bool their_draw = is_their_draw(differ, result);
    if (history->drawn.edge && !their_draw && !differ->undrawn.edge)
        differ->undrawn = history->drawn;
    bool out_of_step = !result->in_step || history->drawn.edge ||
                       (edge->graph->owner && (history->random || history->adopted.edge));
    if (their_draw)
        result->in_step = result->other;
    const struct value *reference =
        !result->in_step || (is_output && !history->random) ? result->ours : result->in_step;
    struct comparison total = compare_total(differ, result, reference);
    bool judged = !is_clamped(differ, result->completion->node);
    bool at_fault = judge_own(differ, result, row, total.masked);
    record(differ, edge, &row->total, &total, judged && (!out_of_step || is_output));

    bool adopts = out_of_step;
    if (judged && !out_of_step) {
        struct comparison in_step =
            reference == result->in_step ? total : compare_total(differ, result, result->in_step);
        adopts = !at_fault && trace_inherited(differ, result, result->other, &in_step);
    }
    if (is_output)
        judge_output(differ, result, reference, &total);
    if (adopts)
        result->in_step = result->other;
    history_end_span(history);
    return !differ->arena->failed;
}

/* Where the other side has not kept the integers, those that we make of its values stand in. */
static void pass_over(struct differ *differ, struct result *result)
{
    const struct node *node = result->completion->node;
    struct history *history = result->history;
    bool varies = facts_edge_varies(differ->runtime->facts, result->edge);
    history->unpaired += node->need_count && varies;
    history->spans |= varies || (node->need_count && !differ->side->kind->compare_weights);
    history->lost |= !result->again;
    history_add_type(history, varies ? result->ours->dtype : DTYPE_UNKNOWN);
    if (!result->again || !result->in_step || result->again == result->in_step ||
        history->drawn.edge || differ->other_is_wider)
        return;
    if (!holds_whole_numbers(result->again)) {
        history->tipped = false;
        return;
    }
    struct comparison total =
        compare_across(result->again, result->in_step, tolerance_of(differ, result, false), false);
    struct sighting drift = history->drift;
    if (trace_inherited(differ, result, result->again, &total))
        result->in_step = result->again;
    if (total.agrees) /* only a comparison with the other side ends a drift */
        history->drift = drift;
}

/* Codes that have gone from int8 to uint8, or back, have moved by 128 with their zero point. Those
 * of another width stand for the same numbers only once they are dequantised. */
static bool align_codes(struct differ *differ, struct result *result, struct error *error)
{
    const struct value *other = result->other;
    enum dtype ours = result->ours->dtype;
    uint32_t bytes = TYPE(I8) | TYPE(U8);
    if (!other || !result->history->codes || !value_is_real(other) || other->dtype == ours ||
        !dtype_is_integer(other->dtype) || dtype_size(other->dtype) > 2)
        return true;
    if (!dtype_in(ours, bytes) || !dtype_in(other->dtype, bytes)) {
        result->other = result->edge->is_output ? other : NULL;
        return true;
    }
    struct value *moved =
        value_lend(&differ->scratch,
                   tensor_new(differ->runtime->machine->pool, ours, &other->shape, error), error);
    for (int64_t i = 0; moved && i < other->count; i++)
        ((uint8_t *)moved->data)[i] = ((const uint8_t *)other->data)[i] ^ 0x80;
    return (result->other = moved) != NULL;
}

bool differ_follow_result(struct differ *differ, struct result *result, struct error *error)
{
    const struct completion *completion = result->completion;
    const struct edge *edge = result->edge;
    struct value *other;
    if (!history_add_result(result->history, differ->histories, differ->runtime, completion,
                            result->ours, error) ||
        !other_value(differ->side, completion->graph_run, edge, &other, error) ||
        (other && !(result->other = value_lend(&differ->scratch, other, error))) ||
        !align_codes(differ, result, error))
        return false;
    if (!result->other)
        pass_over(differ, result);
    else if (!compare(differ, result))
        return error_no_memory(error);
    if (!edge->graph->owner &&
        !replay_keep(&differ->in_step, edge, result->in_step, result->ours, error))
        return false;
    bool takes_theirs = result->other && !is_clamped(differ, completion->node);
    return differ->other_is_wider ||
           replay_keep(&differ->own, edge, takes_theirs ? result->other : result->again,
                       result->ours, error);
}
