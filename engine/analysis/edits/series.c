#include "engine/analysis/edits/series.h"

#include <math.h>

bool series_begin(struct series *series, struct debugger *debugger, bool untried,
                  struct error *error)
{
    *series = (struct series){ .debugger = debugger,
                               .untried = untried,
                               .facts = edit_infer(debugger->runtime->model, error),
                               .proof.max_abs = NAN };
    return series->facts != NULL;
}

void series_end(struct series *series)
{
    facts_release(series->facts);
    series->facts = NULL;
}

bool series_add(struct series *series, struct model *model, enum edit_effect expectation,
                const struct assumptions *axes, struct error *error)
{
    const struct model *old = series_model(series);
    struct proof proof;
    struct facts *facts =
        model && edit_admit(old, model, error) &&
                edit_prove(series->debugger, old, model,
                           series->untried ? EXPECT_UNTRIED : expectation, axes, &proof, error)
            ? edit_infer(model, error)
            : NULL;
    model_close(model);
    if (!facts)
        return false;
    proof.max_abs = series->proof.max_abs = fmax(proof.max_abs, series->proof.max_abs);
    /* The least reassuring proof stands, but a later step may have mended an earlier failure. */
    if (series->proof.still_fails ||
        (proof.result > series->proof.result && (expectation != EXPECT_UNTRIED || !series->steps)))
        series->proof = proof;
    facts_release(series->facts);
    series->facts = facts;
    series->steps++;
    return true;
}

bool series_free_axis(struct series *series, struct freeing *freeing, bool strict,
                      struct mixing *mixing, struct error *error)
{
    struct assumptions sizes = { .axes = freeing->traced,
                                 .axis_count = (size_t)freeing->traced_count };
    freeing->cancel = &series->debugger->cancel;
    *mixing = (struct mixing){ .reason = label_printf("the model was not run") };
    struct model *model = free_axis(series->facts, freeing, error);
    bool ok =
        model && (series->untried || find_mixing(series->debugger, model, &sizes, mixing, error));
    if (ok && strict && mixing->result == SAMPLES_MIX &&
        axis_is_batch(model, freeing->traced->name))
        ok = error_fail(error, ERROR_USAGE, "samples would mix%s%s", mixing->node ? " at " : "",
                        mixing->node ? label_node(mixing->node).text : "");
    if (!ok) {
        model_close(model);
        return false;
    }
    /* Where the axis was declared already, the user's inputs may be what the old model fails on. */
    return series_add(series, model, EXPECT_SAME, freeing->axis_count ? NULL : &sizes, error);
}

bool series_open(struct series *series, const char *command, const char *summary,
                 struct edit_outcome *outcome, struct text *notes, struct error *error)
{
    const struct model *model = series_model(series);
    outcome->proof = series->proof;
    return (edit_count_changes(series->debugger->runtime->model, model, &outcome->nodes) ||
            error_no_memory(error)) &&
           debugger_push_edit(series->debugger, model_retain(model), command, summary, notes,
                              error);
}
