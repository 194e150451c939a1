/* The script that shows a fault with the runtime alone. Its arrays are .npy files, since reading
 * the case's own would need the onnx package. */
#include <stdlib.h>

#include "engine/analysis/reduce/reducer.h"
#include "engine/formats/format.h"

static const char comparing[] =
    "\n\ndef is_wrong(name, actual, file, rtol, atol, of_peak, step):\n"
    "    expected = numpy.load(file)\n"
    "    if actual.shape != expected.shape:\n"
    "        print(f\"{name} has the shape {actual.shape} for {expected.shape}\")\n"
    "        return True\n"
    "    wrong = actual != expected\n"
    "    if expected.dtype.kind == \"f\":\n"
    "        sizes = abs(expected.astype(float))\n"
    "        atol += of_peak * sizes[sizes < 1e9].max(initial=0)  # larger ones are masks\n"
    "        wrong = ~numpy.isclose(actual.astype(float), expected, rtol, atol, equal_nan=True)\n"
    "    if step:  # of a quantised tensor, which rounding moves only by whole steps\n"
    "        steps = (actual - expected) / step\n"
    "        wrong |= abs(steps - numpy.rint(steps)) > %g\n"
    "    if wrong.any():\n"
    "        print(f\"{name} is wrong: {actual[wrong][:4]} for {expected[wrong][:4]}\")\n"
    "    return wrong.any()\n\n\n";

/* JSON's strings are Python's too. */
static void add_string(struct text *text, const char *string)
{
    json_t *json = json_string_nocheck(string);
    char *quoted = json ? json_dumps(json, JSON_ENCODE_ANY) : NULL;
    text->failed |= !quoted;
    text_add(text, quoted ? quoted : "");
    free(quoted);
    json_decref(json);
}

static bool is_array(const struct value *value)
{
    return value->kind == VALUE_TENSOR;
}

/* Writes the array, and adds its path to the script. */
static bool add_array(struct reducer *reducer, struct text *text, const char *prefix, int index,
                      const struct value *value)
{
    struct arena *arena = reducer->search->arena;
    struct label name = label_printf("arrays/%s_%d.npy", prefix, index);
    const char *folder = path_join(arena, reducer->request->folder, "arrays");
    const char *path = path_join(arena, reducer->request->folder, name.text);
    add_string(text, name.text);
    return ((folder && path) || error_no_memory(reducer->error)) &&
           folder_make(folder, reducer->error) && value_write(path, prefix, value, reducer->error);
}

static bool add_inputs(struct reducer *reducer, struct text *text)
{
    const struct backend_trial *best = &reducer->best;
    text_add(text, "inputs = {\n");
    for (int i = 0; i < best->model->graph->input_count; i++) {
        const char *name = best->model->graph->inputs[i]->name;
        if (!is_array(best->inputs[i]))
            return error_fail(reducer->error, ERROR_TYPE, "\"%s\" is not a tensor", name);
        text_add(text, "    ");
        add_string(text, name);
        text_add(text, ": numpy.load(");
        if (!add_array(reducer, text, "input", i, best->inputs[i]))
            return false;
        text_add(text, "),\n");
    }
    text_add(text, "}\n");
    return true;
}

static bool add_comparisons(struct reducer *reducer, struct text *text)
{
    const struct graph *graph = reducer->best.model->graph;
    text_printf(text, comparing, GRID_SLACK);
    text_add(text, "wrong = False\n");
    for (int i = 0; i < graph->output_count; i++) {
        const struct expectation *expected = &reducer->best.expected[i];
        if (!expected->value)
            continue;
        if (!is_array(expected->value))
            return error_fail(reducer->error, ERROR_TYPE, "\"%s\" is not a tensor",
                              graph->outputs[i]->name);
        text_add(text, "wrong |= is_wrong(");
        add_string(text, graph->outputs[i]->name);
        text_printf(text, ", outputs[%d], ", i);
        if (!add_array(reducer, text, "output", i, expected->value))
            return false;
        text_printf(text, ", %g, %g, %g, %.9g)\n", expected->tolerance.rtol,
                    expected->tolerance.atol, expected->tolerance.of_peak, expected->grid);
    }
    text_add(text, "raise SystemExit(int(wrong))\n");
    return true;
}

/* One module of the child has them for every runtime. */
static json_t *fetch_parts(struct backend backend, struct error *error)
{
    struct backend_kind kind = *backend.kind;
    kind.module = "script_parts";
    backend.kind = &kind;
    return backend_call(&backend, kind.name, json_object(), error);
}

static bool compose(struct reducer *reducer, struct text *text)
{
    const struct backend *backend = reducer->request->backend;
    const struct outcome *outcome = &reducer->reduction->outcome;
    bool hangs = outcome->kind == OUTCOME_HANGS;
    json_t *parts = fetch_parts(*backend, reducer->error);
    const char *import, *load, *run;
    if (!parts)
        return false;
    bool ok = json_unpack(parts, "[sss]", &import, &load, &run) == 0 ||
              error_fail(reducer->error, ERROR_FILE, "the runtime's module gave no script");
    if (ok) {
        text_printf(text,
                    "\"\"\"%s %s %s. The exit code is 0 once that is mended.\"\"\"\n\n"
                    "%simport os\n\nimport numpy\n%s\n\n"
                    "os.chdir(os.path.dirname(os.path.abspath(__file__)))\n",
                    backend->kind->title, reducer->request->version, outcome_phrase(outcome),
                    hangs ? "import faulthandler\n" : "", import);
        if (hangs)
            text_printf(text, "faulthandler.dump_traceback_later(%g, exit=True)\n",
                        backend->child->seconds > 0 ? backend->child->seconds : 60);
        text_printf(text, "%s\n", load);
    }
    if (ok && outcome->loaded && (ok = add_inputs(reducer, text)))
        text_printf(text, "%s\n", run);
    json_decref(parts);
    return ok && (outcome->kind != OUTCOME_WRONG || add_comparisons(reducer, text));
}

bool script_write(struct reducer *reducer)
{
    struct error *error = reducer->error;
    const char *path = path_join(reducer->search->arena, reducer->request->folder, "reproduce.py");
    struct text text = { 0 };
    struct output output;
    bool ok = compose(reducer, &text) && ((path && !text.failed) || error_no_memory(error)) &&
              output_open(&output, path, error);
    if (ok) {
        fputs(text_string(&text), output.stream);
        ok = output_close(&output, true, error);
    }
    text_free(&text);
    reducer->reduction->script = ok ? path : NULL;
    if (!ok && !error_is_circumstance(error))
        text_printf(reducer->search->notes, "there is no script: %s\n", error->message);
    return ok || !error_is_circumstance(error);
}
