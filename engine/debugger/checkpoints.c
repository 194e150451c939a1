#include "engine/debugger/checkpoints.h"

#include <stdlib.h>
#include <string.h>

struct checkpoint {
    int64_t steps;
    struct completion last;
    size_t frame_count;
    struct frame frames[]; /* without `places`; their `pins` follow them */
};

static void checkpoint_free(struct checkpoint *checkpoint)
{
    for (size_t i = 0; i < checkpoint->frame_count; i++) {
        const struct frame *frame = &checkpoint->frames[i];
        for (int j = 0; j < frame->pin_count; j++)
            graph_run_unpin(frame->graph_run, frame->pins[j]);
        graph_run_release(frame->graph_run);
    }
    graph_run_release(checkpoint->last.graph_run);
    free(checkpoint);
}

static struct checkpoint *checkpoint_new(const struct cursor *cursor, size_t pin_count)
{
    size_t count = cursor->frames.count;
    struct checkpoint *checkpoint =
        malloc(sizeof *checkpoint + count * sizeof(struct frame) + pin_count * sizeof(int));
    if (!checkpoint)
        return NULL;
    *checkpoint = (struct checkpoint){ cursor->steps, cursor->last, count };
    graph_run_retain(cursor->last.graph_run);
    int *pins = (int *)(checkpoint->frames + count);
    for (size_t i = 0; i < count; i++) {
        struct frame *frame = &checkpoint->frames[i];
        *frame = cursor->frames.items[i];
        frame->pins = memcpy(pins, frame->pins, (size_t)frame->pin_count * sizeof(int));
        frame->places = NULL;
        pins += frame->pin_count;
        graph_run_retain(frame->graph_run);
        for (int j = 0; j < frame->pin_count; j++)
            graph_run_pin(frame->graph_run, frame->pins[j]);
    }
    return checkpoint;
}

void checkpoints_offer(struct checkpoints *checkpoints, const struct cursor *cursor)
{
    enum { LEAST_APART = 4 };
    size_t pin_count = 0;
    for (size_t i = 0; i < cursor->frames.count; i++)
        pin_count += (size_t)cursor->frames.items[i].pin_count;
    /* Copying many pins is paid for by as many steps. */
    int64_t newest = checkpoints->count ? checkpoints->items[checkpoints->count - 1]->steps : 0;
    if (cursor->steps - newest < LEAST_APART + (int64_t)pin_count / 2)
        return;
    struct checkpoint *checkpoint = checkpoint_new(cursor, pin_count);
    if (checkpoint)
        checkpoints->items[checkpoints->count++] = checkpoint;
    if (checkpoints->count > MOST_CHECKPOINTS)
        checkpoints_thin(checkpoints);
}

bool checkpoints_thin(struct checkpoints *checkpoints)
{
    if (!checkpoints->count)
        return false;
    /* The gap that each would leave, against how far back it lies. The newest goes last. */
    struct checkpoint **items = checkpoints->items;
    int64_t now = items[checkpoints->count - 1]->steps;
    int chosen = 0;
    double least = 0;
    for (int i = 0; i < checkpoints->count - 1; i++) {
        double loss = (double)(items[i + 1]->steps - (i ? items[i - 1]->steps : 0)) /
                      (double)(now - items[i]->steps);
        if (!i || loss < least) {
            least = loss;
            chosen = i;
        }
    }
    checkpoint_free(items[chosen]);
    checkpoints->count--;
    memmove(items + chosen, items + chosen + 1,
            (size_t)(checkpoints->count - chosen) * sizeof(struct checkpoint *));
    return true;
}

static void keep_first(struct checkpoints *checkpoints, int count)
{
    while (checkpoints->count > count)
        checkpoint_free(checkpoints->items[--checkpoints->count]);
}

void checkpoints_clear(struct checkpoints *checkpoints)
{
    keep_first(checkpoints, 0);
}

bool checkpoints_restore(struct checkpoints *checkpoints, struct cursor *cursor, int64_t steps,
                         struct error *error)
{
    int kept = checkpoints->count;
    while (kept && checkpoints->items[kept - 1]->steps > steps)
        kept--;
    const struct checkpoint *checkpoint = kept ? checkpoints->items[kept - 1] : NULL;
    const struct frame *root = &cursor->frames.items[0];
    struct cursor restored;
    bool ok = cursor_init(&restored, cursor->runtime,
                          checkpoint ? checkpoint->frames[0].graph_run : cursor->first, root->plan,
                          error);

    for (size_t i = 0; ok && checkpoint && i < checkpoint->frame_count; i++) {
        const struct frame *saved = &checkpoint->frames[i];
        if (i && !(ok = cursor_push(&restored, saved->graph_run, saved->plan)))
            break;
        struct frame *frame = cursor_top(&restored);
        frame->position = saved->position;
        frame->entered_at = saved->entered_at;
        frame->millis = saved->millis;
        for (int j = 0; j < saved->pin_count; j++)
            frame_pin(frame, saved->pins[j]);
    }
    if (!ok) {
        cursor_destroy(&restored);
        return error_no_memory(error);
    }
    if (checkpoint) {
        restored.steps = checkpoint->steps;
        cursor_set_last(&restored, checkpoint->last);
    }
    struct graph_run *first = cursor->first;
    cursor->first = restored.first;
    restored.first = first;
    restored.passes = cursor->passes;
    cursor_destroy(cursor);
    *cursor = restored;
    keep_first(checkpoints, kept);
    return true;
}
