#include "engine/analysis/pairing/fingerprint.h"

#include <math.h>

#include "engine/base/random.h"
#include "engine/exec/cursor.h"
#include "engine/kernels/gpu/gpu.h"

static void fingerprint_value(struct fingerprint *fingerprint, const struct value *value)
{
    uint64_t form = random_mix(value->kind, dtype_is_float(value->dtype));
    for (int i = 0; value->kind == VALUE_TENSOR && i < value->shape.rank; i++)
        form = random_mix(form, (uint64_t)value->shape.dims[i]);
    fingerprint->form = form | 1;
    for (int64_t i = 0; value_is_real(value) && i < min_i64(FINGERPRINT_SIZE, value->count); i++) {
        int64_t at = value->count <= FINGERPRINT_SIZE
                         ? i
                         : (int64_t)(random_mix(1, (uint64_t)i) % (uint64_t)value->count);
        /* A mask's stand-in for -Inf would drown the rest, and differs from type to type. */
        double x = tensor_f64(value, at);
        fingerprint->samples[i] = x > -9e3 && x < 1e30 ? (float)x : 0;
        uint16_t half;
        convert(DTYPE_F16, &half, DTYPE_F32, &fingerprint->samples[i], 1);
        fingerprint->digest =
            random_mix(fingerprint->digest,
                       dtype_is_float(value->dtype) ? half : (uint64_t)tensor_i64(value, at));
    }
}

static bool add(struct fingerprint *fingerprints, struct runtime *runtime, const struct edge *edge,
                const struct value *value, struct error *error)
{
    if (!value || fingerprints[edge->id].form)
        return true;
    struct value *seen = value_on_host(runtime->machine->pool, value, error);
    if (seen)
        fingerprint_value(&fingerprints[edge->id], seen);
    value_release(seen);
    return seen != NULL;
}

const struct fingerprint *fingerprint_run(struct runtime *runtime, struct arena *arena,
                                          struct error *error)
{
    struct fingerprint *fingerprints =
        ARENA_NEW(arena, struct fingerprint, runtime->model->edges.count);
    struct graph_run *root = fingerprints ? runtime_root(runtime) : NULL;
    struct cursor cursor;
    bool ok =
        cursor_init(&cursor, runtime, root, runtime_plan(runtime, runtime->model->graph), error);
    graph_run_release(root);
    while (ok && !cursor_done(&cursor)) {
        ok = cursor_advance(&cursor, error);
        const struct node *node = cursor.last.node;
        for (int i = 0; ok && node && i < node->output_count; i++)
            ok = !node->outputs[i] ||
                 add(fingerprints, runtime, node->outputs[i],
                     graph_run_find(cursor.last.graph_run, node->outputs[i]), error);
        for (int i = 0; ok && node && i < node->input_count; i++)
            ok = !node->inputs[i] || !node->inputs[i]->weight ||
                 add(fingerprints, runtime, node->inputs[i],
                     runtime->store.weights[node->inputs[i]->id].value, error);
    }
    cursor_destroy(&cursor);
    return ok || (error->node && !error_is_circumstance(error)) ? fingerprints : NULL;
}

double fingerprint_distance(const struct fingerprint *a, const struct fingerprint *b)
{
    if (!a->form || a->form != b->form)
        return 1;
    double aa = 0, bb = 0, noise = 0;
    for (int i = 0; i < FINGERPRINT_SIZE; i++) {
        double x = a->samples[i], y = b->samples[i];
        aa += x * x;
        bb += y * y;
        noise += (x - y) * (x - y);
    }
    return noise > 0 ? fmin(1, sqrt(noise / fmax(aa, bb))) : 0;
}
