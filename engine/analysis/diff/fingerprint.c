#include "engine/analysis/diff/fingerprint.h"

#include <math.h>

#include "engine/base/random.h"
#include "engine/exec/cursor.h"

static void sketch_value(struct sketch *sketch, const struct value *value)
{
    uint64_t form = random_mix(value->kind, dtype_is_float(value->dtype));
    for (int i = 0; value->kind == VALUE_TENSOR && i < value->shape.rank; i++)
        form = random_mix(form, (uint64_t)value->shape.dims[i]);
    sketch->form = form | 1;
    for (int64_t i = 0; value_is_real(value) && i < min_i64(SKETCH_SIZE, value->count); i++) {
        int64_t at = value->count <= SKETCH_SIZE
                         ? i
                         : (int64_t)(random_mix(1, (uint64_t)i) % (uint64_t)value->count);
        /* A mask's stand-in for -Inf would drown the rest, and differs from type to type. */
        double x = tensor_f64(value, at);
        sketch->samples[i] = x > -9e3 && x < 1e30 ? (float)x : 0;
    }
}

const struct sketch *sketch_run(struct runtime *runtime, struct arena *arena, struct error *error)
{
    struct sketch *sketches = ARENA_NEW(arena, struct sketch, runtime->model->edges.count);
    struct activation *root = sketches ? runtime_root(runtime) : NULL;
    struct cursor cursor;
    bool ok =
        cursor_init(&cursor, runtime, root, runtime_plan(runtime, runtime->model->graph), error);
    activation_release(root);
    while (ok && !cursor_done(&cursor)) {
        ok = cursor_advance(&cursor, error);
        const struct node *node = cursor.last.node;
        for (int i = 0; node && i < node->output_count; i++) {
            const struct edge *edge = node->outputs[i];
            const struct value *value = edge ? activation_find(cursor.last.activation, edge) : NULL;
            if (!value || sketches[edge->id].form)
                continue;
            struct value *seen = value_on_host(runtime->machine->pool, value, error);
            if (seen)
                sketch_value(&sketches[edge->id], seen);
            ok &= seen != NULL;
            value_release(seen);
        }
    }
    cursor_destroy(&cursor);
    return ok || (error->node && !error_is_circumstance(error)) ? sketches : NULL;
}

double sketch_distance(const struct sketch *a, const struct sketch *b)
{
    if (!a->form || a->form != b->form)
        return 1;
    double aa = 0, bb = 0, noise = 0;
    for (int i = 0; i < SKETCH_SIZE; i++) {
        double x = a->samples[i], y = b->samples[i];
        aa += x * x;
        bb += y * y;
        noise += (x - y) * (x - y);
    }
    return noise > 0 ? fmin(1, sqrt(noise / fmax(aa, bb))) : 0;
}
