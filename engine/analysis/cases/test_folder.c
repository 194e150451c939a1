#include "engine/analysis/cases/test_folder.h"

#include <math.h>
#include <string.h>

#include "engine/debugger/load_inputs.h"
#include "engine/formats/format.h"
#include "engine/ops/ignored.h"

struct tester {
    struct debugger debugger;
    struct tolerance tolerance;
    struct test_result *result;
    struct error *error;
};

/* By the name inside the file where that is an output's, and else by the file's number. */
static const struct edge *output_for(const struct graph *graph, const char *inner, const char *file)
{
    for (int i = 0; i < graph->output_count; i++)
        if (strcmp(graph->outputs[i]->name, inner) == 0)
            return graph->outputs[i];
    for (int i = 0; i < graph->output_count; i++)
        if (text_starts_with(file, label_printf("output_%d.", i).text))
            return graph->outputs[i];
    return NULL;
}

static bool check_output(struct tester *tester, const char *set, const char *file,
                         struct arena *arena)
{
    struct debugger *debugger = &tester->debugger;
    struct error *error = tester->error;
    const char *path = path_join(arena, set, file);
    const struct archive *archive = path ? archive_open(path, arena, error) : NULL;
    if (!archive)
        return path ? false : error_no_memory(error);
    const struct edge *edge =
        archive->count == 1 ? output_for(debugger->runtime->model->graph, archive->names[0], file)
                            : NULL;
    if (!edge)
        return error_fail(error, ERROR_FILE, "%s belongs to none of the model's outputs", path);
    const struct value *actual = value_lend(arena, debugger_value(debugger, edge, error), error);
    if (!actual)
        return false;

    struct draft kind;
    fact_from_value(draft_init(&kind), actual);
    const struct fact *fact = edge->declared && edge->declared->dtype ? edge->declared : &kind.fact;
    const struct value *expected =
        value_lend(arena, archive->get(archive, 0, fact, &debugger->pool, error), error);
    if (!expected)
        return false;
    struct comparison comparison = compare_values(actual, expected, tester->tolerance);
    tester->result->max_abs = fmax(tester->result->max_abs, comparison.max_abs);
    if (comparison.agrees)
        return true;
    tester->result->verdict = TEST_DIFFERS;
    return error_fail(error, ERROR_VALUE, "the output \"%s\": %s", edge->name,
                      label_comparison(&comparison).text);
}

static bool load_set(struct tester *tester, const char *set)
{
    struct debugger *debugger = &tester->debugger;
    const struct graph *graph = debugger->runtime->model->graph;
    struct text notes = { 0 };
    bool ok = debugger_restart(debugger, NULL, tester->error);
    for (int i = 0; ok && i < graph->input_count; i++)
        ok = debugger_set_input(debugger, graph->inputs[i], NULL, NULL, FILL_LEGAL, tester->error);
    ok = ok && debugger_load_inputs(debugger, NULL, set, &notes, tester->error);
    text_free(&notes);
    for (int i = 0; ok && i < graph->input_count; i++)
        if (!debugger->runtime->inputs.items[i].source)
            ok = error_fail(tester->error, ERROR_FILE, "there is no file for the input \"%s\"",
                            graph->inputs[i]->name);
    return ok;
}

static bool run_set(struct tester *tester, const char *set)
{
    struct arena arena = { 0 };
    const char **files = folder_list(&arena, set, tester->error);
    bool ok =
        files && load_set(tester, set) &&
        debugger_move(&tester->debugger, &(struct move){ .kind = MOVE_CONTINUE }, tester->error);
    tester->result->fell_back += tester->debugger.stop.fell_back;
    int compared = 0;
    for (size_t i = 0; ok && files[i]; i++) {
        if (text_starts_with(files[i], "output_") && format_of(files[i])) {
            ok = check_output(tester, set, files[i], &arena);
            compared++;
        }
    }
    arena_free(&arena);
    tester->result->sets++;
    return ok && (compared ||
                  error_fail(tester->error, ERROR_FILE, "there is no output_0.pb to compare with"));
}

/* model.onnx, or else the only model there is. */
static const char *find_model(struct arena *arena, const char *folder, const char *const *files)
{
    const char *found = NULL;
    int count = 0;
    for (size_t i = 0; files[i]; i++) {
        if (strcmp(files[i], "model.onnx") == 0)
            return path_join(arena, folder, files[i]);
        if (text_ends_with(files[i], ".onnx") && !count++)
            found = files[i];
    }
    return count == 1 ? path_join(arena, folder, found) : NULL;
}

static bool run_sets(struct tester *tester, const char *path, struct arena *arena)
{
    struct error *error = tester->error;
    const char **files = folder_list(arena, path, error);
    if (!files)
        return false;
    const char *model_path = find_model(arena, path, files);
    bool lone_set = !model_path;
    if (lone_set)
        model_path = path_join(arena, path, "../model.onnx");
    if (!model_path || arena->failed)
        return error_no_memory(error);
    if (!path_exists(model_path) || (lone_set && !strstr(path, "test_data_set")))
        return error_fail(error, ERROR_FILE, "there is no model.onnx in it");
    struct model *model = model_open(model_path, error);
    if (!model || !debugger_open(&tester->debugger, model, false, NULL, error))
        return false;
    if (lone_set)
        return run_set(tester, path);

    for (size_t i = 0; files[i]; i++) {
        const char *set = path_join(arena, path, files[i]);
        if (!set)
            return error_no_memory(error);
        if (text_starts_with(files[i], "test_data_set") && path_is_folder(set) &&
            !run_set(tester, set)) {
            error_prefix(error, "%s: ", files[i]);
            return false;
        }
    }
    return tester->result->sets ||
           error_fail(error, ERROR_FILE, "there is no test_data_set_0 in it");
}

void test_folder(const struct debugger *like, const char *path, struct tolerance tolerance,
                 struct test_result *result, struct text *notes)
{
    *result = (struct test_result){ .verdict = TEST_PASSED };
    struct tester tester = { .tolerance = tolerance, .result = result, .error = &result->reason };
    struct arena arena = { 0 };
    debugger_init(&tester.debugger, like->settings);
    tester.debugger.machine.cancel = like->machine.cancel;
    if (!run_sets(&tester, path, &arena) && result->verdict == TEST_PASSED)
        result->verdict = result->reason.node ? TEST_FAILED : TEST_UNREADABLE;
    result->reason.node = NULL; /* it goes with the model */
    if (tester.debugger.runtime)
        program_note_ignored(tester.debugger.runtime->program, notes);
    arena_free(&arena);
    debugger_destroy(&tester.debugger);
}
