/* The smallest model and inputs that still fail, written as a case in ONNX's test layout. */
#ifndef ENGINE_ANALYSIS_REDUCE_REDUCE_H
#define ENGINE_ANALYSIS_REDUCE_REDUCE_H

#include "engine/analysis/runtime/backend_trial.h"
#include "engine/debugger/debugger.h"

struct reduce_request {
    const char *folder;
    struct tolerance tolerance;
    const struct backend *backend; /* that fails; or else NULL, and `check` judges */
    const char *version;           /* of that runtime */

    /* Says whether the case in a temporary folder fails. False ends the search. */
    bool (*check)(void *context, const char *folder, bool *fails, struct error *error);
    void *context;
};

/* Its strings live in the arena. */
struct reduced_case {
    bool written;     /* false where nothing fails */
    bool drifts;      /* nothing fails, though rounding has moved the outputs apart */
    bool interrupted; /* the case is the smallest that was found until Ctrl-C */
    struct outcome outcome;
    int64_t nodes, tries; /* the first with those in subgraphs */
    const char *script;   /* its path, or NULL */
};

bool reduce(struct reduced_case *reduction, struct debugger *debugger,
            const struct reduce_request *request, struct arena *arena, struct text *notes,
            struct error *error);

#endif
