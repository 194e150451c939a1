/* The loops of normalize.c, which each_real.h compiles for each `real`. */

DEFINE_SUM(TYPED(sum), real, x - center)
DEFINE_SUM(TYPED(squares), real, (x - center) * (x - center))

ALWAYS_INLINE void TYPED(affine)(real *restrict y, const real *x, int64_t count, real mean,
                                 real factor, real bias)
{
    for (int64_t i = 0; i < count; i++)
        y[i] = (x[i] - mean) * factor + bias;
}

ALWAYS_INLINE void TYPED(write_row)(const struct normalization *job, real *restrict y,
                                    const real *x, int64_t first, real mean, real inverse)
{
    int64_t size = job->size, span = job->span;
    const real *scale = (const real *)job->scale + first;
    const real *bias = job->bias ? (const real *)job->bias + first : NULL;
    if (span > 1)
        for (int64_t i = 0; i * span < size; i++)
            (TYPED(affine))(y + i * span, x + i * span, span, mean, inverse * scale[i],
                            bias ? bias[i] : 0);
    else if (bias)
        for (int64_t i = 0; i < size; i++)
            y[i] = (x[i] - mean) * inverse * scale[i] + bias[i];
    else
        for (int64_t i = 0; i < size; i++)
            y[i] = (x[i] - mean) * inverse * scale[i];
}

/* The variance is taken about the mean, in a second pass: a difference of two sums would cancel
 * where the mean is large. */
CLONES static void TYPED(rows)(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct normalization *job = context;
    int64_t size = job->size, share = size ? size / job->span : 0;
    int64_t first = size ? begin * share % job->period : 0;
    for (int64_t row = begin; row < end; row++) {
        const real *x = (const real *)job->source + row * size;
        real mean = job->centered ? (real)(TYPED(sum)(x, size, 0) / (double)size) : 0;
        double variance = TYPED(squares)(x, size, mean) / (double)size;
        real inverse = (real)(1 / sqrt(variance + job->epsilon));
        TYPED(write_row)(job, (real *)job->target + row * size, x, first, mean, inverse);
        if (job->means)
            ((real *)job->means)[row] = mean;
        if (job->inverse_roots)
            ((real *)job->inverse_roots)[row] = inverse;
        first = first + share < job->period ? first + share : 0;
    }
}

static void TYPED(factors)(const struct normalization *job, void *factors)
{
    const real *scale = job->scale, *variances = job->variances;
    for (int64_t i = 0; i < job->period; i++)
        ((real *)factors)[i] = (real)(scale[i] / sqrt(variances[i] + job->epsilon));
}

/* The scale is those factors. */
CLONES static void TYPED(given)(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct normalization *job = context;
    int64_t size = job->size, span = job->span, share = size / span;
    for (int64_t row = begin; row < end; row++) {
        int64_t first = row * share % job->period;
        const real *x = (const real *)job->source + row * size;
        const real *means = (const real *)job->means + first;
        const real *scale = (const real *)job->scale + first;
        const real *bias = (const real *)job->bias + first;
        real *restrict y = (real *)job->target + row * size;
        if (span > 1)
            for (int64_t i = 0; i < share; i++)
                TYPED(affine)(y + i * span, x + i * span, span, means[i], scale[i], bias[i]);
        else
            for (int64_t i = 0; i < size; i++)
                y[i] = (x[i] - means[i]) * scale[i] + bias[i];
    }
}
