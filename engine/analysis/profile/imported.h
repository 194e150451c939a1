/* ONNX Runtime's time for each node, joined to our profile by name. */
#ifndef ENGINE_ANALYSIS_PROFILE_IMPORTED_H
#define ENGINE_ANALYSIS_PROFILE_IMPORTED_H

#include "engine/analysis/profile/profile.h"
#include "engine/formats/text/ort_profile.h"

/* One of its nodes. The times are medians over the runs that it ran in, without the nodes inside.
 */
struct imported_row {
    const struct node *node; /* ours, or NULL where it is left over */
    const char *name, *op, *provider;
    double millis, gpu_millis;
};

struct imported {
    size_t runs; /* the first of several is a warm-up, and does not count */
    double total_millis;
    bool has_gpu;
    size_t row_count;
    struct imported_row *rows;
};

/* A name that fits several of our nodes joins none. The rows live in `arena`, and borrow `other`.
 */
bool imported_join(const struct ort_profile *other, const struct program *program,
                   const struct profile *ours, struct arena *arena, struct imported *imported,
                   struct error *error);

#endif
