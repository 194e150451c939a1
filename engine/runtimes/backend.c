#include "engine/runtimes/backend.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "engine/model/write/save.h"

static const struct backend_kind kinds[] = {
    { .name = "ort",
      .title = "ONNX Runtime",
      .module = "use_onnxruntime",
      .has_optimizers = true,
      .profiles = true,
      .fuses = true,
      .missing_kernel = { "Could not find an implementation", "Failed to find kernel",
                          "is not a registered function/op", "Kernel not found" } },
    { .name = "openvino",
      .title = "OpenVINO",
      .module = "use_openvino",
      .fuses = true,
      .missing_kernel = { "No conversion rule found", "Unsupported operation of type" } },
    { .name = "reference",
      .title = "onnx.reference",
      .module = "use_reference",
      .missing_kernel = { "No implementation for operator", "No registered implementation",
                          "is unknown, known functions" } },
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
    return json_pack("{s:s, s:s, s:s, s:s?, s:s?, s:i}", "provider",
                     options->provider ? options->provider : "cpu", "optimize",
                     options->optimize ? options->optimize : "all", "disable",
                     options->disable ? options->disable : "", "custom_ops", options->custom_ops,
                     "remedy", options->remedy, "threads", options->threads);
}

json_t *backend_call(const struct backend *backend, const char *function, json_t *arguments,
                     struct error *error)
{
    if (json_object_set_new(arguments, "options", options_as_json(&backend->options)) != 0) {
        json_decref(arguments);
        arguments = NULL;
    }
    if (child_prepare(backend->child, error))
        return child_call(backend->child, backend->kind->module, function, arguments, error);
    json_decref(arguments);
    return NULL;
}

bool backend_check(const struct backend *backend, struct label *version, struct error *error)
{
    json_t *result = backend_call(backend, "check", json_object(), error);
    *version = label_printf("%s", json_is_string(result) ? json_string_value(result) : "");
    json_decref(result);
    return result != NULL;
}

/* After a crash. The time that the import takes does not count against the next call. */
static bool revive(const struct backend *backend, struct error *error)
{
    double seconds = backend->child->seconds;
    backend->child->seconds = 0;
    bool ok = backend->child->pid || backend_check(backend, &(struct label){ "" }, error);
    backend->child->seconds = seconds;
    return ok;
}

static bool is_as_its_file(const struct model *model)
{
    struct stat status;
    return !model->storage.lenders.count && stat(model->path, &status) == 0 &&
           S_ISREG(status.st_mode) && file_is(&model->storage.file, model->path) &&
           file_read(&model->storage.file, 0, NULL, 0, &(struct error){ 0 });
}

/* Some optimisers pass over external data, so few weights go inside the message, as most files have
 * them. */
static bool has_many_weights(const struct model *model)
{
    enum { MOST_INLINE = 16 << 20 };
    int64_t bytes = 0;
    for (size_t i = 0; i < model->edges.count && bytes <= MOST_INLINE; i++)
        if (model->edges.items[i]->weight && !model->edges.items[i]->weight->problem)
            bytes += stored_bytes(model->edges.items[i]->weight);
    return bytes > MOST_INLINE;
}

/* The model as an argument: its path, or a skeleton. Runtimes follow no link out of the folder. */
static json_t *put_model(const struct backend *backend, const struct model *model,
                         struct error *error)
{
    struct arena arena = { 0 };
    char real[PATH_MAX];
    bool as_file = is_as_its_file(model);
    const char *folder = path_folder(&arena, realpath(model->path, real) ? real : model->path);
    json_t *source = as_file ? json_pack("{s:s}", "path", model->path) : NULL;
    if (!source && model_write_skeleton(model, has_many_weights(model) ? folder : NULL,
                                        backend->child->ours, backend->pool, error)) {
        source = json_pack("{s:o, s:s}", "message", child_put_bytes(backend->child, 0), "folder",
                           has_many_weights(model) ? folder : ".");
        if (!source)
            (void)error_no_memory(error);
    }
    arena_free(&arena);
    return source;
}

bool backend_open(struct backend_session *session, const struct backend *backend,
                  const struct model *model, json_t *further, struct error *error)
{
    struct child *child = backend->child;
    json_t *number = NULL, *source = NULL;
    *session = (struct backend_session){ 0 };
    if (revive(backend, error) && child_prepare(child, error) &&
        (source = put_model(backend, model, error))) {
        json_t *arguments =
            json_pack("{s:s, s:o, s:o, s:O?}", "module", backend->kind->module, "source", source,
                      "options", options_as_json(&backend->options), "further", further);
        number = child_call(child, "sessions", "open_model", arguments, error);
    }
    if (number)
        *session = (struct backend_session){ backend, model, json_integer_value(number),
                                             child->generation };
    json_decref(number);
    json_decref(further);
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

bool backend_run_and_keep(const struct backend_session *session, struct value *const *inputs,
                          struct error *error)
{
    json_t *arguments = prepare(session, error) ? run_arguments(session, inputs, error) : NULL;
    json_t *result = arguments ? call_method(session, "run_and_keep", arguments, error) : NULL;
    json_decref(result);
    return result != NULL;
}

struct value *backend_kept(const struct backend_session *session, const char *name,
                           struct error *error)
{
    const struct backend *backend = session->backend;
    json_t *result = backend_ask(session, "kept", json_pack("{s:s}", "name", name), error);
    struct value *value =
        result ? child_get_value(backend->child, result, backend->pool, error) : NULL;
    json_decref(result);
    return value;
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
