/* What the user's run has seen of each node and edge, which outlasts the values. */
#include "engine/debugger/stepping.h"

/* A node that a replay passed over keeps the time from when it ran. */
void records_add_last(struct debugger *debugger)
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
}

const struct node_record *debugger_node_record(const struct debugger *debugger,
                                               const struct node *node)
{
    const struct node_record *record = &debugger->nodes[node->id];
    const struct cursor *cursor = &debugger->cursor;
    return record->step > cursor->frames.items[0].entered_at && record->step <= cursor->steps
               ? record
               : NULL;
}

const struct edge_record *debugger_edge_record(const struct debugger *debugger,
                                               const struct edge *edge)
{
    const struct edge_record *record = &debugger->edges[edge->id];
    bool made = edge->producer && debugger_node_record(debugger, edge->producer);
    return made && (record->dtype || record->kind) ? record : NULL;
}

void edge_record_to_fact(const struct edge_record *record, struct fact *draft)
{
    draft->kind = record->kind;
    draft->dtype = record->dtype;
    if (record->kind == VALUE_TENSOR)
        fact_set_shape(draft, &record->shape);
    else if (record->kind == VALUE_SEQUENCE)
        draft->length = dim_of(record->shape.dims[0]);
}

bool debugger_actual_fact(const struct debugger *debugger, const struct edge *edge,
                          struct fact *draft)
{
    const struct edge_record *record = debugger_edge_record(debugger, edge);
    bool is_input = edge->kind == EDGE_INPUT && !edge->graph->owner;
    const struct value *input =
        is_input ? debugger->cursor.frames.items[0].graph_run->arguments[edge->index] : NULL;
    if (is_input && !input)
        input = debugger->runtime->inputs.items[edge->index].value;
    if (record)
        edge_record_to_fact(record, draft);
    else if (input)
        fact_from_value(draft, input);
    return record || input;
}
