#include "engine/analysis/diff/differ.h"

#include "engine/analysis/diff/passes.h"

/* Our model draws the same numbers in any run mode. A Dropout draws none unless it is told to. */
static bool draws(const struct differ *differ, const struct completion *completion)
{
    const struct node *node = completion->node;
    const struct op_def *def = differ->runtime->program->ops[node->id].def;
    if (!def || !(def->flags & OP_RANDOM) || differ->side->run_mode)
        return false;
    if (!op_has(def, TRAIT_PASSES_ON))
        return true;
    struct value *trains = node->input_count > 2 && node->inputs[2]
                               ? fetch_value(differ->runtime, completion->graph_run,
                                             node->inputs[2], &(struct error){ 0 })
                               : NULL;
    bool told = trains && value_is_real(trains) && trains->count && tensor_i64(trains, 0);
    value_release(trains);
    return told;
}

static void begin_histories(struct differ *differ, const struct completion *completion)
{
    const struct node *node = completion->node;
    struct history history = history_of_node(differ->histories, node);
    bool random = draws(differ, completion);
    for (const struct node *owner = node->graph->owner; random && owner;
         owner = owner->graph->owner)
        differ->draws_inside[owner->id] = true;
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (!edge)
            continue;
        if (random && !differ->random.edge)
            differ->random = differ_sight(differ, edge, NULL);
        if ((random || differ->draws_inside[node->id]) && !history.drawn.edge)
            history.drawn = differ_sight(differ, edge, NULL);
        history.random |= random || differ->draws_inside[node->id];
        differ->histories[edge->id] = history;
        differ->edges[edge->id].made_at = differ->side->debugger->cursor.steps;
    }
}

/* The inputs of graphs have no node after which they would have been kept. After random draws, the
 * inputs that are fed hold those too. */
static bool keep_arguments(struct differ *differ, const struct completion *completion,
                           struct error *error)
{
    const struct node *node = completion->node;
    bool ok = true;
    for (int i = 0; ok && i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        struct value *other = NULL, *ours = NULL;
        if (edge->kind != EDGE_INPUT)
            continue;
        ok = other_value(differ->side, completion->graph_run, edge, &other, error) &&
             (ours = fetch_value(differ->runtime, completion->graph_run, edge, error)) &&
             replay_keep(&differ->own, edge, other, ours, error) &&
             (edge->graph->owner || !differ->histories[edge->id].random ||
              replay_keep(&differ->in_step, edge, other, ours, error));
        value_release(other);
        value_release(ours);
    }
    return ok;
}

/* The node's results in a replay, which are `ours` where that has replaced none of its inputs. */
static struct value **results_in(struct differ *differ, const struct replay *replay,
                                 const struct completion *completion, struct value **ours,
                                 struct error *error)
{
    const struct node *node = completion->node;
    bool theirs = replay == &differ->own && differ->other_is_wider;
    if (!theirs &&
        (!replay_affects(replay, node) || (replay != &differ->own && node->graph->owner)))
        return ours;
    const struct run_mode *run_mode =
        theirs ? differ->side->run_mode : timeline_latest(&differ->runtime->timeline);
    struct value **results = ARENA_NEW(&differ->scratch, struct value *, node->output_count);
    if (!results)
        (void)error_no_memory(error);
    if (!results || !replay_node(replay, completion->graph_run, node, run_mode, results,
                                 &differ->scratch, error))
        return NULL;
    error_clear(error);

    /* What the user has set holds on both sides of one model, whatever the node would give. */
    for (int i = 0; i < node->output_count; i++)
        if (ours[i] && graph_run_is_set(completion->graph_run, node->outputs[i]) &&
            (differ->side->run_mode || replay != &differ->own))
            results[i] = ours[i];
    return results;
}

static bool follow(struct differ *differ, const struct completion *completion, struct error *error)
{
    const struct node *node = completion->node;
    struct other_side *side = differ->side;
    begin_histories(differ, completion);
    if (!side->kind->covers(side, node->graph))
        return true;
    struct value **ours = ARENA_NEW(&differ->scratch, struct value *, node->output_count);
    if (!ours)
        return error_no_memory(error);

    /* An output that is missing was passed over, as where the user has supplied the others. */
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (!edge || (!edge->reader_count && !edge->is_output &&
                      !graph_run_find(completion->graph_run, edge)))
            continue;
        ours[i] =
            value_lend(&differ->scratch,
                       fetch_value(differ->runtime, completion->graph_run, edge, error), error);
        if (!ours[i])
            return false;
    }
    struct value **again = NULL, **in_step = NULL;
    bool ok = (!differ->weighed ||
               side->kind->compare_weights(side, completion, differ->weighed,
                                           &differ->diff->changes, differ->notes, error)) &&
              (differ->other_is_wider || keep_arguments(differ, completion, error)) &&
              (again = results_in(differ, &differ->own, completion, ours, error)) &&
              (in_step = results_in(differ, &differ->in_step, completion, ours, error));
    for (int i = 0; ok && i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (ours[i] && edge)
            ok = differ_follow_result(differ,
                                      &(struct result){ completion, edge,
                                                        &differ->histories[edge->id], ours[i],
                                                        in_step[i], again[i], NULL },
                                      error);
    }
    return ok;
}

/* The inputs that are fed inherit from the outputs. */
static bool end_pass(struct differ *differ, struct graph_run *finished, struct error *error)
{
    const struct graph *graph = finished->graph;
    struct history history = { 0 };
    history_merge(&history, differ->histories, graph->outputs, graph->output_count);
    history_end_span(&history);
    history.step = 0;
    history.codes = false;
    for (int i = 0; i < graph->input_count; i++)
        if (differ->runtime->inputs.items[i].feed)
            differ->histories[graph->inputs[i]->id] = history;
    struct other_side *side = differ->side;
    if (differ->counts_passes)
        debugger_progress(side->debugger, finished->iteration + 1, side->passes, "pass");
    bool differed = differ->diff->token.differs;
    if (!passes_compare_tokens(side, finished, differ->diff, error))
        return false;
    const struct edge *scores = differ->diff->token.scores;
    if (!differed && differ->diff->token.differs && scores)
        differ->token = (struct sighting){ scores, differ->edges[scores->id].made_at, NULL };
    return true;
}

static bool watch(void *context, const struct completion *completion, struct error *error)
{
    struct differ *differ = context;
    const struct cursor *cursor = &differ->side->debugger->cursor;
    differ->failed =
        !follow(differ, completion, error) || (cursor->frames.count == 1 && !cursor_next(cursor) &&
                                               !end_pass(differ, completion->graph_run, error));
    replay_pass(&differ->own, completion->node);
    replay_pass(&differ->in_step, completion->node);
    arena_reset(&differ->scratch);
    return !differ->failed;
}

bool differ_run(struct differ *differ, struct error *error)
{
    struct debugger *debugger = differ->side->debugger;
    differ->counts_passes = differ->side->passes > 1 && !debugger->progress.due;
    bool ok = debugger_move(
        debugger,
        &(struct move){
            .kind = MOVE_CONTINUE, .unstoppable = true, .watch = watch, .context = differ },
        error);
    differ->diff->ran = debugger->stop.ran;
    if (differ->counts_passes)
        debugger_end_progress(debugger);

    /* The run has not failed where only the other side has. */
    if (differ->failed && error->kind != ERROR_INTERRUPT)
        debugger->stop = (struct stop){ .reason = STOP_STEP, .node = debugger->cursor.last.node };
    replay_clear(&differ->own);
    replay_clear(&differ->in_step);
    arena_free(&differ->scratch);
    return ok;
}
