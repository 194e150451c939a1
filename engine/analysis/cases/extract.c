#include "engine/analysis/cases/extract.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "engine/edit/cut.h"
#include "engine/edit/edit.h"
#include "engine/exec/precision.h"
#include "engine/formats/format.h"
#include "engine/model/write/save.h"

struct extractor {
    struct runtime *runtime;
    struct graph_run *graph_run;
    const struct graph *graph;
    const bool *chosen;  /* by node id */
    struct facts *facts; /* in which the axes that `dim` has fixed are dynamic still */
    struct excerpt excerpt;
    struct port *inputs, *outputs;
    struct value **input_values, **output_values;
    const struct node *failing;
    struct arena arena;
    struct text *notes;
    struct error *error;
};

static bool is_inside(const struct extractor *extractor, const struct node *node)
{
    node = node ? node_within(node, extractor->graph) : NULL;
    return node && extractor->chosen[node->id];
}

/* In the type that the model gives it, whatever the precision. */
static struct value *get_value(const struct extractor *extractor, const struct edge *edge,
                               struct error *error)
{
    struct value *held = fetch_value(extractor->runtime, extractor->graph_run, edge, error);
    struct value *value = held ? precision_restore(extractor->runtime, edge, held, error) : NULL;
    value_release(held);
    return value;
}

static bool get_weight(void *context, const struct edge *edge, struct value **value,
                       struct error *error)
{
    const struct extractor *extractor = context;
    bool as_stored =
        edge->weight && !graph_run_override(graph_run_of(extractor->graph_run, edge->graph), edge);
    return as_stored || (*value = get_value(extractor, edge, error));
}

static bool find_ports(struct extractor *extractor)
{
    struct arena *arena = &extractor->arena;
    struct excerpt *excerpt = &extractor->excerpt;
    if (!cut_around(extractor->runtime->program, extractor->graph, extractor->chosen, arena,
                    excerpt))
        return error_no_memory(extractor->error);
    excerpt->get = get_weight;
    excerpt->context = extractor;
    excerpt->inputs = extractor->inputs =
        arena_copy(arena, excerpt->inputs, (size_t)excerpt->input_count, sizeof(struct port));
    excerpt->outputs = extractor->outputs =
        arena_copy(arena, excerpt->outputs, (size_t)excerpt->output_count, sizeof(struct port));
    extractor->input_values = ARENA_NEW(arena, struct value *, excerpt->input_count);
    extractor->output_values = ARENA_NEW(arena, struct value *, excerpt->output_count);
    return !arena->failed || error_no_memory(extractor->error);
}

static bool record(struct extractor *extractor, struct port *port, struct value **value)
{
    struct error *error = extractor->error;
    struct draft *draft = ARENA_NEW(&extractor->arena, struct draft, 1);
    if (!draft)
        return error_no_memory(error);
    if (!(*value = value_lend(&extractor->arena, get_value(extractor, port->edge, error), error)))
        return false;
    cut_declare(extractor->facts, port->edge, *value, draft);
    port->fact = &draft->fact;
    return true;
}

/* A valid model declares a type and a rank for every output, also for one that was never made. */
static bool guess_output(struct extractor *extractor, struct port *port)
{
    const struct edge *edge = port->edge;
    const struct fact *clues[] = { &extractor->runtime->facts->of[edge->id], edge->declared,
                                   extractor->excerpt.input_count ? extractor->inputs[0].fact
                                                                  : NULL };
    struct draft *draft = ARENA_NEW(&extractor->arena, struct draft, 1);
    if (!draft)
        return error_no_memory(extractor->error);
    struct fact *fact = draft_init(draft);
    fact_copy(fact, clues[0]);
    int rank = RANK_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(clues); i++) {
        fact->dtype = fact->dtype || !clues[i] ? fact->dtype : clues[i]->dtype;
        rank = rank != RANK_UNKNOWN || !clues[i] ? rank : clues[i]->rank;
    }
    fact->dtype = fact->dtype ? fact->dtype : DTYPE_F32;
    if (fact->kind == VALUE_TENSOR)
        fact_set_rank(fact, (int)max_i64(rank, 0));
    port->fact = fact;
    return true;
}

static bool record_all(struct extractor *extractor)
{
    const struct error *error = extractor->error;
    for (int i = 0; i < extractor->excerpt.input_count; i++)
        if (!record(extractor, &extractor->inputs[i], &extractor->input_values[i]))
            return false;
    for (int i = 0; i < extractor->excerpt.output_count; i++) {
        struct port *port = &extractor->outputs[i];
        if (record(extractor, port, &extractor->output_values[i]))
            continue;
        if (!is_inside(extractor, error->node) || error->kind == ERROR_INTERRUPT ||
            error->kind == ERROR_DEVICE || !guess_output(extractor, port))
            return false;
        extractor->failing = extractor->failing ? extractor->failing : error->node;
    }
    return true;
}

static void note_departures(const struct extractor *extractor)
{
    const struct runtime *runtime = extractor->runtime;
    for (size_t i = 0; i < runtime->store.overrides.count; i++) {
        const struct edge *edge = runtime->store.overrides.items[i].edge;
        if (is_inside(extractor, edge->producer ? edge->producer : edge->graph->owner))
            text_printf(
                extractor->notes,
                "\"%s\" has been set, which the recorded outputs show and the model cannot\n",
                edge->name);
    }
    enum dtype precision =
        timeline_run_mode(
            &runtime->timeline, extractor->graph_run,
            extractor->excerpt.nodes[extractor->excerpt.node_count - 1]->schedule_index)
            ->precision;
    if (precision)
        text_printf(extractor->notes,
                    "the values were computed in %s, and are written in the model's own types\n",
                    precision_name(precision));
}

static const char *safe_path(struct extractor *extractor, const char *folder, const char *name)
{
    const char *path = folder ? path_join(&extractor->arena, folder, name) : NULL;
    if (!path)
        (void)error_no_memory(extractor->error);
    else if (storage_holds(&extractor->runtime->model->storage, path))
        error_set(extractor->error, ERROR_USAGE,
                  "%s is the model or holds its weights, and is never written over", path);
    else
        return path;
    return NULL;
}

/* Those of an earlier case would be taken for this one's. */
static bool remove_old_values(struct extractor *extractor, const char *set)
{
    const char **files = folder_list(&extractor->arena, set, extractor->error);
    for (size_t i = 0; files && files[i]; i++) {
        if (!text_matches("input_*.pb", files[i]) && !text_matches("output_*.pb", files[i]))
            continue;
        const char *path = safe_path(extractor, set, files[i]);
        if (!path)
            return false;
        if (unlink(path) != 0)
            return error_fail(extractor->error, ERROR_FILE, "cannot remove %s: %s", path,
                              strerror(errno));
    }
    return files != NULL;
}

/* So would its other data sets be, and its weights would lie there for nothing. */
static bool remove_old_case(struct extractor *extractor, const char *folder, bool has_data)
{
    const char **names = folder_list(&extractor->arena, folder, extractor->error);
    for (size_t i = 0; names && names[i]; i++) {
        bool is_set = text_matches("test_data_set_*", names[i]);
        if (!is_set && (has_data || strcmp(names[i], "model.onnx.data") != 0))
            continue;
        const char *path = safe_path(extractor, folder, names[i]);
        if (!path || (is_set && path_is_folder(path) && !remove_old_values(extractor, path)))
            return false;
        if (is_set && strcmp(names[i], "test_data_set_0") != 0 && rmdir(path) != 0)
            text_printf(extractor->notes, "%s stays, since it holds other files than tensors\n",
                        path);
        if (!is_set && unlink(path) != 0)
            return error_fail(extractor->error, ERROR_FILE, "cannot remove %s: %s", path,
                              strerror(errno));
    }
    return names != NULL;
}

static bool write_values(struct extractor *extractor, const char *set, const char *prefix,
                         const struct edge *const *edges, const struct value *const *values,
                         int count)
{
    for (int i = 0; values && i < count; i++) {
        const char *path = safe_path(extractor, set, label_printf("%s_%d.pb", prefix, i).text);
        if (!path || !value_write(path, edges[i]->name, values[i], extractor->error))
            return false;
    }
    return true;
}

static bool write_files(struct extractor *extractor, const struct model *model,
                        struct value *const *inputs, const struct value *const *outputs,
                        const char *folder, bool *has_data)
{
    enum { MOST_INLINE = 16 << 20 };
    const struct graph *graph = model->graph;
    struct error *error = extractor->error;
    struct save_request request = { .most_inline = MOST_INLINE,
                                    .pool = extractor->runtime->machine->pool };
    struct saved_model saved = { 0 };
    /* The folder comes first, since a path through one that is missing leads nowhere yet. */
    const char *set = NULL;
    bool ok = folder_make(folder, error) &&
              (request.path = safe_path(extractor, folder, "model.onnx")) &&
              safe_path(extractor, folder, "model.onnx.data") &&
              (set = safe_path(extractor, folder, "test_data_set_0")) && folder_make(set, error) &&
              model_save(model, &request, &saved, error);
    *has_data = saved.data_bytes > 0;
    return ok && remove_old_case(extractor, folder, *has_data) &&
           write_values(extractor, set, "input", graph->inputs, (const struct value *const *)inputs,
                        graph->input_count) &&
           write_values(extractor, set, "output", graph->outputs, outputs, graph->output_count);
}

static bool write_case(struct extractor *extractor, const char *folder,
                       struct extraction *extraction)
{
    const struct excerpt *excerpt = &extractor->excerpt;
    *extraction =
        (struct extraction){ excerpt->node_count,   excerpt->input_count,
                             excerpt->weight_count, extractor->failing ? 0 : excerpt->output_count,
                             extractor->failing,    false };
    struct value **outputs = extractor->failing ? NULL : extractor->output_values;
    struct model *model = excerpt_to_model(excerpt, extractor->error);
    bool ok =
        model && write_files(extractor, model, extractor->input_values,
                             (const struct value *const *)outputs, folder, &extraction->has_data);
    model_close(model);
    return ok;
}

bool extract_model(struct runtime *runtime, const struct model *model, struct value *const *inputs,
                   const struct value *const *outputs, const char *folder, struct text *notes,
                   struct error *error)
{
    struct extractor extractor = { .runtime = runtime, .notes = notes, .error = error };
    bool has_data, ok = write_files(&extractor, model, inputs, outputs, folder, &has_data);
    arena_free(&extractor.arena);
    return ok;
}

bool extract_nodes(struct debugger *debugger, const struct graph *graph, const bool *chosen,
                   const char *folder, struct extraction *extraction, struct text *notes,
                   struct error *error)
{
    struct extractor extractor = { .runtime = debugger->runtime,
                                   .graph = graph,
                                   .chosen = chosen,
                                   .notes = notes,
                                   .error = error };
    bool ok = (extractor.facts = edit_infer(debugger->runtime->model, error)) &&
              (extractor.graph_run = fetch_graph_run(
                   debugger->runtime, cursor_top(&debugger->cursor)->graph_run, graph, error)) &&
              find_ports(&extractor) && record_all(&extractor) &&
              write_case(&extractor, folder, extraction);
    if (ok)
        note_departures(&extractor);
    graph_run_release(extractor.graph_run);
    arena_free(&extractor.arena);
    facts_release(extractor.facts);
    return ok;
}
