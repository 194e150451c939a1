#include "engine/analysis/compare.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/report/value_text.h"

enum { BLOCK = 512 };

struct tolerance tolerance_for(enum dtype dtype)
{
    static const double of_peak[DTYPE_COUNT] = {
        [DTYPE_F64] = 1e-12, [DTYPE_F32] = 3e-5, [DTYPE_F16] = 4e-3, [DTYPE_BF16] = 3e-2
    };
    return dtype_is_float(dtype) ? (struct tolerance){ 1e-3, 1e-7, of_peak[dtype], false }
                                 : (struct tolerance){ 0 };
}

struct comparer {
    struct comparison result;
    struct tolerance tolerance;
    bool across;
    double mask_level; /* see `is_mask` */
    double worst_excess;
    int64_t worst_at; /* in the tensor at hand, or -1 */
};

static void note_over(struct comparer *comparer, int64_t at, double excess)
{
    if (comparer->result.over++ && excess <= comparer->worst_excess)
        return;
    comparer->worst_excess = excess;
    comparer->worst_at = at;
}

static double distance(double x, double y)
{
    if (x == y || (isnan(x) && isnan(y)))
        return 0;
    return isfinite(x) && isfinite(y) ? fabs(x - y) : INFINITY;
}

/* Converters clamp to 65504 or to 1e4, and scores have been added since. */
#define MASK_LEVEL (-9e8)
#define CLAMPED_MASK_LEVEL (-9e3)

static bool is_mask(const struct comparer *comparer, double x, double y)
{
    return x <= CLAMPED_MASK_LEVEL && y <= CLAMPED_MASK_LEVEL &&
           ((x <= comparer->mask_level && isfinite(x)) ||
            (y <= comparer->mask_level && isfinite(y)));
}

/* A complex number is compared as its two parts. */
static struct value parts_of(const struct value *tensor)
{
    struct value parts = { .dtype = tensor->dtype, .count = tensor->count, .data = tensor->data };
    if (!dtype_compute(parts.dtype)) {
        parts.dtype = parts.dtype == DTYPE_C64 ? DTYPE_F32 : DTYPE_F64;
        parts.count *= 2;
    }
    return parts;
}

static double peak_of(const struct comparer *comparer, const struct value *parts)
{
    double peak = 0, lowest = comparer->mask_level < 0 ? comparer->mask_level : -INFINITY;
    for (int64_t at = 0; at < parts->count; at += BLOCK) {
        double y[BLOCK];
        int64_t count = min_i64(BLOCK, parts->count - at);
        convert(DTYPE_F64, y, parts->dtype, tensor_at(parts, at), count);
        for (int64_t i = 0; i < count; i++)
            if (fabs(y[i]) > peak && y[i] > lowest && y[i] < INFINITY)
                peak = fabs(y[i]);
    }
    return peak;
}

/* Whether an element of a mask may pass: it is the same, or one side has clamped it. */
static bool is_excused(const struct comparer *comparer, double x, double y, double rtol)
{
    return is_mask(comparer, x, y) &&
           (fmax(x, y) >= -2 * dtype_table[DTYPE_F16].highest || isinf(fmin(x, y)) ||
            fabs(x - y) <= fmax(rtol, dtype_table[DTYPE_BF16].epsilon) * fabs(y));
}

static void compare_numbers(struct comparer *comparer, const struct value *actual,
                            const struct value *expected)
{
    struct value xs = parts_of(actual), ys = parts_of(expected);
    struct comparison *result = &comparer->result;
    struct tolerance tolerance =
        comparer->tolerance.given ? comparer->tolerance : tolerance_for(ys.dtype);
    bool wide = xs.dtype == ys.dtype && dtype_in(ys.dtype, TYPE(I64) | TYPE(U64));
    int64_t width = ys.count > expected->count ? 2 : 1;
    double peak = peak_of(comparer, &ys), largest = 0, beyond = 0;
    double xx = 0, yy = 0, xy = 0, noise = 0;

    for (int64_t at = 0; at < ys.count; at += BLOCK) {
        double x[BLOCK], y[BLOCK];
        int64_t count = min_i64(BLOCK, ys.count - at);
        convert(DTYPE_F64, x, xs.dtype, tensor_at(&xs, at), count);
        convert(DTYPE_F64, y, ys.dtype, tensor_at(&ys, at), count);
        for (int64_t i = 0; i < count; i++) {
            if (is_excused(comparer, x[i], y[i], tolerance.rtol)) {
                result->masked = true;
                continue;
            }
            double apart = distance(x[i], y[i]);
            if (wide && apart == 0) /* beyond a double's digits */
                apart = fabs((double)(int64_t)(((const uint64_t *)xs.data)[at + i] -
                                               ((const uint64_t *)ys.data)[at + i]));
            if (isfinite(x[i]) && isfinite(y[i])) {
                xx += x[i] * x[i];
                yy += y[i] * y[i];
                xy += x[i] * y[i];
                noise += apart * apart;
            }
            double excess = isinf(apart) ? apart : apart - tolerance.rtol * fabs(y[i]);
            largest = apart > largest ? apart : largest;
            beyond = excess > beyond ? excess : beyond;
            excess -= isinf(apart) ? 0 : tolerance.atol + tolerance.of_peak * peak;
            if (excess > 0)
                note_over(comparer, (at + i) / width, excess);
        }
    }
    result->max_abs = fmax(result->max_abs, largest);
    if (peak > 0)
        result->needed_of_peak = fmax(result->needed_of_peak, beyond / peak);
    else
        result->needed_atol = fmax(result->needed_atol, beyond);
    result->actual_energy += xx;
    result->expected_energy += yy;
    result->product += xy;
    result->noise += noise;
}

static void compare_strings(struct comparer *comparer, const struct value *actual,
                            const struct value *expected)
{
    const struct string *x = actual->data, *y = expected->data;
    for (int64_t i = 0; i < expected->count; i++)
        if (x[i].length != y[i].length || memcmp(x[i].bytes, y[i].bytes, x[i].length) != 0)
            note_over(comparer, i, 0);
}

static const struct value *unwrapped(const struct value *value)
{
    return value->kind == VALUE_OPTIONAL && value->count ? value->items[0] : value;
}

static void compare_tensors(struct comparer *comparer, const struct value *actual,
                            const struct value *expected)
{
    struct comparison *result = &comparer->result;
    result->count += expected->count;
    comparer->worst_at = -1;
    if (expected->dtype == DTYPE_STRING)
        compare_strings(comparer, actual, expected);
    else
        compare_numbers(comparer, actual, expected);
    if (comparer->worst_at < 0)
        return;
    result->worst_at = label_position(&expected->shape, comparer->worst_at);
    result->worst_actual = label_element(actual, comparer->worst_at);
    result->worst_expected = label_element(expected, comparer->worst_at);
    if (expected->dtype == DTYPE_STRING)
        result->needed_atol = INFINITY;
}

static void compare_into(struct comparer *comparer, const struct value *actual,
                         const struct value *expected)
{
    actual = unwrapped(actual);
    expected = unwrapped(expected);
    bool tensor = expected->kind == VALUE_TENSOR;
    bool types_fit = actual->dtype == expected->dtype ||
                     (comparer->across && value_is_real(actual) && value_is_real(expected));
    if (actual->kind != expected->kind || actual->count != expected->count ||
        (tensor && (!types_fit || !shape_equal(&actual->shape, &expected->shape)))) {
        comparer->result.mismatch = label_printf(
            comparer->across ? "it is %s there and %s here" : "it is %s, and should be %s",
            label_value(actual).text, label_value(expected).text);
        return;
    }
    if (tensor)
        compare_tensors(comparer, actual, expected);
    for (int64_t i = 0; !tensor && i < expected->count && !comparer->result.mismatch.text[0]; i++)
        compare_into(comparer, actual->items[i], expected->items[i]);
}

static struct comparison conclude(struct comparer *comparer, const struct value *actual,
                                  const struct value *expected)
{
    struct comparison *result = &comparer->result;
    compare_into(comparer, actual, expected);
    result->agrees = !result->over && !result->mismatch.text[0];
    bool measured = !result->mismatch.text[0] && isfinite(result->max_abs);
    double cosine = result->product / sqrt(result->actual_energy) / sqrt(result->expected_energy);
    double sqnr_db = 10 * log10(result->expected_energy / result->noise);
    result->cosine = measured && isfinite(cosine) ? fmax(-1, fmin(1, cosine)) : NAN;
    result->sqnr_db = measured && isfinite(sqnr_db) ? sqnr_db : NAN;
    return *result;
}

struct comparison compare_values(const struct value *actual, const struct value *expected,
                                 struct tolerance tolerance)
{
    struct comparer comparer = { .tolerance = tolerance, .mask_level = NAN };
    return conclude(&comparer, actual, expected);
}

struct comparison compare_across(const struct value *actual, const struct value *expected,
                                 struct tolerance tolerance, bool masked)
{
    struct comparer comparer = { .tolerance = tolerance, .across = true, .mask_level = NAN };
    comparer.tolerance.given = true;
    if (dtype_is_float(expected->dtype))
        comparer.mask_level = masked ? CLAMPED_MASK_LEVEL : MASK_LEVEL;
    return conclude(&comparer, actual, expected);
}

struct label label_comparison(const struct comparison *comparison)
{
    if (comparison->mismatch.text[0])
        return comparison->mismatch;
    if (!comparison->over)
        return label_printf("the largest difference is %s",
                            label_real(comparison->max_abs, 3).text);
    return label_printf("%" PRId64 " of %s %s; the worst is %s, with %s for %s", comparison->over,
                        label_plural(comparison->count, "element").text,
                        comparison->over == 1 ? "differs" : "differ", comparison->worst_at.text,
                        comparison->worst_actual.text, comparison->worst_expected.text);
}
