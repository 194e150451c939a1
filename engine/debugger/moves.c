/* Moving the user's cursor, forwards and back. */
#include <stdlib.h>

#include "engine/debugger/debugger.h"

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

/* A node that a replay passed over keeps the time from when it ran. */
static void record_completion(struct debugger *debugger)
{
    const struct completion *last = &debugger->cursor.last;
    struct node_record *record = &debugger->nodes[last->node->id];
    record->step = debugger->cursor.steps;
    if (debugger->cursor.mode == CURSOR_EXECUTE) {
        record->millis = last->millis;
        record->own = last->own;
    }
    for (int i = 0; i < last->node->output_count; i++) {
        const struct edge *edge = last->node->outputs[i];
        const struct value *value = edge ? graph_run_find(last->graph_run, edge) : NULL;
        if (value)
            debugger->edges[edge->id] =
                (struct edge_record){ value->kind, value->dtype,
                                      value->kind == VALUE_TENSOR ? value->shape
                                                                  : *SHAPE(value->count) };
    }
    if (debugger->cursor.mode != CURSOR_SKIP)
        checkpoints_offer(&debugger->checkpoints, &debugger->cursor);
}

static bool advance(struct debugger *debugger, bool *completed, struct error *error)
{
    int64_t before = debugger->cursor.steps;
    if (!cursor_advance(&debugger->cursor, error))
        return false;
    debugger->announced = false;
    *completed = debugger->cursor.steps > before;
    if (*completed)
        record_completion(debugger);
    return true;
}

static bool stop_after(struct debugger *debugger, enum stop_reason reason)
{
    debugger->stop.reason = reason;
    debugger->stop.node = debugger->cursor.last.node;
    return true;
}

/* `hit` is NULL for the node that `until` was given. */
static bool stop_at(struct debugger *debugger, struct breakpoint *hit)
{
    static const enum stop_reason reasons[] = { [BREAK_NODE] = STOP_BREAKPOINT,
                                                [BREAK_NAN] = STOP_NAN,
                                                [BREAK_INF] = STOP_INF,
                                                [BREAK_EMPTY] = STOP_EMPTY };
    stop_after(debugger, hit ? reasons[hit->kind] : STOP_BREAKPOINT);
    if (hit) {
        hit->hits++;
        debugger->stop.breakpoint = hit->number;
    }
    if (!hit || !hit->after) {
        debugger->stop.node = cursor_next(&debugger->cursor);
        debugger->stop.before = debugger->announced = true;
    }
    return true;
}

static bool stop_on_error(struct debugger *debugger, const struct error *error)
{
    stop_after(debugger, error->kind == ERROR_INTERRUPT     ? STOP_INTERRUPT
                         : error->kind == ERROR_UNSUPPORTED ? STOP_UNSUPPORTED
                                                            : STOP_ERROR);
    if (error->node)
        debugger->stop.node = error->node;
    return false;
}

static bool test_before(struct debugger *debugger, struct breakpoint **hit, struct error *error)
{
    const struct node *next = cursor_next(&debugger->cursor);
    *hit = NULL;
    return !next ||
           breakpoints_test(&debugger->breakpoints, debugger->runtime,
                            cursor_top(&debugger->cursor)->graph_run, next, false, hit, error);
}

static bool test_after(struct debugger *debugger, struct breakpoint **hit, struct error *error)
{
    const struct completion *last = &debugger->cursor.last;
    return breakpoints_test(&debugger->breakpoints, debugger->runtime, last->graph_run, last->node,
                            true, hit, error);
}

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

static bool move_forward(struct debugger *debugger, const struct move *move, struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    bool stepping = move->kind == MOVE_STEP || move->kind == MOVE_NEXT || move->kind == MOVE_FINISH;
    int64_t left = move->kind == MOVE_FINISH ? 1 : move->count;
    size_t depth =
        move->kind == MOVE_STEP ? SIZE_MAX : cursor->frames.count - (move->kind == MOVE_FINISH);

    /* A step always runs the node that it stands before, whatever breakpoint is there. */
    debugger->announced |= stepping;
    while (!cursor_done(cursor)) {
        struct breakpoint *hit = NULL;
        bool completed = false;
        bool excused = move->unstoppable || debugger->announced ||
                       (move->kind == MOVE_STEP && !debugger->stop.ran);
        if (!excused && !test_before(debugger, &hit, error))
            return false;
        if (hit || (!debugger->announced && move->node && move->node == cursor_next(cursor)))
            return stop_at(debugger, hit);
        if (!advance(debugger, &completed, error))
            return false;
        if (!completed)
            continue;

        debugger->stop.ran++;
        debugger->stop.millis += cursor->last.own.millis;
        debugger->stop.copy_millis += cursor->last.own.copy_millis;
        debugger->stop.fell_back += cursor->last.own.fallback > FALLBACK_SHAPES;
        if ((move->watch && !move->watch(move->context, &cursor->last, error)) ||
            (!move->unstoppable && !test_after(debugger, &hit, error)))
            return false;
        if (hit)
            return stop_at(debugger, hit);
        if (stepping && cursor->frames.count <= depth) {
            depth = move->kind == MOVE_NEXT ? cursor->frames.count : depth;
            if (--left == 0 && !cursor_done(cursor))
                return stop_after(debugger, STOP_STEP);
        }
    }
    return check_outputs(debugger, error) && stop_after(debugger, STOP_DONE);
}

static bool rewind_to(struct debugger *debugger, int64_t steps, struct error *error)
{
    debugger->announced = false;
    return checkpoints_restore(&debugger->checkpoints, &debugger->cursor, steps, error);
}

bool debugger_seek(struct debugger *debugger, int64_t steps, struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    if (!rewind_to(debugger, steps, error))
        return false;
    cursor->mode = CURSOR_REPLAY;
    cursor->horizon = steps;
    bool ok = true;
    while (ok && cursor->steps < steps && !cursor_done(cursor))
        ok = advance(debugger, &(bool){ false }, error);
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
        ok = test_before(debugger, &hit, error);
        if (hit)
            *last = (struct sighting){ hit, cursor->steps, moves };
        ok = ok && advance(debugger, &completed, error);
        moves = completed ? 0 : moves + 1;
        hit = NULL;
        if (ok && completed && (cursor->steps < end || with_end))
            ok = test_after(debugger, &hit, error);
        if (hit)
            *last = (struct sighting){ hit, cursor->steps, 0 };
    }
    cursor->mode = CURSOR_EXECUTE;
    return ok;
}

/* Searches one stretch between checkpoints after another, the latest first. */
static bool move_reverse(struct debugger *debugger, struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    struct sighting last = { 0 };
    bool with_end = debugger->stop.before;
    for (int64_t end = cursor->steps; end > 0 && !last.hit && debugger->breakpoints.list.count;
         with_end = true) {
        if (!rewind_to(debugger, end - 1, error))
            return false;
        int64_t begin = cursor->steps;
        if (!scan_for_hits(debugger, end, with_end, &last, error))
            return false;
        end = begin;
    }
    if (!debugger_seek(debugger, last.steps, error))
        return false;
    for (int i = 0; i < last.moves; i++)
        if (!advance(debugger, &(bool){ false }, error))
            return false;
    return !last.hit || stop_at(debugger, last.hit);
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
        ok = move_forward(debugger, move, error);
    }
    return ok || stop_on_error(debugger, error);
}

/* Drops the entries of the model's own graph that follow from `edge`. Those of later passes and of
 * deeper graphs go with their graph runs. */
static bool drop_dependents(struct debugger *debugger, const struct edge *edge)
{
    struct graph_run *root = debugger->cursor.first;
    const struct graph *graph = root->graph;
    const struct node *container =
        edge->graph->owner ? node_within(edge->graph->owner, graph) : NULL;
    bool *stale = calloc((size_t)graph->edge_count + 1, sizeof *stale);
    if (!stale)
        return false;
    if (!container)
        stale[edge->slot] = true;
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        bool follows = container && node == container;
        for (int j = 0; j < node->need_count; j++)
            follows |= stale[node->needs[j]->slot];
        /* Whether its producer is passed over may have changed, and with that its steps. */
        for (int j = 0;
             (follows || (edge->producer && node == edge->producer)) && j < node->output_count;
             j++) {
            if (!node->outputs[j])
                continue;
            stale[node->outputs[j]->slot] |= follows;
            graph_run_put(root, node->outputs[j], NULL);
            root->entries[node->outputs[j]->slot].steps = 0;
            debugger->edges[node->outputs[j]->id] = (struct edge_record){ 0 };
        }
    }
    free(stale);
    return true;
}

/* Where a cursor stands, in terms that outlast its graph runs. */
struct place {
    size_t depth;
    struct {
        const struct graph *graph;
        int64_t iteration;
        int position;
    } frames[MAX_NESTING + 1];
};

static bool is_short_of(const struct cursor *cursor, const struct place *place)
{
    for (size_t i = 0; i < place->depth; i++) {
        if (i == cursor->frames.count)
            return true;
        const struct frame *frame = &cursor->frames.items[i];
        if (frame->graph_run->graph->owner != place->frames[i].graph->owner)
            return false;
        if (frame->graph_run->iteration != place->frames[i].iteration)
            return frame->graph_run->iteration < place->frames[i].iteration;
        if (frame->graph_run->graph != place->frames[i].graph)
            return false;
        if (frame->position != place->frames[i].position)
            return frame->position < place->frames[i].position;
    }
    return false;
}

/* Walks from the start to where the run stands, and computes only what decides the way. */
static bool walk_again(struct debugger *debugger, struct error *error)
{
    struct cursor *cursor = &debugger->cursor;
    struct place place = { .depth = cursor->frames.count };
    for (size_t i = 0; i < place.depth; i++) {
        const struct frame *frame = &cursor->frames.items[i];
        place.frames[i].graph = frame->graph_run->graph;
        place.frames[i].iteration = frame->graph_run->iteration;
        place.frames[i].position = frame->position;
    }
    debugger->revision++;
    bool announced = debugger->announced, ok = rewind_to(debugger, 0, error);
    cursor->mode = CURSOR_SKIP;
    while (ok && is_short_of(cursor, &place) && !cursor_done(cursor)) {
        size_t top = cursor->frames.count - 1;
        bool enters = top + 1 < place.depth &&
                      cursor_top(cursor)->graph_run->iteration == place.frames[top].iteration &&
                      cursor_top(cursor)->position == place.frames[top].position;
        cursor->horizon = enters ? 0 : INT64_MAX;
        ok = advance(debugger, &(bool){ false }, error);
    }
    cursor->mode = CURSOR_EXECUTE;
    debugger->announced = ok && announced;
    return ok || stop_on_error(debugger, error);
}

/* Loops may run other iterations afterwards. */
bool debugger_override(struct debugger *debugger, const struct edge *edge,
                       const struct value *value, struct error *error)
{
    if (!drop_dependents(debugger, edge) ||
        !store_override(&debugger->runtime->store, cursor_top(&debugger->cursor)->graph_run, edge,
                        value))
        return error_no_memory(error);
    return walk_again(debugger, error);
}

void debugger_recover(struct debugger *debugger, struct text *notes)
{
    struct runtime *runtime = debugger->runtime;
    debugger->settings.device = device_at_work(debugger->settings.device);
    const struct gpu *lost = runtime ? timeline_replace_lost(&runtime->timeline) : NULL;
    if (!lost)
        return;
    text_printf(notes, "the CPU takes the GPU's place, and computes again what was on it: %s\n",
                lost->loss.text);
    struct graph_run *root = debugger->cursor.first;
    struct stop stop = debugger->stop;
    struct error error;
    runtime_set_counterpart(runtime, NULL);
    for (int i = 0; i < root->graph->edge_count; i++)
        graph_run_put(root, root->graph->edges[i], NULL);
    if (walk_again(debugger, &error))
        debugger->stop = stop;
}
