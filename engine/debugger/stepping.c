#include "engine/debugger/stepping.h"

const char *stop_reason_name(enum stop_reason reason)
{
    static const char *const names[] = {
        [STOP_DONE] = "done",
        [STOP_STEP] = "step",
        [STOP_BREAKPOINT] = "breakpoint",
        [STOP_NAN] = "nan",
        [STOP_INF] = "inf",
        [STOP_EMPTY] = "empty",
        [STOP_ERROR] = "error",
        [STOP_UNSUPPORTED] = "unsupported",
        [STOP_INTERRUPT] = "interrupt",
    };
    return names[reason];
}

bool stepping_advance(struct debugger *debugger, bool *completed, struct error *error)
{
    int64_t before = debugger->cursor.steps;
    if (!cursor_advance(&debugger->cursor, error))
        return false;
    debugger->announced = false;
    *completed = debugger->cursor.steps > before;
    debugger->small_moves = *completed ? 0 : debugger->small_moves + 1;
    if (*completed)
        records_add_last(debugger);
    if (*completed && debugger->cursor.mode != CURSOR_SKIP)
        checkpoints_offer(&debugger->checkpoints, &debugger->cursor);
    return true;
}

bool stepping_rewind(struct debugger *debugger, int64_t steps, struct error *error)
{
    debugger->announced = false;
    if (!checkpoints_restore(&debugger->checkpoints, &debugger->cursor, steps, error))
        return false;
    debugger->small_moves = 0;
    return true;
}

bool stop_after(struct debugger *debugger, enum stop_reason reason)
{
    debugger->stop.reason = reason;
    debugger->stop.node = debugger->cursor.last.node;
    return true;
}

bool stop_at(struct debugger *debugger, struct hit hit)
{
    static const enum stop_reason reasons[] = { [BREAK_NODE] = STOP_BREAKPOINT,
                                                [BREAK_NAN] = STOP_NAN,
                                                [BREAK_INF] = STOP_INF,
                                                [BREAK_EMPTY] = STOP_EMPTY };
    stop_after(debugger, reasons[hit.kind]);
    debugger->stop.breakpoint = hit.number;
    if (!hit.after) {
        debugger->stop.node = cursor_next(&debugger->cursor);
        debugger->stop.before = debugger->announced = true;
    }
    return true;
}

bool stop_on_error(struct debugger *debugger, const struct error *error)
{
    stop_after(debugger, error->kind == ERROR_INTERRUPT     ? STOP_INTERRUPT
                         : error->kind == ERROR_UNSUPPORTED ? STOP_UNSUPPORTED
                                                            : STOP_ERROR);
    if (error->node)
        debugger->stop.node = error->node;
    return false;
}

bool stepping_test_before(struct debugger *debugger, bool *any, struct error *error)
{
    const struct node *next = cursor_next(&debugger->cursor);
    *any = false;
    return !next ||
           breakpoints_test(&debugger->breakpoints, debugger->runtime,
                            cursor_top(&debugger->cursor)->graph_run, next, false, any, error);
}

bool stepping_test_after(struct debugger *debugger, bool *any, struct error *error)
{
    const struct completion *last = &debugger->cursor.last;
    return breakpoints_test(&debugger->breakpoints, debugger->runtime, last->graph_run, last->node,
                            true, any, error);
}
