/* Moving the user's cursor back: to a checkpoint, and from there forward again. */
#include "engine/debugger/stepping.h"

bool debugger_seek(struct debugger *debugger, int64_t steps, struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    debugger->selected_frame = 0;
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

/* A place where breakpoints are tested: so many small moves after a step. Those that follow a node
 * are tested sooner than those that stand before the next. */
struct moment {
    int64_t steps;
    int small_moves;
    bool before;
};

static struct moment moment_now(const struct debugger *debugger, bool before)
{
    return (struct moment){ debugger->cursor.steps, debugger->small_moves, before };
}

static bool is_earlier(struct moment a, struct moment b)
{
    if (a.steps != b.steps)
        return a.steps < b.steps;
    return a.small_moves != b.small_moves ? a.small_moves < b.small_moves : a.before < b.before;
}

/* The moments at which a breakpoint holds, in the order of the run. Only the latest are kept. */
struct sightings {
    int64_t count;
    struct moment latest[256];
};

static void add_sighting(struct sightings *sightings, struct moment moment)
{
    sightings->latest[(size_t)sightings->count++ % COUNT_OF(sightings->latest)] = moment;
}

/* Replays from where the cursor stands, up to `end` and without it. */
static bool scan(struct debugger *debugger, struct moment end, struct sightings *sightings,
                 struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    cursor->mode = CURSOR_REPLAY;
    cursor->horizon = 0; /* no loop is passed over: the breakpoint may be inside it */
    bool ok = true, any;
    while (ok && is_earlier(moment_now(debugger, true), end) && !cursor_done(cursor)) {
        bool completed = false;
        if ((ok = stepping_test_before(debugger, &any, error)) && any)
            add_sighting(sightings, moment_now(debugger, true));
        ok = ok && stepping_advance(debugger, &completed, error);
        if (ok && completed && is_earlier(moment_now(debugger, false), end) &&
            (ok = stepping_test_after(debugger, &any, error)) && any)
            add_sighting(sightings, moment_now(debugger, false));
    }
    cursor->mode = CURSOR_EXECUTE;
    return ok;
}

/* Goes there, and meets the breakpoints as a run would. */
static bool visit(struct debugger *debugger, struct moment moment, struct hit *hit,
                  struct error *error)
{
    bool ok = debugger_seek(debugger, moment.steps, error), any = false;
    for (int i = 0; ok && i < moment.small_moves; i++)
        ok = stepping_advance(debugger, &(bool){ false }, error);
    ok = ok && (moment.before ? stepping_test_before : stepping_test_after)(debugger, &any, error);
    if (ok && any)
        *hit = breakpoints_hit(&debugger->breakpoints);
    return ok;
}

/* Searches one stretch between checkpoints after another, the latest first. */
bool move_reverse(struct debugger *debugger, struct error *error)
{
    const struct moment start = { .before = true };
    struct moment end = moment_now(debugger, debugger->stop.before);
    debugger->selected_frame = 0;
    while (debugger->breakpoints.list.count && is_earlier(start, end)) {
        struct sightings sightings = { 0 };
        if (!stepping_rewind(debugger, max_i64(end.steps - 1, 0), error))
            return false;
        struct moment begin = moment_now(debugger, true);
        if (!scan(debugger, end, &sightings, error))
            return false;
        int64_t most = COUNT_OF(sightings.latest), first = max_i64(sightings.count - most, 0);
        for (int64_t i = sightings.count; i-- > first;) {
            struct hit hit = { 0 };
            if (!visit(debugger, sightings.latest[i % most], &hit, error))
                return false;
            if (hit.number)
                return stop_at(debugger, hit);
        }
        end = first ? sightings.latest[first % most] : begin;
    }
    return debugger_seek(debugger, 0, error);
}
