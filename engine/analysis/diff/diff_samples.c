#include "engine/analysis/diff/diff_samples.h"

#include <math.h>

#include "engine/debugger/samples.h"

struct surveyor {
    struct diff all; /* the sums over the samples */
    struct debugger *debugger;
    const struct other_request *request;
    struct tolerance tolerance;
    struct other_side *side;
    struct diff_row *worst; /* by edge id */
    int guilt;              /* of the guilty sample, as is the next */
    double guilty_sqnr_db;
    struct text *notes;
};

static void take_worse(struct diff_error *worst, const struct diff_error *error)
{
    worst->max_abs = fmax(worst->max_abs, error->max_abs);
    worst->cosine = fmin(worst->cosine, error->cosine);
    worst->sqnr_db = fmin(worst->sqnr_db, error->sqnr_db);
}

static void merge_row(struct diff_row *worst, const struct diff_row *row)
{
    if (!worst->edge)
        *worst = DIFF_ROW(row->edge, row->other_name);
    take_worse(&worst->total, &row->total);
    take_worse(&worst->own, &row->own);
    worst->alone &= row->alone;
    worst->over |= row->over;
}

/* Guilty is the first sample over tolerance, and rather one with suspects or another top-1. Where
 * loss is to be expected in all, it is the one of those whose outputs have lost the most. */
static void add_sample(struct surveyor *surveyor, const struct diff *diff, int64_t sample)
{
    bool over = diff->verdict != VERDICT_AGREES;
    double sqnr_db = INFINITY;
    for (int i = 0; i < diff->output_count; i++) {
        metrics_merge(&surveyor->all.outputs[i].metrics, &diff->outputs[i].metrics);
        surveyor->all.outputs[i].over |= diff->outputs[i].over;
    }
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        merge_row(&surveyor->worst[row->edge->id], row);
        if (row->edge->is_output && !row->edge->graph->owner)
            sqnr_db = fmin(sqnr_db, row->total.sqnr_db);
    }
    surveyor->all.passing.atol = fmax(surveyor->all.passing.atol, diff->passing.atol);
    surveyor->all.passing.of_peak = fmax(surveyor->all.passing.of_peak, diff->passing.of_peak);
    surveyor->all.top_one.edge =
        diff->top_one.edge ? diff->top_one.edge : surveyor->all.top_one.edge;
    surveyor->all.top_one.count += diff->top_one.count;
    surveyor->all.top_one.agreeing += diff->top_one.agreeing;
    surveyor->all.samples_over += over;
    surveyor->all.ran += diff->ran;

    int guilt = 4 * (diff->verdict == VERDICT_DIFFERS) + 2 * over +
                (diff->top_one.agreeing < diff->top_one.count);
    if (guilt > surveyor->guilt ||
        (guilt == surveyor->guilt && diff->quantized && sqnr_db < surveyor->guilty_sqnr_db)) {
        surveyor->all.guilty_sample = sample;
        surveyor->guilt = guilt;
        surveyor->guilty_sqnr_db = sqnr_db;
    }
}

/* The rows of branches that only other samples took come last. */
static bool widen_rows(struct diff *diff, struct surveyor *surveyor, size_t edge_count)
{
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i], *worst = &surveyor->worst[row->edge->id];
        if (worst->edge)
            merge_row(row, worst);
        worst->edge = NULL;
    }
    for (size_t i = 0; i < edge_count; i++)
        if (surveyor->worst[i].edge && !VECTOR_PUSH(&diff->rows, surveyor->worst[i]))
            return false;
    return true;
}

static bool compare_sample(void *context, bool *stop, struct error *error)
{
    struct surveyor *surveyor = context;
    struct arena arena = { 0 };
    struct text notes = { 0 };
    struct diff diff = { 0 };
    bool ok = surveyor->side ? other_follow_sample(surveyor->side, &notes, error)
                             : (surveyor->side = other_open(surveyor->debugger, surveyor->request,
                                                            surveyor->notes, error)) != NULL;
    ok = ok && diff_run(&diff, surveyor->side, surveyor->tolerance, false, &arena, &notes, error);
    if (ok)
        add_sample(surveyor, &diff, surveyor->debugger->runtime->inputs.sample);
    *stop = !diff.rows.count;
    diff_free(&diff);
    text_free(&notes);
    arena_free(&arena);
    return ok;
}

bool diff_samples(struct diff *diff, struct debugger *debugger, const struct other_request *request,
                  struct tolerance tolerance, struct arena *arena, struct text *notes,
                  struct error *error)
{
    size_t edge_count = debugger->runtime->model->edges.count;
    struct surveyor surveyor = { .debugger = debugger,
                                 .request = request,
                                 .tolerance = tolerance,
                                 .worst = ARENA_NEW(arena, struct diff_row, edge_count),
                                 .guilty_sqnr_db = INFINITY,
                                 .notes = notes };
    struct sweep sweep = { .visit = compare_sample, .context = &surveyor };
    if (!surveyor.worst)
        return error_no_memory(error);
    const struct diff *all = &surveyor.all;
    if (!diff_init(&surveyor.all, debugger->runtime->model, request->name, tolerance, arena,
                   error) ||
        !samples_visit(debugger, &sweep, error))
        return false;

    struct text repeated = { 0 };
    bool ok = samples_load_quietly(debugger, all->guilty_sample, error) &&
              other_follow_sample(surveyor.side, all->guilty_sample ? notes : &repeated, error) &&
              diff_run(diff, surveyor.side, tolerance, true, arena, notes, error);
    text_free(&repeated);
    if (!ok)
        return false;
    diff->passing = all->passing;
    diff->outputs = all->outputs;
    diff->top_one = all->top_one;
    diff->samples = sweep.visited;
    diff->samples_over = all->samples_over;
    diff->guilty_sample = all->guilty_sample;
    debugger->stop.ran = diff->ran = all->ran;
    return widen_rows(diff, &surveyor, edge_count) || error_no_memory(error);
}
