/* Another model as the other side: it gets our inputs, and is paired with ours by its structure. */

#include "engine/analysis/diff/model_cause.h"
#include "engine/analysis/diff/passes.h"
#include "engine/analysis/pairing/pairing_graph.h"
#include "engine/model/select.h"

/* That of the first pass, wherever our run stands. */
static bool feed_input(struct other_run *run, const struct edge *edge, struct error *error)
{
    struct runtime *ours = run->side.debugger->runtime;
    struct inputs *inputs = &run->runtime->inputs;
    const struct edge *match = run->pairing.edges[edge->id];
    if (!match || match->kind != EDGE_INPUT || match->graph->owner)
        return true;
    struct text conversions = { 0 };
    struct value *value = fetch_value(ours, run->side.debugger->cursor.first, edge, error);
    struct value *fitted = value ? inputs_fit(inputs, match, value, &conversions, error) : NULL;
    bool ok = fitted && inputs_set(inputs, match, fitted, ours->model->path, FILL_LEGAL, error);
    if (value && !fitted)
        other_run_fail(run, error);
    text_free(&conversions);
    value_release(value);
    value_release(fitted);
    return ok;
}

static bool feed_inputs(struct other_side *side, struct text *notes, struct error *error)
{
    struct other_run *run = (struct other_run *)side;
    const struct graph *ours = run->side.debugger->runtime->model->graph;
    const struct graph *other = run->runtime->model->graph;
    for (int i = 0; i < ours->input_count; i++)
        if (!feed_input(run, ours->inputs[i], error))
            return false;
    for (int i = 0; i < other->input_count; i++)
        if (!run->runtime->inputs.items[i].source)
            text_printf(notes, "the input \"%s\" of %s has no match, and was made up\n",
                        other->inputs[i]->name, run->side.name);
    return true;
}

/* Weights have the matches that the nodes which read them have in the same place. */
static void name_matches(struct other_run *run, const struct model *model)
{
    const struct pairing *pairing = &run->pairing;
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i], *match = pairing->nodes[i];
        bool same = match && node_same_operator(node, match);
        for (int j = 0; same && j < node->input_count && j < match->input_count; j++)
            if (node->inputs[j] && node->inputs[j]->weight && match->inputs[j] &&
                !facts_edge_varies(run->runtime->facts, match->inputs[j]))
                pairing->edges[node->inputs[j]->id] = match->inputs[j];
    }
    for (size_t i = 0; i < model->edges.count; i++)
        run->side.names[i] = pairing->edges[i] ? pairing->edges[i]->name : NULL;
}

static bool is_quantized(const struct program *program)
{
    for (size_t i = 0; i < program->model->nodes.count; i++)
        if (op_has(program->ops[i].def, TRAITS_OF_QUANTIZATION))
            return true;
    return false;
}

static bool open_model(struct other_side *side, const struct other_request *request,
                       const struct name_map *map, struct text *notes, struct error *error)
{
    struct other_run *run = (struct other_run *)side;
    struct debugger *debugger = side->debugger;
    struct runtime *ours = debugger->runtime;
    struct model *model = model_open(request->name, error);
    if (!model ||
        !(run->runtime = runtime_new(model, ours->machine, debugger->settings.seed, error)) ||
        !pairing_init(&run->pairing, ours->model, model, &side->arena, error))
        return false;
    run->runtime->tick = ours->tick;
    run->runtime->tick_context = ours->tick_context;
    run->run_mode.device = debugger->settings.device;
    side->passes = passes_wanted(debugger, request);
    side->quantized = is_quantized(ours->program) != is_quantized(run->runtime->program);
    for (size_t i = 0; i < map->count; i++) {
        const struct edge *match = select_edge(model, model->graph, map->pairs[i].other, error);
        if (!match)
            return other_run_fail(run, error);
        run->pairing.edges[map->pairs[i].edge->id] = match;
    }
    if (!feed_inputs(side, notes, error) ||
        !pairing_complete(&run->pairing, ours, run->runtime, error))
        return false;
    name_matches(run, ours->model);
    return true;
}

static void close_model(struct other_side *side)
{
    other_run_close(side);
    runtime_free(((struct other_run *)side)->runtime);
}

static bool compare_nodes(struct other_side *side, struct changes *changes, struct error *error)
{
    const struct other_run *run = (struct other_run *)side;
    return changes_add_nodes(changes, &run->pairing, side->debugger->runtime->facts,
                             run->runtime->facts, error);
}

static bool compare_weights(struct other_side *side, const struct completion *completion,
                            bool *weighed, struct changes *changes, struct text *notes,
                            struct error *error)
{
    struct other_run *run = (struct other_run *)side;
    struct runtime *runtime = side->debugger->runtime;
    const struct node *node = completion->node, *match = run->pairing.nodes[node->id];
    bool ok = true, same = match && node_same_operator(node, match);
    for (int i = 0; ok && same && i < node->input_count && i < match->input_count; i++) {
        const struct edge *edge = node->inputs[i];
        if (!edge || !match->inputs[i] || weighed[edge->id] ||
            facts_edge_varies(runtime->facts, edge) ||
            facts_edge_varies(run->runtime->facts, match->inputs[i]))
            continue;
        weighed[edge->id] = true;
        struct value *other = NULL;
        struct value *ours = fetch_value(runtime, completion->graph_run, edge, error);
        ok = ours &&
             other_run_value(run, completion->graph_run, 0, match->inputs[i], &other, error) &&
             (!other || changes_add_weight(changes, node, match, edge, ours, other, error));
        if (!ok && ours && !other && error->kind == ERROR_MEMORY) {
            text_printf(notes, "\"%s\" was not compared: --memory has no room for both\n",
                        edge->name);
            ok = true;
        }
        value_release(ours);
        value_release(other);
    }
    return ok;
}

static bool list_unmatched(const struct other_side *side, struct arena *arena,
                           struct unmatched *unmatched)
{
    const struct other_run *run = (const struct other_run *)side;
    bool *matched = ARENA_NEW(arena, bool, run->runtime->model->edges.count);
    for (size_t i = 0; matched && i < side->debugger->runtime->model->edges.count; i++)
        if (run->pairing.edges[i])
            matched[run->pairing.edges[i]->id] = true;
    return matched && (unmatched->other = pairing_graph_unmatched(run->runtime->facts, matched,
                                                                  arena, &unmatched->other_count));
}

const struct other_kind other_model_kind = {
    .size = sizeof(struct other_run),
    .is_name = path_exists,
    .open = open_model,
    .covers = other_run_covers,
    .follow = other_run_follow,
    .fetch = other_run_fetch,
    .close = close_model,
    .follow_sample = feed_inputs,
    .compare_nodes = compare_nodes,
    .compare_weights = compare_weights,
    .list_unmatched = list_unmatched,
    .explain = model_cause_explain,
    .reclaim = other_run_reclaim,
};
