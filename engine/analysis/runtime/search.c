#include "engine/analysis/runtime/search.h"

#include <string.h>

bool search_count_trial(struct search *search)
{
    enum { USUAL_TRIALS = 40 };
    search->trials++;
    debugger_progress(search->debugger, search->trials,
                      (search->trials / USUAL_TRIALS + 1) * USUAL_TRIALS, "trial");
    return !search->debugger->cancel || error_interrupted(search->error);
}

bool search_try_piece(struct search *search, const struct fault *fault, bool runs,
                      struct piece *piece, struct outcome *outcome)
{
    struct error *error = search->error;
    *piece = (struct piece){ 0 };
    if (!search_count_trial(search))
        return false;
    if (!fault->nodes.count) {
        struct backend_trial whole = { search->whole.model, search->whole.inputs, search->lenient,
                                       NULL };
        return backend_trial_run(&fault->backend, &whole, outcome, error);
    }
    struct piece_request request = { .runtime = search->runtime,
                                     .graph_run =
                                         fault->graph_run ? fault->graph_run : search->root,
                                     .nodes = fault->nodes,
                                     .asked = search->diff->asked,
                                     .runs = runs && fault->graph_run,
                                     .exposes = fault->exposes,
                                     .nested = fault->nested };
    if (search->try_piece)
        return search->try_piece(search->context, fault, &request, piece, outcome);
    if (piece_make(piece, &request, error))
        return backend_trial_run(&fault->backend, &piece->trial, outcome, error);
    *outcome = (struct outcome){ .kind = OUTCOME_UNTRIED };
    return !error_is_circumstance(error);
}

bool search_try(struct search *search, const struct fault *fault, struct outcome *outcome)
{
    struct piece piece;
    bool ok = search_try_piece(search, fault, true, &piece, outcome);
    piece_free(&piece);
    return ok;
}

bool fault_is_optimized(const struct fault *fault)
{
    const char *level = fault->backend.options.optimize;
    return fault->backend.kind->has_optimizers && (!level || strcmp(level, "off") != 0);
}

struct fault fault_unoptimized(const struct fault *fault)
{
    struct fault plain = *fault;
    plain.backend.options.optimize = "off";
    return plain;
}

struct node_list search_nodes_of(struct search *search, const struct graph *graph)
{
    struct node_list nodes = { ARENA_NEW(search->arena, const struct node *, graph->node_count),
                               0 };
    for (int i = 0; nodes.items && i < graph->node_count; i++)
        if (!program_has(search->runtime->program, graph->schedule[i], TRAIT_CONSTANT))
            nodes.items[nodes.count++] = graph->schedule[i];
    return nodes;
}
