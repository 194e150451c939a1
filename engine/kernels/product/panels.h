/* Products of a few rows with a float32 matrix that serves many times, as a recurrent layer's does.
 *
 * BLAS rearranges the matrix at every call, which for a few rows costs more than the product. Here
 * it is rearranged once, into panels of neighbouring columns. */
#ifndef ENGINE_KERNELS_PRODUCT_PANELS_H
#define ENGINE_KERNELS_PRODUCT_PANELS_H

#include "engine/kernels/machine.h"

enum { PANEL_WIDTH = 32 };

/* B, of `depth` rows by `columns`. Neither is 0. */
struct panels {
    int64_t depth, columns;
    float *data; /* `panels_size` elements */
};

static inline int64_t panels_size(int64_t depth, int64_t columns)
{
    return depth * ceil_divide(columns, PANEL_WIDTH) * PANEL_WIDTH;
}

/* Fills `b->data` from a dense matrix whose rows are B's columns. */
void panels_pack(const struct machine *machine, const struct panels *b, const float *transposed);

/* C = A * B for a dense A of at least one row. */
void panels_multiply(const struct machine *machine, float *c, int64_t c_stride, const float *a,
                     int64_t rows, const struct panels *b);

#endif
