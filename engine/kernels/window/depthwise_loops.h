/* The loops of depthwise.c, for each WIDTH of vector. Padding is read as zeros through masks, and
 * every sum starts with the bias and takes its taps in order. */

/* What the taps in one row of the window read from a line. With a stride of 2, two taps share two
 * vectors of it. */
TARGET ALWAYS_INLINE void WIDE(read_taps)(FLOATS *taps, const float *x, const WIDE(mask) * masks,
                                          int kernel, int stride)
{
    UNROLLED
    for (int t = 0; t < kernel; t += stride) {
        taps[t] = WIDE(load)(x + t, masks[t]);
        if (stride == 2) {
            FLOATS low = taps[t], high = WIDE(load)(x + t + WIDTH, masks[t + 1]);
            taps[t] = WIDE(alternate)(low, high, false);
            taps[t + 1] = WIDE(alternate)(low, high, true);
        }
    }
}

/* One vector of each of some lines. Each line of the image is read once for all that need it. */
TARGET ALWAYS_INLINE void WIDE(sum_lines)(const struct plane *plane, const FLOATS *weights,
                                          const WIDE(mask) * masks, int64_t line, int64_t column,
                                          int lines, int kernel, int stride)
{
    FLOATS sums[MOST_LINES], taps[MOST_KERNEL + 1];
    UNROLLED
    for (int i = 0; i < lines; i++)
        sums[i] = SPLAT(plane->bias);
    int64_t first = line * stride - plane->top, left = column * stride - plane->left;
    UNROLLED
    for (int row = 0; row < (lines - 1) * stride + kernel; row++) {
        if ((uint64_t)(first + row) < (uint64_t)plane->height) {
            const float *x = plane->x + (first + row) * plane->width + left;
            __builtin_prefetch(x + AHEAD);
            if (stride == 2)
                __builtin_prefetch(x + AHEAD + WIDTH);
            WIDE(read_taps)(taps, x, masks, kernel, stride);
        } else {
            UNROLLED
            for (int t = 0; t < kernel; t++)
                taps[t] = SPLAT(0.0F);
        }
        UNROLLED
        for (int i = 0; i < lines; i++) {
            int own = row - i * stride;
            UNROLLED
            for (int t = 0; t < kernel; t++)
                if (own >= 0 && own < kernel)
                    sums[i] = WIDE(fused)(taps[t], weights[own * kernel + t], sums[i]);
        }
    }
    WIDE(mask) inside = WIDE(mask_of)(lane_bits(0, plane->positions - column));
    UNROLLED
    for (int i = 0; i < lines; i++) {
        float *y = plane->y + (line + i) * plane->positions + column;
        __builtin_prefetch(y + AHEAD, 1);
        WIDE(store)(y, inside, sums[i]);
    }
}

TARGET ALWAYS_INLINE void WIDE(find_masks)(WIDE(mask) * masks, const struct plane *plane,
                                           int64_t column, int kernel, int stride)
{
    UNROLLED
    for (int t = 0; t < kernel + stride - 1; t++) {
        int64_t at = column * stride - plane->left + (stride == 2 && t % 2 ? t - 1 + WIDTH : t);
        masks[t] = WIDE(mask_of)(lane_bits(-at, plane->width - at));
    }
}

/* A band of lines is taken a column of vectors at a time, and stays in the first cache. */
TARGET ALWAYS_INLINE void WIDE(run_plane)(const struct plane *plane, int kernel, int stride)
{
    enum { BAND = 16 };
    FLOATS weights[MOST_KERNEL * MOST_KERNEL];
    WIDE(mask) masks[MOST_KERNEL + 1];
    UNROLLED for (int t = 0; t < kernel * kernel; t++) weights[t] = SPLAT(plane->weights[t]);
    for (int64_t band = 0; band < plane->lines; band += BAND) {
        int64_t end = min_i64(band + BAND, plane->lines);
        for (int64_t column = 0; column < plane->positions; column += WIDTH) {
            WIDE(find_masks)(masks, plane, column, kernel, stride);
            if (plane->lines < MOST_LINES) {
                for (int64_t line = 0; line < end; line++)
                    WIDE(sum_lines)(plane, weights, masks, line, column, 1, kernel, stride);
                continue;
            }
            /* The last lines overlap those before them, rather than leave a remainder. */
            for (int64_t line = band; line < end; line += MOST_LINES)
                WIDE(sum_lines)
            (plane, weights, masks, min_i64(line, end - MOST_LINES), column, MOST_LINES, kernel,
             stride);
        }
    }
}

TARGET static void WIDE(run_planes)(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct convolution *c = context;
    const struct window_axis *down = &c->window.axes[0], *across = &c->window.axes[1];
    struct plane plane = { .height = down->image,
                           .width = across->image,
                           .top = down->before,
                           .left = across->before,
                           .lines = down->positions,
                           .positions = across->positions };
    for (int64_t i = begin; i < end; i++) {
        int64_t filter = i % (c->groups * c->outputs);
        plane.x = (const float *)c->x + i / c->outputs * plane.height * plane.width;
        plane.y = (float *)c->y + i * plane.lines * plane.positions;
        plane.weights = (const float *)c->weights + filter * down->kernel * down->kernel;
        plane.bias = c->bias ? ((const float *)c->bias)[filter] : 0;
        if (down->kernel == 3 && down->stride == 1)
            WIDE(run_plane)(&plane, 3, 1);
        else if (down->kernel == 3)
            WIDE(run_plane)(&plane, 3, 2);
        else if (down->stride == 1)
            WIDE(run_plane)(&plane, 5, 1);
        else
            WIDE(run_plane)(&plane, 5, 2);
    }
}
