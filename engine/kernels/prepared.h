/* A weight in the layout that a kernel wants, such as packed panels. It is made once, hangs on the
 * weight's buffer, counts against the budget, and goes when the weight is dropped.
 *
 * It is only ever a shortcut: a kernel must give the same bits without it. */
#ifndef ENGINE_KERNELS_PREPARED_H
#define ENGINE_KERNELS_PREPARED_H

#include "engine/kernels/machine.h"

struct preparation {
    /* Tells layouts apart. It must follow from all that the contents depend on, apart from the
     * weight's own elements: the kernel, the sizes, and where they start in the buffer. */
    uint64_t form;
    size_t size;
    bool waits; /* for the weight's second use, since a single one would not repay it */

    /* Fills the memory, which is aligned to 64 bytes. It may use the machine's threads. */
    void (*fill)(const void *context, void *memory);
    const void *context;
};

/* A `form` from the function that fills it, the tensor's type and start, and some sizes. */
uint64_t prepared_form(uintptr_t fill, const struct value *tensor, const int64_t *sizes,
                       size_t count);
#define PREPARED_FORM(fill, tensor, ...) \
    prepared_form((uintptr_t)(fill), tensor, (const int64_t[]){ __VA_ARGS__ }, \
                  COUNT_OF(((const int64_t[]){ __VA_ARGS__ })))

/* The prepared form, which is valid while the tensor is. NULL where the tensor is no weight or the
 * budget has no room to spare, which is no failure. Not to be called from a `parallel_task`. */
const void *prepared_get(const struct machine *machine, const struct value *tensor,
                         const struct preparation *preparation);

#endif
