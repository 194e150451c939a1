/* The command that traces a shape back to where it came from. */
#include "engine/infer/trail.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"

struct inquiry {
    const struct facts *facts;
    const struct facts *actual; /* for the inputs that were given; NULL where there are none */
    struct arena *arena;
};

static void add_dim(struct reply *object, const char *key, struct dim dim)
{
    if (dim_known(dim))
        reply_int(object, key, dim.size);
    else
        reply_string(object, key, dim_text(dim));
}

static struct dim actual_at(const struct inquiry *inquiry, const struct origin *at)
{
    return inquiry->actual ? facts_dim_at(inquiry->actual, at) : dim_unknown();
}

static void add_size(struct reply *object, struct dim size, struct dim actual)
{
    add_dim(object, "size", size);
    if (dim_known(actual) && !dim_same(size, actual)) {
        reply_int(object, "actual", actual.size);
        reply_printf(object, "_size", "%s = %s", label_dim(size).text, label_dim(actual).text);
    } else {
        reply_string(object, "_size", label_dim(size).text);
    }
}

static struct reply *add_sighting(const struct inquiry *inquiry, struct reply *steps,
                                  const struct origin *at, const char *layout)
{
    struct reply *step = reply_object(steps, NULL, layout);
    add_size(step, facts_dim_at(inquiry->facts, at), actual_at(inquiry, at));
    reply_string(step, "tensor", at->edge->name);
    reply_int(step, at->is_element ? "element" : "axis", at->index);
    reply_node(step, "node", at->edge->producer, NODE_LAYOUT);
    return step;
}

#define STEP(words) "    {@type}{_size}{@}\t" words

static void add_start(const struct inquiry *inquiry, struct reply *object, struct reply *steps,
                      const struct origin *start)
{
    const struct edge *edge = start->edge;
    const struct edge *constant = trail_constant(inquiry->facts, start);
    struct dim dim = facts_dim_at(inquiry->facts, start);
    const char *source = "node", *layout = STEP("is set by {node}");
    if (constant) {
        source = "constant";
        layout = STEP("is in the constant {constant}, read by {node}");
    } else if (edge->weight) {
        source = "weight";
        layout = STEP("is axis {axis} of the weight {tensor}");
    } else if (!edge->producer) {
        source = "input";
        layout = STEP("is axis {axis} of the input {tensor}");
    } else if (!dim_known(dim) && !dim_text(dim)) {
        source = "data";
        layout = STEP("is found at run time by {node}");
    }
    reply_string(object, "source", source);
    struct reply *step = add_sighting(inquiry, steps, start, layout);
    if (constant)
        reply_string(step, "constant", constant->name);
}

static void add_change(const struct inquiry *inquiry, struct reply *steps, const struct origin *at)
{
    const struct node *node = at->edge->producer;
    struct reply *step =
        add_sighting(inquiry, steps, at, STEP("after {node}{? {@dim}{_detail}{@}?}"));
    struct text detail = { 0 };
    facts_describe(inquiry->facts, node, &detail);
    reply_string(step, "_detail", text_string(&detail));
    text_free(&detail);
}

/* A trail follows one operand, and a formula may hold the axes of several inputs. */
static void add_other_axes(const struct inquiry *inquiry, struct reply *object, struct dim dim,
                           const struct origin *start)
{
    const struct graph *graph = inquiry->facts->program->model->graph;
    struct reply *others = reply_list(object, "also");
    struct table told = { 0 };
    const char *first = dim_name(facts_dim_at(inquiry->facts, start));
    bool ok = !first || table_put(&told, first, start);
    for (int i = 0; ok && i < graph->input_count; i++) {
        const struct fact *input = &inquiry->facts->of[graph->inputs[i]->id];
        for (int axis = 0; ok && axis < input->rank; axis++) {
            const struct origin *at = input->dims[axis].origin;
            const char *name = dim_name(input->dims[axis]);
            if (!at || !name || table_get(&told, name) || !dim_mentions(dim, name))
                continue;
            add_sighting(inquiry, others, at, STEP("is axis {axis} of the input {tensor}"));
            ok = table_put(&told, name, at);
        }
    }
    inquiry->arena->failed |= !ok;
    table_free(&told);
}

static bool changes(const struct inquiry *inquiry, const struct origin *at)
{
    struct dim now = actual_at(inquiry, at), before = actual_at(inquiry, at->from);
    return trail_changes(inquiry->facts, at) || (at->edge->producer && dim_differ(now, before));
}

static void add_trail(const struct inquiry *inquiry, struct reply *object, struct dim dim)
{
    size_t count = 0;
    for (const struct origin *at = dim.origin; at; at = at->from)
        count += !at->from || changes(inquiry, at);
    const struct origin **trail = ARENA_NEW(inquiry->arena, const struct origin *, count);
    if (!trail || !count)
        return;
    size_t next = count;
    for (const struct origin *at = dim.origin; at; at = at->from)
        if (!at->from || changes(inquiry, at))
            trail[--next] = at;

    struct reply *steps = reply_list(object, "steps");
    add_start(inquiry, object, steps, trail[0]);
    for (size_t i = 1; i < count; i++)
        add_change(inquiry, steps, trail[i]);
    add_other_axes(inquiry, object, dim, trail[0]);
}

static void add_trails(const struct inquiry *inquiry, struct reply *list, const char *key,
                       const struct dim *dims, int64_t count, const struct fact *seen)
{
    for (int i = 0; i < count; i++) {
        struct reply *object = reply_object(
            list, NULL,
            "  {@bold}{_what} {_index}{@}: {@type}{_size}{@}\n{also:lines}{steps:lines}");
        reply_int(object, key, i);
        reply_string(object, "_what", key);
        reply_int(object, "_index", i);
        add_size(object, dims[i],
                 seen             ? seen->dims[i]
                 : dims[i].origin ? actual_at(inquiry, dims[i].origin)
                                  : dim_unknown());
        add_trail(inquiry, object, dims[i]);
    }
}

/* With no axes to follow, the answer is the node at which they were lost. */
static void add_loss(const struct facts *facts, struct reply *reply, const struct edge *edge)
{
    edge = trail_rank_lost(facts, edge);
    const struct problem *problem = edge->producer ? facts->problems[edge->producer->id] : NULL;
    struct reply *lost = reply_object(reply, "lost",
                                      edge->producer ? "  the shape is lost at {node}: {reason}"
                                                     : "  the shape is lost at {tensor}: {reason}");
    reply_node(lost, "node", edge->producer, NODE_LAYOUT);
    reply_string(lost, "tensor", edge->name);
    reply_string(lost, "reason",
                 problem                        ? problem->message
                 : edge->producer               ? "its rank is found at run time"
                 : edge->kind == EDGE_UNDEFINED ? "nothing defines it"
                                                : "the file declares none");
}

static bool any_input_given(const struct runtime *runtime)
{
    for (int i = 0; i < runtime->model->graph->input_count; i++)
        if (runtime->inputs.items[i].value)
            return true;
    return false;
}

static bool why_command(struct invocation *invocation)
{
    struct runtime *runtime = invocation->debugger->runtime;
    struct reply *reply = invocation->reply;
    const struct edge *edge = *invocation->arguments || fail_usage(invocation)
                                  ? find_edge(invocation, invocation->arguments)
                                  : NULL;
    if (!edge)
        return false;
    struct facts *actual =
        any_input_given(runtime) ? runtime_actual_facts(runtime, invocation->error) : NULL;
    if (!actual && any_input_given(runtime))
        return false;
    struct inquiry inquiry = { runtime->facts, actual, invocation->arena };
    const struct fact *fact = &runtime->facts->of[edge->id];
    struct draft seen;
    bool ran = debugger_actual_fact(invocation->debugger, edge, draft_init(&seen)) &&
               seen.fact.rank == fact->rank;

    reply_tensor(reply, "tensor", edge->name, fact, TENSOR_LAYOUT);
    add_trails(&inquiry, reply_list(reply, "axes"), "axis", fact->dims, fact->rank,
               ran ? &seen.fact : NULL);
    if (fact->elements)
        add_trails(&inquiry, reply_list(reply, "elements"), "element", fact->elements,
                   fact_count(invocation->arena, fact).size, NULL);
    if (fact->rank == RANK_UNKNOWN)
        add_loss(runtime->facts, reply, edge);
    reply_layout(reply, "{tensor}\n{axes:lines}{elements:lines}{lost}");
    facts_release(actual);
    return !invocation->arena->failed || error_no_memory(invocation->error);
}

const struct command why_commands[] = {
    { .name = "why",
      .usage = "TENSOR",
      .summary = "trace a shape to where it came from",
      .help = "Follows each axis back to an input's axis, a weight or a constant, and names every "
              "node that changed it. The elements of a computed shape are followed too. Where "
              "there are inputs, each formula is shown with its size. Nothing runs.",
      .example = "why head.flatten",
      .completes = COMPLETE_TENSORS,
      .handler = why_command },
    { 0 },
};
