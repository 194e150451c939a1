#include "engine/runtimes/backend.h"

#include <string.h>

#include "engine/model/write/save.h"

static const struct backend_kind kinds[] = {
    { "ort", "ONNX Runtime", "use_onnxruntime" },
};

const struct backend_kind *backend_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].name, name) == 0)
            return &kinds[i];
    return NULL;
}

static json_t *options_as_json(const struct backend_options *options)
{
    return json_pack("{s:s, s:s, s:s, s:s?, s:i}", "provider",
                     options->provider ? options->provider : "cpu", "optimize",
                     options->optimize ? options->optimize : "all", "disable",
                     options->disable ? options->disable : "", "custom_ops", options->custom_ops,
                     "threads", options->threads);
}

bool backend_check(const struct backend *backend, struct label *version, struct error *error)
{
    if (!child_prepare(backend->child, error))
        return false;
    json_t *result =
        child_call(backend->child, backend->kind->module, "check",
                   json_pack("{s:o}", "options", options_as_json(&backend->options)), error);
    *version = label_printf("%s", json_is_string(result) ? json_string_value(result) : "");
    json_decref(result);
    return result != NULL;
}

bool backend_open(struct backend_session *session, const struct backend *backend,
                  const struct model *model, json_t *further, struct error *error)
{
    struct child *child = backend->child;
    struct arena arena = { 0 };
    const char *folder = path_folder(&arena, model->path);
    json_t *number = NULL;
    *session = (struct backend_session){ 0 };
    if (child_prepare(child, error) &&
        model_write_skeleton(model, folder, child->ours, backend->pool, error)) {
        json_t *arguments =
            json_pack("{s:s, s:o, s:s, s:o, s:O?}", "module", backend->kind->module, "model",
                      child_put_bytes(child, 0), "folder", folder, "options",
                      options_as_json(&backend->options), "further", further);
        number = child_call(child, "sessions", "open_model", arguments, error);
    }
    if (number)
        *session = (struct backend_session){ backend, model, json_integer_value(number),
                                             child->generation };
    json_decref(number);
    json_decref(further);
    arena_free(&arena);
    return number != NULL;
}

static bool is_alive(const struct backend_session *session)
{
    return session->backend && session->generation == session->backend->child->generation;
}

static bool prepare(const struct backend_session *session, struct error *error)
{
    return is_alive(session) ? child_prepare(session->backend->child, error)
                             : error_fail(error, ERROR_DEVICE, "the runtime's process has ended");
}

static json_t *call_method(const struct backend_session *session, const char *method,
                           json_t *arguments, struct error *error)
{
    return child_call(session->backend->child, "sessions", "call",
                      json_pack("{s:I, s:s, s:o}", "number", (json_int_t)session->number, "method",
                                method, "arguments", arguments),
                      error);
}

json_t *backend_ask(const struct backend_session *session, const char *method, json_t *arguments,
                    struct error *error)
{
    if (prepare(session, error))
        return call_method(session, method, arguments, error);
    json_decref(arguments);
    return NULL;
}

/* NULL on failure. An input that is NULL is left out. */
static json_t *run_arguments(const struct backend_session *session, struct value *const *values,
                             struct error *error)
{
    const struct graph *graph = session->model->graph;
    json_t *inputs = json_object(), *outputs = json_array();
    json_t *arguments = json_pack("{s:o, s:o}", "inputs", inputs, "outputs", outputs);
    bool ok = arguments != NULL;
    for (int i = 0; ok && i < graph->input_count; i++)
        ok = !values[i] ||
             json_object_set_new(inputs, graph->inputs[i]->name,
                                 child_put_value(session->backend->child, values[i], error)) == 0;
    for (int i = 0; ok && i < graph->output_count; i++)
        ok = json_array_append_new(outputs, json_string(graph->outputs[i]->name)) == 0;
    if (ok)
        return arguments;
    json_decref(arguments);
    error_set(error, ERROR_USAGE,
              "the name of an input or an output is not UTF-8, or memory ran out");
    return NULL;
}

bool backend_run(const struct backend_session *session, struct value *const *inputs,
                 struct value **outputs, double *millis, struct error *error)
{
    json_t *arguments = prepare(session, error) ? run_arguments(session, inputs, error) : NULL;
    json_t *result = arguments ? call_method(session, "timed_run", arguments, error) : NULL;
    const json_t *values = json_object_get(result, "outputs");
    bool ok = result != NULL;
    for (size_t i = 0; ok && i < (size_t)session->model->graph->output_count; i++)
        if (!(ok = (outputs[i] = child_get_value(session->backend->child, json_array_get(values, i),
                                                 session->backend->pool, error)) != NULL))
            values_release(outputs, i);
    if (ok && millis)
        *millis = json_number_value(json_object_get(result, "millis"));
    json_decref(result);
    return ok;
}

void backend_close(struct backend_session *session)
{
    struct error ignored;
    if (is_alive(session)) {
        struct child *child = session->backend->child;
        enum child_failure failure = child->failure;
        if (child_prepare(child, &ignored))
            json_decref(child_call(child, "sessions", "close",
                                   json_pack("{s:I}", "number", (json_int_t)session->number),
                                   &ignored));
        child->failure = failure;
    }
    *session = (struct backend_session){ 0 };
}
