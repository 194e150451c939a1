/* All that is known of one node. */
#include "src/commands/look/info_node.h"

#include "engine/model/attribute_text.h"
#include "engine/model/weights.h"
#include "engine/ops/ml/forest.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"

enum { LONGEST_LIST = 256 }; /* longer ones are only described, in JSON too */

static void add_item(struct reply *parent, const char *key, const struct attribute *attribute,
                     int64_t index)
{
    if (attribute->kind == ATTRIBUTE_INT || attribute->kind == ATTRIBUTE_INTS)
        reply_int(parent, key, attribute->ints[index]);
    else if (attribute->kind == ATTRIBUTE_FLOAT || attribute->kind == ATTRIBUTE_FLOATS)
        reply_real(parent, key, attribute->floats[index]);
    else
        reply_string(parent, key, attribute->strings[index].bytes);
}

static void add_attribute(struct reply *list, const struct attribute *attribute)
{
    enum attribute_kind kind = attribute->kind;
    struct reply *object = reply_object(list, NULL, "  {name}\t{_text}");
    reply_string(object, "name", attribute->name);
    reply_string(object, "_text", label_attribute(attribute).text);
    if (kind == ATTRIBUTE_INT || kind == ATTRIBUTE_FLOAT || kind == ATTRIBUTE_STRING) {
        add_item(object, "value", attribute, 0);
    } else if (kind >= ATTRIBUTE_FLOATS && kind <= ATTRIBUTE_STRINGS &&
               attribute->count <= LONGEST_LIST) {
        struct reply *items = reply_list(object, "value");
        for (int64_t i = 0; i < attribute->count; i++)
            add_item(items, NULL, attribute, i);
    } else {
        reply_string(object, "value", label_attribute(attribute).text);
    }
    reply_bool(object, "default", false);
}

static void add_forest(struct reply *reply, const struct forest *forest)
{
    struct reply *object = reply_object(reply, "ensemble", "{_text}");
    reply_int(object, "trees", forest->tree_count);
    reply_int(object, "nodes", forest->branches + forest->leaves);
    reply_int(object, "leaves", forest->leaves);
    reply_int(object, "depth", forest->depth);
    reply_int(object, "features", forest->features);
    reply_int(object, "used_features", forest->used_features);
    reply_int(object, forest->labels ? "classes" : "targets", forest->targets);
    reply_string(object, "_text", label_forest(forest).text);
}

static void add_attributes(struct invocation *invocation, const struct node *node)
{
    const struct forest *forest = forest_of(&invocation->debugger->runtime->program->ops[node->id]);
    if (forest)
        add_forest(invocation->reply, forest);
    struct reply *list = reply_list(invocation->reply, "attributes");
    for (int i = 0; i < node->attribute_count; i++)
        if (!forest || !forest_covers(&node->attributes[i]))
            add_attribute(list, &node->attributes[i]);
    for (const struct op_default *unsaid =
             program_defaults(invocation->debugger->runtime->program, node, invocation->arena);
         unsaid; unsaid = unsaid->next) {
        struct reply *object =
            reply_object(list, NULL, "  {@dim}{name}{@}\t{@dim}{value} (default){@}");
        int64_t number;
        reply_string(object, "name", unsaid->name);
        if (text_to_int(unsaid->text, &number))
            reply_int(object, "value", number);
        else
            reply_string(object, "value", unsaid->text);
        reply_bool(object, "default", true);
    }
}

/* All of them but `besides`, after `opening` where there are any. */
static void add_readers(struct text *out, const char *opening, const struct edge *edge,
                        const struct node *besides)
{
    for (int i = 0; i < edge->reader_count; i++) {
        if (edge->readers[i] == besides)
            continue;
        text_printf(out, "%s%s %s", opening, label_node_id(edge->readers[i]).text,
                    edge->readers[i]->op);
        opening = ", ";
    }
}

/* Where the node's output goes, or where its input comes from. */
static void add_link(struct reply *port, const struct node *node, const struct edge *edge,
                     bool is_output)
{
    struct text link = { 0 };
    if (is_output) {
        text_add(&link, edge->is_output ? "an output" : edge->reader_count ? "" : "unused");
        add_readers(&link, edge->is_output ? "; to " : "to ", edge, NULL);
    } else if (edge->producer) {
        text_printf(&link, "%sfrom %s %s", edge_weight(edge) ? "a weight " : "",
                    label_node_id(edge->producer).text, edge->producer->op);
    } else {
        text_add(&link, edge->weight               ? "a weight"
                        : edge->kind == EDGE_INPUT ? "an input"
                                                   : "undefined");
    }
    if (!is_output && edge_weight(edge))
        add_readers(&link, ", also read by ", edge, node_within(node, edge->graph));
    reply_string(port, "_link", text_string(&link));
    text_free(&link);
}

static void add_ports(struct invocation *invocation, const struct node *node, bool outputs)
{
    struct reply *list = reply_list(invocation->reply, outputs ? "outputs" : "inputs");
    for (int i = 0; i < (outputs ? node->output_count : node->input_count); i++) {
        const struct edge *edge = outputs ? node->outputs[i] : node->inputs[i];
        if (!edge) {
            reply_null(list, NULL);
            continue;
        }
        struct reply *object =
            reply_edge(list, NULL, invocation->debugger, edge,
                       "  {@dim}{_port}{@}\t{name}\t{@type}{_type}{@}\t{@dim}{_link}{@}");
        reply_printf(object, "_port", "$%s%d", outputs ? "out" : "in", i);
        add_link(object, node, edge, outputs);
    }
}

bool describe_node(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    const struct node *node =
        debugger->stop.node ? debugger->stop.node : cursor_next(&debugger->cursor);
    if ((*invocation->arguments || !node) && !(node = take_node(invocation)))
        return false;
    struct reply *reply = invocation->reply;
    const struct problem *problem = debugger->runtime->facts->problems[node->id];
    const struct node_record *record = debugger_node_record(debugger, node);
    reply_node(reply, "node", node,
               NODE_LAYOUT "{?\n{@dim}scope{@}  {scope}?}{?\n{@dim}source{@} {source}?}");
    reply_string(reply, "code", node->code);
    reply_string(reply, "domain", domain_name(node->domain));
    reply_int(reply, "opset", node->opset);
    add_ports(invocation, node, false);
    add_ports(invocation, node, true);
    add_attributes(invocation, node);
    if (record)
        reply_real(reply, "ms", record->millis);
    if (problem)
        reply_string(reply, "problem", problem->message);
    reply_layout(reply,
                 "{node}{?  {code}?}\n{@dim}opset{@}  {domain} {opset}{?\n{@dim}time{@}   "
                 "{@time}{ms:ms}{@}?}{?\n{@dim}model{@}  {ensemble}?}\n"
                 "{?{@bold}inputs{@}\t\n{inputs:lines}?}{?{@bold}outputs{@}\t\n{outputs:lines}?}"
                 "{?{@bold}attributes{@}\n{attributes:lines}?}{?{@error}{problem:text}{@}?}");
    return true;
}
