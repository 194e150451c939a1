#include "engine/debugger/carry_over.h"

#include <stdlib.h>
#include <string.h>

#include "engine/exec/feeds.h"
#include "engine/model/select.h"

struct carrier {
    const struct runtime *old;
    struct runtime *runtime;
    const struct model_match *match; /* or NULL */
    struct text *notes;
    struct error error;
    bool out_of_memory; /* something still applied, and could not be carried */
};

static void note_dropped(struct carrier *carrier, const char *what)
{
    carrier->out_of_memory |= carrier->error.kind == ERROR_MEMORY;
    if (!carrier->out_of_memory)
        text_printf(carrier->notes, "%s was dropped: %s\n", what, carrier->error.message);
}

/* The new model's edge for one of the old model's inputs; or NULL with the reason. */
static const struct edge *follow_input(struct carrier *carrier, int index)
{
    const struct edge *old = carrier->old->model->graph->inputs[index],
                      *edge = carrier->match ? model_match_edge(carrier->match, old) : NULL;
    return edge ? edge : inputs_find(carrier->runtime->model, old->name, &carrier->error);
}

static void carry_inputs(struct carrier *carrier)
{
    const struct runtime *old = carrier->old;
    struct runtime *runtime = carrier->runtime;
    struct error *error = &carrier->error;
    for (size_t i = 0; i < old->inputs.axes.count; i++) {
        const struct fixed_axis *axis = &old->inputs.axes.items[i];
        if (!inputs_fix_axis(&runtime->inputs, axis->name, axis->size, error))
            note_dropped(carrier, "a fixed axis");
    }
    for (int i = 0; i < old->model->graph->input_count; i++) {
        const struct input *input = &old->inputs.items[i];
        if (!input->source && input->filling == FILL_LEGAL)
            continue;
        const struct edge *edge = follow_input(carrier, i);
        if (edge && edge->kind != EDGE_INPUT)
            continue;
        struct value *value =
            edge && input->source
                ? inputs_fit(&runtime->inputs, edge, input->value, carrier->notes, error)
                : NULL;
        if (!edge || (input->source && !value) ||
            !inputs_set(&runtime->inputs, edge, value, input->source, input->filling, error))
            note_dropped(carrier, "an input");
        else if ((runtime->inputs.items[edge->index].of_sample = input->of_sample))
            runtime->inputs.sample = old->inputs.sample;
        value_release(value);
    }
}

static void carry_feeds(struct carrier *carrier)
{
    const struct runtime *old = carrier->old;
    struct runtime *runtime = carrier->runtime;
    struct error *error = &carrier->error;
    for (int i = 0; i < old->model->graph->input_count; i++) {
        const char *feed = old->inputs.items[i].feed;
        const struct edge *edge = feed ? follow_input(carrier, i) : NULL;
        if (feed && !(edge && feeds_set(runtime, edge, feed, error)))
            note_dropped(carrier, "a feed");
    }
}

/* What to call the node in the new model: what was typed where that still means it, and else its
 * number. NULL, with the reason, where it is gone. */
static const char *follow_node(struct carrier *carrier, const struct node *old, const char *typed,
                               struct arena *arena)
{
    const struct node *node = carrier->match->nodes[old->id];
    const char *name = select_unquote(arena, typed);
    if (!node) {
        error_set(&carrier->error, ERROR_USAGE, "%s is gone", label_node(old).text);
        return NULL;
    }
    if (name && select_node(carrier->runtime->model, name, &carrier->error) != node)
        typed = arena_printf(arena, "%s", label_node_id(node).text);
    if (!name || !typed)
        (void)error_no_memory(&carrier->error);
    return name ? typed : NULL;
}

/* The same for whatever a breakpoint or an exception from the precision names. */
static const char *follow_place(struct carrier *carrier, const char *typed, bool is_tensor,
                                struct arena *arena)
{
    const struct model *old = carrier->old->model;
    const char *name = select_unquote(arena, typed);
    if (!carrier->match || !name || select_is_pattern(typed))
        return name || error_no_memory(&carrier->error) ? typed : NULL;
    const struct edge *edge =
                          is_tensor ? select_edge(old, old->graph, name, &carrier->error) : NULL,
                      *now = edge ? model_match_edge(carrier->match, edge) : NULL;
    if (now && !now->graph->owner) {
        if (strcmp(now->name, edge->name) != 0 && !(typed = arena_printf(arena, "`%s`", now->name)))
            (void)error_no_memory(&carrier->error);
        return typed;
    }
    const struct node *node = edge ? edge->producer : select_node(old, name, &carrier->error);
    return node ? follow_node(carrier, node, typed, arena) : typed;
}

static void carry_breakpoints(struct carrier *carrier, const struct breakpoints *old,
                              struct breakpoints *kept)
{
    struct arena arena = { 0 };
    for (size_t i = 0; i < old->list.count; i++) {
        const struct breakpoint *breakpoint = &old->list.items[i];
        const char *where =
            breakpoint->kind == BREAK_NODE
                ? follow_place(carrier, breakpoint->where, breakpoint->watches, &arena)
                : breakpoint->where;
        kept->last_number = breakpoint->number - 1;
        if (!where ||
            !breakpoints_add_like(kept, carrier->runtime, breakpoint, where, &carrier->error))
            note_dropped(carrier, label_printf("breakpoint %d", breakpoint->number).text);
    }
    kept->last_number = old->last_number;
    arena_free(&arena);
}

static void carry_run_mode(struct carrier *carrier)
{
    const struct run_mode *old = timeline_latest(&carrier->old->timeline);
    struct arena arena = { 0 };
    struct text except = { 0 };
    char *lines = old->except ? arena_printf(&arena, "%s", old->except) : NULL;
    for (const char *line; (line = strsep(&lines, "\n"));) {
        if ((line = follow_place(carrier, line, false, &arena)))
            text_printf(&except, "%s%s", except.length ? "\n" : "", line);
        else
            note_dropped(carrier, "an exception from the precision");
    }
    carrier->out_of_memory |= arena.failed || except.failed;
    if (!runtime_change(carrier->runtime, NULL, old->device, old->precision,
                        except.length ? text_string(&except) : NULL, &carrier->error))
        note_dropped(carrier, "the precision");
    text_free(&except);
    arena_free(&arena);
}

/* A reference to the value as the new edge takes it; or NULL with the reason. */
static struct value *fit_set_value(struct carrier *carrier, const struct override *old,
                                   const struct edge *edge)
{
    const struct fact *was = &carrier->old->facts->of[old->edge->id],
                      *fact = edge ? &carrier->runtime->facts->of[edge->id] : NULL;
    if (!edge || edge->graph->depth != old->edge->graph->depth) {
        error_set(&carrier->error, ERROR_USAGE, "the tensor is gone");
        return NULL;
    }
    if (fact_compatible(was, fact))
        return value_retain(old->value);
    struct draft draft;
    fact_from_value(draft_init(&draft), old->value);
    if (dtype_is_float(fact->dtype) && dtype_is_float(old->value->dtype))
        draft.fact.dtype = fact->dtype;
    if (old->value->kind == VALUE_TENSOR && fact_compatible(&draft.fact, fact))
        return tensor_convert(carrier->runtime->machine->pool, old->value, draft.fact.dtype,
                              &carrier->error);
    error_set(&carrier->error, ERROR_USAGE, "the tensor is %s now", label_fact(fact).text);
    return NULL;
}

static void carry_set_values(struct carrier *carrier)
{
    const struct store *old = &carrier->old->store;
    if (!carrier->match && old->overrides.count)
        text_add(carrier->notes, "the values that were set were dropped\n");
    for (size_t i = 0; carrier->match && i < old->overrides.count; i++) {
        struct override carried = old->overrides.items[i];
        const char *name = carried.edge->name;
        carried.edge = model_match_edge(carrier->match, carried.edge);
        if (!(carried.value = fit_set_value(carrier, &old->overrides.items[i], carried.edge))) {
            note_dropped(carrier, label_printf("the value set for \"%s\"", name).text);
        } else if (!VECTOR_PUSH(&carrier->runtime->store.overrides, carried)) {
            value_release(carried.value);
            carrier->out_of_memory = true;
        }
    }
}

static void carry_settings(struct carrier *carrier, const struct breakpoints *old,
                           struct breakpoints *breakpoints)
{
    carry_inputs(carrier);
    carry_feeds(carrier);
    carry_breakpoints(carrier, old, breakpoints);
    carry_set_values(carrier);
}

static int by_number(const void *a, const void *b)
{
    return ((const struct breakpoint *)a)->number - ((const struct breakpoint *)b)->number;
}

bool carry_over(const struct debugger *debugger, struct runtime *runtime,
                struct breakpoints *breakpoints, const struct carry_request *request,
                struct error *error)
{
    struct carrier carrier = { .runtime = runtime, .notes = request->notes };
    struct arena arena = { 0 };
    struct model_match same;
    if (request->undone) {
        carrier.old = request->undone->runtime;
        carrier.match = &same;
        carrier.out_of_memory = !model_match(&same, runtime->model, runtime->model, &arena);
        if (!carrier.out_of_memory)
            carry_settings(&carrier, &request->undone->breakpoints, breakpoints);
    }
    arena_free(&arena);
    carrier.old = debugger->runtime;
    carrier.match = request->match;
    carry_run_mode(&carrier);
    carry_settings(&carrier, &debugger->breakpoints, breakpoints);
    if (breakpoints->list.count)
        qsort(breakpoints->list.items, breakpoints->list.count, sizeof(struct breakpoint),
              by_number);
    return !carrier.out_of_memory || error_no_memory(error);
}

static void keep_dropped_inputs(const struct inputs *now, const struct model_match *match,
                                struct inputs *old)
{
    for (int i = 0; i < old->model->graph->input_count; i++) {
        const struct edge *was = old->model->graph->inputs[i], *edge = model_match_edge(match, was);
        const struct input *input =
            edge && edge->kind == EDGE_INPUT ? &now->items[edge->index] : NULL;
        if (!old->items[i].source ? input != NULL : input && input->source)
            inputs_set(old, was, NULL, NULL, FILL_LEGAL, &(struct error){ 0 });
        if (input && input->feed) {
            free(old->items[i].feed);
            old->items[i].feed = NULL;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < old->axes.count; i++) {
        bool carried = false;
        for (size_t j = 0; j < now->axes.count; j++)
            carried |= strcmp(now->axes.items[j].name, old->axes.items[i].name) == 0;
        if (carried)
            free((char *)old->axes.items[i].name);
        else
            old->axes.items[kept++] = old->axes.items[i];
    }
    old->axes.count = kept;
}

void carry_keep_dropped(const struct debugger *debugger, const struct model_match *match,
                        struct past_edit *edit)
{
    const struct store *now = &debugger->runtime->store;
    struct store *store = &edit->runtime->store;
    keep_dropped_inputs(&debugger->runtime->inputs, match, &edit->runtime->inputs);
    for (size_t i = edit->breakpoints.list.count; i-- > 0;)
        if (breakpoints_find(&debugger->breakpoints, edit->breakpoints.list.items[i].number))
            breakpoints_remove(&edit->breakpoints, &edit->breakpoints.list.items[i]);
    size_t kept = 0;
    for (size_t i = 0; i < store->overrides.count; i++) {
        const struct edge *edge = model_match_edge(match, store->overrides.items[i].edge);
        bool carried = false;
        for (size_t j = 0; j < now->overrides.count; j++)
            carried |= now->overrides.items[j].edge == edge;
        if (carried)
            value_release(store->overrides.items[i].value);
        else
            store->overrides.items[kept++] = store->overrides.items[i];
    }
    store->overrides.count = kept;
    runtime_set_other(edit->runtime, NULL);
    while (store_drop_weight(store))
        continue;
}
