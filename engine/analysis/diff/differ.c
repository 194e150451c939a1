#include "engine/analysis/diff/differ.h"

#include "engine/analysis/diff/passes.h"
#include "engine/kernels/array/statistics.h"

/* One result of the node that has just run. */
struct result {
    const struct completion *completion;
    const struct edge *edge;
    struct history *history;
    const struct value *ours;
    const struct value *in_step; /* ours, after the other side's draws and integers; or NULL */
    const struct value *again;   /* of one side for the other's inputs; or NULL */
    const struct value *other;   /* or NULL */
};

static struct sighting sight(const struct differ *differ, const struct edge *edge,
                             const struct comparison *comparison)
{
    return (struct sighting){ edge, differ->side->debugger->cursor.steps,
                              comparison ? diff_describe(differ->arena, edge, comparison) : NULL };
}

/* Our model draws the same numbers in any run mode. A Dropout draws none unless it is told to. */
static bool draws(const struct differ *differ, const struct completion *completion)
{
    const struct node *node = completion->node;
    const struct op_def *def = differ->runtime->program->ops[node->id].def;
    if (!def || !(def->flags & OP_RANDOM) || differ->side->run_mode)
        return false;
    if (!op_has(def, TRAIT_PASSES_ON))
        return true;
    struct value *trains = node->input_count > 2 && node->inputs[2]
                               ? fetch_value(differ->runtime, completion->graph_run,
                                             node->inputs[2], &(struct error){ 0 })
                               : NULL;
    bool told = trains && value_is_real(trains) && trains->count && tensor_i64(trains, 0);
    value_release(trains);
    return told;
}

static void begin_histories(struct differ *differ, const struct completion *completion)
{
    const struct node *node = completion->node;
    struct history history = history_of_node(differ->histories, node);
    bool random = draws(differ, completion);
    for (const struct node *owner = node->graph->owner; random && owner;
         owner = owner->graph->owner)
        differ->draws_inside[owner->id] = true;
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (!edge)
            continue;
        if (random && !differ->random.edge)
            differ->random = sight(differ, edge, NULL);
        if ((random || differ->draws_inside[node->id]) && !history.drawn.edge)
            history.drawn = sight(differ, edge, NULL);
        history.random |= random || differ->draws_inside[node->id];
        differ->histories[edge->id] = history;
        differ->edges[edge->id].made_at = differ->side->debugger->cursor.steps;
    }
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

    /* A draw has a shape to keep. What has grown over a loop's iterations is not the loop's doing.
     */
    bool judged = history->drawn.edge
                      ? own.mismatch.text[0] && !history->spans && !node->subgraph_count
                      : !history->lost && !is_clamped(differ, node);
    if (is_compared_inside(differ, node) && !differ->has_fault &&
        (history->drift.edge || history->tip.edge))
        judged = false;
    if (!row->own.over_at)
        differ->edges[result->edge->id].tolerance = tolerance;
    if (judged || !history->drawn.edge)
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

/* Notes where an inherited error first rose over its tolerance, and where it changed whole numbers.
 * True where we are to go on from `theirs`, since its integers or its length are not ours. */
static bool trace_inherited(struct differ *differ, const struct result *result,
                            const struct value *theirs, const struct comparison *total)
{
    struct history *history = result->history;
    bool resized = total->mismatch.text[0];
    bool tipped = (resized || total->max_abs > 0) && holds_whole_numbers(theirs) &&
                  holds_whole_numbers(result->in_step);
    if (tipped && !history->tipped && !history->codes && !history->resized.edge)
        history->tip = sight(differ, result->edge, total->agrees ? NULL : total);
    history->tipped = tipped;
    if (total->agrees)
        history->drift = (struct sighting){ 0 };
    else if (!history->drift.edge)
        history->drift = sight(differ, result->edge, total);

    bool adopts = !result->edge->graph->owner &&
                  (resized || (tipped && !history->codes && !dtype_is_float(theirs->dtype)));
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
    struct sighting here = sight(differ, result->edge, total->agrees ? NULL : total);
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
    if (!history->resized.edge && (!history->random || adopts) && !out_of_step &&
        result->ours->kind == VALUE_TENSOR && result->other->kind == VALUE_TENSOR &&
        !shape_equal(&reference->shape, &result->other->shape))
        history->resized = history->tip;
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

static bool follow_result(struct differ *differ, struct result *result, struct error *error)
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
    return differ->other_is_wider || is_clamped(differ, completion->node) ||
           replay_keep(&differ->own, edge, result->other ? result->other : result->again,
                       result->ours, error);
}

/* The inputs of graphs have no node after which they would have been kept. After random draws, the
 * inputs that are fed hold those too. */
static bool keep_arguments(struct differ *differ, const struct completion *completion,
                           struct error *error)
{
    const struct node *node = completion->node;
    bool ok = true;
    for (int i = 0; ok && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        struct value *other = NULL, *ours = NULL;
        if (edge->kind != EDGE_INPUT)
            continue;
        ok = other_value(differ->side, completion->graph_run, edge, &other, error) &&
             (ours = fetch_value(differ->runtime, completion->graph_run, edge, error)) &&
             replay_keep(&differ->own, edge, other, ours, error) &&
             (edge->graph->owner || !differ->histories[edge->id].random ||
              replay_keep(&differ->in_step, edge, other, ours, error));
        value_release(other);
        value_release(ours);
    }
    return ok;
}

/* The node's results in a replay, which are `ours` where that has replaced none of its inputs. */
static struct value **results_in(struct differ *differ, const struct replay *replay,
                                 const struct completion *completion, struct value **ours,
                                 struct error *error)
{
    const struct node *node = completion->node;
    bool theirs = replay == &differ->own && differ->other_is_wider;
    if (!theirs &&
        (!replay_affects(replay, node) || (replay != &differ->own && node->graph->owner)))
        return ours;
    const struct run_mode *run_mode =
        theirs ? differ->side->run_mode : timeline_latest(&differ->runtime->timeline);
    struct value **results = ARENA_NEW(&differ->scratch, struct value *, node->output_count);
    if (!results)
        (void)error_no_memory(error);
    if (!results || !replay_node(replay, completion->graph_run, node, run_mode, results,
                                 &differ->scratch, error))
        return NULL;
    error_clear(error);

    /* What the user has set holds on both sides of one model, whatever the node would give. */
    for (int i = 0; i < node->output_count; i++)
        if (ours[i] && graph_run_is_set(completion->graph_run, node->outputs[i]) &&
            (differ->side->run_mode || replay != &differ->own))
            results[i] = ours[i];
    return results;
}

static bool follow(struct differ *differ, const struct completion *completion, struct error *error)
{
    const struct node *node = completion->node;
    struct other_side *side = differ->side;
    begin_histories(differ, completion);
    if (!side->kind->covers(side, node->graph))
        return true;
    struct value **ours = ARENA_NEW(&differ->scratch, struct value *, node->output_count);
    if (!ours)
        return error_no_memory(error);

    /* An output that is missing was passed over, as where the user has supplied the others. */
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (!edge || (!edge->reader_count && !edge->is_output &&
                      !graph_run_find(completion->graph_run, edge)))
            continue;
        ours[i] =
            value_lend(&differ->scratch,
                       fetch_value(differ->runtime, completion->graph_run, edge, error), error);
        if (!ours[i])
            return false;
    }
    struct value **again = NULL, **in_step = NULL;
    bool ok = (!differ->weighed ||
               side->kind->compare_weights(side, completion, differ->weighed,
                                           &differ->diff->changes, differ->notes, error)) &&
              (differ->other_is_wider || keep_arguments(differ, completion, error)) &&
              (again = results_in(differ, &differ->own, completion, ours, error)) &&
              (in_step = results_in(differ, &differ->in_step, completion, ours, error));
    for (int i = 0; ok && i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (ours[i] && edge)
            ok = follow_result(differ,
                               &(struct result){ completion, edge, &differ->histories[edge->id],
                                                 ours[i], in_step[i], again[i], NULL },
                               error);
    }
    return ok;
}

/* The inputs that are fed inherit from the outputs. */
static bool end_pass(struct differ *differ, struct graph_run *finished, struct error *error)
{
    const struct graph *graph = finished->graph;
    struct history history = { 0 };
    history_merge(&history, differ->histories, graph->outputs, graph->output_count);
    history_end_span(&history);
    history.step = 0;
    history.codes = false;
    for (int i = 0; i < graph->input_count; i++)
        if (differ->runtime->inputs.items[i].feed)
            differ->histories[graph->inputs[i]->id] = history;
    struct other_side *side = differ->side;
    if (differ->counts_passes)
        debugger_progress(side->debugger, finished->iteration + 1, side->passes, "pass");
    bool differed = differ->diff->token.differs;
    if (!passes_compare_tokens(side, finished, differ->diff, error))
        return false;
    const struct edge *scores = differ->diff->token.scores;
    if (!differed && differ->diff->token.differs && scores)
        differ->token = (struct sighting){ scores, differ->edges[scores->id].made_at, NULL };
    return true;
}

static bool watch(void *context, const struct completion *completion, struct error *error)
{
    struct differ *differ = context;
    const struct cursor *cursor = &differ->side->debugger->cursor;
    differ->failed =
        !follow(differ, completion, error) || (cursor->frames.count == 1 && !cursor_next(cursor) &&
                                               !end_pass(differ, completion->graph_run, error));
    replay_pass(&differ->own, completion->node);
    replay_pass(&differ->in_step, completion->node);
    arena_reset(&differ->scratch);
    return !differ->failed;
}

bool differ_run(struct differ *differ, struct error *error)
{
    struct debugger *debugger = differ->side->debugger;
    differ->counts_passes = differ->side->passes > 1 && !debugger->progress.due;
    bool ok = debugger_move(
        debugger,
        &(struct move){
            .kind = MOVE_CONTINUE, .unstoppable = true, .watch = watch, .context = differ },
        error);
    differ->diff->ran = debugger->stop.ran;
    if (differ->counts_passes)
        debugger_end_progress(debugger);

    /* The run has not failed where only the other side has. */
    if (differ->failed && error->kind != ERROR_INTERRUPT)
        debugger->stop = (struct stop){ .reason = STOP_STEP, .node = debugger->cursor.last.node };
    replay_clear(&differ->own);
    replay_clear(&differ->in_step);
    arena_free(&differ->scratch);
    return ok;
}
