/* Commands that show the graph. */
#include <string.h>

#include "engine/model/select.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"
#include "views/graph/lanes.h"

static struct reply *add_row(struct invocation *invocation, struct reply *list,
                             const struct node *node)
{
    const struct debugger *debugger = invocation->debugger;
    const struct node_record *record = debugger_node_record(debugger, node);
    struct reply *row = reply_node(
        list, NULL, node,
        "{@warning}{_mark}{@}\t{@dim}{id}{@}\t{_lanes:raw}\t{@op}{op}{@}{? {_detail}?}\t{outputs}\v"
        "{@time}{ms:ms}{@}\t{name}{_unnamed}");
    bool marked = breakpoints_at(&debugger->breakpoints, node),
         next = node == cursor_next(&debugger->cursor);
    reply_printf(row, "_mark", "%s%s", marked ? "*" : "", next ? ">" : "");

    struct text detail = { 0 };
    facts_describe(debugger->runtime->facts, node, &detail);
    reply_string(row, "_detail", text_string(&detail));
    text_free(&detail);

    struct reply *inputs = reply_list(row, "inputs"), *outputs = reply_list(row, "outputs");
    for (int i = 0; i < node->input_count; i++)
        reply_string(inputs, NULL, node->inputs[i] ? node->inputs[i]->name : "");
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            reply_edge(outputs, NULL, debugger, node->outputs[i],
                       i < 2    ? "{@type}{_type}{@}"
                       : i == 2 ? "..."
                                : "");
    if (!*node->name && node->output_count && node->outputs[0])
        reply_printf(row, "_unnamed", "-> %s", node->outputs[0]->name);
    if (record)
        reply_real(row, "ms", record->millis);
    if (record && record->own.device)
        reply_string(row, "device", record->own.device->name);
    return row;
}

/* A row per node. Constants and shape arithmetic get no lanes, which they would crowd. */
static struct lane_row *route_lanes(const struct facts *facts, const struct model *model,
                                    struct arena *arena)
{
    enum { LANES = 8 };
    struct lane_row *rows = ARENA_NEW(arena, struct lane_row, model->nodes.count);
    struct links links = { 0 };
    bool ok = rows != NULL;
    for (size_t i = 0; ok && i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        rows[i].has_dot = facts->varies[i];
        for (int j = 0; ok && rows[i].has_dot && j < node->input_count; j++) {
            const struct edge *edge = node->inputs[j];
            const struct node *source = !edge                      ? NULL
                                        : edge->kind == EDGE_INPUT ? edge->graph->owner
                                                                   : edge->producer;
            if (source && facts->varies[source->id])
                ok = links_add(&links, source->id, node->id);
        }
    }
    ok = ok && lanes_route(rows, (int)model->nodes.count, &links, LANES);
    links_free(&links);
    return ok ? rows : NULL;
}

static bool list_command(struct invocation *invocation)
{
    enum { BEFORE = 5, AFTER = 10 };
    const struct model *model = invocation->model;
    int64_t first = 0, end = (int64_t)model->nodes.count;
    if (*invocation->arguments) {
        const struct node *node = take_node(invocation);
        if (!node)
            return false;
        first = max_i64(node->id - BEFORE, 0);
        end = min_i64(node->id + AFTER + 1, end);
    }
    struct reply *list = reply_list(invocation->reply, "nodes");
    const struct lane_row *rows =
        route_lanes(invocation->debugger->runtime->facts, model, invocation->arena);
    if (!rows)
        return error_no_memory(invocation->error);
    struct text lanes = { 0 };
    for (int64_t i = first; i < end; i++) {
        const struct node *node = model->nodes.items[i];
        text_truncate(&lanes, 0);
        lanes_add_text(&lanes, &rows[i],
                       debugger_node_record(invocation->debugger, node) ? "●" : "○", STYLE_PLAIN);
        reply_string(add_row(invocation, list, node), "_lanes", text_string(&lanes));
    }
    text_free(&lanes);
    reply_layout(invocation->reply, "{nodes:lines}");
    return true;
}

/* A plain word means itself where something has that name, and else any name that holds it. */
static const char *pattern_from(struct invocation *invocation, bool exact_first)
{
    const char *text = invocation->arguments, *name = select_unquote(invocation->arena, text);
    bool exact =
        name && exact_first && select_has_edge(invocation->model, invocation->model->graph, name);
    if (name && !select_is_pattern(text) && !exact)
        name = arena_printf(invocation->arena, "*%s*", name);
    if (!name)
        (void)error_no_memory(invocation->error);
    return name;
}

static bool find_command(struct invocation *invocation)
{
    const struct model *model = invocation->model;
    const char *pattern =
        *invocation->arguments || fail_usage(invocation) ? pattern_from(invocation, false) : NULL;
    if (!pattern)
        return false;
    struct reply *nodes = reply_list(invocation->reply, "nodes"),
                 *tensors = reply_list(invocation->reply, "tensors");
    bool any = false;
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        if (select_matches_node(pattern, node) || strcmp(node->op, invocation->arguments) == 0) {
            add_row(invocation, nodes, node);
            any = true;
        }
    }
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        if (!edge->producer && select_matches_edge(pattern, edge)) {
            reply_string(reply_edge(tensors, NULL, invocation->debugger, edge,
                                    "\t\t\t{@dim}{role}{@}\t{@type}{_type}{@}\t\t{name}"),
                         "role",
                         edge->weight               ? "weight"
                         : edge->kind == EDGE_INPUT ? "input"
                                                    : "undefined");
            any = true;
        }
    }
    reply_layout(invocation->reply, any ? "{nodes:lines}{tensors:lines}" : "nothing matches");
    return true;
}

static void add_shapes(struct reply *list, const struct debugger *debugger, const struct edge *edge)
{
    const struct fact *inferred = &debugger->runtime->facts->of[edge->id];
    struct reply *row = reply_tensor(
        list, NULL, edge->name, inferred,
        "{@dim}{node}{@}\t{name}\t{@type}{_type}{@}\t{actual}\t{declared}\t{@error}{problem}{@}");
    reply_string(row, "node", edge->producer ? label_node_id(edge->producer).text : NULL);
    const struct problem *problem =
        edge->producer ? debugger->runtime->facts->problems[edge->producer->id] : NULL;
    if (problem)
        reply_string(row, "problem", problem->message);
    if (edge->declared) {
        bool alike = strcmp(label_fact(edge->declared).text, label_fact(inferred).text) == 0;
        reply_fact(reply_object(row, "declared",
                                alike ? ""
                                : fact_compatible(edge->declared, inferred)
                                    ? "{@dim}declared {_type}{@}"
                                    : "{@warning}declared {_type}{@}"),
                   edge->declared);
    }
    struct draft actual;
    if (debugger_actual_fact(debugger, edge, draft_init(&actual))) {
        bool alike = strcmp(label_fact(&actual.fact).text, label_fact(inferred).text) == 0;
        reply_fact(reply_object(row, "actual", alike ? "" : "{@dim}is{@} {_type}"), &actual.fact);
    }
}

static bool shapes_command(struct invocation *invocation)
{
    const struct model *model = invocation->model;
    bool all = !*invocation->arguments;
    const char *pattern = pattern_from(invocation, true);
    if (!pattern)
        return false;
    struct reply *list = reply_list(invocation->reply, "tensors");
    bool any = false;
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        if (all ? !edge->weight || edge->is_output : select_matches_edge(pattern, edge)) {
            add_shapes(list, invocation->debugger, edge);
            any = true;
        }
    }
    reply_layout(invocation->reply, any ? "{tensors:lines}" : "nothing matches");
    return true;
}

const struct command graph_commands[] = {
    { .name = "list",
      .alias = "l",
      .usage = "[NODE]",
      .summary = "show the graph as text",
      .help = "Shows every node, or those around NODE, with the shapes and the times so far. "
              "Lanes lead from each node to those that read it, and arrows stand for a lane that "
              "found no room. > marks the next node and * a breakpoint.",
      .example = "list #5",
      .completes = COMPLETE_NODES,
      .handler = list_command },
    { .name = "find",
      .usage = "PATTERN",
      .summary = "search nodes, inputs and weights",
      .help = "Shows what matches a glob over names, op:GLOB or scope:GLOB. A plain word matches "
              "any name that holds it.",
      .example = "find op:Conv",
      .completes = COMPLETE_NODES,
      .handler = find_command },
    { .name = "shapes",
      .usage = "[PATTERN]",
      .summary = "show inferred, actual and declared shapes",
      .help = "Shows each tensor's inferred type and shape, and the actual and the declared ones "
              "where they differ. "
              "Weights are shown only where a pattern matches them.",
      .example = "shapes block.*",
      .completes = COMPLETE_TENSORS,
      .handler = shapes_command },
    { 0 },
};
