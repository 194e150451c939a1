/* Where a model is quantised: which tensors hold integer codes, and at which scales. */
#ifndef ENGINE_EDIT_RESTORE_CODES_H
#define ENGINE_EDIT_RESTORE_CODES_H

#include "engine/infer/facts.h"

struct edge_coding {
    bool is_fixed;       /* it follows from constants alone */
    bool is_dequantized; /* it is fixed, and was computed from quantised weights */

    /* Both are NULL unless it holds codes that depend on the inputs. The second may be anyway. */
    const struct edge *scale, *zero_point;

    /* The tensor whose rounding it shares: the edge before any quantising and dequantising, and
     * before nodes such as Reshape or MaxPool that pass the same codes on. */
    const struct edge *head;
};

struct coding {
    const struct facts *facts;
    struct edge_coding *of; /* by edge id */
};

/* It borrows `facts`, and lives in `arena`. False means no memory. */
bool coding_init(struct coding *coding, const struct facts *facts, struct arena *arena);

/* The edge before any nodes that only quantise and dequantise it. */
const struct edge *coding_source(const struct coding *coding, const struct edge *edge);

/* Whether its first output is its first input, quantised or dequantised. */
bool coding_converts(const struct coding *coding, const struct node *node);

/* Whether it holds codes, or a node quantises it, at a scale that calibration has fixed. */
bool coding_is_calibrated(const struct coding *coding, const struct edge *edge);

/* The type of the numbers that the edge holds or, for codes, stands for. */
enum dtype coding_real_type(const struct coding *coding, const struct edge *edge);

/* A type that codes may have. */
bool dtype_holds_codes(enum dtype dtype);

#endif
