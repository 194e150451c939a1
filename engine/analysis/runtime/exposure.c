#include "engine/analysis/runtime/exposure.h"

#include "engine/analysis/runtime/optimized_graph.h"
#include "engine/analysis/runtime/piece.h"

struct choice {
    const struct edge **edges; /* without the model's outputs */
    size_t count;
    bool *shows;
};

/* `optimized` may be NULL. What does not depend on the inputs is left to be folded. */
static void choose(struct choice *choice, const struct facts *facts,
                   const struct optimized_graph *optimized, const struct edge *wanted)
{
    const struct graph *graph = facts->program->model->graph;
    for (int i = 0; i < graph->edge_count; i++) {
        const struct edge *edge = graph->edges[i];
        bool shows = edge->producer && edge->reader_count && !edge->is_output &&
                     (wanted ? edge == wanted : facts->of[edge->id].kind == VALUE_TENSOR) &&
                     (optimized ? optimized_graph_keeps(optimized, edge)
                                : wanted || facts_edge_varies(facts, edge));
        if (shows)
            choice->edges[choice->count++] = edge;
        choice->shows[edge->id] = shows || (edge->is_output && edge->producer);
    }
}

static bool open_optimized(struct exposure *exposure, const struct backend *backend,
                           const struct model *model, const struct facts *facts,
                           const struct edge *wanted, struct choice *choice, struct error *error)
{
    struct optimized_graph optimized = { 0 };
    json_t *further = json_pack("{s:s}", "saves", "model");
    bool ok = (further || error_no_memory(error)) &&
              backend_open(&exposure->session, backend, model, further, error) &&
              optimized_graph_read(&optimized, &exposure->session, facts->program, error);
    if (ok)
        choose(choice, facts, &optimized, wanted);
    optimized_graph_free(&optimized);
    json_t *names = json_array();
    for (size_t i = 0; ok && i < choice->count; i++)
        ok = json_array_append_new(names, json_string(choice->edges[i]->name)) == 0 ||
             error_no_memory(error);
    json_t *result =
        ok ? backend_ask(&exposure->session, "expose", json_pack("{s:O}", "names", names), error)
           : NULL;
    json_decref(names);
    json_decref(result);
    return result != NULL;
}

bool exposure_open(struct exposure *exposure, const struct backend *backend,
                   const struct model *model, const struct facts *facts,
                   struct value *const *inputs, const struct edge *wanted, struct error *error)
{
    *exposure = (struct exposure){ 0 };
    size_t edges = facts->program->model->edges.count;
    struct choice choice = { .edges = ARENA_NEW(&exposure->arena, const struct edge *, edges),
                             .shows = ARENA_NEW(&exposure->arena, bool, edges) };
    if (exposure->arena.failed)
        return error_no_memory(error);
    struct backend_session *session = &exposure->session;
    struct outcome outcome;
    error_clear(error);
    bool ok = backend->kind->has_optimizers &&
              open_optimized(exposure, backend, model, facts, wanted, &choice, error) &&
              (!wanted || choice.shows[wanted->id]) && backend_run_and_keep(session, inputs, error);
    /* A graph of over 2 GB cannot be saved, nor one with nodes that a provider has compiled. */
    if (!ok && error_is_circumstance(error) && !outcome_of_failure(backend, false, &outcome, error))
        return false;
    if (!ok) {
        backend_close(session);
        choice.count = 0;
        choose(&choice, facts, NULL, wanted);
        if (!(exposure->model = piece_expose(model, facts, choice.edges, choice.count, error)))
            return false;
        ok = backend_open(session, backend, exposure->model, NULL, error) &&
             backend_run_and_keep(session, inputs, error);
    }
    exposure->shows = ok ? choice.shows : NULL;
    return ok || outcome_of_failure(backend, false, &outcome, error);
}

void exposure_close(struct exposure *exposure)
{
    backend_close(&exposure->session);
    model_close(exposure->model);
    arena_free(&exposure->arena);
    *exposure = (struct exposure){ 0 };
}
