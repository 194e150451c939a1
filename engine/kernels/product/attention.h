/* Scaled dot-product attention, with the masks that its many variants need. */
#ifndef ENGINE_KERNELS_PRODUCT_ATTENTION_H
#define ENGINE_KERNELS_PRODUCT_ATTENTION_H

#include "engine/kernels/gpu/attention_jobs.h"
#include "engine/kernels/machine.h"

/* All tensors but `tap` have one type, F32 or F64. What is NULL or 0 is not applied. */
struct attention {
    /* [batch, heads, length, size]. Neighbouring heads of `q` may share one of `k` and `v`. */
    const struct value *q, *k, *v;
    bool merged; /* the result is [batch, length, heads, size] */
    double scale, softcap;

    /* Added to the scores. All axes but the last broadcast; keys beyond its end get -Inf. */
    const struct value *biases[ATTENTION_BIASES];
    const struct value *sinks; /* for each head, a score that takes a share and has no value */

    const int64_t *lengths; /* for each batch entry, its keys; the others are never read */
    const int64_t *pasts;   /* for each, its first query's position; no query sees a later key */
    int64_t window;         /* nor more keys than this */
    double hidden;          /* the score of a key that is not seen */
    bool zero_masked_rows;  /* a query whose keys are all masked gives zeros, and not NaN */

    /* Narrower types, to which the scores and the softmax are rounded as the stages would be. */
    enum dtype score_type, softmax_type;

    struct value *tap; /* gets the scores after `tap_stage`, and 0 for keys that were not read */
    enum attention_stage tap_stage;
    bool tap_hides; /* it also gets 0 for keys that are not seen */
};

bool attention_run(struct machine *machine, const struct attention *attention, struct value *out,
                   struct error *error);

#endif
