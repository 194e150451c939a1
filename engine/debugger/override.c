/* Changing values under a run, by `set` or by the loss of a GPU, and finding its place again. */

#include <stdlib.h>

#include "engine/debugger/stepping.h"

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

static bool is_elsewhere(const struct cursor *cursor, const struct place *place)
{
    bool same = cursor->frames.count == place->depth;
    for (size_t i = 0; same && i < place->depth; i++) {
        const struct frame *frame = &cursor->frames.items[i];
        same = frame->graph_run->graph == place->frames[i].graph &&
               frame->graph_run->iteration == place->frames[i].iteration &&
               frame->position == place->frames[i].position;
    }
    return !same;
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
    bool announced = debugger->announced, ok = stepping_rewind(debugger, 0, error);
    cursor->mode = CURSOR_SKIP;
    while (ok && is_short_of(cursor, &place) && !cursor_done(cursor)) {
        size_t top = cursor->frames.count - 1;
        bool enters = top + 1 < place.depth &&
                      cursor_top(cursor)->graph_run->iteration == place.frames[top].iteration &&
                      cursor_top(cursor)->position == place.frames[top].position;
        cursor->horizon = enters ? 0 : INT64_MAX;
        ok = stepping_advance(debugger, &(bool){ false }, error);
    }
    cursor->mode = CURSOR_EXECUTE;
    debugger->announced = ok && announced && !is_elsewhere(cursor, &place);
    if (is_elsewhere(cursor, &place)) {
        debugger->selected_frame = 0;
        debugger->stop = (struct stop){ .reason = STOP_STEP, .node = cursor->last.node };
    }
    return ok || stop_on_error(debugger, error);
}

/* Loops may run other iterations afterwards. */
bool debugger_override(struct debugger *debugger, const struct edge *edge,
                       const struct value *value, struct error *error)
{
    if (!drop_dependents(debugger, edge) ||
        !store_override(&debugger->runtime->store, debugger_viewpoint(debugger).graph_run, edge,
                        value))
        return error_no_memory(error);
    return walk_again(debugger, error);
}

bool debugger_override_once(struct debugger *debugger, const struct edge *edge,
                            const struct value *value, struct error *error)
{
    if (!drop_dependents(debugger, edge) ||
        !store_override_once(&debugger->runtime->store, debugger_viewpoint(debugger).graph_run,
                             edge, value))
        return error_no_memory(error);
    return walk_again(debugger, error);
}

void debugger_recover(struct debugger *debugger, struct text *notes)
{
    struct runtime *runtime = debugger->runtime;
    debugger->settings.device = device_at_work(debugger->settings.device);
    const char *lost = runtime ? timeline_replace_lost(&runtime->timeline) : NULL;
    if (!lost)
        return;
    text_printf(notes, "the CPU takes the GPU's place, and computes again what was on it: %s\n",
                lost);
    struct graph_run *root = debugger->cursor.first;
    struct stop stop = debugger->stop;
    struct error error;
    runtime_set_other(runtime, NULL);
    for (int i = 0; i < root->graph->edge_count; i++)
        graph_run_put(root, root->graph->edges[i], NULL);
    if (walk_again(debugger, &error))
        debugger->stop = stop;
}
