#include "engine/debugger/load_inputs.h"

#include <stdlib.h>
#include <string.h>

#include "engine/debugger/load_table.h"
#include "engine/debugger/match_names.h"
#include "engine/formats/arrays/sets.h"
#include "engine/formats/text/csv.h"
#include "engine/model/write/match.h"

struct binding {
    const struct edge *edge;
    const struct value *value;
    const char *source;
};

struct loader {
    struct debugger *debugger;
    const struct graph *graph;
    const char *path;
    struct arena arena; /* holds the values */
    VECTOR(struct binding) bindings;
    struct text *notes;
    struct error *error;
    const struct image_options *image; /* or NULL */
    const char *sample;                /* its name, where one is being loaded */
    bool restarted;
    bool any_rows; /* a fixed first axis is not held against a value */
};

static struct value *fit(const struct loader *loader, const struct edge *edge,
                         const struct value *value, struct text *notes)
{
    struct edge loose = *edge;
    struct draft draft;
    if (loader->any_rows && edge->declared && edge->declared->rank > 0) {
        fact_copy(draft_init(&draft), edge->declared);
        draft.dims[0] = dim_unknown();
        loose.declared = &draft.fact;
    }
    return inputs_fit(&loader->debugger->runtime->inputs, &loose, value, notes, loader->error);
}

static bool bind(struct loader *loader, const struct edge *edge, const struct value *value,
                 const char *source)
{
    struct value *fitted = fit(loader, edge, value, loader->notes);
    if (!value_lend(&loader->arena, fitted, loader->error))
        return false;
    return VECTOR_PUSH(&loader->bindings, (struct binding){ edge, fitted, source }) ||
           error_no_memory(loader->error);
}

static void fail_to_choose(struct loader *loader, const char *what, int fitting)
{
    const struct graph *graph = loader->graph;
    error_set(loader->error, ERROR_USAGE, "%s fits %s; name one, as in NAME=%.60s", what,
              fitting ? "several inputs" : "no input", loader->path);
    for (int i = 0; i < graph->input_count && i < 8; i++)
        error_append(loader->error, "\n    %s  %s", graph->inputs[i]->name,
                     graph->inputs[i]->declared ? label_fact(graph->inputs[i]->declared).text
                                                : "?");
}

/* The one input that takes the value as it is; failing that, the one that takes it converted. */
static const struct edge *only_fit(struct loader *loader, const struct value *value)
{
    const struct graph *graph = loader->graph;
    const struct edge *found[2] = { NULL, NULL };
    int counts[2] = { 0, 0 };
    if (graph->input_count == 1)
        return graph->inputs[0];
    for (int i = 0; i < graph->input_count; i++) {
        struct text unused = { 0 };
        struct value *fitted = fit(loader, graph->inputs[i], value, &unused);
        found[fitted != value] = fitted ? graph->inputs[i] : found[1];
        counts[fitted != value] += fitted != NULL;
        value_release(fitted);
        text_free(&unused);
    }
    int best = counts[0] ? 0 : 1;
    if (counts[best] == 1)
        return found[best];
    fail_to_choose(loader, label_value(value).text, counts[best]);
    return NULL;
}

static bool bind_value(struct loader *loader, const struct edge *edge, const struct value *value)
{
    edge = edge ? edge : only_fit(loader, value);
    return edge && bind(loader, edge, value, loader->path);
}

/* Nothing is set before all is read, so an interrupt leaves the inputs as they were. A sample is
 * loaded whole, so that a sweep stops in that sample's run. */
static bool is_interrupted(struct loader *loader)
{
    return !loader->sample && machine_cancelled(loader->debugger->runtime->machine) &&
           !error_interrupted(loader->error);
}

static struct value *read_value(struct loader *loader, const struct archive *archive, size_t index,
                                const struct edge *edge)
{
    if (is_interrupted(loader))
        return NULL;
    struct value *value = archive->get(archive, index, edge ? edge->declared : NULL,
                                       &loader->debugger->pool, loader->error);
    return value_lend(&loader->arena, value, loader->error);
}

/* Files that were made for the model before an edit still have an input's old name. */
static const struct edge *input_named(const struct loader *loader, const char *name)
{
    const struct edit_history *edits = &loader->debugger->edits;
    const struct model *model = loader->debugger->runtime->model;
    const struct edge *edge = inputs_named(model, name);
    if (edge)
        return edge;
    for (size_t i = 0; i < edits->list.count; i++) {
        /* No nodes need be matched to follow an input. */
        struct model_match match = { .from = edits->list.items[i].runtime->model,
                                     .to = i + 1 < edits->list.count
                                               ? edits->list.items[i + 1].runtime->model
                                               : model };
        edge = edge ? edge : inputs_named(match.from, name);
        edge = edge ? model_match_edge(&match, edge) : NULL;
        edge = edge && edge->kind == EDGE_INPUT ? edge : NULL;
    }
    return edge;
}

static const struct edge *input_numbered(const struct loader *loader, const char *name,
                                         const char *prefix)
{
    int64_t number;
    bool numbered = text_starts_with(name, prefix) && text_to_int(name + strlen(prefix), &number);
    return numbered && number >= 0 && number < loader->graph->input_count
               ? loader->graph->inputs[number]
               : NULL;
}

/* In ONNX's test layout, the name inside a file comes before the file's number. */
static const struct edge *input_in_folder(struct loader *loader, const char *stem)
{
    const char *path = arena_printf(&loader->arena, "%s/%s.pb", loader->path, stem);
    const struct archive *file =
        path ? archive_open(path, &loader->arena, &(struct error){ 0 }) : NULL;
    const struct edge *edge = file ? input_named(loader, file->names[0]) : NULL;
    if (!edge && file)
        edge = input_numbered(loader, stem, "input_");
    edge = edge ? edge : input_named(loader, stem);
    return edge ? edge : input_numbered(loader, stem, "input_");
}

static bool is_covered(const struct loader *loader)
{
    int bound = 0;
    for (size_t i = 0; i < loader->bindings.count; i++)
        bound += loader->bindings.items[i].edge->kind == EDGE_INPUT;
    return bound && bound >= loader->graph->input_count;
}

/* An array that belongs to no input is most likely a misnamed one, unless no input is left over. */
static bool bind_all(struct loader *loader, const struct archive *archive)
{
    bool folder = path_is_folder(loader->path);
    const char *stray = NULL;
    for (size_t i = 0; i < archive->count; i++) {
        const char *name = archive->names[i];
        if (folder && text_starts_with(name, "output_") && !input_named(loader, name))
            continue;
        const struct edge *edge =
            folder ? input_in_folder(loader, name) : input_named(loader, name);
        edge = edge ? edge : input_numbered(loader, name, "arr_");
        stray = edge || stray ? stray : name;
        const struct value *value = edge ? read_value(loader, archive, i, edge) : NULL;
        if (edge && (!value || !bind(loader, edge, value, loader->path)))
            return false;
    }
    if (stray && !is_covered(loader)) {
        inputs_find(loader->debugger->runtime->model, stray, loader->error);
        error_prefix(loader->error, "%s: ", loader->path);
        return false;
    }
    if (stray)
        text_printf(loader->notes, "\"%s\" in %s is no input, and was passed over\n", stray,
                    loader->path);
    return loader->bindings.count || !loader->graph->input_count ||
           error_fail(loader->error, ERROR_USAGE, "%s holds no inputs", loader->path);
}

static bool bind_one(struct loader *loader, const struct archive *archive, const struct edge *edge)
{
    for (size_t i = 0; i < archive->count; i++) {
        const char *name = archive->names[i];
        if (archive->count == 1 || strcmp(name, edge->name) == 0 ||
            input_named(loader, name) == edge ||
            (path_is_folder(loader->path) && input_in_folder(loader, name) == edge)) {
            const struct value *value = read_value(loader, archive, i, edge);
            return value && bind_value(loader, edge, value);
        }
    }
    error_set(loader->error, ERROR_USAGE, "%s has no array \"%s\"", loader->path, edge->name);
    for (size_t i = 0; i < archive->count && i < 8; i++)
        error_append(loader->error, "%s%s", i ? ", " : "; it has ", archive->names[i]);
    return false;
}

static bool bind_table(struct loader *loader, const struct edge *edge)
{
    struct table_request request = { .path = loader->path,
                                     .inputs = edge ? &edge : loader->graph->inputs,
                                     .input_count = edge ? 1 : loader->graph->input_count,
                                     .pool = &loader->debugger->pool,
                                     .arena = &loader->arena,
                                     .notes = loader->notes,
                                     .error = loader->error };
    const struct value **values =
        ARENA_NEW(&loader->arena, const struct value *, request.input_count);
    const struct value *whole;
    if (!values)
        return error_no_memory(loader->error);
    if (!table_load(&request, values, &whole))
        return false;
    for (int i = 0; !whole && i < request.input_count; i++)
        if (!bind(loader, request.inputs[i], values[i], loader->path))
            return false;
    return !whole || bind_value(loader, NULL, whole);
}

static bool bind_archive(struct loader *loader, const struct archive *archive)
{
    const struct format *format = path_is_folder(loader->path) ? NULL : format_of(loader->path);
    if (!format || archive->count != 1 || input_named(loader, archive->names[0]))
        return bind_all(loader, archive);
    /* A name that someone chose for an array must be right; one that came with a tensor need not.
     */
    if (format->holds_several && *archive->names[0] && strcmp(archive->names[0], "arr_0") != 0)
        return bind_all(loader, archive);
    const struct edge *edge = loader->graph->input_count == 1 ? loader->graph->inputs[0] : NULL;
    const struct value *value = read_value(loader, archive, 0, edge);
    return value && bind_value(loader, edge, value);
}

/* What the input declares, with the axes that `dim` has fixed. */
static const struct fact *wanted_by(const struct loader *loader, const struct edge *edge,
                                    struct draft *draft)
{
    const struct inputs *inputs = &loader->debugger->runtime->inputs;
    struct fact *fact = draft_init(draft);
    if (edge->declared)
        fact_copy(fact, edge->declared);
    for (int axis = 0; axis < fact->rank; axis++) {
        const char *name = dim_name(fact->dims[axis]);
        for (size_t i = 0; name && i < inputs->axes.count; i++)
            if (strcmp(inputs->axes.items[i].name, name) == 0)
                fact->dims[axis] = dim_of(inputs->axes.items[i].size);
    }
    return fact;
}

/* The file as a value that fits the input; or NULL. */
static struct value *adapt(struct loader *loader, const struct file *file, const struct edge *edge,
                           struct text *notes)
{
    struct draft draft;
    struct text note = { 0 };
    struct adaptation request = { file,  wanted_by(loader, edge, &draft), loader->image,
                                  &note, &loader->debugger->pool,         loader->error };
    struct value *value = format_of(loader->path)->adapt(&request);
    if (!value && !strstr(loader->error->message, loader->path))
        error_prefix(loader->error, "%s: ", loader->path);
    if (value && note.length)
        text_printf(notes, "the input \"%s\" is %s: %s\n", edge->name, path_base(loader->path),
                    text_string(&note));
    struct value *fitted = value ? fit(loader, edge, value, notes) : NULL;
    value_release(value);
    text_free(&note);
    return value_lend(&loader->arena, fitted, loader->error);
}

/* Pictures and sounds can be bent to many shapes, so an input of floats or bytes goes first. */
static const struct edge *only_adapted(struct loader *loader, const struct file *file)
{
    const struct edge *found[2] = { NULL, NULL };
    int counts[2] = { 0, 0 };
    for (int i = 0; i < loader->graph->input_count; i++) {
        const struct edge *edge = loader->graph->inputs[i];
        struct text note = { 0 };
        const struct value *value = adapt(loader, file, edge, &note);
        bool unlikely = value && note.length && dtype_in(value->dtype, TYPES_INDEX);
        text_free(&note);
        if (!value && loader->error->kind != ERROR_USAGE)
            return NULL;
        found[unlikely] = value ? edge : found[unlikely];
        counts[unlikely] += value != NULL;
    }
    int best = counts[0] ? 0 : 1;
    if (counts[best] == 1)
        return found[best];
    fail_to_choose(loader, path_base(loader->path), counts[best]);
    return NULL;
}

static bool bind_adapted(struct loader *loader, const struct edge *edge)
{
    const struct file *file = file_new(&loader->arena, loader->path, loader->error);
    if (file && !edge)
        edge =
            loader->graph->input_count == 1 ? loader->graph->inputs[0] : only_adapted(loader, file);
    const struct value *value = file && edge ? adapt(loader, file, edge, loader->notes) : NULL;
    return value && bind(loader, edge, value, loader->path);
}

static bool bind_file(struct loader *loader, const struct edge *edge)
{
    const char *first_set = path_join(&loader->arena, loader->path, "test_data_set_0");
    if (first_set && path_is_folder(first_set))
        loader->path = first_set;
    if (!path_exists(loader->path))
        return error_fail(loader->error, ERROR_FILE, "there is no file %s", loader->path);
    if (csv_is_format(format_of(loader->path)) && !path_is_folder(loader->path))
        return bind_table(loader, edge);
    const struct format *format = path_is_folder(loader->path) ? NULL : format_of(loader->path);
    if (format && format->adapt)
        return bind_adapted(loader, edge);
    const struct archive *archive = archive_open(loader->path, &loader->arena, loader->error);
    if (!archive)
        return false;
    return edge ? bind_one(loader, archive, edge) : bind_archive(loader, archive);
}

static struct loader loader_for(struct debugger *debugger, const char *path, struct text *notes,
                                struct error *error)
{
    return (struct loader){ .debugger = debugger,
                            .graph = debugger->runtime->model->graph,
                            .path = path,
                            .notes = notes,
                            .error = error };
}

/* A restart takes time in proportion to the model, so all inputs share one. Only a weight, or a
 * value that was `set`, needs the debugger again. */
static bool set_input(struct loader *loader, const struct edge *edge, const struct value *value,
                      const char *source, enum filling filling)
{
    struct runtime *runtime = loader->debugger->runtime;
    if (loader->restarted && !edge->weight && !runtime->store.overrides.count)
        return inputs_set(&runtime->inputs, edge, value, source, filling, loader->error);
    loader->restarted = true;
    return debugger_set_input(loader->debugger, edge, value, source, filling, loader->error);
}

static bool finish(struct loader *loader, bool ok)
{
    struct inputs *inputs = &loader->debugger->runtime->inputs;
    ok = ok && !is_interrupted(loader);
    for (int i = 0; ok && loader->sample && i < loader->graph->input_count; i++)
        if (inputs->items[i].of_sample)
            ok = set_input(loader, loader->graph->inputs[i], NULL, NULL, FILL_LEGAL);
    for (size_t i = 0; ok && i < loader->bindings.count; i++) {
        const struct binding *binding = &loader->bindings.items[i];
        ok = set_input(loader, binding->edge, binding->value,
                       loader->sample ? loader->sample : binding->source, FILL_LEGAL);
        if (ok && loader->sample && binding->edge->kind == EDGE_INPUT)
            inputs->items[binding->edge->index].of_sample = true;
    }
    if (ok)
        inputs_note_conflicts(inputs, loader->notes);
    free(loader->bindings.items);
    arena_free(&loader->arena);
    return ok;
}

bool debugger_load_inputs(struct debugger *debugger, const struct edge *edge, const char *path,
                          struct text *notes, struct error *error)
{
    struct loader loader = loader_for(debugger, path, notes, error);
    return finish(&loader, bind_file(&loader, edge));
}

bool debugger_load_matching(struct debugger *debugger, const char *inputs, const char *path,
                            const char *arrays, struct text *notes, struct error *error)
{
    struct loader loader = loader_for(debugger, path, notes, error);
    struct name_matches matches = { 0 };
    const struct archive *archive = archive_open(path, &loader.arena, error);
    struct name_matching matching = {
        debugger->runtime->model, inputs, arrays, archive, path, &loader.arena, notes, error
    };
    bool ok = archive && match_names(&matching, &matches);
    for (size_t i = 0; ok && i < matches.count; i++) {
        const struct name_match *match = &matches.items[i];
        const struct value *value = read_value(&loader, archive, match->array, match->input);
        if (value && inputs_stands_for_unchanged(match->input, value))
            text_printf(notes, "%s is empty, so \"%s\" stays as it is\n", match->source,
                        match->input->name);
        else
            ok = value && bind(&loader, match->input, value, match->source);
    }
    return finish(&loader, ok);
}

bool debugger_fill_inputs(struct debugger *debugger, enum filling filling, struct error *error)
{
    struct loader loader = loader_for(debugger, NULL, NULL, error);
    for (int i = 0; i < loader.graph->input_count; i++)
        if (!set_input(&loader, loader.graph->inputs[i], NULL, NULL, filling))
            return false;
    return true;
}

bool debugger_load_sample(struct debugger *debugger, int64_t index, struct text *notes,
                          struct error *error)
{
    const struct sets *sets = debugger->samples;
    struct loader loader =
        loader_for(debugger, sets->entries ? sets->entries[index] : sets->path, notes, error);
    loader.image = sets->image;
    bool ok = (loader.sample = sets_name(sets, index, &loader.arena)) || error_no_memory(error);
    if (ok && sets->entries) {
        ok = bind_file(&loader, NULL);
    } else if (ok) {
        const struct archive *archive = sets_get(sets, index, &loader.arena, error);
        ok = archive && bind_archive(&loader, archive);
    }
    if (!finish(&loader, ok))
        return false;
    debugger->runtime->inputs.sample = index;
    return true;
}

bool debugger_load_image(struct debugger *debugger, const struct edge *edge, const char *path,
                         const struct image_options *options, struct text *notes,
                         struct error *error)
{
    struct loader loader = loader_for(debugger, path, notes, error);
    loader.image = options;
    return finish(&loader, bind_file(&loader, edge));
}

const struct value **debugger_read_rows(struct debugger *debugger, const char *path,
                                        struct arena *arena, struct text *notes,
                                        struct error *error)
{
    struct loader loader = loader_for(debugger, path, notes, error);
    const struct value **values = ARENA_NEW(arena, const struct value *, loader.graph->input_count);
    loader.any_rows = true;
    bool ok = values ? bind_file(&loader, NULL) : error_no_memory(error);
    for (size_t i = 0; ok && i < loader.bindings.count; i++) {
        const struct binding *binding = &loader.bindings.items[i];
        if (binding->edge->kind != EDGE_INPUT)
            text_printf(notes, "\"%s\" keeps its weight; `input` replaces that\n",
                        binding->edge->name);
        else if (!(values[binding->edge->index] =
                       value_lend(arena, value_retain(binding->value), error)))
            ok = false;
    }
    free(loader.bindings.items);
    arena_free(&loader.arena);
    return ok ? values : NULL;
}

bool debugger_give_input(struct debugger *debugger, const struct edge *edge,
                         const struct value *value, const char *source, struct text *notes,
                         struct error *error)
{
    struct loader loader = loader_for(debugger, source, notes, error);
    return finish(&loader, bind_value(&loader, edge, value));
}
