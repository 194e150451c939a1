/* `edit outputs` and `edit inputs`. */
#include "engine/edit/cut.h"

#include <string.h>

#include "engine/model/select.h"
#include "src/commands/edit/edit.h"
#include "src/commands/parts.h"

struct cut {
    struct invocation *invocation;
    const struct facts *facts;
    struct port *ports;
    int count;
    bool *named; /* by edge id */
};

/* A run tells what inference cannot. */
static bool add_port(struct cut *cut, const struct edge *edge)
{
    struct invocation *invocation = cut->invocation;
    struct error *error = invocation->error;
    if (edge->graph->owner)
        return error_fail(error, ERROR_USAGE,
                          "\"%s\" lies inside %s, and only the model's own graph can be cut",
                          edge->name, label_node(edge->graph->owner).text);
    if (cut->named[edge->id])
        return true;
    struct draft *draft = ARENA_NEW(invocation->arena, struct draft, 1);
    if (!draft)
        return error_no_memory(error);
    if (!cut_declare(cut->facts, edge, NULL, draft)) {
        struct value *value = debugger_value(invocation->debugger, edge, error);
        if (!value) {
            error_prefix(error, "only a run can tell the type and rank of \"%s\": ", edge->name);
            return false;
        }
        cut_declare(cut->facts, edge, value, draft);
        value_release(value);
    }
    cut->named[edge->id] = true;
    cut->ports[cut->count++] = (struct port){ edge, &draft->fact };
    return true;
}

static bool add_matching(struct cut *cut, const char *pattern)
{
    const struct graph *graph = cut->invocation->model->graph;
    bool any = false;
    for (int i = 0; i < graph->edge_count; i++) {
        if (!graph->edges[i]->producer || !select_matches_edge(pattern, graph->edges[i]))
            continue;
        if (!add_port(cut, graph->edges[i]))
            return false;
        any = true;
    }
    return any || error_fail(cut->invocation->error, ERROR_USAGE,
                             "no node makes a tensor that matches \"%s\"", pattern);
}

/* A tensor, a pattern, a node or a scope, in that order. */
static bool add_named(struct cut *cut, const char *word)
{
    struct invocation *invocation = cut->invocation;
    const struct model *model = invocation->model;
    const char *name = select_unquote(invocation->arena, word);
    if (!name)
        return error_no_memory(invocation->error);
    bool is_scope = text_starts_with(word, "scope:");
    const struct edge *edge = NULL;
    if (!select_has_edge(model, model->graph, name) && word[0] != '$') {
        if (!is_scope && select_is_pattern(word))
            return add_matching(cut, word);
        const struct node *node = is_scope ? NULL : select_node(model, name, invocation->error);
        edge = node && node->output_count ? node->outputs[0] : NULL;
        const char *forms[] = { is_scope ? "" : "scope:", is_scope ? "" : "scope:*." };
        for (size_t i = 0; !edge && *name && i < COUNT_OF(forms); i++)
            edge = scope_last_tensor(cut->facts, label_printf("%s%s", forms[i], name).text);
        if (!edge && is_scope)
            return error_fail(invocation->error, ERROR_USAGE, "no node matches \"%s\"", word);
    }
    edge = edge ? edge : find_edge(invocation, word);
    return edge && add_port(cut, edge);
}

static bool take_ports(struct cut *cut, struct invocation *invocation)
{
    size_t most = invocation->model->edges.count;
    *cut = (struct cut){ .invocation = invocation,
                         .facts = edit_facts(invocation),
                         .ports = ARENA_NEW(invocation->arena, struct port, most),
                         .named = ARENA_NEW(invocation->arena, bool, most) };
    if (!cut->facts || !cut->ports || !cut->named)
        return error_no_memory(invocation->error);
    for (char *word; (word = take_word(invocation));) {
        if (text_ends_with(word, ","))
            word[strlen(word) - 1] = '\0';
        if (!add_named(cut, word))
            return false;
    }
    return cut->count || fail_usage(invocation);
}

static const char *port_names(const struct cut *cut)
{
    enum { MOST_NAMED = 3 };
    struct arena *arena = cut->invocation->arena;
    const char *names = "";
    for (int i = 0; names && i < cut->count && i < MOST_NAMED; i++)
        names = arena_printf(arena, "%s%s\"%s\"", names, i ? ", " : "", cut->ports[i].edge->name);
    if (names && cut->count > MOST_NAMED)
        names = arena_printf(arena, "%s and %d more", names, cut->count - MOST_NAMED);
    return names ? names : "";
}

void reply_ports(struct invocation *invocation)
{
    const struct graph *graph = invocation->model->graph;
    struct reply *inputs = reply_list(invocation->reply, "inputs"),
                 *outputs = reply_list(invocation->reply, "outputs");
    const struct fact *facts = invocation->debugger->runtime->facts->of;
    for (int i = 0; i < graph->input_count + graph->output_count; i++) {
        bool is_input = i < graph->input_count;
        const struct edge *edge =
            is_input ? graph->inputs[i] : graph->outputs[i - graph->input_count];
        reply_tensor(is_input ? inputs : outputs, NULL, edge->name,
                     edge->declared ? edge->declared : &facts[edge->id],
                     is_input ? "  input\t{name}\t{@type}{_type}{@}"
                              : "  output\t{name}\t{@type}{_type}{@}");
    }
    reply_layout(invocation->reply, PORTS_LAYOUT);
}

static bool outputs_command(struct invocation *invocation)
{
    struct cut cut;
    bool adds = *invocation->arguments == '+';
    invocation->arguments += adds ? 1 + strspn(invocation->arguments + 1, BLANKS) : 0;
    if (!take_ports(&cut, invocation) ||
        !edit_conclude(invocation,
                       cut_outputs(cut.facts, cut.ports, cut.count, adds, invocation->error),
                       EXPECT_SAME, "made %s %s", port_names(&cut),
                       adds ? (cut.count > 1 ? "further outputs" : "a further output")
                            : (cut.count > 1 ? "the outputs" : "the output")))
        return false;
    reply_ports(invocation);
    return true;
}

/* Where the user has given inputs, the new ones get what those led to. An item may be NULL. */
static const struct value **values_at_cut(const struct cut *cut)
{
    struct invocation *invocation = cut->invocation;
    const struct inputs *inputs = &invocation->debugger->runtime->inputs;
    const struct value **values = ARENA_NEW(invocation->arena, const struct value *, cut->count);
    bool given = false;
    for (int i = 0; i < inputs->model->graph->input_count; i++)
        given |= inputs->items[i].source != NULL;
    for (int i = 0; values && i < cut->count; i++) {
        const struct edge *edge = cut->ports[i].edge;
        if (edge->kind == EDGE_INPUT || !(given || edge->weight))
            continue;
        values[i] = value_lend(invocation->arena,
                               debugger_value(invocation->debugger, edge, invocation->error),
                               invocation->error);
        if (!values[i] && error_is_circumstance(invocation->error))
            return NULL;
    }
    if (!values)
        (void)error_no_memory(invocation->error);
    return values;
}

static bool give_values(const struct cut *cut, const struct value *const *values)
{
    struct invocation *invocation = cut->invocation;
    const struct graph *graph = invocation->model->graph;
    for (int i = 0; i < cut->count; i++) {
        const char *name = cut->ports[i].edge->name;
        const struct edge *input = table_get(&graph->by_name, name);
        if (!input)
            text_printf(&invocation->notes, "\"%s\" is left out, since no output needs it\n", name);
        struct value *value = input && values[i]
                                  ? inputs_fit(&invocation->debugger->runtime->inputs, input,
                                               values[i], &invocation->notes, invocation->error)
                                  : NULL;
        bool ok =
            !value || debugger_set_input(invocation->debugger, input, value,
                                         "the model before the cut", FILL_LEGAL, invocation->error);
        value_release(value);
        if (!ok)
            return false;
    }
    return true;
}

static bool inputs_command(struct invocation *invocation)
{
    struct cut cut;
    const struct value **values = take_ports(&cut, invocation) ? values_at_cut(&cut) : NULL;
    if (!values ||
        !edit_conclude(invocation, cut_inputs(cut.facts, cut.ports, cut.count, invocation->error),
                       EXPECT_SAME, "made %s %s", port_names(&cut),
                       cut.count > 1 ? "inputs" : "an input"))
        return false;
    reply_ports(invocation);
    return give_values(&cut, values);
}

const struct command edit_outputs_command = {
    .name = "edit outputs",
    .usage = "[+] TENSOR...",
    .options = OPTIONS(NO_RUN_OPTION),
    .summary = "choose the outputs",
    .help = "These tensors become the outputs, or with + further ones. What is no longer needed "
            "goes, and dynamic axes stay so. A node stands for its first output, a scope for its "
            "last tensor, and a pattern for all that it matches.",
    .example = "edit outputs + logits",
    .handler = outputs_command,
};

const struct command edit_inputs_command = {
    .name = "edit inputs",
    .usage = "TENSOR...",
    .options = OPTIONS(NO_RUN_OPTION),
    .summary = "choose the inputs",
    .help = "These tensors become inputs, and what only led to them goes. Inputs that are still "
            "needed stay. Where inputs were given, the new ones get the values that they had.",
    .example = "edit inputs logits",
    .handler = inputs_command,
};
