#include "engine/analysis/diff/trial.h"

#include <stdlib.h>
#include <string.h>

#include "engine/analysis/diff/span.h"

/* The other side's value of an input of the span, in our type. Rebased codes are read as ours. */
static bool give(struct trial *trial, struct other_side *side, const struct edge *edge,
                 struct arena *arena, struct error *error)
{
    struct value *other =
        value_lend(arena, side->kind->fetch(side, trial->graph_run, edge, error), error);
    if (!other)
        return !error_is_circumstance(error);
    enum dtype dtype = trial->runtime->facts->of[edge->id].dtype;
    if (value_is_real(other) && dtype_in(dtype, TYPES_REAL) && dtype != other->dtype) {
        if (dtype_size(dtype) == 1 && dtype_size(other->dtype) == 1)
            return true;
        other = value_lend(
            arena, tensor_convert(trial->runtime->machine->pool, other, dtype, error), error);
    }
    return (trial->given[edge->id] = other) != NULL;
}

bool trial_open(struct trial *trial, struct other_side *side, const struct diff *diff,
                struct arena *arena, struct error *error)
{
    struct runtime *runtime = side->debugger->runtime;
    *trial = (struct trial){
        .runtime = runtime,
        .graph_run = side->debugger->cursor.last.graph_run,
        .nodes = diff->suspects,
        .given = ARENA_NEW(arena, struct value *, runtime->model->edges.count),
        .edge = diff->tensor,
        .tolerance = diff->judged_by,
    };
    const bool *compared = span_compared(diff, runtime->model, arena);
    if (!trial->given || !compared)
        return error_no_memory(error);
    for (size_t i = 0; i < trial->nodes.count; i++) {
        const struct node *node = trial->nodes.items[i];
        for (int j = 0; j < node->need_count; j++) {
            const struct edge *edge = node->needs[j];
            bool theirs = compared[edge->id] || (edge->kind == EDGE_INPUT && side->names[edge->id]);
            if (theirs && !trial->given[edge->id] && !give(trial, side, edge, arena, error))
                return false;
        }
    }
    error_clear(error);
    trial->other =
        value_lend(arena, side->kind->fetch(side, trial->graph_run, trial->edge, error), error);
    return trial->other != NULL;
}

bool trial_run_node(const struct trial *trial, const struct node *node,
                    struct value *const *operands, struct value **outputs, struct arena *arena,
                    struct error *error)
{
    return replay_node_on(trial->runtime, graph_run_of(trial->graph_run, node->graph), node,
                          timeline_latest(&trial->runtime->timeline), operands, outputs, arena,
                          error);
}

/* Sets `*ran` unless the node fails. */
static bool run_one(const struct trial *trial, const struct variation *variation,
                    struct replay *replay, const struct run_mode *run_mode, const struct node *node,
                    bool *ran, struct arena *arena, struct error *error)
{
    struct graph_run *graph_run = graph_run_of(trial->graph_run, node->graph);
    const struct op_def *def = trial->runtime->program->ops[node->id].def;
    struct value **outputs = ARENA_NEW(arena, struct value *, node->output_count);
    if (!outputs)
        return error_no_memory(error);
    if (variation->run && def && !def->advance) {
        struct value **operands = replay_operands(replay, graph_run, node, arena, error);
        if (operands ? !variation->run(variation, trial, node, operands, outputs, arena, error)
                     : error_is_circumstance(error))
            return false;
    } else if (!replay_node(replay, graph_run, node, run_mode, outputs, arena, error)) {
        return false;
    }
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        *ran |= outputs[i] != NULL;
        if (edge && !trial->given[edge->id]) {
            values_release(&replay->values[edge->id], 1);
            replay->values[edge->id] = value_retain(outputs[i]);
        }
    }
    return true;
}

bool trial_run(const struct trial *trial, const struct variation *variation, struct value **result,
               struct error *error)
{
    struct runtime *runtime = trial->runtime;
    size_t count = runtime->model->edges.count;
    struct run_mode run_mode = *timeline_latest(&runtime->timeline);
    struct replay replay = { runtime, calloc(count + 1, sizeof(struct value *)) };
    struct arena scratch = { 0 };
    uint32_t precisions = runtime->precisions;
    if (variation->precision)
        run_mode = (struct run_mode){ .device = run_mode.device,
                                      .precision = variation->precision,
                                      .ignores_schemas = true };
    bool ran = true, ok = (replay.values || error_no_memory(error)) &&
                          runtime_allow_precision(runtime, variation->precision, error);
    for (size_t i = 0; ok && i < count; i++)
        replay.values[i] = value_retain(trial->given[i]);
    for (size_t i = 0; ok && ran && i < trial->nodes.count; i++) {
        ran = false;
        ok = (!machine_cancelled(runtime->machine) || error_interrupted(error)) &&
             run_one(trial, variation, &replay, &run_mode, trial->nodes.items[i], &ran, &scratch,
                     error);
        replay_pass(&replay, trial->nodes.items[i]);
        arena_reset(&scratch);
    }
    runtime->precisions = precisions;

    const struct value *made = ok && ran ? replay.values[trial->edge->id] : NULL;
    bool retyped = made && value_is_real(made) && value_is_real(trial->other) &&
                   dtype_is_float(made->dtype) && dtype_is_float(trial->other->dtype);
    *result = retyped ? tensor_convert(runtime->machine->pool, made, trial->other->dtype, error)
                      : value_retain(made);
    ok &= *result || !made;
    if (ok)
        error_clear(error);
    replay_clear(&replay);
    free(replay.values);
    arena_free(&scratch);
    return ok;
}

bool trial_compare(const struct trial *trial, const struct variation *variation,
                   struct comparison *comparison, struct error *error)
{
    struct value *result;
    if (!trial_run(trial, variation, &result, error))
        return false;
    *comparison = result ? compare_across(trial->other, result, trial->tolerance, false)
                         : (struct comparison){ .mismatch = label_printf("a node fails"),
                                                .cosine = NAN,
                                                .sqnr_db = NAN };
    value_release(result);
    return true;
}

bool trial_lacked_room(struct error *error, struct text *notes)
{
    if (error->kind != ERROR_MEMORY || !strstr(error->message, "memory budget"))
        return false;
    if (notes)
        text_add(notes, "no cause was sought: --memory has no room for the experiments\n");
    error_clear(error);
    return true;
}
