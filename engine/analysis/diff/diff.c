#include "engine/analysis/diff/diff.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/analysis/diff/local_error.h"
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
    bool *weighed;             /* NULL where weights are not compared */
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
static struct history history_of(const struct differ *differ, const struct node *node)
{
    const struct op_def *def = differ->runtime->program->ops[node->id].def;
    struct history history = { 0 };
    merge(differ, &history, node->needs, node->need_count);
    for (int i = 0; i < node->subgraph_count; i++)
        merge(differ, &history, node->subgraphs[i]->outputs, node->subgraphs[i]->output_count);
    if (def && (def->flags & OP_RANDOM) && !differ->side->run_mode &&
        (!op_has(def, TRAIT_PASSES_ON) || node->input_count > 2)) {
        history.drawn = history.random = true;
        differ->diff->random = differ->diff->random ? differ->diff->random : node;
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

static const char *describe(struct arena *arena, const struct comparison *comparison)
{
    if (comparison->mismatch.text[0])
        return arena_printf(arena, "%s", comparison->mismatch.text);
    return arena_printf(arena, "%" PRId64 " of %s %s; the worst, %s, is %s here and %s there",
                        comparison->over, label_plural(comparison->count, "element").text,
                        comparison->over == 1 ? "differs" : "differ", comparison->worst_at.text,
                        comparison->worst_expected.text, comparison->worst_actual.text);
}

static void record(struct differ *differ, const struct completion *completion,
                   struct diff_error *error, const struct comparison *comparison, bool judged)
{
    bool fits = !comparison->mismatch.text[0];
    error->max_abs = fmax(error->max_abs, fits ? comparison->max_abs : NAN);
    error->cosine = fmin(error->cosine, comparison->cosine);
    error->sqnr_db = fmin(error->sqnr_db, comparison->sqnr_db);
    if (!judged || comparison->agrees || error->over_at)
        return;
    const struct graph_run *loop = graph_run_loop(completion->graph_run);
    error->over_at = differ->side->debugger->cursor.steps;
    error->iteration = loop ? loop->iteration : -1;
    error->detail = describe(differ->arena, comparison);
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
        if (!VECTOR_PUSH(&diff->rows,
                         (struct diff_row){ edge, DIFF_NO_ERROR, DIFF_NO_ERROR, false }))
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

/* As in NumPy, the first NaN is the largest. */
static int64_t largest_at(const struct value *tensor, int64_t start, int64_t length)
{
    int64_t best = start;
    for (int64_t i = start + 1; i < start + length && !isnan(tensor_f64(tensor, best)); i++)
        best = tensor_f64(tensor, i) <= tensor_f64(tensor, best) ? best : i;
    return best;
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
        top->agreeing += scores ? largest_at(ours, at, length) == largest_at(other, at, length)
                                : tensor_i64(ours, at) == tensor_i64(other, at);
    }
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
    const struct graph *graph = differ->runtime->model->graph;
    if (graph->output_count && edge == graph->outputs[0])
        count_choices(&differ->diff->top_one, edge, ours, other);
    history->coarsest = coarser(coarser(history->coarsest, ours->dtype), other->dtype);
    differ->diff->narrowed |= ours->dtype != other->dtype && dtype_size(history->coarsest) == 2;
    bool judged = !is_clamped(differ, completion->node), given = differ->tolerance.given;
    struct tolerance loose = tolerance_after(differ, edge, ours, INT32_MAX);
    struct comparison total = compare_across(other, ours, loose, false);
    if (isinf(total.max_abs) && adds_float16_mask(differ, completion))
        total = compare_across(other, ours, loose, true);
    if (again) {
        struct tolerance tolerance = tolerance_after(differ, edge, ours, history->unpaired + 1);
        struct comparison own = differ->other_is_wider
                                    ? compare_across(again, ours, tolerance, total.masked)
                                    : compare_across(other, again, tolerance, total.masked);
        record(differ, completion, &row->own, &own, judged && !history->drawn);
        if (judged && !history->drawn)
            widen_passing(&differ->diff->passing, &own);
        if (own.agrees && !total.agrees && !dtype_is_float(ours->dtype) && !history->random) {
            history->flipped = true;
            differ->diff->flipped =
                differ->diff->flipped ? differ->diff->flipped : completion->node;
        }
    }
    judged &= !history->random;
    record(differ, completion, &row->total, &total, judged && (given || !history->flipped));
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
static void judge(struct diff *diff, bool given)
{
    bool outputs_agree = false, reaches = false;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        if (row->edge->is_output && !row->edge->graph->owner)
            *(row->total.over_at ? &reaches : &outputs_agree) = true;
    }
    const struct diff_row *own = earliest(diff, true), *total = earliest(diff, false);
    if (!given && (own || (outputs_agree && !reaches)))
        total = NULL;
    diff->first_is_own = own && (!total || own->own.over_at <= total->total.over_at);
    diff->first = diff->first_is_own ? own : total;
    for (size_t i = 0; diff->first && i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        row->over = row->own.over_at || (row->total.over_at && (total || row >= diff->first));
    }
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

bool diff_run(struct diff *diff, struct other_side *side, struct tolerance tolerance,
              bool with_weights, struct arena *arena, struct text *notes, struct error *error)
{
    struct debugger *debugger = side->debugger;
    struct runtime *runtime = debugger->runtime;
    size_t count = runtime->model->edges.count;
    *diff = (struct diff){ .side = side, .changes.arena = arena, .passing = tolerance };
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
        .weighed =
            with_weights && side->kind->compare_weights ? ARENA_NEW(arena, bool, count) : NULL,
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
    judge(diff, tolerance.given);
    if (!finished && (!diff->first || !error->node))
        return false;
    if (!finished) {
        text_printf(notes, "the comparison ended early: %.*s\n", (int)strcspn(error->message, "\n"),
                    error->message);
        diff->passing.atol = INFINITY;
    }
    if (diff->first &&
        !debugger_seek(debugger,
                       diff->first_is_own ? diff->first->own.over_at : diff->first->total.over_at,
                       error))
        return false;
    debugger->stop.ran = diff->ran;
    return true;
}

void diff_free(struct diff *diff)
{
    free(diff->rows.items);
    free(diff->changes.list.items);
}
