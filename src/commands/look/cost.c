/* The command that counts what a pass would take. */
#include <stdlib.h>

#include "engine/analysis/profile/cost.h"
#include "engine/analysis/profile/grouping.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"

enum { MOST_SHOWN = 25, MOST_INPUTS = 3 };

#define HEADINGS "\v{@dim}multiply-adds\vshare\t\vparameters\vmoved\vlive{@}\t\n"
#define SUMS_LAYOUT \
    "\v{multiply_adds:count}\v{_share:percent}\t{@time}{_bar:bar}{@}\v{parameters:count}" \
    "\v{bytes:bytes}\v{live_bytes:bytes}\t"

/* A row of the report: a node, or the sum of a group's. */
struct line {
    struct cost_sum sum;
    const struct node *first;
    const char *group;
};

static int dearest_first(const void *a, const void *b)
{
    const struct line *x = a, *y = b;
    if (x->sum.multiply_adds != y->sum.multiply_adds)
        return x->sum.multiply_adds < y->sum.multiply_adds ? 1 : -1;
    if (x->sum.bytes != y->sum.bytes)
        return x->sum.bytes < y->sum.bytes ? 1 : -1;
    return x->first->id - y->first->id;
}

static struct line *make_lines(const struct model *model, const struct cost *cost,
                               enum grouping grouping, struct arena *arena, size_t *count)
{
    struct line *lines = ARENA_NEW(arena, struct line, model->nodes.count);
    struct groups groups = { .by = grouping };
    for (size_t i = 0; lines && i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        const struct group *group = groups_add(&groups, node);
        if (!group) {
            lines = NULL;
            break;
        }
        if (group->members == 1)
            lines[group->index] = (struct line){ .first = node, .group = group->name };
        cost_add(&lines[group->index].sum, &cost->nodes[i]);
    }
    *count = groups.list.count;
    groups_free(&groups);
    if (lines)
        qsort(lines, *count, sizeof *lines, dearest_first);
    return lines;
}

/* As an integer for as long as that is exact. */
static void add_amount(struct reply *object, const char *key, double amount)
{
    if (amount >= 0 && amount < 0x1p53)
        reply_int(object, key, (int64_t)amount);
    else
        reply_real(object, key, amount);
}

static void add_sums(struct reply *object, const struct cost_sum *sum)
{
    reply_int(object, "parameters", sum->parameters);
    add_amount(object, "multiply_adds", sum->multiply_adds);
    add_amount(object, "bytes", sum->bytes);
    add_amount(object, "live_bytes", sum->live);
    reply_int(object, "unknown", sum->unknown);
}

static void add_lines(struct reply *reply, const struct line *lines, size_t count, double all)
{
    bool grouped = count && lines[0].group;
    struct reply *list = reply_list(reply, grouped ? "groups" : "_dearest");
    for (size_t i = 0; i < count && (grouped || i < MOST_SHOWN); i++) {
        const struct line *line = &lines[i];
        struct reply *object =
            reply_object(list, NULL,
                         grouped ? SUMS_LAYOUT "{@op}{name}{_top}{@}\v{@dim}{nodes:+node}{@}"
                                 : SUMS_LAYOUT "{node}");
        if (grouped) {
            reply_string(object, "name", line->group);
            reply_string(object, "_top", *line->group ? NULL : "(top level)");
            reply_int(object, "nodes", line->sum.nodes);
        } else {
            reply_node(object, "node", line->first, NODE_COLUMNS);
        }
        add_sums(object, &line->sum);
        reply_real(object, "_share", all > 0 ? line->sum.multiply_adds / all : 0);
        reply_real(object, "_bar",
                   all > 0 ? line->sum.multiply_adds / lines->sum.multiply_adds : 0);
    }
    if (!grouped && count > MOST_SHOWN)
        reply_int(reply, "_more", (int64_t)count - MOST_SHOWN);
}

static bool report(struct invocation *invocation, const struct facts *facts, enum grouping grouping)
{
    const struct model *model = invocation->model;
    struct reply *reply = invocation->reply;
    struct cost cost;
    size_t count;
    if (!cost_count(facts, invocation->arena, &cost, invocation->error))
        return false;
    const struct line *lines = make_lines(model, &cost, grouping, invocation->arena, &count);
    if (!lines)
        return error_no_memory(invocation->error);

    add_sums(reply, &cost.total);
    add_amount(reply, "weight_bytes", cost.weight_bytes);
    reply_node(reply, "peak", cost.peak, NODE_LAYOUT);
    struct reply *inputs = reply_list(reply, "inputs"), *nodes = reply_list(reply, "nodes");
    struct reply *shown = reply_list(reply, "_inputs");
    for (int i = 0; i < model->graph->input_count; i++) {
        const struct edge *edge = model->graph->inputs[i];
        reply_tensor(inputs, NULL, edge->name, &facts->of[edge->id], "");
        if (i < MOST_INPUTS)
            reply_tensor(shown, NULL, edge->name, &facts->of[edge->id], TENSOR_LAYOUT);
        else if (i == MOST_INPUTS)
            reply_string(shown, NULL, "...");
    }
    bool branches = false;
    for (size_t i = 0; i < model->nodes.count; i++) {
        struct reply *object = reply_object(nodes, NULL, "");
        reply_node(object, "node", model->nodes.items[i], "");
        add_sums(object, &cost.nodes[i]);
        branches |= model->nodes.items[i]->subgraph_count && !model->nodes.items[i]->is_call;
    }
    add_lines(reply, lines, count, cost.total.multiply_adds);
    reply_bool(reply, "_branches", branches);
    if (cost.total.unknown)
        reply_int(reply, "_unknown", cost.total.unknown);
    reply_layout(
        reply, HEADINGS
        "{_dearest:lines}{groups:lines}"
        "{?{@dim}and {_more} cheaper; `cost op` sums them by operator{@}\n?}"
        "{@bold}{multiply_adds:count}{@} multiply-adds and {bytes:bytes} moved{? for {_inputs}?}\n"
        "{@bold}{parameters:count}{@} parameters in {weight_bytes:bytes}"
        "{?, and at most {@bold}{live_bytes:bytes}{@} of other tensors, at {peak}?}"
        "{?\n{@warning}without {_unknown:+node} whose shapes are not known before a run{@}?}"
        "{?{_branches:flag}\n{@dim}each branch and each loop's body counts once{@}?}");
    return true;
}

static bool cost_command(struct invocation *invocation)
{
    enum grouping grouping = take_keyword(invocation, "op")      ? BY_OP
                             : take_keyword(invocation, "scope") ? BY_SCOPE
                                                                 : BY_NODE;
    if (!expect_no_more(invocation))
        return false;
    struct facts *facts = runtime_actual_facts(invocation->debugger->runtime, invocation->error);
    bool ok = facts && report(invocation, facts, grouping);
    facts_release(facts);
    return ok;
}

const struct command cost_commands[] = {
    { .name = "cost",
      .usage = "[op|scope]",
      .summary = "count parameters, arithmetic and memory",
      .help = "Counts parameters, multiply-adds, the bytes read and written, and the most bytes "
              "held at once, for each node, operator or scope. Nothing runs and no weight is read. "
              "Dynamic axes have the sizes of the inputs, or those that dim has set.",
      .example = "cost op",
      .words = "op scope",
      .handler = cost_command },
    { 0 },
};
