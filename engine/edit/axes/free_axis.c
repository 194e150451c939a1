/* Frees an axis in rounds. Each infers the model with the mends so far at a larger size, and mends
 * the nodes whose inputs are right by now. See mend.h. */
#include <stdlib.h>
#include <string.h>

#include "engine/edit/axes/axes.h"
#include "engine/edit/axes/mend.h"
#include "engine/model/write/match.h"

struct freer {
    const struct facts *facts;
    struct freeing *freeing;
    VECTOR(struct mend) mends;
    struct error *error;
    struct arena arena;

    /* The model without mends, whose ids are those of the original, at the traced size. */
    struct facts *traced;
    bool *settled;     /* by node id */
    struct dim *inner; /* by edge id: see `plan_reshape` */

    /* Of the round in hand. */
    struct facts *grown;
    struct model_match to_grown;
    bool *stale; /* by edge id: it follows from a node that this round has mended */
};

static bool begin_mended(const struct freer *freer, struct edit *edit)
{
    const struct freeing *freeing = freer->freeing;
    if (!edit_begin(edit, freer->facts, freer->error))
        return false;
    edit_declare_axes(edit, freeing->axes, freeing->axis_count,
                      dim_named(&edit->scratch, freeing->traced[0].name, false));
    for (size_t i = 0; i < freer->mends.count; i++)
        apply_mend(edit, &freer->mends.items[i]);
    return true;
}

static struct facts *infer_at(const struct freer *freer, int64_t multiple)
{
    const struct freeing *freeing = freer->freeing;
    struct fixed_axis axes[MAX_RANK];
    memcpy(axes, freeing->traced, (size_t)freeing->traced_count * sizeof *axes);
    struct edit edit;
    if (!checked_multiply(axes[0].size, multiple, &axes[0].size)) {
        error_set(freer->error, ERROR_USAGE, "the axis is too large");
        return NULL;
    }
    struct model *model = begin_mended(freer, &edit) ? edit_finish_as_is(&edit) : NULL;
    struct program *program = model ? program_new(model, freer->error) : NULL;
    struct assumptions assumptions = { .axes = axes, .axis_count = (size_t)freeing->traced_count };
    struct facts *facts = program ? facts_infer(program, &assumptions, freer->error) : NULL;
    program_release(program);
    return facts;
}

static bool is_in_function(const struct graph *graph)
{
    while (graph->owner && !graph->owner->is_call)
        graph = graph->owner->graph;
    return graph->owner != NULL;
}

/* Another call of its function may have led to a mend of the same message. */
static bool has_mend(const struct freer *freer, const struct node *node)
{
    const struct model *model = freer->traced->program->model;
    for (size_t i = 0; is_in_function(node->graph) && i < freer->mends.count; i++)
        if (model->nodes.items[freer->mends.items[i].node]->proto == node->proto)
            return true;
    return false;
}

/* A node that keeps a merged axis whole keeps its order too. */
static void inherit_inner(const struct freer *freer, const struct probe *probe)
{
    const struct node *node = probe->traced_node;
    for (int i = 0; i < node->input_count; i++) {
        int axis = first_growing_axis(probe_traced(probe, i), probe_grown(probe, i));
        for (int j = 0; axis >= 0 && j < node->output_count; j++) {
            const struct edge *edge = node->outputs[j];
            const struct fact *out = edge ? &freer->traced->of[edge->id] : NULL;
            int own =
                edge ? first_growing_axis(out, &freer->grown->of[probe->grown_node->outputs[j]->id])
                     : -1;
            if (own >= 0 && dim_same(out->dims[own], probe_traced(probe, i)->dims[axis]))
                freer->inner[edge->id] = freer->inner[node->inputs[i]->id];
        }
        if (axis >= 0)
            return;
    }
}

static bool refuse(const struct freer *freer, const struct node *node, const char *problem)
{
    const struct fixed_axis *axis = freer->freeing->traced;
    if (freer->arena.failed) /* a mend may have been missed for that */
        return error_no_memory(freer->error);
    error_set(freer->error, ERROR_USAGE,
              "nothing was changed, since %s holds %s to its size; at %s = %lld, %s",
              label_node(node).text, axis->name, axis->name, (long long)axis->size * GROWTH,
              problem);
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            error_append(
                freer->error, "\n    %s  %s", node->inputs[i]->name,
                label_fact(&freer->grown->of[freer->to_grown.nodes[node->id]->inputs[i]->id]).text);
    return false;
}

/* `*changes` says whether its results will differ in the next round. */
static bool visit_node(struct freer *freer, const struct node *node, bool *changes)
{
    const struct program *program = freer->traced->program;
    struct probe probe = { freer->traced,
                           freer->grown,
                           node,
                           freer->to_grown.nodes[node->id],
                           freer->freeing->traced[0].size,
                           freer->freeing->traced_count > 1 || is_in_function(node->graph),
                           &freer->arena };
    if (!probe.grown_node || !program->ops[node->id].def || freer->traced->problems[node->id] ||
        node->subgraph_count || !first_output(node))
        return true;
    if (!freer->settled[node->id]) {
        struct mend mend;
        struct dim *inner = &freer->inner[first_output(node)->id];
        if (program_has(program, node, TRAIT_RESHAPES)) {
            *inner = freer->inner[node->inputs[0]->id];
            *changes = plan_reshape(&probe, inner, &mend);
        } else {
            *changes = plan_other(&probe, &mend);
            inherit_inner(freer, &probe);
        }
        freer->settled[node->id] = true;
        if (*changes)
            return has_mend(freer, node) || VECTOR_PUSH(&freer->mends, mend) ||
                   error_no_memory(freer->error);
    }
    const struct problem *problem = freer->grown->problems[probe.grown_node->id];
    return !problem || problem->kind != ERROR_SHAPE || refuse(freer, node, problem->message);
}

static bool visit_graph(struct freer *freer, const struct graph *graph, bool *any_change)
{
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        bool changes = false;
        for (int j = 0; j < node->need_count; j++)
            changes |= freer->stale[node->needs[j]->id];
        for (int j = 0; !changes && j < node->subgraph_count; j++)
            if (!visit_graph(freer, node->subgraphs[j], &changes))
                return false;
        if (!changes && !visit_node(freer, node, &changes))
            return false;
        for (int j = 0; j < node->output_count; j++)
            if (node->outputs[j])
                freer->stale[node->outputs[j]->id] = changes;
        *any_change |= changes;
    }
    return true;
}

static bool run_round(struct freer *freer, bool *again)
{
    const struct model *model = freer->traced->program->model;
    if (freer->freeing->cancel && *freer->freeing->cancel)
        return error_interrupted(freer->error);
    if (!(freer->grown = infer_at(freer, GROWTH)))
        return false;
    struct arena arena = { 0 };
    freer->stale = ARENA_NEW(&arena, bool, model->edges.count);
    *again = false;
    bool ok = ((freer->stale &&
                model_match(&freer->to_grown, model, freer->grown->program->model, &arena)) ||
               error_no_memory(freer->error)) &&
              visit_graph(freer, model->graph, again) &&
              (!freer->arena.failed || error_no_memory(freer->error));
    arena_free(&arena);
    facts_release(freer->grown);
    return ok;
}

struct model *free_axis(const struct facts *facts, struct freeing *freeing, struct error *error)
{
    const struct model *model = facts->program->model;
    struct freer freer = { .facts = facts, .freeing = freeing, .error = error };
    freer.settled = ARENA_NEW(&freer.arena, bool, model->nodes.count);
    freer.inner = ARENA_NEW(&freer.arena, struct dim, model->edges.count);
    bool ok =
        (!freer.arena.failed || error_no_memory(error)) && (freer.traced = infer_at(&freer, 1));
    for (size_t i = 0; ok && i < model->edges.count; i++)
        freer.inner[i] = dim_unknown();
    for (bool again = true; ok && again;)
        ok = run_round(&freer, &again);
    struct edit edit;
    struct model *freed = ok && begin_mended(&freer, &edit) ? edit_finish(&edit) : NULL;
    freeing->mended = (int64_t)freer.mends.count;
    facts_release(freer.traced);
    free(freer.mends.items);
    arena_free(&freer.arena);
    return freed;
}
