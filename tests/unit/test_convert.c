#include "tests/unit/unit.h"

#include <math.h>

#include "engine/base/memory.h"
#include "engine/tensor/convert.h"
#include "engine/tensor/minifloat.h"

static uint16_t encode(enum dtype dtype, double x)
{
    uint16_t code = 0;
    convert(dtype, &code, DTYPE_F64, &x, 1);
    return code;
}

/* Every code reads back, and the point between two neighbours goes to the even one. The doubles
 * just beside that point are the ones that rounding through float32 gets wrong. */
static void narrow_floats_round_once_to_even(void **state)
{
    (void)state;
    static const enum dtype types[] = { DTYPE_F16,        DTYPE_BF16,   DTYPE_F8E4M3FN,
                                        DTYPE_F8E4M3FNUZ, DTYPE_F8E5M2, DTYPE_F8E5M2FNUZ,
                                        DTYPE_F4E2M1 };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        uint16_t code = 0;
        for (double x; (x = element_f64(types[i], &code, 0)) < dtype_table[types[i]].highest;
             code++) {
            double middle = (x + element_f64(types[i], &(uint16_t){ code + 1 }, 0)) / 2;
            assert_int_equal(encode(types[i], x), code);
            assert_int_equal(encode(types[i], nextafter(middle, 0)), code);
            assert_int_equal(encode(types[i], middle), code + code % 2);
            assert_int_equal(encode(types[i], nextafter(middle, INFINITY)), code + 1);
        }
        assert_int_equal(code, encode(types[i], dtype_table[types[i]].highest));
    }
}

static void float16_overflows_and_keeps_nan(void **state)
{
    (void)state;
    assert_int_equal(encode(DTYPE_F16, 65519.99), 0x7bff);
    assert_int_equal(encode(DTYPE_F16, 65520), 0x7c00);
    assert_int_equal(encode(DTYPE_F16, -1e300), 0xfc00);
    assert_true(isnan(f16_decode(encode(DTYPE_F16, NAN))));
    assert_true(isnan(bf16_decode(bf16_encode(float_from_bits(0x7f800001)))));
}

static void large_integers_round_once(void **state)
{
    (void)state;
    int64_t just_over_half = (INT64_C(1) << 60) + (INT64_C(1) << 52) + 1;
    uint16_t code;
    convert(DTYPE_BF16, &code, DTYPE_I64, &just_over_half, 1);
    assert_true(bf16_decode(code) == 0x1.02p60F);
}

static void floats_become_integers_without_undefined_steps(void **state)
{
    (void)state;
    const double reals[] = { -2.9, NAN, INFINITY, -INFINITY };
    int64_t wide[4];
    int32_t narrow[4];
    convert(DTYPE_I64, wide, DTYPE_F64, reals, 4);
    convert(DTYPE_I32, narrow, DTYPE_F64, reals, 4);
    assert_memory_equal(wide, ((int64_t[]){ -2, 0, INT64_MAX, INT64_MIN }), sizeof wide);
    assert_memory_equal(narrow, ((int32_t[]){ -2, 0, INT32_MAX, INT32_MIN }), sizeof narrow);
}

int test_convert(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(narrow_floats_round_once_to_even),
        cmocka_unit_test(float16_overflows_and_keeps_nan),
        cmocka_unit_test(large_integers_round_once),
        cmocka_unit_test(floats_become_integers_without_undefined_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
