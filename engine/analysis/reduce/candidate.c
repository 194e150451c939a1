/* Trying, keeping and writing a candidate. */
#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/analysis/cases/extract.h"
#include "engine/analysis/reduce/reducer.h"
#include "engine/formats/file.h"

bool candidate_write(struct reducer *reducer, const struct backend_trial *candidate,
                     const char *folder)
{
    struct search *search = reducer->search;
    int count = candidate->model->graph->output_count;
    struct arena arena = { 0 };
    const struct value **outputs = ARENA_NEW(&arena, const struct value *, count);
    bool known = true;
    for (int i = 0; outputs && known && i < count; i++)
        known = (outputs[i] = candidate->expected[i].value) != NULL;
    bool ok = (outputs || error_no_memory(reducer->error)) &&
              extract_model(search->runtime, candidate->model, candidate->inputs,
                            known ? outputs : NULL, folder, search->notes, reducer->error);
    arena_free(&arena);
    return ok;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)place;
    return kind == FTW_DP ? rmdir(path) : unlink(path);
}

/* Each candidate has a new folder, so nothing that the check leaves there meets the next. */
static bool try_in_folder(struct reducer *reducer, const struct backend_trial *candidate,
                          struct outcome *outcome)
{
    enum { MOST_OPEN = 16 };
    const struct reduce_request *request = reducer->request;
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : P_tmpdir;
    char *folder = arena_printf(reducer->search->arena, "%s/onnxview-XXXXXX", parent);
    if (!folder)
        return error_no_memory(reducer->error);
    if (!mkdtemp(folder))
        return error_fail(reducer->error, ERROR_FILE, "cannot make a folder in %s: %s", parent,
                          strerror(errno));
    bool fails = false;
    bool ok = candidate_write(reducer, candidate, folder) &&
              request->check(request->context, folder, &fails, reducer->error);
    if (nftw(folder, remove_entry, MOST_OPEN, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        text_printf(reducer->search->notes, "cannot remove %s: %s\n", folder, strerror(errno));
    *outcome =
        (struct outcome){ .kind = fails ? OUTCOME_FAILS_TO_RUN : OUTCOME_AGREES, .loaded = true };
    return ok;
}

bool candidate_try(struct reducer *reducer, const struct backend *backend,
                   const struct backend_trial *candidate, struct outcome *outcome)
{
    if (!reducer->request->backend)
        return try_in_folder(reducer, candidate, outcome);
    struct backend_trial trial = *candidate;
    if (!reducer->reduction->outcome.loaded)
        trial.inputs = NULL;
    return backend_trial_run(backend, &trial, outcome, reducer->error);
}

static void close_model(void *model)
{
    model_close(model);
}

bool candidate_keep(struct reducer *reducer, const struct backend_trial *candidate)
{
    const struct graph *graph = candidate->model->graph;
    struct error *error = reducer->error;
    struct arena arena = { 0 };
    struct value **inputs = ARENA_NEW(&arena, struct value *, graph->input_count);
    struct expectation *expected = ARENA_NEW(&arena, struct expectation, graph->output_count);
    bool ok = (!arena.failed && arena_defer(&arena, close_model, model_retain(candidate->model))) ||
              error_no_memory(error);
    for (int i = 0; ok && candidate->inputs && i < graph->input_count; i++)
        ok = (inputs[i] = value_lend(&arena, value_retain(candidate->inputs[i]), error)) != NULL;
    for (int i = 0; ok && candidate->expected && i < graph->output_count; i++) {
        expected[i] = candidate->expected[i];
        ok = !expected[i].value || value_lend(&arena, value_retain(expected[i].value), error);
    }
    if (!ok) {
        arena_free(&arena);
        return false;
    }
    reducer->best = (struct backend_trial){ candidate->model, candidate->inputs ? inputs : NULL,
                                            expected, NULL };
    reducer->most_nodes = reducer->best.model->nodes.count;
    arena_free(&reducer->best_arena);
    reducer->best_arena = arena;
    return true;
}

bool candidate_open(struct reducer *reducer, const struct model *model, struct value *const *inputs)
{
    struct text ignored = { 0 };
    bool ok =
        debugger_open(&reducer->scratch, model_retain(model), false, &ignored, reducer->error);
    text_free(&ignored);
    for (int i = 0; ok && inputs && i < model->graph->input_count; i++)
        ok = debugger_set_input(&reducer->scratch, model->graph->inputs[i], inputs[i], "reduce",
                                FILL_LEGAL, reducer->error);
    return ok;
}

struct value **candidate_values(struct reducer *reducer, const struct edge *const *edges, int count,
                                struct arena *arena)
{
    struct error *error = reducer->error;
    struct value **values = ARENA_NEW(arena, struct value *, count);
    if (!values)
        (void)error_no_memory(error);
    for (int i = 0; values && i < count; i++) {
        values[i] = value_lend(arena, debugger_value(&reducer->scratch, edges[i], error), error);
        if (!values[i])
            return NULL;
    }
    return values;
}
