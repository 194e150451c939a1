/* Faults that have been found in a model. */
#ifndef ENGINE_ANALYSIS_FINDINGS_H
#define ENGINE_ANALYSIS_FINDINGS_H

#include "engine/model/model.h"

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };

/* X(constant, name, usual severity) */
#define FINDING_CODES(X) \
    X(NAN, "nan", ERROR) \
    X(INF, "inf", ERROR) \
    X(INDEX_RANGE, "index-range", ERROR) \
    X(SHAPE_MISMATCH, "shape-mismatch", ERROR) \
    X(TYPE_MISMATCH, "type-mismatch", ERROR) \
    X(BAD_ATTRIBUTE, "bad-attribute", ERROR) \
    X(BAD_VALUE, "bad-value", ERROR) \
    X(DUPLICATE_VALUE, "duplicate-value", ERROR) \
    X(UNDEFINED_VALUE, "undefined-value", ERROR) \
    X(CYCLE, "cycle", ERROR) \
    X(MISSING_DATA, "missing-data", ERROR) \
    X(SHORT_DATA, "short-data", ERROR) \
    X(OPSET_MISMATCH, "opset-mismatch", ERROR) \
    X(INVALID_GRAPH, "invalid-graph", ERROR) \
    X(ASSERT, "assert", ERROR) \
    X(BAKED_DIMENSION, "baked-dimension", WARNING) \
    X(DECLARED_SHAPE, "declared-shape", WARNING) \
    X(NEGATIVE_DIMENSION, "negative-dimension", WARNING) \
    X(UNUSED_INPUT, "unused-input", WARNING) \
    X(CONSTANT_OUTPUT, "constant-output", WARNING) \
    X(UNSORTED, "unsorted", WARNING) \
    X(DUPLICATE_NODE_NAME, "duplicate-node-name", WARNING) \
    X(SHADOWED_VALUE, "shadowed-value", WARNING) \
    X(UNKNOWN_OP, "unknown-op", WARNING) \
    X(QUANTIZATION_LOSS, "quantization-loss", WARNING) \
    X(EMPTY, "empty", WARNING) \
    X(NONSTANDARD, "nonstandard", WARNING) \
    X(AXIS_CLASH, "axis-clash", WARNING) \
    X(TRAINING_MODE, "training-mode", WARNING) \
    X(SHARED_WEIGHT, "shared-weight", WARNING) \
    X(IR_VERSION, "ir-version", NOTE) \
    X(FP16_RANGE, "fp16-range", NOTE) \
    X(INPUT_RANGE, "input-range", NOTE) \
    X(SUBNORMAL, "subnormal", NOTE) \
    X(DISCARDED_NONFINITE, "discarded-nonfinite", NOTE)

enum finding_code {
#define X(constant, name, severity) FINDING_##constant,
    FINDING_CODES(X)
#undef X
        FINDING_CODE_COUNT
};

/* A node and a tensor, of which either may be NULL. */
struct finding_place {
    const struct node *node;
    const struct edge *edge;
    struct finding_place *next;
};

/* Zero-initialised is empty. */
struct place_list {
    int64_t count;
    struct finding_place *first, *last;
};

void place_list_add(struct arena *arena, struct place_list *list, const struct node *node,
                    const struct edge *edge);

struct finding {
    enum severity severity;
    enum finding_code code;
    const struct node *node; /* these two may be NULL */
    const struct edge *edge;
    const char *message;
    struct place_list *others; /* where else the same fault is; may be NULL */
    struct place_list keep;    /* the nodes that need float32, for a range of float16's */
    bool made_up;              /* it rests on made-up inputs */
    int64_t step;              /* after which a run saw it; 0 where it shows without running */
    size_t number;             /* in the order of finding */
    bool is_failure;           /* the run ended with it */
    bool foreseen;             /* and `check` had it too, so it does not rest on the inputs */
};

/* Start with only `arena` set. A lack of memory shows in that arena. */
struct findings {
    struct arena *arena;
    size_t count, capacity;
    struct finding *items;
    struct finding lost; /* stands in for one that found no memory */
};

/* With the code's usual severity. The result is valid until the next is added, and never NULL. */
struct finding *findings_add(struct findings *findings, enum finding_code code,
                             const struct node *node, const struct edge *edge, const char *format,
                             ...) PRINTF_LIKE(5, 6);

/* The same for a fault that repeats. Where `seen` has the key already, the place only joins the
 * `others` of that finding, and the result is a stand-in. The caller frees `seen`. */
struct finding *findings_add_once(struct findings *findings, struct table *seen, const char *key,
                                  enum finding_code code, const struct node *node,
                                  const struct edge *edge, const char *format, ...)
    PRINTF_LIKE(7, 8);

/* Adds a place to the `others` of a finding. */
void findings_add_other(struct findings *findings, struct finding *finding, const struct node *node,
                        const struct edge *edge);

/* The same for a place and all that follow it. */
void findings_add_others(struct findings *findings, struct finding *finding,
                         const struct finding_place *first);

/* The gravest first; then in the order of the graph, so that a cause comes before its effects. */
void findings_sort(struct findings *findings);

/* The code for a node that failed in this way. */
enum finding_code finding_code_for(enum error_kind kind);

const char *finding_code_name(enum finding_code code);
const char *severity_name(enum severity severity);

#endif
