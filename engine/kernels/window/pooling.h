/* Pooling: a maximum, mean or norm under each position of a window, plane by plane. */
#ifndef ENGINE_KERNELS_WINDOW_POOLING_H
#define ENGINE_KERNELS_WINDOW_POOLING_H

#include "engine/kernels/window/window.h"

struct machine;

enum pooling_kind { POOLING_MAX, POOLING_MEAN, POOLING_NORM };

struct pooling {
    enum pooling_kind kind;
    enum dtype dtype; /* F32 or F64 */
    struct window window;
    int64_t planes;
    const void *x;
    void *y; /* not empty */

    double lowest;      /* the maximum of a window that holds only padding */
    int64_t *indices;   /* may be NULL: the offset in `x` of the first maximum or NaN, or -1 */
    bool column_major;  /* how `indices` count within a plane */
    bool count_padding; /* in a mean; never what ceil_mode adds beyond it */
    double power;       /* of a norm */
};

bool pooling_run(const struct machine *machine, const struct pooling *pooling, struct error *error);

#endif
