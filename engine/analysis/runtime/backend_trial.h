/* One trial of a model on another runtime, and how it came out. */
#ifndef ENGINE_ANALYSIS_RUNTIME_BACKEND_TRIAL_H
#define ENGINE_ANALYSIS_RUNTIME_BACKEND_TRIAL_H

#include "engine/analysis/compare.h"
#include "engine/runtimes/backend.h"

enum outcome_kind {
    OUTCOME_AGREES,
    OUTCOME_UNTRIED, /* the runtime cannot be asked this, as for a type that Python cannot pass */
    OUTCOME_WRONG,
    OUTCOME_FAILS_TO_LOAD,
    OUTCOME_FAILS_TO_RUN,
    OUTCOME_CRASHES,
    OUTCOME_HANGS,
};

struct outcome {
    enum outcome_kind kind;
    bool loaded;
    uint64_t signature; /* of a failure: its message without numbers and quoted names */
    char message[ERROR_MESSAGE_SIZE]; /* the runtime's, or how the first wrong output differs */
};

/* What counts as a whole step may be off by this part of one. float32 holds the steps of 16-bit
 * codes to about 0.01. */
#define GRID_SLACK 0.05

/* What one output should be. */
struct expectation {
    const struct value *value; /* NULL where it is not judged */
    struct tolerance tolerance;

    /* The step of a dequantised tensor, or 0. A tie that is broken the other way moves an element
     * by whole steps, so the tolerance does not excuse a part of one. */
    double grid;
};

/* All is by the model's input and output index. */
struct backend_trial {
    const struct model *model;
    struct value *const *inputs;        /* NULL only to load it */
    const struct expectation *expected; /* NULL only to run it */
    struct value **outputs; /* unless NULL, gets references where the run has succeeded */
};

/* These fail only where the runtime is not the reason: no Python, no memory, or Ctrl-C. */
bool backend_trial_run(const struct backend *backend, const struct backend_trial *trial,
                       struct outcome *outcome, struct error *error);

/* Its two halves, for many runs of one session. The second needs a first that came out as agreeing,
 * and `backend_close` ends the session whatever the result. */
bool backend_trial_load(struct backend_session *session, const struct backend *backend,
                        const struct model *model, struct outcome *outcome, struct error *error);
bool backend_trial_feed(const struct backend_session *session, const struct backend_trial *trial,
                        struct outcome *outcome, struct error *error);

/* Turns the failure of a call to the backend into an outcome; false where it is none. */
bool outcome_of_failure(const struct backend *backend, bool loaded, struct outcome *outcome,
                        struct error *error);

bool expectation_is_off_grid(const struct expectation *expected, const struct value *actual);
struct comparison expectation_compare(const struct expectation *expected,
                                      const struct value *actual);

static inline bool outcome_is_fault(const struct outcome *outcome)
{
    return outcome->kind >= OUTCOME_WRONG;
}

/* Whether two trials, which may be of different parts of a model, show the same fault. */
static inline bool outcome_same(const struct outcome *a, const struct outcome *b)
{
    return a->kind == b->kind && a->signature == b->signature;
}

/* "gives wrong values", "cannot load it", ... */
const char *outcome_phrase(const struct outcome *outcome);

bool outcome_lacks_kernel(const struct outcome *outcome, const struct backend_kind *kind);

#endif
