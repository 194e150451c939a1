#include "engine/kernels/prepared.h"

#include "engine/base/clock.h"
#include "engine/base/random.h"

/* A table that two kernels read, as tied embeddings are, has a form for each. */
enum { MOST_FORMS = 4 };

/* Only a debugger's pool reclaims, and only that is sure to outlive every weight. Half of its
 * budget stays for the tensors that a run cannot do without. */
static bool has_room(const struct pool *pool, size_t size)
{
    return pool && pool->reclaim && !pool->remote && size <= pool->budget / 2 &&
           pool->live <= pool->budget / 2 - size;
}

uint64_t prepared_form(uintptr_t fill, const struct value *tensor, const int64_t *sizes,
                       size_t count)
{
    uint64_t form = random_mix(random_mix(fill, tensor->dtype), (uintptr_t)tensor->data);
    for (size_t i = 0; i < count; i++)
        form = random_mix(form, (uint64_t)sizes[i]);
    return form;
}

const void *prepared_get(const struct machine *machine, const struct value *tensor,
                         const struct preparation *preparation)
{
    struct buffer *last = tensor->buffer;
    if (!last || !last->is_weight || machine->offload)
        return NULL;
    if (preparation->waits && !last->form) { /* a weight's own buffer has no other use for it */
        last->form = preparation->form;
        return NULL;
    }
    int forms = 0;
    for (; last->prepared; last = last->prepared, forms++)
        if (last->prepared->form == preparation->form)
            return last->prepared->data;
    if (forms == MOST_FORMS || !has_room(machine->pool, preparation->size))
        return NULL;

    struct buffer *prepared = buffer_new(machine->pool, preparation->size, &(struct error){ 0 });
    if (!prepared)
        return NULL;
    double start = clock_millis(), noted = machine->pool->setup_millis;
    preparation->fill(preparation->context, prepared->data);
    machine->pool->setup_millis = noted + clock_millis() - start;
    if (machine_cancelled(machine)) { /* some of it was skipped */
        buffer_release(prepared);
        return NULL;
    }
    prepared->form = preparation->form;
    last->prepared = prepared;
    return prepared->data;
}
