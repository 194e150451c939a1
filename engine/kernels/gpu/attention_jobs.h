/* The jobs of attention layers: see jobs.h. */
#ifndef ENGINE_KERNELS_GPU_ATTENTION_JOBS_H
#define ENGINE_KERNELS_GPU_ATTENTION_JOBS_H

#include "engine/kernels/gpu/jobs.h"

/* The steps that scores go through, numbered as in Attention's qk_matmul_output_mode. */
enum attention_stage { STAGE_PRODUCT, STAGE_CAPPED, STAGE_MASKED, STAGE_SOFTMAX };

enum { ATTENTION_BIASES = 2 };

struct score_bias {
    const float *data; /* NULL for none */
    int64_t width;
    int64_t strides[3]; /* to the next batch entry, head and query */
};

/* What happens between the two products. The fields mean what those of `struct attention` do.
 * The array comes first: after padding, g++ 12 clears the wrong bytes of it for the simulator. */
struct score_steps {
    struct score_bias biases[ATTENTION_BIASES];
    const float *sinks;
    int64_t window;
    float scale, softcap, hidden;
    bool zero_masked_rows;
    enum dtype score_type, softmax_type;

    void *tap;
    enum dtype tap_type;
    int64_t tap_width;
    enum attention_stage tap_stage;
    bool tap_hides;
};

struct attention_job {
    float *target;      /* [batch, heads, queries, value_size] */
    const float *q;     /* [batch, heads, queries, size] */
    const float *k, *v; /* [batch, kv_heads, keys, size or value_size] */
    int64_t batch, heads, kv_heads, queries, keys, size, value_size;
    const int64_t *lengths, *pasts; /* on the host */
    struct score_steps steps;
};

/* Turns `pairs` pairs in each row of [batch, heads, length, size], or of [batch, length, heads,
 * size] where `merged`, and copies the rest of the row. */
struct rotation_job {
    void *target;
    const void *source, *cosines, *sines;
    enum dtype dtype;         /* of all four */
    const int64_t *positions; /* for each token, its row of the tables; NULL for its own number */
    int64_t batch, heads, length, size, pairs;
    bool interleaved, merged;
};

/* `count` rows of a source, from row `from` on, which go to the target's rows from `to` on. */
struct row_span {
    int64_t to, from, count;
};

enum { SPLICED_SOURCES = 2 };

/* Fills [batch, heads, rows, bytes] from sources that differ from it in their rows alone. A later
 * source covers an earlier one, and a row that none covers is zero. */
struct splice_job {
    void *target;
    const void *sources[SPLICED_SOURCES];
    int64_t source_rows[SPLICED_SOURCES];
    const struct row_span *spans; /* for each batch entry, one for each source */
    int64_t batch, heads, rows, bytes;
};

#endif
