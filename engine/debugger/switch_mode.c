/* Changing the device or the precision in the middle of a run. */
#include "engine/debugger/debugger.h"

const struct run_mode *debugger_run_mode(const struct debugger *debugger)
{
    const struct frame *top = cursor_top(&debugger->cursor);
    return timeline_run_mode(&debugger->runtime->timeline, top->graph_run,
                             frame_schedule_index(&debugger->cursor, top));
}

/* What `print` has computed ahead of the run, or `back` has left behind. */
static void drop_from(struct graph_run *graph_run, int schedule_index)
{
    const struct graph *graph = graph_run->graph;
    for (int i = 0; i < graph->edge_count; i++) {
        if (graph->edges[i]->producer &&
            graph->edges[i]->producer->schedule_index >= schedule_index) {
            graph_run_put(graph_run, graph->edges[i], NULL);
            graph_run->entries[i].steps = 0;
        }
    }
}

bool debugger_set_run_mode(struct debugger *debugger, const struct device *device,
                           enum dtype precision, const char *except, struct error *error)
{
    const struct cursor *cursor = &debugger->cursor;
    struct position here;
    cursor_position(cursor, &here);
    if (!runtime_change(debugger->runtime, &here, device, precision, except, error))
        return false;
    for (size_t i = 0; i < cursor->frames.count; i++)
        drop_from(cursor->frames.items[i].graph_run,
                  frame_schedule_index(cursor, &cursor->frames.items[i]));
    debugger->settings.device = device;
    debugger->revision++;
    return true;
}

bool debugger_set_device(struct debugger *debugger, const struct device *device,
                         struct error *error)
{
    if (!debugger->runtime) {
        debugger->settings.device = device;
        return true;
    }
    const struct run_mode *now = debugger_run_mode(debugger);
    return debugger_set_run_mode(debugger, device, now->precision, now->except, error);
}
