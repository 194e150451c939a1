/* Earlier positions of a cursor, with their live values pinned: dense nearby, sparser with
 * distance. Going back restores one and replays from it. */
#ifndef ENGINE_DEBUGGER_CHECKPOINTS_H
#define ENGINE_DEBUGGER_CHECKPOINTS_H

#include "engine/exec/cursor.h"

enum { MOST_CHECKPOINTS = 32 };

/* Zero-initialised is empty. */
struct checkpoints {
    int count;
    struct checkpoint *items[MOST_CHECKPOINTS + 1]; /* the oldest first */
};

/* To be called after each step. It takes one when that is due, and quietly not when memory is
 * short. */
void checkpoints_offer(struct checkpoints *checkpoints, const struct cursor *cursor);

/* Drops the one that is missed least; false where there is none. */
bool checkpoints_thin(struct checkpoints *checkpoints);
void checkpoints_clear(struct checkpoints *checkpoints);

/* Moves the cursor back to the latest checkpoint at or before `steps`, or to the start, and drops
 * those after it. Fails only for lack of memory, and then changes nothing. */
bool checkpoints_restore(struct checkpoints *checkpoints, struct cursor *cursor, int64_t steps,
                         struct error *error);

#endif
