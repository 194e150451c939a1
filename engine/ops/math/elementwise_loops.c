#include "engine/ops/math/elementwise_loops.h"

#include "engine/kernels/vector_math.h"

#include <tgmath.h>

#define LOOP(function, inputs, type, result, expression) \
    static void function(void *out, const void *const *in, int64_t count, const void *params) \
    { \
        typedef type real; \
        const struct elementwise_constants *constants = params; \
        const real *xs = in[0], *ys = in[(inputs) > 1], *zs = in[(inputs)-1]; \
        const real alpha = (real)constants->alpha, beta = (real)constants->beta; \
        INDEPENDENT \
        for (int64_t i = 0; i < count; i++) { \
            const real x = xs[i], y = ys[i], z = zs[i]; \
            (void)y, (void)z, (void)alpha, (void)beta; \
            ((result *)out)[i] = (result)(expression); \
        } \
    }

#define FLOAT_LOOPS(name, inputs, result32, result64, expression) \
    SIMD_CLONES LOOP(name##_f32, inputs, float, result32, expression) \
        LOOP(name##_f64, inputs, double, result64, expression)

#define X(name, inputs, expression) FLOAT_LOOPS(name, inputs, float, double, expression)
ELEMENTWISE_FLOAT(X)
#undef X

#define X(name, inputs, of_floats, of_signed, of_unsigned) \
    FLOAT_LOOPS(name, inputs, float, double, of_floats) \
    LOOP(name##_i64, inputs, int64_t, int64_t, of_signed) \
    LOOP(name##_u64, inputs, uint64_t, uint64_t, of_unsigned)
ELEMENTWISE_NUMBER(X)
#undef X

#define X(name, inputs, expression) \
    LOOP(name##_u64, inputs, uint64_t, uint64_t, expression) \
    LOOP(name##_bool, inputs, uint8_t, uint8_t, (expression)&1)
ELEMENTWISE_BITS(X)
#undef X

#define X(name, inputs, condition) \
    FLOAT_LOOPS(name, inputs, uint8_t, uint8_t, condition) \
    LOOP(name##_i64, inputs, int64_t, uint8_t, condition) \
    LOOP(name##_u64, inputs, uint64_t, uint8_t, condition)
ELEMENTWISE_COMPARISON(X)
#undef X

#define X(name, inputs, condition) FLOAT_LOOPS(name, inputs, uint8_t, uint8_t, condition)
ELEMENTWISE_FLOAT_TEST(X)
#undef X

static const struct loops {
    int inputs;
    bool gives_bool;
    map_loop *f32, *f64, *i64, *u64, *on_bool;
} loops[ELEMENTWISE_COUNT] = {
/* clang-format off */
#define X(name, inputs, ...) [ELEMENTWISE_##name] = { inputs, false, name##_f32, name##_f64, NULL, NULL, NULL },
    ELEMENTWISE_FLOAT(X)
#undef X
#define X(name, inputs, ...) [ELEMENTWISE_##name] = { inputs, false, name##_f32, name##_f64, name##_i64, name##_u64, NULL },
    ELEMENTWISE_NUMBER(X)
#undef X
#define X(name, inputs, ...) [ELEMENTWISE_##name] = { inputs, false, NULL, NULL, name##_u64, name##_u64, name##_bool },
    ELEMENTWISE_BITS(X)
#undef X
#define X(name, inputs, ...) [ELEMENTWISE_##name] = { inputs, true, name##_f32, name##_f64, name##_i64, name##_u64, NULL },
    ELEMENTWISE_COMPARISON(X)
#undef X
#define X(name, inputs, ...) [ELEMENTWISE_##name] = { inputs, true, name##_f32, name##_f64, NULL, NULL, NULL },
    ELEMENTWISE_FLOAT_TEST(X)
#undef X
    /* clang-format on */
};

void elementwise_apply(const struct machine *machine, enum elementwise_function function,
                       const struct elementwise_constants *constants, enum dtype dtype,
                       struct value *const *inputs, struct value *out)
{
    const struct loops *own = &loops[function];
    enum dtype type = dtype == DTYPE_BOOL && own->on_bool ? dtype : dtype_compute(dtype);
    struct map map = { .params = constants,
                       .input_count = own->inputs,
                       .meaning = { MAP_ELEMENTWISE, (int)function, constants->alpha,
                                    constants->beta } };
    map.loop = type == DTYPE_F32    ? own->f32
               : type == DTYPE_I64  ? own->i64
               : type == DTYPE_U64  ? own->u64
               : type == DTYPE_BOOL ? own->on_bool
                                    : NULL;
    if (!map.loop) {
        map.loop = own->f64;
        type = DTYPE_F64;
    }
    map.result_type = own->gives_bool ? DTYPE_BOOL : type;
    for (int i = 0; i < own->inputs; i++) {
        map.inputs[i] = inputs[i];
        map.input_types[i] = type;
    }
    map_run(machine, &map, out);
}
