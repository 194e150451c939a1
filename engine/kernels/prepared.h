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

    /* Fills the memory, which is aligned to 64 bytes. It may use the machine's threads. */
    void (*fill)(const void *context, void *memory);
    const void *context;
};

/* The prepared form, which is valid while the tensor is. NULL where the tensor is no weight or the
 * budget has no room to spare, which is no failure. Not to be called from a `parallel_task`. */
const void *prepared_get(const struct machine *machine, const struct value *tensor,
                         const struct preparation *preparation);

#endif
