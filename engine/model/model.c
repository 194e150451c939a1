/* Questions about a loaded model. */
#include "engine/model/model.h"

#include <string.h>

const struct edge *graph_find(const struct graph *graph, const char *name)
{
    const struct edge *edge = NULL;
    for (; graph && !edge; graph = graph->outer)
        edge = table_get(&graph->by_name, name);
    return edge;
}

void graph_explain_undefined(const struct edge *edge, bool suggest, struct error *error)
{
    struct nearest nearest = { .wanted = edge->name };
    for (const struct graph *graph = edge->graph; suggest && graph; graph = graph->outer)
        for (int i = 0; i < graph->edge_count; i++)
            if (graph->edges[i]->kind != EDGE_UNDEFINED)
                nearest_offer(&nearest, graph->edges[i]->name);
    error_set(error, ERROR_UNDEFINED, "\"%s\" is not defined: it is no input, weight or result",
              edge->name);
    nearest_suggest(&nearest, error);
}

const struct attribute *node_attribute(const struct node *node, const char *name)
{
    for (int i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    return NULL;
}

const struct node *node_within(const struct node *node, const struct graph *graph)
{
    while (node && node->graph != graph)
        node = node->graph->owner;
    return node;
}

void node_add_id(struct text *text, const struct node *node)
{
    const struct graph *graph = node->graph;
    if (graph->owner) {
        node_add_id(text, graph->owner);
        text_printf(text, "/%s%s", graph->attribute ? graph->attribute : "",
                    graph->attribute ? "/" : "");
    }
    text_printf(text, "#%d", node->index);
}

struct label label_node_id(const struct node *node)
{
    if (!node->graph->owner)
        return label_printf("#%d", node->index);
    struct text text = { 0 };
    node_add_id(&text, node);
    struct label label = label_printf("%s", text_string(&text));
    text_free(&text);
    return label;
}

struct label label_node(const struct node *node)
{
    if (!*node->name)
        return label_printf("%s %s", label_node_id(node).text, node->op);
    return label_printf("%s %s \"%s\"", label_node_id(node).text, node->op, node->name);
}

const char *domain_name(const char *domain)
{
    return *domain ? domain : "ai.onnx";
}

bool node_same_operator(const struct node *a, const struct node *b)
{
    return strcmp(a->op, b->op) == 0 && strcmp(a->domain, b->domain) == 0;
}
