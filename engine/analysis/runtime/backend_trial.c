#include "engine/analysis/runtime/backend_trial.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "engine/analysis/diff/verdict.h"
#include "engine/base/random.h"

/* Sizes and names change as a model is cut down, while the failure stays what it was. */
static uint64_t signature_of(const char *message)
{
    uint64_t signature = 0;
    for (const char *at = message; *at; at++) {
        bool opens = (*at == '\'' || *at == '"') && (at == message || !isalpha((uint8_t)at[-1]));
        const char *end = opens ? strchr(at + 1, *at) : NULL;
        if (end)
            at = end;
        else if (isalpha((uint8_t)*at))
            signature = random_mix(signature, (uint8_t)*at);
    }
    return signature;
}

bool outcome_of_failure(const struct backend *backend, bool loaded, struct outcome *outcome,
                        struct error *error)
{
    *outcome = (struct outcome){ .loaded = loaded };
    memcpy(outcome->message, error->message, sizeof outcome->message);
    switch (backend->child->failure) {
    case CHILD_RAISED:
        outcome->kind = loaded ? OUTCOME_FAILS_TO_RUN : OUTCOME_FAILS_TO_LOAD;
        outcome->signature = signature_of(outcome->message);
        break;
    case CHILD_CRASHED: /* damaged memory gives now one signal and now another */
        outcome->kind = OUTCOME_CRASHES;
        outcome->signature = loaded;
        break;
    case CHILD_HUNG:
        outcome->kind = OUTCOME_HANGS;
        outcome->signature = loaded;
        break;
    case CHILD_REFUSED:
        outcome->kind = OUTCOME_UNTRIED;
        break;
    default:
        return false;
    }
    error_clear(error);
    return true;
}

bool backend_trial_load(struct backend_session *session, const struct backend *backend,
                        const struct model *model, struct outcome *outcome, struct error *error)
{
    *outcome = (struct outcome){ .loaded = true };
    return backend_open(session, backend, model, NULL, error) ||
           outcome_of_failure(backend, false, outcome, error);
}

static bool holds_floats(const struct value *value)
{
    return value && value->kind == VALUE_TENSOR && value->dtype == DTYPE_F32 && value->data;
}

bool expectation_is_off_grid(const struct expectation *expected, const struct value *actual)
{
    if (expected->grid == 0 || !holds_floats(actual) || !holds_floats(expected->value) ||
        actual->count != expected->value->count)
        return false;
    const float *ours = expected->value->data, *theirs = actual->data;
    for (int64_t i = 0; i < actual->count; i++)
        if (fabs(remainder((double)theirs[i] - ours[i], expected->grid)) >
            GRID_SLACK * expected->grid)
            return true;
    return false;
}

struct comparison expectation_compare(const struct expectation *expected,
                                      const struct value *actual)
{
    return compare_across(actual, expected->value,
                          expectation_is_off_grid(expected, actual) ? tolerance_for(DTYPE_F32)
                                                                    : expected->tolerance,
                          false);
}

static void judge(const struct backend_trial *trial, struct value *const *outputs,
                  struct outcome *outcome, struct arena *arena)
{
    const struct graph *graph = trial->model->graph;
    for (int i = 0; trial->expected && i < graph->output_count && !outcome->kind; i++) {
        if (!trial->expected[i].value)
            continue;
        struct comparison comparison = expectation_compare(&trial->expected[i], outputs[i]);
        const char *message =
            comparison.agrees ? NULL : diff_describe(arena, graph->outputs[i], &comparison);
        outcome->kind = comparison.agrees ? OUTCOME_AGREES : OUTCOME_WRONG;
        snprintf(outcome->message, sizeof outcome->message, "%s", message ? message : "");
    }
}

bool backend_trial_feed(const struct backend_session *session, const struct backend_trial *trial,
                        struct outcome *outcome, struct error *error)
{
    struct arena arena = { 0 };
    size_t count = (size_t)trial->model->graph->output_count;
    struct value **outputs =
        trial->outputs ? trial->outputs : ARENA_NEW(&arena, struct value *, count);
    if (!outputs)
        return error_no_memory(error);
    *outcome = (struct outcome){ .loaded = true };
    bool ran = backend_run(session, trial->inputs, outputs, NULL, error);
    if (ran)
        judge(trial, outputs, outcome, &arena);
    if (ran && !trial->outputs)
        values_release(outputs, count);
    bool ok = ran ? !arena.failed || error_no_memory(error)
                  : outcome_of_failure(session->backend, true, outcome, error);
    arena_free(&arena);
    return ok;
}

bool backend_trial_run(const struct backend *backend, const struct backend_trial *trial,
                       struct outcome *outcome, struct error *error)
{
    struct backend_session session;
    bool ok =
        backend_trial_load(&session, backend, trial->model, outcome, error) &&
        (outcome->kind || !trial->inputs || backend_trial_feed(&session, trial, outcome, error));
    backend_close(&session);
    return ok;
}

const char *outcome_phrase(const struct outcome *outcome)
{
    static const char *const phrases[] = {
        [OUTCOME_AGREES] = "agrees",
        [OUTCOME_UNTRIED] = "cannot be tried",
        [OUTCOME_WRONG] = "gives wrong values",
        [OUTCOME_FAILS_TO_LOAD] = "fails to load",
        [OUTCOME_FAILS_TO_RUN] = "fails to run",
        [OUTCOME_CRASHES] = "crashes",
        [OUTCOME_HANGS] = "hangs",
    };
    return phrases[outcome->kind];
}

bool outcome_lacks_kernel(const struct outcome *outcome, const struct backend_kind *kind)
{
    for (size_t i = 0; i < COUNT_OF(kind->missing_kernel) && kind->missing_kernel[i]; i++)
        if (outcome->kind > OUTCOME_WRONG && strstr(outcome->message, kind->missing_kernel[i]))
            return true;
    return false;
}
