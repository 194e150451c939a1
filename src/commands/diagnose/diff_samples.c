/* `diff --all`: the worst of each tensor over all samples, and the sample that shows it best. */
#include <math.h>
#include <stdlib.h>

#include "src/commands/diagnose/diff_parts.h"
#include "src/commands/run/samples.h"

struct survey {
    const struct other_request *request;
    struct tolerance tolerance, passing;
    struct other *other;
    struct diff_row *worst; /* by edge id */
    struct top_one top_one;
    int64_t over, ran;

    int64_t guilty;
    int guilt;
    double guilty_sqnr_db;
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
        *worst = (struct diff_row){ row->edge, DIFF_NO_ERROR, DIFF_NO_ERROR, false };
    take_worse(&worst->total, &row->total);
    take_worse(&worst->own, &row->own);
    worst->over |= row->over;
}

/* Guilty is the first sample over tolerance, and rather one with another top-1. Where loss is to be
 * expected in all, it is the one of those whose outputs have lost the most. */
static void add_sample(struct survey *survey, const struct diff *diff, int64_t sample)
{
    double sqnr_db = INFINITY;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        merge_row(&survey->worst[row->edge->id], row);
        if (row->edge->is_output && !row->edge->graph->owner)
            sqnr_db = fmin(sqnr_db, row->total.sqnr_db);
    }
    survey->passing.atol = fmax(survey->passing.atol, diff->passing.atol);
    survey->passing.of_peak = fmax(survey->passing.of_peak, diff->passing.of_peak);
    survey->top_one.edge = diff->top_one.edge ? diff->top_one.edge : survey->top_one.edge;
    survey->top_one.count += diff->top_one.count;
    survey->top_one.agreeing += diff->top_one.agreeing;
    survey->over += diff->first != NULL;
    survey->ran += diff->ran;

    int guilt = 2 * (diff->first != NULL) + (diff->top_one.agreeing < diff->top_one.count);
    if (guilt > survey->guilt ||
        (guilt == survey->guilt && diff->quantized && sqnr_db < survey->guilty_sqnr_db)) {
        survey->guilty = sample;
        survey->guilt = guilt;
        survey->guilty_sqnr_db = sqnr_db;
    }
}

static bool compare_sample(struct invocation *invocation, void *context, bool *stop)
{
    struct survey *survey = context;
    struct error *error = invocation->error;
    struct arena arena = { 0 };
    struct text notes = { 0 };
    struct diff diff = { 0 };
    bool ok = survey->other ? other_follow_sample(survey->other, &notes, error)
                            : (survey->other = other_open(invocation->debugger, survey->request,
                                                          &invocation->notes, error)) != NULL;
    if (ok)
        survey->other->skips_weights = true;
    ok = ok && diff_run(&diff, survey->other, survey->tolerance, &arena, &notes, error);
    if (ok)
        add_sample(survey, &diff, invocation->debugger->runtime->inputs.sample);
    *stop = !diff.rows.count;
    diff_free(&diff);
    text_free(&notes);
    arena_free(&arena);
    return ok;
}

/* The rows of branches that only other samples took come last. */
static bool widen_rows(struct diff *diff, struct survey *survey, size_t edge_count)
{
    size_t first = diff->first ? (size_t)(diff->first - diff->rows.items) : 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i], *worst = &survey->worst[row->edge->id];
        if (worst->edge)
            merge_row(row, worst);
        worst->edge = NULL;
    }
    for (size_t i = 0; i < edge_count; i++)
        if (survey->worst[i].edge && !VECTOR_PUSH(&diff->rows, survey->worst[i]))
            return false;
    diff->first = diff->first ? &diff->rows.items[first] : NULL;
    return true;
}

static void add_summary(struct reply *reply, const struct survey *survey)
{
    const struct top_one *top = &survey->top_one;
    reply_int(reply, "samples_over", survey->over);
    reply_int(reply, "_sample", survey->guilty);
    if (!top->count) {
        reply_null(reply, "top1");
        return;
    }
    struct reply *object =
        reply_object(reply, "top1", "top-1 of {tensor} agrees in {agreeing} of {count} ({_share})");
    double share = (double)top->agreeing / (double)top->count;
    reply_string(object, "tensor", top->edge->name);
    reply_int(object, "agreeing", top->agreeing);
    reply_int(object, "count", top->count);
    reply_real(object, "agreement", share);
    reply_printf(object, "_share", "%g%%", floor(1e4 * share) / 100);
}

bool diff_all_samples(struct invocation *invocation, const struct other_request *request,
                      struct tolerance tolerance, struct diff *diff)
{
    size_t edge_count = invocation->model->edges.count;
    struct error *error = invocation->error;
    struct survey survey = { .request = request,
                             .tolerance = tolerance,
                             .passing = tolerance,
                             .worst = ARENA_NEW(invocation->arena, struct diff_row, edge_count),
                             .guilty_sqnr_db = INFINITY };
    if (!survey.worst)
        return error_no_memory(error);
    if (!samples_visit(invocation, 0, compare_sample, &survey)) {
        runtime_set_counterpart(invocation->debugger->runtime, NULL);
        return false;
    }
    survey.other->skips_weights = false;
    struct text repeated = { 0 };
    bool ok =
        samples_load_quietly(invocation, survey.guilty) &&
        other_follow_sample(survey.other, survey.guilty ? &invocation->notes : &repeated, error) &&
        diff_run(diff, survey.other, tolerance, invocation->arena, &invocation->notes, error);
    text_free(&repeated);
    if (!ok)
        return false;
    diff->passing = survey.passing;
    diff->ran = survey.ran;
    add_summary(invocation->reply, &survey);
    return widen_rows(diff, &survey, edge_count) || error_no_memory(error);
}
