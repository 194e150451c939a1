/* Finds the failure, and cuts the model down to its nodes with the search of `diff RUNTIME`. */
#include "engine/analysis/reduce/reducer.h"
#include "engine/analysis/runtime/diff_runtime.h"
#include "engine/analysis/runtime/investigate.h"
#include "engine/analysis/runtime/other_runtime.h"

/* With as many of our values as there are: a failure shows without the right outputs, and a
 * failure to load without inputs. */
static bool make_piece(struct reducer *reducer, const struct fault *fault,
                       struct piece_request request, struct piece *piece)
{
    const struct outcome *wanted = &reducer->reduction->outcome;
    struct error *error = reducer->error;
    if (wanted->kind <= OUTCOME_WRONG)
        return piece_make(piece, &request, error);
    request.runs = fault->graph_run != NULL;
    while (!piece_make(piece, &request, error)) {
        if (error_is_circumstance(error) || !request.runs || (request.unjudged && wanted->loaded))
            return false;
        piece_free(piece);
        request.runs = !request.unjudged;
        request.unjudged = true;
    }
    return true;
}

/* The search for a cause also tries other options, and those trials are no candidates. */
static bool has_own_options(const struct reducer *reducer, const struct backend_options *tried)
{
    const struct backend *own = reducer->request->backend;
    return !own ||
           (tried->optimize == own->options.optimize && tried->disable == own->options.disable &&
            tried->provider == own->options.provider && !tried->remedy);
}

static bool try_piece(void *context, const struct fault *fault, const struct piece_request *request,
                      struct piece *piece, struct outcome *outcome)
{
    struct reducer *reducer = context;
    struct outcome *wanted = &reducer->reduction->outcome;
    *outcome = (struct outcome){ .kind = OUTCOME_UNTRIED };
    if (!make_piece(reducer, fault, *request, piece))
        return !error_is_circumstance(reducer->error);
    if (!candidate_try(reducer, &fault->backend, &piece->trial, outcome))
        return false;
    if (!outcome_same(outcome, wanted)) {
        /* The search would follow any failure of the same kind into a subgraph. */
        if (outcome->kind == wanted->kind)
            outcome->kind = OUTCOME_UNTRIED;
        return true;
    }
    if (!has_own_options(reducer, &fault->backend.options) ||
        piece->trial.model->nodes.count > reducer->most_nodes)
        return true;
    *wanted = *outcome;
    return candidate_keep(reducer, &piece->trial);
}

static bool cut_from(struct reducer *reducer, struct graph_run *graph_run, struct node_list nodes,
                     bool *shown)
{
    struct search *search = reducer->search;
    struct fault fault = { .nodes = nodes,
                           .graph_run = graph_run,
                           .outcome = reducer->reduction->outcome };
    if (search->backend)
        fault.backend = *search->backend;
    bool ok =
        (nodes.items || error_no_memory(reducer->error)) && locate_fault(search, &fault, shown);
    if (ok && !*shown && fault.nodes.count && graph_run == search->root &&
        fault.nodes.count < search_nodes_of(search, graph_run->graph).count)
        ok = locate_widen(search, &fault) && locate_fault(search, &fault, shown);
    return ok;
}

/* Wrong values may be mere rounding, which the verdict of `diff` tells from a fault. The cutting
 * then starts at its suspects, since a smaller piece that was seen may have shown only rounding. */
static bool cut_wrong_nodes(struct reducer *reducer, bool *shown)
{
    struct search *search = reducer->search;
    const struct diff *diff = search->diff;
    struct graph_run *where;
    if (!investigate(search, NULL, &where))
        return false;
    if (diff->verdict != VERDICT_DIFFERS) {
        reducer->reduction->drifts = diff->verdict == VERDICT_DRIFTS;
        reducer->reduction->outcome.kind = OUTCOME_AGREES;
        return true;
    }
    if (!candidate_keep(reducer, &search->whole))
        return false;
    return !where || !diff->suspects.count ||
           (cut_from(reducer, where, diff->suspects, shown) &&
            (*shown || where == search->root ||
             cut_from(reducer, where, search_nodes_of(search, where->graph), shown)));
}

static bool cut_nodes(struct reducer *reducer)
{
    struct search *search = reducer->search;
    const struct outcome *wanted = &reducer->reduction->outcome;
    bool shown = false;
    search->try_piece = try_piece;
    search->context = reducer;
    if (wanted->kind == OUTCOME_WRONG && !cut_wrong_nodes(reducer, &shown))
        return false;
    if (shown || !wanted->kind)
        return true;
    if (!cut_from(reducer, search->root, search_nodes_of(search, search->root->graph), &shown))
        return false;
    if (!shown)
        text_add(search->notes,
                 "the failure shows in the whole model only, and in no part cut out of it\n");
    return true;
}

/* For nodes that fail to load in a branch that never runs, or after a node that we cannot run. */
static bool make_up_inputs(struct reducer *reducer)
{
    struct backend_trial filled = reducer->best;
    const struct graph *graph = filled.model->graph;
    struct arena arena = { 0 };
    if (filled.inputs)
        return true;
    text_add(reducer->search->notes,
             "the run never comes to these nodes, so the inputs of the case are made up\n");
    bool ok =
        candidate_open(reducer, filled.model, NULL) &&
        (filled.inputs = candidate_values(reducer, graph->inputs, graph->input_count, &arena)) &&
        candidate_keep(reducer, &filled);
    arena_free(&arena);
    return ok;
}

static bool write_best(struct reducer *reducer)
{
    struct reduced_case *reduction = reducer->reduction;
    const struct backend_trial *best = &reducer->best;
    if (!make_up_inputs(reducer) || !candidate_write(reducer, best, reducer->request->folder))
        return false;
    reduction->written = true;
    reduction->nodes = (int64_t)best->model->nodes.count;
    return !reducer->request->backend || script_write(reducer);
}

/* The search holds the whole model and how it came out. */
static bool reduce_whole(void *context, struct search *search)
{
    struct reducer *reducer = context;
    struct reduced_case *reduction = reducer->reduction;
    reducer->search = search;
    reduction->outcome = search->outcome;
    reduction->tries = ++search->trials;
    if (!outcome_is_fault(&search->outcome))
        return true;
    if (!candidate_keep(reducer, &search->whole))
        return false;
    bool ok = cut_nodes(reducer) &&
              (!reduction->outcome.kind || (make_up_inputs(reducer) && shapes_shrink(reducer)));
    reduction->tries = search->trials;
    reduction->interrupted = !ok && reducer->error->kind == ERROR_INTERRUPT;
    if (!ok && !reduction->interrupted)
        return false;
    search->debugger->cancel = false;
    error_clear(reducer->error);
    return !reduction->outcome.kind || write_best(reducer);
}

/* An output that we cannot compute is left out. */
static bool expect_outputs(struct search *search)
{
    const struct graph *graph = search->root->graph;
    struct expectation *expected =
        ARENA_NEW(search->arena, struct expectation, graph->output_count);
    if (!(search->whole.expected = expected))
        return error_no_memory(search->error);
    for (int i = 0; i < graph->output_count; i++)
        if (!(expected[i].value = piece_value(search->runtime, search->root, graph->outputs[i],
                                              search->arena, search->error)))
            return !error_is_circumstance(search->error);
    return true;
}

static bool reduce_by_check(struct reducer *reducer, struct search *search)
{
    struct runtime *runtime = search->runtime;
    struct error *error = search->error;
    struct model *model = NULL;
    reducer->search = search;
    search->diff->asked = reducer->request->tolerance;
    search->root = fetch_graph_run(runtime, cursor_top(&search->debugger->cursor)->graph_run,
                                   runtime->model->graph, error);
    bool ok = search->root &&
              (search->whole.model = model = piece_whole_model(runtime, search->root, error)) &&
              (search->whole.inputs =
                   other_runtime_inputs(runtime, search->root, search->arena, error)) &&
              expect_outputs(search) &&
              candidate_try(reducer, NULL, &search->whole, &search->outcome) &&
              reduce_whole(reducer, search);
    debugger_end_progress(search->debugger);
    model_close(model);
    graph_run_release(search->root);
    return ok;
}

bool reduce(struct reduced_case *reduction, struct debugger *debugger,
            const struct reduce_request *request, struct arena *arena, struct text *notes,
            struct error *error)
{
    struct reducer reducer = { .request = request, .reduction = reduction, .error = error };
    struct diff diff = { 0 };
    struct search search = { .debugger = debugger,
                             .runtime = debugger->runtime,
                             .backend = request->backend,
                             .diff = &diff,
                             .arena = arena,
                             .notes = notes,
                             .error = error };
    *reduction = (struct reduced_case){ 0 };
    debugger_init(&reducer.scratch, (struct settings){ .threads = 1,
                                                       .memory = debugger->settings.memory,
                                                       .seed = debugger->settings.seed });
    bool ok = request->backend
                  ? diff_runtime_then(&search, request->tolerance, reduce_whole, &reducer)
                  : reduce_by_check(&reducer, &search);
    diff_free(&diff);
    arena_free(&reducer.best_arena);
    debugger_destroy(&reducer.scratch);
    return ok;
}
