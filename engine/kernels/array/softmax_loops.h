/* The loops of softmax.c, which each_real.h compiles for each `real`. */

/* It may miss a NaN, which then spoils the row through its sum. */
DEFINE_FOLD(TYPED(greatest), real, -INFINITY, x, JOIN_GREATER)
DEFINE_SUM(TYPED(sum), real, x)

/* The last vector overlaps the one before it, which costs less than finishing one by one. */
ALWAYS_INLINE void TYPED(exponentials)(real *restrict y, const real *x, int64_t count, real peak)
{
    int64_t whole = count < FEW_LANES ? count : count - count % FEW_LANES;
#pragma GCC unroll 2
    for (int64_t i = 0; i < whole; i++)
        y[i] = TYPED(exp_raised)(x[i] - peak);
    if (whole < count)
        for (int i = -FEW_LANES; i < 0; i++)
            y[count + i] = TYPED(exp_raised)(x[count + i] - peak);
}

/* The logarithm of a row's `sum` of `powers`. Where the peak all but makes up that sum, the small
 * terms were rounded away in it, and they are all that the peak's own result consists of. */
static double TYPED(log_of_sum)(double sum, const real *powers, const real *x, int64_t size,
                                real peak)
{
    if (!(sum < 1.01 * EXP_RAISED_BY))
        return log(sum / EXP_RAISED_BY);
    double rest = 0;
    for (int64_t i = 0; i < size; i++)
        rest += x[i] == peak ? 0 : powers[i];
    return log1p(rest / EXP_RAISED_BY);
}

/* Each stage takes all rows, so that one row's latency hides behind the next. */
ALWAYS_INLINE void TYPED(batch)(real *restrict y, const real *x, int64_t rows, int64_t size,
                                bool logarithm)
{
    real peaks[BATCH_ROWS], sums[BATCH_ROWS], shifted[BATCH_ELEMENTS];
    for (int64_t row = 0; row < rows; row++)
        peaks[row] = TYPED(greatest)(x + row * size, size, 0);
    if (size < SHORT_ROW) { /* it would not fill the vectors by itself */
        for (int64_t row = 0; row < rows; row++)
            for (int64_t i = row * size; i < (row + 1) * size; i++)
                shifted[i] = x[i] - peaks[row];
        TYPED(exponentials)(y, shifted, rows * size, 0);
    } else {
        for (int64_t row = 0; row < rows; row++)
            TYPED(exponentials)(y + row * size, x + row * size, size, peaks[row]);
    }
    for (int64_t row = 0; row < rows; row++) {
        double sum = TYPED(sum)(y + row * size, size, 0);
        sums[row] = (real)(logarithm ? TYPED(log_of_sum)(sum, y + row * size, x + row * size, size,
                                                         peaks[row])
                                     : 1 / sum);
    }
    for (int64_t row = 0; row < rows; row++) {
        if (logarithm)
            for (int64_t i = row * size; i < (row + 1) * size; i++)
                y[i] = x[i] - peaks[row] - sums[row];
        else
#pragma GCC unroll 4
            for (int64_t i = row * size; i < (row + 1) * size; i++)
                y[i] *= sums[row];
    }
}

CLONES static void TYPED(softmax_rows)(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct softmax_job *job = context;
    int64_t size = job->split.size, step = clamp_i64(BATCH_ELEMENTS / size, 1, BATCH_ROWS);
    for (int64_t row = begin; row < end; row += step)
        (TYPED(batch))((real *)job->target + row * size, (const real *)job->source + row * size,
                       min_i64(step, end - row), size, job->logarithm);
}

/* `width` neighbouring columns of `size` elements, `stride` apart. */
ALWAYS_INLINE void TYPED(strip)(real *restrict y, const real *x, int64_t size, int64_t stride,
                                int64_t width, bool logarithm)
{
    real peaks[STRIP], factors[STRIP];
    double sums[STRIP];
    for (int64_t i = 0; i < width; i++) {
        peaks[i] = -INFINITY;
        sums[i] = 0;
    }
    for (int64_t at = 0; at < size * stride; at += stride)
        for (int64_t i = 0; i < width; i++)
            peaks[i] = JOIN_GREATER(peaks[i], x[at + i]);
    for (int64_t at = 0; at < size * stride; at += stride) {
        for (int64_t i = 0; i < width; i++)
            y[at + i] = TYPED(exp_raised)(x[at + i] - peaks[i]);
        for (int64_t i = 0; i < width; i++)
            sums[i] += y[at + i];
    }
    for (int64_t i = 0; i < width; i++)
        factors[i] = (real)(logarithm ? log(sums[i] / EXP_RAISED_BY) : 1 / sums[i]);
    for (int64_t at = 0; at < size * stride; at += stride) {
        if (logarithm)
            for (int64_t i = 0; i < width; i++)
                y[at + i] = x[at + i] - peaks[i] - factors[i];
        else
            for (int64_t i = 0; i < width; i++)
                y[at + i] *= factors[i];
    }
}

CLONES static void TYPED(strips)(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct softmax_job *job = context;
    int64_t size = job->split.size, inner = job->split.inner, strips = ceil_divide(inner, STRIP);
    for (int64_t i = begin; i < end; i++) {
        int64_t column = i % strips * STRIP, at = i / strips * size * inner + column;
        (TYPED(strip))((real *)job->target + at, (const real *)job->source + at, size, inner,
                       min_i64(STRIP, inner - column), job->logarithm);
    }
}
