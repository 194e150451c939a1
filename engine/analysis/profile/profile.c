#include "engine/analysis/profile/profile.h"

#include <math.h>
#include <stdlib.h>

#include "engine/analysis/profile/cost.h"
#include "engine/base/clock.h"
#include "engine/ops/execute.h"

enum { LEAST_PASSES = 3, MOST_PASSES = 20, PROFILE_MILLIS = 1000 };
enum { LEAST_REPEATS = 5, MOST_REPEATS = 1000, BENCH_MILLIS = 500 };

static int by_size(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double quantile(const double *sorted, size_t count, double share)
{
    double place = share * (double)(count - 1), low = sorted[(size_t)place];
    return low + (place - floor(place)) * (sorted[(size_t)ceil(place)] - low);
}

double profile_median(double *times, size_t count)
{
    qsort(times, count, sizeof *times, by_size);
    return quantile(times, count, 0.5);
}

/* Of the results that the cursor still needs; weights and inputs are not among them. */
static int64_t pinned_bytes(const struct cursor *cursor)
{
    size_t bytes = 0;
    for (size_t i = 0; i < cursor->frames.count; i++) {
        const struct frame *frame = &cursor->frames.items[i];
        for (int j = 0; j < frame->pin_count; j++) {
            const struct value *value = frame->graph_run->entries[frame->pins[j]].value;
            bytes += value ? value_bytes(value) : 0;
        }
    }
    return (int64_t)bytes;
}

/* A node that has just completed. */
struct call {
    struct graph_run *graph_run;
    struct value *const *operands;
};

static const struct value *result_of(struct graph_run *graph_run, const struct edge *edge)
{
    return edge ? graph_run_find(graph_run, edge) : NULL;
}

/* A container's items are shared and not copied. */
static double actual_bytes(const void *context, const struct node *node, bool is_output, int index)
{
    const struct call *call = context;
    const struct value *value =
        is_output ? result_of(call->graph_run, node->outputs[index]) : call->operands[index];
    return value && value->kind == VALUE_TENSOR ? (double)value_bytes(value) : 0;
}

static double actual_cost(const struct op *op, struct value *const *operands, struct arena *arena)
{
    if (op->problem || !op->def->cost)
        return 0;
    int count = op->node->input_count;
    const struct fact **facts = ARENA_NEW(arena, const struct fact *, count);
    struct draft *drafts = ARENA_NEW(arena, struct draft, count);
    if (!facts || !drafts)
        return 0;
    for (int i = 0; i < count; i++) {
        if (operands[i]) {
            fact_from_value(draft_init(&drafts[i]), operands[i]);
            facts[i] = &drafts[i].fact;
        }
    }
    struct error error;
    struct shape shape;
    struct op_infer infer = { .arena = arena, .error = &error };
    return op_infer(op, &infer, facts) && fact_shape(infer.out[0], &shape) ? op->def->cost(&infer)
                                                                           : 0;
}

/* A node's results are made while its operands are still alive. `operands` may be NULL. */
static void count_call(struct profile_row *row, const struct cursor *cursor,
                       struct value *const *operands, int64_t live, struct arena *arena)
{
    const struct program *program = cursor->runtime->program;
    const struct node *node = cursor->last.node;
    struct call call = { cursor->last.graph_run, operands };
    bool copies = !node->subgraph_count && !cost_is_view(program, node);
    for (int i = 0; copies && i < node->output_count; i++) {
        const struct value *value = result_of(call.graph_run, node->outputs[i]);
        live += value ? (int64_t)value_bytes(value) : 0;
    }
    row->node = node;
    row->device = cursor->last.own.device ? cursor->last.own.device : &cpu_device;
    row->fallback = cursor->last.own.fallback;
    row->calls++;
    row->live_bytes = max_i64(row->live_bytes, live);
    if (operands) {
        row->multiply_adds += actual_cost(&program->ops[node->id], operands, arena);
        row->bytes += cost_traffic(program, node, actual_bytes, &call);
    }
}

/* Runs to the end, untimed, and adds each node's work in `rows[id * stride]`. */
static bool count_work(struct cursor *cursor, struct profile_row *rows, size_t stride,
                       struct error *error)
{
    struct arena arena = { 0 };
    bool ok = true;
    while (ok && !cursor_done(cursor)) {
        const struct node *node = cursor_next(cursor);
        int64_t before = cursor->steps, live = pinned_bytes(cursor);
        /* Where this fails, the step says why, or does without since its outputs are set. */
        struct error ignored;
        struct value **operands =
            node ? fetch_operands_in_place(cursor->runtime, cursor_top(cursor)->graph_run, node,
                                           &arena, &ignored)
                 : NULL;
        ok = cursor_advance(cursor, error);
        if (cursor->steps != before)
            count_call(&rows[(size_t)cursor->last.node->id * stride], cursor, operands, live,
                       &arena);
        ok = ok && (!arena.failed || error_no_memory(error));
        arena_reset(&arena);
    }
    arena_free(&arena);
    return ok;
}

bool profile_cursor(struct cursor *cursor, struct runtime *runtime, struct error *error)
{
    struct graph_run *root = runtime_root(runtime);
    if (root)
        root->forgetful = true;
    bool ok =
        cursor_init(cursor, runtime, root, runtime_plan(runtime, runtime->model->graph), error);
    graph_run_release(root);
    return ok;
}

/* Adds each node's own time at `times[id * stride]`, and that of its copies at `copies` likewise.
 */
static bool time_pass(struct runtime *runtime, struct profile_row *rows, double *times,
                      double *copies, size_t stride, double *total, struct error *error)
{
    struct cursor cursor;
    bool ok = profile_cursor(&cursor, runtime, error);
    cursor.overwrites = true;
    double start = machine_millis(runtime->machine);
    while (ok && !cursor_done(&cursor)) {
        int64_t before = cursor.steps;
        ok = cursor_advance(&cursor, error);
        if (cursor.steps == before)
            continue;
        const struct node *node = cursor.last.node, *owner = node->graph->owner;
        times[(size_t)node->id * stride] += cursor.last.millis;
        copies[(size_t)node->id * stride] += cursor.last.own.copy_millis;
        if ((rows[node->id].kept = cursor.last.own.kept))
            rows[node->id].once_millis = runtime->kept.millis[node->id];
        if (owner)
            times[(size_t)owner->id * stride] -= cursor.last.millis;
    }
    *total = machine_millis(runtime->machine) - start;
    cursor_destroy(&cursor);
    return ok;
}

bool profile_measure(struct debugger *debugger, int runs, struct arena *arena,
                     struct profile *profile, struct error *error)
{
    struct runtime *runtime = debugger->runtime;
    size_t count = runtime->model->nodes.count;
    struct profile_row *rows = ARENA_NEW(arena, struct profile_row, count);
    if (!rows)
        return error_no_memory(error);
    struct cursor cursor;
    double start = clock_millis();
    bool ok = profile_cursor(&cursor, runtime, error) && count_work(&cursor, rows, 1, error);
    cursor_destroy(&cursor);
    if (!ok)
        return false;
    if (!runs)
        runs =
            (int)fmax(LEAST_PASSES, fmin(MOST_PASSES, PROFILE_MILLIS / (clock_millis() - start)));

    size_t stride = (size_t)runs;
    double *times = ARENA_NEW(arena, double, (2 * count + 1) * stride);
    if (!times)
        return error_no_memory(error);
    double *copies = times + count * stride, *totals = copies + count * stride;
    for (int i = 0; i < runs; i++)
        if (!time_pass(runtime, rows, times + i, copies + i, stride, &totals[i], error))
            return false;

    *profile = (struct profile){ .runs = runs,
                                 .total_millis = profile_median(totals, stride),
                                 .rows = rows };
    for (size_t i = 0; i < count; i++) {
        rows[i].millis = fmax(0, profile_median(times + i * stride, stride));
        rows[i].copy_millis = profile_median(copies + i * stride, stride);
        if (rows[i].kept)
            rows[i].multiply_adds = rows[i].bytes = 0;
        if (rows[i].calls)
            rows[profile->row_count++] = rows[i];
    }
    return true;
}

/* One node alone, and where its inputs are. */
struct solo {
    struct runtime *runtime;
    struct graph_run *graph_run;
    struct plan *plan;
};

static bool has_everything(const void *context, const struct edge *edge)
{
    (void)context;
    (void)edge;
    return true;
}

/* Adds its work to `sum`, unless that is NULL. */
static bool run_solo(const struct solo *solo, struct profile_row *sum, double *millis,
                     double *copy_millis, struct error *error)
{
    struct cursor cursor;
    bool ok = cursor_init(&cursor, solo->runtime, solo->graph_run, solo->plan, error);
    cursor.runs_all = true;
    ok = ok && (sum ? count_work(&cursor, sum, 0, error) : cursor_finish(&cursor, error));
    *millis = cursor.last.millis;
    *copy_millis = cursor.last.own.copy_millis;
    cursor_destroy(&cursor);
    return ok;
}

static bool is_any_output_set(const struct solo *solo, const struct node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && graph_run_is_set(solo->graph_run, node->outputs[i]))
            return true;
    return false;
}

static bool repeat_solo(const struct solo *solo, struct arena *arena, struct bench *bench,
                        struct error *error)
{
    double millis, copy_millis;
    if (!run_solo(solo, &bench->sum, &millis, &copy_millis, error))
        return false;
    if (millis == 0 && is_any_output_set(solo, bench->sum.node))
        return error_fail(error, ERROR_USAGE, "%s does not run while its outputs are set",
                          label_node(bench->sum.node).text);
    /* The first run may have had to compute the inputs, so a second shows what one takes. */
    double start = clock_millis();
    if (!run_solo(solo, NULL, &millis, &copy_millis, error))
        return false;
    if (!bench->runs)
        bench->runs =
            (int)fmax(LEAST_REPEATS, fmin(MOST_REPEATS, BENCH_MILLIS / (clock_millis() - start)));

    size_t count = (size_t)bench->runs;
    double *times = ARENA_NEW(arena, double, 2 * count);
    if (!times)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++)
        if (!run_solo(solo, NULL, &times[i], &times[count + i], error))
            return false;
    bench->sum.millis = profile_median(times, count);
    bench->sum.copy_millis = profile_median(times + count, count);
    bench->least = times[0];
    bench->lower_quartile = quantile(times, count, 0.25);
    bench->upper_quartile = quantile(times, count, 0.75);
    bench->most = times[count - 1];
    return true;
}

bool profile_bench(struct debugger *debugger, const struct node *node, int runs,
                   struct arena *arena, struct bench *bench, struct error *error)
{
    *bench = (struct bench){ .runs = runs };
    struct solo solo = { .runtime = debugger->runtime };
    solo.graph_run =
        fetch_graph_run(solo.runtime, debugger_viewpoint(debugger).graph_run, node->graph, error);
    if (!solo.graph_run)
        return false;
    solo.plan = plan_for(node->graph, NULL, 0, node, has_everything, NULL);
    bool ok = solo.plan ? repeat_solo(&solo, arena, bench, error) : error_no_memory(error);
    free(solo.plan);
    graph_run_release(solo.graph_run);
    return ok;
}
