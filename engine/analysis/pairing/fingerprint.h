/* A few elements of every tensor of a run: enough to tell which tensors of two models are alike. */
#ifndef ENGINE_ANALYSIS_PAIRING_FINGERPRINT_H
#define ENGINE_ANALYSIS_PAIRING_FINGERPRINT_H

#include "engine/exec/runtime.h"

enum { FINGERPRINT_SIZE = 128 };

struct fingerprint {
    uint64_t form;   /* a hash of the shape and of whether it holds floats; 0 where none was made */
    uint64_t digest; /* a hash of the samples, which a conversion to float16 leaves as it is */
    float samples[FINGERPRINT_SIZE];
};

/* By edge id, in `arena`, of results and weights, from a run of its own; in a loop, of the first
 * iteration. A node that fails only ends the run. */
const struct fingerprint *fingerprint_run(struct runtime *runtime, struct arena *arena,
                                          struct error *error);

/* The error relative to the larger of the two, up to 1, which is also that of different forms. */
double fingerprint_distance(const struct fingerprint *a, const struct fingerprint *b);

#endif
