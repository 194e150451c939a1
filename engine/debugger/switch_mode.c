/* Changing the device or the precision in the middle of a run. */
#include "engine/debugger/debugger.h"

/* Nodes before it have run, or will be computed as if they had. */
static int frame_turn(const struct cursor *cursor, const struct frame *frame)
{
    if (frame != cursor_top(cursor))
        return frame->plan->nodes[frame->position]->turn;
    return frame->position ? frame->plan->nodes[frame->position - 1]->turn + 1 : 0;
}

void cursor_position(const struct cursor *cursor, struct position *position)
{
    const struct frame *top = cursor_top(cursor);
    position_at(position, top->activation, frame_turn(cursor, top));
}

const struct regime *debugger_regime(const struct debugger *debugger)
{
    const struct frame *top = cursor_top(&debugger->cursor);
    return timeline_regime(&debugger->runtime->timeline, top->activation,
                           frame_turn(&debugger->cursor, top));
}

/* What `print` has computed ahead of the run, or `back` has left behind. */
static void drop_from(struct activation *activation, int turn)
{
    const struct graph *graph = activation->graph;
    for (int i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i]->producer && graph->edges[i]->producer->turn >= turn) {
            activation_put(activation, graph->edges[i], NULL);
            activation->entries[i].steps = 0;
        }
    }
}

bool debugger_set_regime(struct debugger *debugger, const struct device *device,
                         enum dtype precision, const char *except, struct error *error)
{
    const struct cursor *cursor = &debugger->cursor;
    struct position here;
    cursor_position(cursor, &here);
    if (!runtime_change(debugger->runtime, &here, device, precision, except, error))
        return false;
    for (size_t i = 0; i < cursor->frames.count; i++)
        drop_from(cursor->frames.items[i].activation, frame_turn(cursor, &cursor->frames.items[i]));
    debugger->settings.device = device;
    debugger->revision++;
    return true;
}
