/* Moving the user's cursor back: to a checkpoint, and from there forward again. */
#include "engine/debugger/stepping.h"

bool debugger_seek(struct debugger *debugger, int64_t steps, struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    if (!stepping_rewind(debugger, steps, error))
        return false;
    cursor->mode = CURSOR_REPLAY;
    cursor->horizon = steps;
    bool ok = true;
    while (ok && cursor->steps < steps && !cursor_done(cursor))
        ok = stepping_advance(debugger, &(bool){ false }, error);
    cursor->mode = CURSOR_EXECUTE;
    debugger->stop = (struct stop){ .reason = STOP_STEP, .node = cursor->last.node };
    return ok;
}

/* A place where a breakpoint holds: so many small moves after a step. */
struct sighting {
    struct breakpoint *hit;
    int64_t steps;
    int moves;
};

/* Replays from where the cursor stands up to `end`, and keeps the last sighting before that. */
static bool scan_for_hits(struct debugger *debugger, int64_t end, bool with_end,
                          struct sighting *last, struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    cursor->mode = CURSOR_REPLAY;
    cursor->horizon = 0; /* no loop is passed over: the breakpoint may be inside it */
    bool ok = true;
    for (int moves = 0; ok && cursor->steps < end && !cursor_done(cursor);) {
        struct breakpoint *hit = NULL;
        bool completed = false;
        ok = stepping_test_before(debugger, &hit, error);
        if (hit)
            *last = (struct sighting){ hit, cursor->steps, moves };
        ok = ok && stepping_advance(debugger, &completed, error);
        moves = completed ? 0 : moves + 1;
        hit = NULL;
        if (ok && completed && (cursor->steps < end || with_end))
            ok = stepping_test_after(debugger, &hit, error);
        if (hit)
            *last = (struct sighting){ hit, cursor->steps, 0 };
    }
    cursor->mode = CURSOR_EXECUTE;
    return ok;
}

/* Searches one stretch between checkpoints after another, the latest first. */
bool move_reverse(struct debugger *debugger, struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    struct sighting last = { 0 };
    bool with_end = debugger->stop.before;
    for (int64_t end = cursor->steps; end > 0 && !last.hit && debugger->breakpoints.list.count;
         with_end = true) {
        if (!stepping_rewind(debugger, end - 1, error))
            return false;
        int64_t begin = cursor->steps;
        if (!scan_for_hits(debugger, end, with_end, &last, error))
            return false;
        end = begin;
    }
    if (!debugger_seek(debugger, last.steps, error))
        return false;
    for (int i = 0; i < last.moves; i++)
        if (!stepping_advance(debugger, &(bool){ false }, error))
            return false;
    return !last.hit || stop_at(debugger, last.hit);
}
