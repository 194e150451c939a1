#include "engine/debugger/snapshot.h"

#include <stdlib.h>
#include <string.h>

enum { TYPE_KIND, TYPE_DTYPE, TYPE_RANK, TYPE_AXES };

static bool add_type(struct snapshot *snapshot, const struct edge *edge, enum value_kind kind,
                     enum dtype dtype, const struct shape *shape)
{
    size_t start = snapshot->types.count, end = start + TYPE_AXES + (size_t)shape->rank;
    if (!array_reserve(&snapshot->types.items, &snapshot->types.capacity, end, sizeof(int64_t)))
        return false;
    int64_t *type = &snapshot->types.items[start];
    type[TYPE_KIND] = kind;
    type[TYPE_DTYPE] = dtype;
    type[TYPE_RANK] = shape->rank;
    memcpy(type + TYPE_AXES, shape->dims, (size_t)shape->rank * sizeof *type);
    snapshot->types.count = end;
    snapshot->places[edge->id] = start + 1;
    return true;
}

/* Whether its record is from an earlier iteration of a loop that has not reached it again. */
static bool lies_ahead(const struct cursor *cursor, const struct node *node)
{
    for (size_t i = 1; node->graph->owner && i < cursor->frames.count; i++) {
        const struct frame *frame = &cursor->frames.items[i];
        const struct node *within = node_within(node, frame->graph_run->graph);
        if (!within || frame->position == frame->plan->count)
            return false;
        const struct node *next = frame->plan->nodes[frame->position];
        if (within != next || node == next || i + 1 == cursor->frames.count)
            return within->schedule_index >= next->schedule_index && node != cursor->last.node;
    }
    return false;
}

static bool copy_records(struct snapshot *snapshot, const struct debugger *debugger,
                         const uint8_t *nonfinite)
{
    const struct model *model = snapshot->model;
    bool ok = true;
    for (size_t id = 0; ok && id < model->nodes.count; id++) {
        const struct node *node = model->nodes.items[id];
        const struct node_record *record =
            debugger->nodes[id].step ? debugger_node_record(debugger, node) : NULL;
        if (!record || lies_ahead(&debugger->cursor, node))
            continue;
        snapshot->nodes[id] = (struct node_state){ .ran = true,
                                                   .nonfinite = nonfinite[id],
                                                   .millis = (float)record->millis,
                                                   .copy_millis = (float)record->own.copy_millis,
                                                   .fallback = (uint8_t)record->own.fallback,
                                                   .device = record->own.device };
        snapshot->millis += node->graph == model->graph ? record->millis : 0;
        for (int i = 0; ok && i < node->output_count; i++) {
            const struct edge_record *made =
                node->outputs[i] ? debugger_edge_record(debugger, node->outputs[i]) : NULL;
            ok = !made ||
                 add_type(snapshot, node->outputs[i], made->kind, made->dtype, &made->shape);
        }
    }
    for (int i = 0; ok && i < model->graph->input_count; i++) {
        const struct value *input = debugger->runtime->inputs.items[i].value;
        if (input && input->kind == VALUE_TENSOR)
            ok = add_type(snapshot, model->graph->inputs[i], input->kind, input->dtype,
                          &input->shape);
    }
    return ok;
}

static void copy_position(struct snapshot *snapshot, const struct debugger *debugger)
{
    const struct cursor *cursor = &debugger->cursor;
    const struct stop *stop = &debugger->stop;
    const struct graph_run *loop = graph_run_loop(cursor_top(cursor)->graph_run);
    snapshot->failed =
        stop->node && (stop->reason == STOP_ERROR || stop->reason == STOP_UNSUPPORTED);
    snapshot->stands_before = stop->before;
    snapshot->next = cursor_next(cursor);
    snapshot->last = snapshot->failed ? stop->node : cursor->last.node;
    snapshot->steps = cursor->steps;
    snapshot->unsaved_edits = (int64_t)edit_history_unsaved(&debugger->edits);
    for (size_t id = 0; debugger->edits.edited && id < snapshot->model->nodes.count; id++)
        snapshot->nodes[id].edited = debugger->edits.edited[id];
    snapshot->iteration = loop ? loop->iteration : -1;
    snapshot->position = cursor->frames.items[0].position;
    snapshot->length = cursor->frames.items[0].plan->count;
    for (size_t i = 0; i < debugger->breakpoints.list.count; i++) {
        const struct breakpoint *breakpoint = &debugger->breakpoints.list.items[i];
        for (size_t id = 0;
             breakpoint->at && breakpoint->enabled && id < snapshot->model->nodes.count; id++)
            if (breakpoint->at[id])
                snapshot->nodes[id].breakpoint = breakpoint->number;
    }
}

struct snapshot *snapshot_take(const struct debugger *debugger, struct facts *facts,
                               const uint8_t *nonfinite)
{
    const struct runtime *runtime = debugger->runtime;
    struct snapshot *snapshot = debugger->cursor.frames.count ? malloc(sizeof *snapshot) : NULL;
    if (!snapshot)
        return NULL;
    const struct device *device = debugger_run_mode(debugger)->device;
    const struct pool *own = device_describe(device).memory, *pool = own ? own : &debugger->pool;
    *snapshot = (struct snapshot){
        .facts = facts_retain(facts),
        .model = runtime->model,
        .nodes = calloc(runtime->model->nodes.count + 1, sizeof *snapshot->nodes),
        .places = calloc(runtime->model->edges.count + 1, sizeof *snapshot->places),
        .revision = debugger->revision,
        .device = device,
        .precision = debugger_run_mode(debugger)->precision,
        .threads = debugger->machine.threads,
        .memory = pool->live,
        .budget = pool->budget
    };
    if (!snapshot->nodes || !snapshot->places || !copy_records(snapshot, debugger, nonfinite)) {
        snapshot_free(snapshot);
        return NULL;
    }
    copy_position(snapshot, debugger);
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    facts_release(snapshot->facts);
    free(snapshot->nodes);
    free(snapshot->places);
    free(snapshot->types.items);
    free(snapshot);
}

const struct fact *snapshot_fact(const struct snapshot *snapshot, const struct edge *edge,
                                 struct draft *draft)
{
    if (!snapshot->places[edge->id])
        return &snapshot->facts->of[edge->id];
    const int64_t *type = &snapshot->types.items[snapshot->places[edge->id] - 1];
    struct edge_record record = { (enum value_kind)type[TYPE_KIND],
                                  (enum dtype)type[TYPE_DTYPE],
                                  { .rank = (int)type[TYPE_RANK] } };
    memcpy(record.shape.dims, type + TYPE_AXES, (size_t)record.shape.rank * sizeof *type);
    edge_record_to_fact(&record, draft_init(draft));
    return &draft->fact;
}

struct label snapshot_type(const struct snapshot *snapshot, const struct edge *edge)
{
    struct draft draft;
    return label_fact(snapshot_fact(snapshot, edge, &draft));
}
