#include "engine/analysis/cases/extract.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "engine/exec/precision.h"
#include "engine/formats/format.h"
#include "engine/model/write/excerpt.h"
#include "engine/model/write/save.h"

struct extractor {
    struct runtime *runtime;
    struct graph_run *graph_run;
    const struct node *first, *last;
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
    node = node ? node_within(node, extractor->first->graph) : NULL;
    return node && node->index >= extractor->first->index && node->index <= extractor->last->index;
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

static bool is_read_outside(const struct extractor *extractor, const struct edge *edge)
{
    for (int i = 0; i < edge->reader_count; i++)
        if (!is_inside(extractor, edge->readers[i]))
            return true;
    return edge->is_output || !edge->reader_count;
}

/* Runtimes treat constants in their own ways, so what was one stays one. */
static bool find_ports(struct extractor *extractor)
{
    const struct model *model = extractor->runtime->model;
    const struct graph *graph = extractor->first->graph;
    struct arena *arena = &extractor->arena;
    struct excerpt *excerpt = &extractor->excerpt;
    size_t most = model->edges.count;
    const struct node **nodes = ARENA_NEW(arena, const struct node *, graph->node_count);
    const struct edge **weights = ARENA_NEW(arena, const struct edge *, most);
    bool *seen = ARENA_NEW(arena, bool, most);
    extractor->inputs = ARENA_NEW(arena, struct port, most);
    extractor->outputs = ARENA_NEW(arena, struct port, graph->edge_count);
    extractor->input_values = ARENA_NEW(arena, struct value *, most);
    extractor->output_values = ARENA_NEW(arena, struct value *, graph->edge_count);
    if (arena->failed)
        return error_no_memory(extractor->error);
    *excerpt = (struct excerpt){ .model = model,
                                 .nodes = nodes,
                                 .inputs = extractor->inputs,
                                 .outputs = extractor->outputs,
                                 .weights = weights,
                                 .get = get_weight,
                                 .context = extractor };
    for (int schedule_index = 0; schedule_index < graph->node_count; schedule_index++) {
        const struct node *node = graph->schedule[schedule_index];
        if (!is_inside(extractor, node))
            continue;
        nodes[excerpt->node_count++] = node;
        for (int i = 0; i < node->need_count; i++) {
            const struct edge *edge = node->needs[i];
            if (seen[edge->id] || is_inside(extractor, edge->producer))
                continue;
            seen[edge->id] = true;
            if (edge->weight ||
                program_has(extractor->runtime->program, edge->producer, TRAIT_CONSTANT))
                weights[excerpt->weight_count++] = edge;
            else
                extractor->inputs[excerpt->input_count++].edge = edge;
        }
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] && is_read_outside(extractor, node->outputs[i]))
                extractor->outputs[excerpt->output_count++].edge = node->outputs[i];
    }
    return true;
}

/* A container's own items tell less than the model does, above all where it has none. */
static bool record(struct extractor *extractor, struct port *port, struct value **value)
{
    struct error *error = extractor->error;
    struct draft *draft = ARENA_NEW(&extractor->arena, struct draft, 1);
    if (!draft)
        return error_no_memory(error);
    if (!(*value = value_lend(&extractor->arena, get_value(extractor, port->edge, error), error)))
        return false;
    const struct fact *inferred = &extractor->runtime->facts->of[port->edge->id];
    struct fact *fact = draft_init(draft);
    fact_from_value(fact, *value);
    if (fact->kind != VALUE_TENSOR && inferred->kind == fact->kind && inferred->dtype)
        fact_copy(fact, inferred);
    if (fact->kind != VALUE_TENSOR)
        fact->rank = fact->kind == VALUE_MAP || fact->item_kind == VALUE_MAP ? 0 : RANK_UNKNOWN;
    port->fact = fact;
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
        timeline_run_mode(&runtime->timeline, extractor->graph_run, extractor->last->schedule_index)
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

static bool write_values(struct extractor *extractor, const char *set, const char *prefix,
                         const struct port *ports, struct value *const *values, int count)
{
    for (int i = 0; i < count; i++) {
        const char *path = safe_path(extractor, set, label_printf("%s_%d.pb", prefix, i).text);
        if (!path || !value_write(path, ports[i].edge->name, values[i], extractor->error))
            return false;
    }
    return true;
}

static bool write_model(struct extractor *extractor, const char *path, bool *has_data)
{
    enum { MOST_INLINE = 16 << 20 };
    struct save_request request = { .path = path,
                                    .most_inline = MOST_INLINE,
                                    .pool = extractor->runtime->machine->pool };
    struct saved_model saved = { 0 };
    struct model *model = excerpt_to_model(&extractor->excerpt, extractor->error);
    bool ok = model && model_save(model, &request, &saved, extractor->error);
    model_close(model);
    *has_data = saved.data_bytes > 0;
    return ok;
}

static bool write_case(struct extractor *extractor, const char *folder,
                       struct extraction *extraction)
{
    const struct excerpt *excerpt = &extractor->excerpt;
    struct error *error = extractor->error;
    *extraction =
        (struct extraction){ excerpt->node_count,   excerpt->input_count,
                             excerpt->weight_count, extractor->failing ? 0 : excerpt->output_count,
                             extractor->failing,    false };
    /* The folder comes first, since a path through one that is missing leads nowhere yet. */
    const char *model = NULL, *set = NULL;
    return folder_make(folder, error) && (model = safe_path(extractor, folder, "model.onnx")) &&
           safe_path(extractor, folder, "model.onnx.data") &&
           (set = safe_path(extractor, folder, "test_data_set_0")) && folder_make(set, error) &&
           write_model(extractor, model, &extraction->has_data) &&
           remove_old_values(extractor, set) &&
           write_values(extractor, set, "input", excerpt->inputs, extractor->input_values,
                        extraction->inputs) &&
           write_values(extractor, set, "output", excerpt->outputs, extractor->output_values,
                        extraction->outputs);
}

bool extract_nodes(struct debugger *debugger, const struct node *first, const struct node *last,
                   const char *folder, struct extraction *extraction, struct text *notes,
                   struct error *error)
{
    if (first->graph != last->graph)
        return error_fail(error, ERROR_USAGE, "%s and %s are not in the same graph",
                          label_node_id(first).text, label_node_id(last).text);
    if (first->index > last->index)
        return error_fail(error, ERROR_USAGE, "%s comes after %s", label_node_id(first).text,
                          label_node_id(last).text);
    struct extractor extractor = {
        .runtime = debugger->runtime, .first = first, .last = last, .notes = notes, .error = error
    };
    extractor.graph_run = fetch_graph_run(
        debugger->runtime, cursor_top(&debugger->cursor)->graph_run, first->graph, error);
    bool ok = extractor.graph_run && find_ports(&extractor) && record_all(&extractor) &&
              write_case(&extractor, folder, extraction);
    if (ok)
        note_departures(&extractor);
    graph_run_release(extractor.graph_run);
    arena_free(&extractor.arena);
    return ok;
}
