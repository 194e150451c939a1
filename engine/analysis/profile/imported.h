/* ONNX Runtime's time for each of its kernels, and the nodes of ours that have the same names. */
#ifndef ENGINE_ANALYSIS_PROFILE_IMPORTED_H
#define ENGINE_ANALYSIS_PROFILE_IMPORTED_H

#include "engine/analysis/diff/verdict.h"
#include "engine/analysis/profile/profile.h"
#include "engine/formats/text/ort_profile.h"

/* A kernel. The times are medians over the runs that it ran in, without the kernels inside. */
struct imported_row {
    const struct node *node;          /* ours that gets its time, or NULL where it is left over */
    const struct imported_row *owner; /* the If or Loop that it ran in, or NULL */
    const char *name, *op, *provider;
    double millis, gpu_millis;
    size_t order; /* of running */
    bool reads_float32;

    /* These are set by kernel_map.h. */
    struct node_list nodes; /* ours that became it; none where it only converts for `node` */
    bool in_float;          /* the model has it quantised or in 16 bits, and it runs in float32 */
    bool fell_back;         /* to the CPU, from the session's provider */
};

struct imported {
    size_t runs; /* the first of several is a warm-up, and does not count */
    double total_millis;
    bool has_gpu;
    bool launches_only; /* it ran on a GPU, and has only the times of launching */
    bool is_live;       /* it is of a session that we ran, and of no file */
    size_t row_count;
    struct imported_row *rows;
};

/* A name that fits several of our nodes joins none. The rows live in `arena`, and borrow `other`.
 */
bool imported_join(const struct ort_profile *other, const struct program *program,
                   const struct profile *ours, struct arena *arena, struct imported *imported,
                   struct error *error);

#endif
