#include <string.h>

#include "engine/analysis/check/check.h"
#include "engine/model/reach.h"

enum { MOST_SUGGESTIONS = 50 };

static struct label label_maker(const struct edge *edge)
{
    return edge->producer ? label_node(edge->producer)
                          : label_printf(edge->weight ? "a weight" : "an input");
}

/* Whether the outer graphs have given the name a meaning by the time that `graph` runs. */
static const struct edge *shadowed(const struct edge *edge)
{
    const struct edge *outer =
        edge->graph->outer ? graph_find(edge->graph->outer, edge->name) : NULL;
    if (!outer || outer->kind == EDGE_UNDEFINED || edge->kind == EDGE_UNDEFINED)
        return NULL;
    return !outer->producer ||
                   outer->producer->index < node_within(edge->graph->owner, outer->graph)->index
               ? outer
               : NULL;
}

static void check_names(const struct edge *edge, struct findings *findings)
{
    const struct node *reader = edge->reader_count ? edge->readers[0] : NULL;
    const struct edge *outer = shadowed(edge);
    if (edge->kind == EDGE_UNDEFINED) {
        struct error error;
        graph_explain_undefined(edge, findings->count < MOST_SUGGESTIONS, &error);
        findings_add(findings, FINDING_UNDEFINED_VALUE, reader, edge, "%s", error.message);
    } else if (edge->redefines) {
        findings_add(findings, FINDING_DUPLICATE_VALUE, edge->producer, edge,
                     "\"%s\" is defined twice: by %s, and again by %s. ONNX forbids that; here "
                     "a reader takes the "
                     "last before it",
                     edge->name, label_maker(edge->redefines).text, label_maker(edge).text);
    } else if (outer) {
        findings_add(findings, FINDING_SHADOWED_VALUE,
                     edge->producer ? edge->producer : edge->graph->owner, edge,
                     "\"%s\" hides the outer graph's, which is %s%s", edge->name,
                     outer->producer ? "made by " : "", label_maker(outer).text);
        if (edge->producer)
            findings_add(findings, FINDING_INVALID_GRAPH, edge->producer, edge,
                         "a node's result needs a name that no outer graph has, and \"%s\" is "
                         "taken. ONNX Runtime refuses such a model",
                         edge->name);
    }
}

static void check_order(const struct graph *graph, struct findings *findings)
{
    struct place_list early = { 0 };
    struct table cycles = { 0 };
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (int i = 0; i < node->need_count; i++) {
            const struct edge *edge = node->needs[i];
            if (edge->graph != graph || !edge->producer)
                continue;
            if (edge->producer->schedule_index >= node->schedule_index)
                findings_add_once(findings, &cycles, "", FINDING_CYCLE, node, edge,
                                  "it reads \"%s\", which %s makes from this node's own result",
                                  edge->name, label_node(edge->producer).text);
            else if (edge->producer->index > node->index)
                place_list_add(findings->arena, &early, node, edge);
        }
    }
    const struct finding_place *first = cycles.count ? NULL : early.first;
    table_free(&cycles);
    if (!first)
        return;
    struct finding *finding = findings_add(
        findings, FINDING_UNSORTED, first->node, first->edge,
        "it reads \"%s\", which is made later, by %s%s. ONNX wants nodes in order, and some "
        "runtimes insist",
        first->edge->name, label_node(first->edge->producer).text,
        first->next ? label_printf(" (one of %s)", label_plural(early.count, "such read").text).text
                    : "");
    findings_add_others(findings, finding, first->next);
}

static void check_node_names(const struct graph *graph, struct findings *findings)
{
    struct table seen = { 0 };
    struct place_list repeats = { 0 };
    for (const struct node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        if (*node->name && table_get(&seen, node->name))
            place_list_add(findings->arena, &repeats, node, NULL);
        else
            findings->arena->failed |= !table_put(&seen, node->name, node);
    }
    const struct finding_place *first = repeats.first;
    if (first) {
        struct finding *finding = findings_add(
            findings, FINDING_DUPLICATE_NODE_NAME, first->node, NULL,
            "%s has the same name%s. ONNX Runtime refuses such a model",
            label_node(table_get(&seen, first->node->name)).text,
            first->next
                ? label_printf(" (one of %s)", label_plural(repeats.count, "repeat").text).text
                : "");
        findings_add_others(findings, finding, first->next);
    }
    table_free(&seen);
}

/* The weights of one bad file make one finding. */
static void check_stored(const struct stored_tensor *stored, const struct node *node,
                         const struct edge *edge, struct table *files, struct findings *findings)
{
    if (stored->problem)
        findings_add_once(
            findings, files,
            stored->location ? stored->location : label_printf("%p", (const void *)stored).text,
            finding_code_for(stored->problem_kind), node, edge, "the %s \"%s\": %s",
            edge && edge->weight ? "weight" : "constant", edge ? edge->name : "", stored->problem);
}

static void check_data(const struct model *model, struct findings *findings)
{
    struct table files = { 0 };
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        if (edge->weight)
            check_stored(edge->weight, edge->reader_count ? edge->readers[0] : NULL, edge, &files,
                         findings);
    }
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        for (int j = 0; j < node->attribute_count; j++)
            if (node->attributes[j].kind == ATTRIBUTE_TENSOR)
                check_stored(node->attributes[j].tensor, node,
                             node->output_count ? node->outputs[0] : NULL, &files, findings);
    }
    table_free(&files);
}

static void check_connections(const struct facts *facts, struct findings *findings)
{
    const struct model *model = facts->program->model;
    const struct graph *graph = model->graph;
    bool *follows = ARENA_NEW(findings->arena, bool, model->edges.count);
    bool *matters = ARENA_NEW(findings->arena, bool, model->edges.count);
    if (!follows || !matters)
        return;
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        const struct op_def *def =
            edge->producer ? facts->program->ops[edge->producer->id].def : NULL;
        bool is_source = edge->producer ? !def || ((def->flags & OP_RANDOM) && !def->moves)
                                        : (edge->kind == EDGE_INPUT && edge->graph == graph) ||
                                              edge->kind == EDGE_UNDEFINED;
        follows[i] = is_source || (edge->listed_as_input && !graph->input_count);
        matters[i] = edge->is_output && edge->graph == graph;
    }
    reach_forward(graph, follows);
    reach_backward(graph, matters);

    for (int i = 0; i < graph->output_count; i++)
        if (!follows[graph->outputs[i]->id])
            findings_add(findings, FINDING_CONSTANT_OUTPUT, NULL, graph->outputs[i],
                         "the output \"%s\" depends on no input. A tracer records only the result "
                         "of what passes "
                         "through Python numbers or NumPy",
                         graph->outputs[i]->name);
    for (int i = 0; i < graph->input_count; i++)
        if (!matters[graph->inputs[i]->id])
            findings_add(findings, FINDING_UNUSED_INPUT, NULL, graph->inputs[i],
                         "the input \"%s\" %s. Were the input names given in another order than "
                         "the arguments?",
                         graph->inputs[i]->name,
                         graph->inputs[i]->reader_count ? "reaches no output" : "is never read");
}

void check_structure(const struct facts *facts, struct findings *findings)
{
    const struct model *model = facts->program->model;
    check_data(model, findings);
    for (size_t i = 0; i < model->edges.count; i++)
        check_names(model->edges.items[i], findings);
    for (size_t i = 0; i < model->graphs.count; i++) {
        check_order(model->graphs.items[i], findings);
        check_node_names(model->graphs.items[i], findings);
    }
    for (size_t i = 0; i < findings->count; i++)
        if (findings->items[i].code ==
            FINDING_CYCLE) /* then nothing can be said of what reaches what */
            return;
    check_connections(facts, findings);
}
