/* Moving the user's cursor forward, and choosing between that and going back. */
#include "engine/debugger/stepping.h"

/* A run that has nothing to compute for an output, such as an input or an undefined name, must
 * still be able to give it. */
static bool check_outputs(struct debugger *debugger, struct error *error)
{
    const struct graph *graph = debugger->runtime->model->graph;
    for (int i = 0; i < graph->output_count && !debugger->targets; i++) {
        struct value *value = NULL;
        if (!graph->outputs[i]->producer &&
            !(value = debugger_value(debugger, graph->outputs[i], error)))
            return false;
        value_release(value);
    }
    return true;
}

static bool meet_breakpoints(struct debugger *debugger, bool after, struct hit *hit,
                             struct error *error)
{
    bool any;
    if (!(after ? stepping_test_after : stepping_test_before)(debugger, &any, error))
        return false;
    if (any)
        *hit = breakpoints_hit(&debugger->breakpoints);
    return true;
}

static bool move_forward(struct debugger *debugger, const struct move *move, struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    bool stepping = move->kind == MOVE_STEP || move->kind == MOVE_NEXT || move->kind == MOVE_FINISH;
    int64_t left = move->kind == MOVE_FINISH ? 1 : move->count;
    size_t depth = move->kind == MOVE_STEP     ? SIZE_MAX
                   : move->kind == MOVE_FINISH ? cursor->frames.count - 1 - debugger->selected_frame
                                               : cursor->frames.count;
    debugger->selected_frame = 0;

    /* A step always runs the node that it stands before, whatever breakpoint is there. */
    debugger->announced |= stepping;
    while (!cursor_done(cursor)) {
        struct hit hit = { 0 };
        bool completed = false;
        bool excused = move->unstoppable || debugger->announced ||
                       (move->kind == MOVE_STEP && !debugger->stop.ran);
        if (!excused && !meet_breakpoints(debugger, false, &hit, error))
            return false;
        if (hit.number || (!debugger->announced && move->node && move->node == cursor_next(cursor)))
            return stop_at(debugger, hit);
        if (!stepping_advance(debugger, &completed, error))
            return false;
        if (!completed)
            continue;

        debugger->stop.ran++;
        debugger->stop.millis += cursor->last.own.millis;
        debugger->stop.copy_millis += cursor->last.own.copy_millis;
        debugger->stop.fell_back += cursor->last.own.fallback > FALLBACK_SHAPES;
        if ((move->watch && !move->watch(move->context, &cursor->last, error)) ||
            (!move->unstoppable && !meet_breakpoints(debugger, true, &hit, error)))
            return false;
        if (hit.number)
            return stop_at(debugger, hit);
        if (stepping && cursor->frames.count <= depth) {
            depth = move->kind == MOVE_NEXT ? cursor->frames.count : depth;
            if (--left == 0 && !cursor_done(cursor))
                return stop_after(debugger, STOP_STEP);
        }
    }
    return check_outputs(debugger, error) && stop_after(debugger, STOP_DONE);
}

bool debugger_move(struct debugger *debugger, const struct move *move, struct error *error)
{
    bool ok;
    if (move->kind == MOVE_BACK) {
        ok = debugger_seek(debugger, max_i64(debugger->cursor.steps - move->count, 0), error);
    } else if (move->kind == MOVE_REVERSE) {
        ok = move_reverse(debugger, error);
    } else {
        debugger->stop = (struct stop){ 0 };
        debugger->cursor.overwrites =
            move->kind == MOVE_CONTINUE && !move->watch && !debugger->breakpoints.list.count;
        ok = move_forward(debugger, move, error);
        debugger->cursor.overwrites = false;
    }
    return ok || stop_on_error(debugger, error);
}
