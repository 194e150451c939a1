#include "engine/analysis/diff/diff.h"

#include <math.h>
#include <string.h>

#include "engine/analysis/diff/local_error.h"
#include "engine/analysis/diff/span.h"
#include "engine/kernels/array/statistics.h"

/* What lies before a tensor, and so how far the two sides may honestly be apart in it. */
struct history {
    enum dtype coarsest; /* float type on either side */
    int unpaired;        /* nodes since the last comparison, whose errors count as its own */
    bool drawn;          /* one of those is random */
    bool random;         /* any node before it is */
    bool flipped;        /* an integer before it differs only by inherited rounding */
};

struct differ {
    struct diff *diff;
    struct other_side *side;
    struct runtime *runtime;
    struct tolerance tolerance;
    struct local_error local;
    bool other_is_wider;
    bool failed;               /* the comparison, and not our run */
    struct history *histories; /* by edge id, as are the next two */
    size_t *rows;              /* the row's index, plus 1 */
    bool *compared;
    const struct node *flipped; /* the first whose integers differ only by what it inherits */
    const struct node *random;  /* the first random operator, which cannot agree */
    bool *weighed;              /* NULL where weights are not compared */
    struct text *notes;
    struct arena *arena;
    struct arena scratch;
};

static enum dtype coarser(enum dtype a, enum dtype b)
{
    return dtype_in(b, TYPES_FLOAT) && dtype_table[b].epsilon > dtype_table[a].epsilon ? b : a;
}

static void merge(const struct differ *differ, struct history *history,
                  const struct edge *const *edges, int count)
{
    for (int i = 0; i < count; i++) {
        const struct history *before = &differ->histories[edges[i]->id];
        const struct node *owner = edges[i]->graph->owner;
        if (edges[i]->kind == EDGE_INPUT && owner)
            merge(differ, history, owner->needs, owner->need_count);
        history->coarsest = coarser(history->coarsest, before->coarsest);
        history->unpaired = (int)max_i64(history->unpaired, before->unpaired);
        history->drawn |= before->drawn;
        history->random |= before->random;
        history->flipped |= before->flipped;
    }
}

/* Our model draws the same numbers in any run mode. A Dropout draws none unless it is told to. */
static struct history history_of(struct differ *differ, const struct node *node)
{
    const struct op_def *def = differ->runtime->program->ops[node->id].def;
    struct history history = { 0 };
    merge(differ, &history, node->needs, node->need_count);
    for (int i = 0; i < node->subgraph_count; i++)
        merge(differ, &history, node->subgraphs[i]->outputs, node->subgraphs[i]->output_count);
    if (def && (def->flags & OP_RANDOM) && !differ->side->run_mode &&
        (!op_has(def, TRAIT_PASSES_ON) || node->input_count > 2)) {
        history.drawn = history.random = true;
        differ->random = differ->random ? differ->random : node;
    }
    return history;
}

/* The type's own covers one node. It grows with the nodes whose rounding adds up, to a limit. */
static struct tolerance tolerance_after(const struct differ *differ, const struct edge *edge,
                                        const struct value *ours, int nodes)
{
    enum dtype coarsest = differ->histories[edge->id].coarsest;
    if (differ->tolerance.given)
        return differ->tolerance;
    if (dtype_is_integer(ours->dtype) || ours->dtype == DTYPE_BOOL) {
        bool rounds = program_has(differ->runtime->program, edge->producer, TRAITS_OF_QUANTIZATION);
        return (struct tolerance){ .atol = rounds };
    }
    struct tolerance tolerance = tolerance_for(coarsest ? coarsest : DTYPE_F32);
    tolerance.of_peak *= fmin(nodes, dtype_size(coarsest) == 2 ? 10 : 32);
    return tolerance;
}

static void record(struct differ *differ, const struct edge *edge, struct diff_error *error,
                   const struct comparison *comparison, bool judged)
{
    bool fits = !comparison->mismatch.text[0];
    error->max_abs = fmax(error->max_abs, fits ? comparison->max_abs : NAN);
    error->cosine = fmin(error->cosine, comparison->cosine);
    error->sqnr_db = fmin(error->sqnr_db, comparison->sqnr_db);
    if (!judged || comparison->agrees || error->over_at)
        return;
    error->over_at = differ->side->debugger->cursor.steps;
    error->detail = diff_describe(differ->arena, edge, comparison);
}

static void widen_passing(struct tolerance *passing, const struct comparison *comparison)
{
    passing->of_peak = fmax(passing->of_peak, comparison->needed_of_peak);
    passing->atol =
        fmax(passing->atol, comparison->mismatch.text[0] ? INFINITY : comparison->needed_atol);
}

static struct diff_row *row_for(struct differ *differ, const struct edge *edge)
{
    struct diff *diff = differ->diff;
    if (!differ->rows[edge->id]) {
        if (!VECTOR_PUSH(&diff->rows, DIFF_ROW(edge, differ->side->names[edge->id])))
            return NULL;
        differ->rows[edge->id] = diff->rows.count;
    }
    return &diff->rows.items[differ->rows[edge->id] - 1];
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

/* `again` is the result of one side for the other's inputs, or NULL. */
static bool compare(struct differ *differ, const struct completion *completion,
                    const struct edge *edge, const struct value *ours, const struct value *other,
                    const struct value *again)
{
    struct history *history = &differ->histories[edge->id];
    struct diff_row *row = row_for(differ, edge);
    if (!row)
        return false;
    differ->compared[edge->id] = true;
    row->span = history->unpaired + 1;
    history->coarsest = coarser(coarser(history->coarsest, ours->dtype), other->dtype);
    differ->diff->narrowed |= ours->dtype != other->dtype && dtype_size(history->coarsest) == 2;
    bool judged = !is_clamped(differ, completion->node);
    struct tolerance loose = tolerance_after(differ, edge, ours, INT32_MAX);
    struct comparison total = compare_across(other, ours, loose, false);
    if (isinf(total.max_abs) && adds_float16_mask(differ, completion))
        total = compare_across(other, ours, loose, true);
    if (again) {
        struct tolerance tolerance = tolerance_after(differ, edge, ours, history->unpaired + 1);
        struct comparison own = differ->other_is_wider
                                    ? compare_across(again, ours, tolerance, total.masked)
                                    : compare_across(other, again, tolerance, total.masked);
        record(differ, edge, &row->own, &own, judged && !history->drawn);
        if (judged && !history->drawn)
            widen_passing(&differ->diff->passing, &own);
        if (own.agrees && !total.agrees && !dtype_is_float(ours->dtype) && !history->random) {
            history->flipped = true;
            differ->flipped = differ->flipped ? differ->flipped : completion->node;
        }
    }
    judged &= !history->random;
    bool is_output = edge->is_output && !edge->graph->owner;
    record(differ, edge, &row->total, &total, judged);
    if (is_output)
        diff_add_output(differ->diff, differ->runtime->facts, edge, ours, other,
                        judged && !total.agrees);
    if (judged)
        widen_passing(&differ->diff->passing, &total);
    history->unpaired = 0;
    history->drawn = false;
    return !differ->arena->failed;
}

static bool follow_output(struct differ *differ, const struct completion *completion,
                          const struct edge *edge, const struct value *ours,
                          const struct value *again, struct error *error)
{
    struct value *other;
    if (!other_value(differ->side, completion->graph_run, edge, &other, error))
        return false;
    differ->histories[edge->id].unpaired +=
        !other && edge->producer->need_count && facts_edge_varies(differ->runtime->facts, edge);
    bool ok =
        !other || compare(differ, completion, edge, ours, other, again) || error_no_memory(error);
    if (ok && !differ->other_is_wider && !is_clamped(differ, completion->node))
        ok = local_error_keep(&differ->local, edge, other ? other : again, ours, error);
    value_release(other);
    return ok;
}

static bool follow(struct differ *differ, const struct completion *completion, struct error *error)
{
    const struct node *node = completion->node;
    struct other_side *side = differ->side;
    struct arena *scratch = &differ->scratch;
    struct value **ours = ARENA_NEW(scratch, struct value *, node->output_count);
    struct value **again = ARENA_NEW(scratch, struct value *, node->output_count);
    if (!ours || !again)
        return error_no_memory(error);
    struct history history = history_of(differ, node);
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            differ->histories[node->outputs[i]->id] = history;
    if (!side->kind->covers(side, node->graph))
        return true;

    /* An output that is missing was passed over, as where the user has supplied the others. */
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (!edge || (!edge->reader_count && !edge->is_output &&
                      !graph_run_find(completion->graph_run, edge)))
            continue;
        ours[i] = value_lend(
            scratch, fetch_value(differ->runtime, completion->graph_run, edge, error), error);
        if (!ours[i])
            return false;
    }
    bool ok = (!differ->weighed ||
               side->kind->compare_weights(side, completion, differ->weighed,
                                           &differ->diff->changes, differ->notes, error)) &&
              (differ->other_is_wider
                   ? local_error_run_other(&differ->local, completion, again, scratch, error)
                   : local_error_run(&differ->local, completion, ours, again, scratch, error));
    /* What the user has set holds on both sides of one model, whatever the node would give. */
    for (int i = 0; side->run_mode && i < node->output_count; i++)
        if (ours[i] && graph_run_is_set(completion->graph_run, node->outputs[i]))
            again[i] = ours[i];
    for (int i = 0; ok && i < node->output_count; i++)
        ok = !ours[i] || !node->outputs[i] ||
             follow_output(differ, completion, node->outputs[i], ours[i], again[i], error);
    return ok;
}

static bool watch(void *context, const struct completion *completion, struct error *error)
{
    struct differ *differ = context;
    differ->failed = !follow(differ, completion, error);
    local_error_pass(&differ->local, completion->node);
    arena_reset(&differ->scratch);
    return !differ->failed;
}

static const struct diff_row *earliest(const struct diff *diff, bool own)
{
    const struct diff_row *found = NULL;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        int64_t step = own ? row->own.over_at : row->total.over_at;
        if (step && step < least) {
            found = row;
            least = step;
        }
    }
    return found;
}

/* Inherited error swells and fades along a healthy run. Without a given tolerance it counts only if
 * it reaches an output and no node has too much of its own. */
static const struct diff_row *judge(struct diff *diff, bool given)
{
    bool outputs_agree = false, reaches = false;
    for (int i = 0; i < diff->output_count; i++)
        if (diff->outputs[i].metrics.pairs)
            *(diff->outputs[i].over ? &reaches : &outputs_agree) = true;
    const struct diff_row *own = earliest(diff, true), *total = earliest(diff, false);
    if (!given && (own || (outputs_agree && !reaches)))
        total = NULL;
    const struct diff_row *first = own ? own : total;
    diff->verdict = own ? VERDICT_DIFFERS : total ? VERDICT_DRIFTS : VERDICT_AGREES;
    for (size_t i = 0; first && i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        row->over = row->own.over_at || (row->total.over_at && (total || row >= first));
    }
    return first;
}

static bool stand_at(struct differ *differ, const struct diff_row *row, struct error *error)
{
    struct diff *diff = differ->diff;
    struct other_side *side = differ->side;
    bool own = diff->verdict == VERDICT_DIFFERS;
    if (!debugger_seek(side->debugger, own ? row->own.over_at : row->total.over_at, error))
        return false;
    const struct graph_run *loop = graph_run_loop(side->debugger->cursor.last.graph_run);
    diff->first = row->edge->producer;
    diff->stands_at_first = true;
    diff->iteration = loop ? loop->iteration : -1;
    diff->pass = cursor_pass(&side->debugger->cursor);
    diff->module = side->modules ? side->modules[row->edge->id] : NULL;
    diff->message = own ? row->own.detail
                        : arena_printf(differ->arena, "%s; the node is right, and inherits that",
                                       row->total.detail);
    return (diff->message &&
            (!own || span_find(&diff->suspects, differ->runtime->facts, row->edge, differ->compared,
                               !side->kind->compare_weights, differ->arena))) ||
           error_no_memory(error);
}

static double step_of(enum dtype precision)
{
    return dtype_table[precision ? precision : DTYPE_F32].epsilon;
}

static bool run(struct differ *differ, struct error *error)
{
    struct debugger *debugger = differ->side->debugger;
    bool ok = debugger_move(
        debugger,
        &(struct move){
            .kind = MOVE_CONTINUE, .unstoppable = true, .watch = watch, .context = differ },
        error);
    differ->diff->ran = debugger->stop.ran;

    /* The run has not failed where only the other side has. */
    if (differ->failed && error->kind != ERROR_INTERRUPT)
        debugger->stop = (struct stop){ .reason = STOP_STEP, .node = debugger->cursor.last.node };
    values_release(differ->local.values, differ->runtime->model->edges.count);
    arena_free(&differ->scratch);
    return ok;
}

bool diff_run(struct diff *diff, struct other_side *side, struct tolerance tolerance, bool explains,
              struct arena *arena, struct text *notes, struct error *error)
{
    struct debugger *debugger = side->debugger;
    struct runtime *runtime = debugger->runtime;
    size_t count = runtime->model->edges.count;
    if (!diff_init(diff, runtime->model, side->name, tolerance, arena, error))
        return false;
    diff->passes = side->passes;
    diff->quantized = side->quantized;
    struct differ differ = {
        .diff = diff,
        .side = side,
        .runtime = runtime,
        .tolerance = tolerance,
        .local = { side, ARENA_NEW(arena, struct value *, count) },
        .other_is_wider =
            side->run_mode && step_of(side->run_mode->precision) <
                                  step_of(timeline_latest(&runtime->timeline)->precision),
        .histories = ARENA_NEW(arena, struct history, count),
        .rows = ARENA_NEW(arena, size_t, count),
        .compared = ARENA_NEW(arena, bool, count),
        .weighed = explains && side->kind->compare_weights ? ARENA_NEW(arena, bool, count) : NULL,
        .notes = notes,
        .arena = arena,
    };
    if (arena->failed)
        return error_no_memory(error);
    if (side->kind->compare_nodes && !side->kind->compare_nodes(side, &diff->changes, error))
        return false;
    if (!debugger_restart(debugger, &(struct run_goal){ .passes = side->passes }, error))
        return false;
    bool finished = run(&differ, error);
    const struct diff_row *first = judge(diff, tolerance.given);
    if (!finished && (!first || !error->node))
        return false;
    if (!finished) {
        text_printf(notes, "the comparison ended early: %.*s\n", (int)strcspn(error->message, "\n"),
                    error->message);
        diff->passing.atol = INFINITY;
    }
    if (first && !stand_at(&differ, first, error))
        return false;
    if (differ.random)
        text_printf(notes, "%s is random, so from there on only each node's own error is judged\n",
                    label_node(differ.random).text);
    if (differ.flipped && !first)
        text_printf(
            notes,
            "inherited rounding changes the integers that %s makes, and the outputs still agree\n",
            label_node(differ.flipped).text);
    debugger->stop.ran = diff->ran;
    return (other_list_unmatched(side, arena, &diff->unmatched) || error_no_memory(error)) &&
           (!explains || !side->kind->explain ||
            side->kind->explain(side, diff, arena, notes, error));
}
