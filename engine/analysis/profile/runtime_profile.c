#include "engine/analysis/profile/runtime_profile.h"

#include <strings.h>

#include "engine/analysis/profile/kernel_map.h"
#include "engine/analysis/runtime/other_runtime.h"
#include "engine/analysis/runtime/piece.h"

static bool record(struct debugger *debugger, const struct backend *backend,
                   const struct model *model, struct value *const *inputs, int runs,
                   struct ort_profile *events, struct error *error)
{
    struct backend_session session;
    json_t *further = json_pack("{s:b}", "profiles", true), *path = NULL;
    bool ok =
        further ? backend_open(&session, backend, model, further, error) : error_no_memory(error);
    if (!ok)
        return false;
    for (int i = 0; ok && i <= runs; i++) {
        debugger_progress(debugger, i, runs + 1, "passes");
        ok = backend_run_and_keep(&session, inputs, error);
    }
    debugger_end_progress(debugger);
    ok = ok && (path = backend_ask(&session, "profile_path", json_object(), error)) &&
         ort_profile_read(events, json_string_value(path), error);
    json_decref(path);
    backend_close(&session);
    return ok;
}

/* In a session of its own, so that the one that is timed is as users have it. A provider that
 * compiles its nodes cannot save them; then `optimized->model` is NULL. */
static bool read_graph(const struct backend *backend, const struct model *model,
                       const struct program *program, struct optimized_graph *optimized,
                       struct text *notes, struct error *error)
{
    struct backend_session session;
    struct error failure;
    json_t *further = json_pack("{s:s}", "saves", "graph");
    if (!further)
        return error_no_memory(error);
    if (backend_open(&session, backend, model, further, &failure)) {
        bool ok = optimized_graph_read(optimized, &session, program, error);
        backend_close(&session);
        return ok;
    }
    if (backend->child->failure != CHILD_RAISED) {
        *error = failure;
        return false;
    }
    text_printf(notes,
                "kernels are matched to nodes by name alone, since %s cannot show its graph: %s\n",
                backend->kind->title, failure.message);
    return true;
}

bool runtime_profile_measure(struct debugger *debugger, const struct backend *backend,
                             const struct profile *ours, struct ort_profile *events,
                             struct arena *arena, struct imported *imported, struct text *notes,
                             struct error *error)
{
    struct runtime *runtime = debugger->runtime;
    struct graph_run *root = runtime_root(runtime);
    if (!root)
        return error_no_memory(error);
    struct optimized_graph optimized = { 0 };
    struct value **inputs = other_runtime_inputs(runtime, root, arena, error);
    struct model *model = inputs ? piece_whole_model(runtime, root, error) : NULL;
    const char *provider = backend->options.provider;
    bool ok = model && record(debugger, backend, model, inputs, ours->runs, events, error) &&
              read_graph(backend, model, runtime->program, &optimized, notes, error) &&
              imported_join(events, runtime->program, ours, arena, imported, error);
    struct kernel_map_request request = { .facts = runtime->facts,
                                          .ours = ours,
                                          .optimized = optimized.model ? &optimized : NULL,
                                          .wants_accelerator =
                                              provider && strncasecmp(provider, "cpu", 3) != 0 };
    ok = ok && kernel_map(imported, &request, arena, error);
    imported->is_live = true;
    optimized_graph_free(&optimized);
    model_close(model);
    graph_run_release(root);
    return ok;
}

bool runtime_profile_import(const struct runtime *runtime, const struct profile *ours,
                            const struct ort_profile *events, struct arena *arena,
                            struct imported *imported, struct error *error)
{
    return imported_join(events, runtime->program, ours, arena, imported, error) &&
           kernel_map(imported,
                      &(struct kernel_map_request){ .facts = runtime->facts, .ours = ours }, arena,
                      error);
}
