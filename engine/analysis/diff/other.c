#include "engine/analysis/diff/other.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/analysis/diff/name_map.h"
#include "engine/exec/precision.h"
#include "engine/model/select.h"

static const struct graph *graph_partner(const struct other *other, const struct graph *graph)
{
    return other->kind == OTHER_MODEL ? other->pairing.graphs[graph->id] : graph;
}

static const struct edge *edge_partner(const struct other *other, const struct edge *edge)
{
    return other->kind == OTHER_MODEL ? other->pairing.edges[edge->id] : edge;
}

static int64_t pass_of(const struct other *other, struct graph_run *graph_run)
{
    return graph_run_of(graph_run, other->debugger->runtime->model->graph)->iteration;
}

/* Starts the cursor, and again once our side has been changed. */
static bool begin(struct other *other, struct error *error)
{
    const struct gpu *gpu = other->run_mode.device->gpu;
    if (gpu && gpu->lost) /* the CPU would answer in its name */
        return error_fail(error, ERROR_DEVICE, "%s", gpu->loss.text);
    struct runtime *runtime = other->runtime;
    if (other->cursor.frames.count && other->revision == other->debugger->revision)
        return true;
    cursor_destroy(&other->cursor);
    other->revision = other->debugger->revision;
    struct graph_run *root = runtime_root(runtime);
    if (root)
        root->run_mode = &other->run_mode;
    bool ok = cursor_init(&other->cursor, runtime, root,
                          runtime_plan(runtime, runtime->model->graph), error);
    graph_run_release(root);
    return ok;
}

/* Moves a cursor of theirs up to a schedule index of the graph run that stands for ours, and sets
 * `*twin` to that, or to NULL where their run does not come there. */
static bool reach(const struct other *other, struct cursor *cursor, const struct graph_run *ours,
                  int schedule_index, struct graph_run **twin, struct error *error)
{
    const struct graph *graph = graph_partner(other, ours->graph);
    struct position wanted, at;
    *twin = NULL;
    if (!graph)
        return true;
    position_at(&wanted, ours, schedule_index);
    for (const struct graph *inner = graph; inner->owner; inner = inner->owner->graph)
        wanted.path[2 * inner->depth - 1] = inner->owner->schedule_index;
    for (cursor_position(cursor, &at); position_compare(&at, &wanted) < 0 && !cursor_done(cursor);
         cursor_position(cursor, &at))
        if (!cursor_advance(cursor, error))
            return false;

    size_t shared = (size_t)wanted.length - 1;
    if (at.length >= wanted.length && memcmp(at.path, wanted.path, shared * sizeof *at.path) == 0 &&
        cursor->frames.items[graph->depth].graph_run->graph == graph)
        *twin = cursor->frames.items[graph->depth].graph_run;
    return true;
}

/* Says whose node the message names. */
static bool fail_there(const struct other *other, struct error *error)
{
    if (error->kind != ERROR_INTERRUPT)
        error_prefix(error, "%s %s: ", other->kind == OTHER_MODEL ? "in" : "with", other->name);
    return false;
}

static bool fetch_theirs(struct other *other, const struct graph_run *ours, int schedule_index,
                         const struct edge *edge, struct value **value, struct error *error)
{
    struct graph_run *twin;
    if (!begin(other, error) || !reach(other, &other->cursor, ours, schedule_index, &twin, error) ||
        (twin && !(*value = fetch_value(other->runtime, twin, edge, error))))
        return fail_there(other, error);
    return true;
}

bool other_value(struct other *other, struct graph_run *graph_run, const struct edge *edge,
                 struct value **value, struct error *error)
{
    *value = NULL;
    if (!other->names[edge->id])
        return true;
    if (other->kind == OTHER_SAVED)
        return (*value = other_saved_value(other, edge, pass_of(other, graph_run), error)) != NULL;
    const struct edge *partner = edge_partner(other, edge);
    bool beside = partner->producer && partner->graph == graph_partner(other, edge->graph);
    return fetch_theirs(other, graph_run_of(graph_run, edge->graph),
                        beside ? partner->producer->schedule_index + 1 : 0, partner, value, error);
}

bool other_input(struct other *other, struct graph_run *graph_run, const struct node *node,
                 int index, struct value **value, struct error *error)
{
    *value = NULL;
    return fetch_theirs(other, graph_run, 0, other->pairing.nodes[node->id]->inputs[index], value,
                        error);
}

/* With a cursor of its own, which passes over all that the value does not need. */
static struct value *fetch_anywhere(struct other *other, struct graph_run *graph_run,
                                    const struct edge *edge, struct error *error)
{
    const struct frame *root = &other->cursor.frames.items[0];
    struct graph_run *ours =
        fetch_graph_run(other->debugger->runtime, graph_run, edge->graph, error);
    struct graph_run *twin = NULL;
    struct value *value = NULL;
    struct cursor side;
    if (ours && cursor_init(&side, other->runtime, root->graph_run, root->plan, error)) {
        side.mode = CURSOR_SKIP;
        side.horizon = 0;
        if (reach(other, &side, ours, 0, &twin, error) && !twin)
            error_set(error, ERROR_USAGE, "its run does not come to \"%s\" here", edge->name);
        if (twin)
            value = fetch_value(other->runtime, twin, edge_partner(other, edge), error);
        if (!value)
            fail_there(other, error);
        cursor_destroy(&side);
    }
    graph_run_release(ours);
    return value;
}

static struct value *get(struct counterpart *counterpart, struct graph_run *graph_run,
                         const struct edge *edge, struct error *error)
{
    struct other *other = (struct other *)counterpart;
    if (!other->names[edge->id]) {
        error_set(error, ERROR_USAGE, "\"%s\" has no partner in %s", edge->name, other->name);
        return NULL;
    }
    if (pass_of(other, graph_run) >= other->passes) {
        error_set(error, ERROR_USAGE, "$other is of the first %s only",
                  other->passes > 1 ? label_printf("%" PRId64 " passes", other->passes).text
                                    : "pass");
        return NULL;
    }
    if (other->kind == OTHER_SAVED)
        return other_saved_value(other, edge, pass_of(other, graph_run), error);
    return begin(other, error) ? fetch_anywhere(other, graph_run, edge, error) : NULL;
}

static bool reclaim(struct counterpart *counterpart)
{
    struct other *other = (struct other *)counterpart;
    struct store *store = other->runtime ? &other->runtime->store : NULL;
    return store &&
           (store_drop_history(store) || store_drop_weight(store) || cursor_spill(&other->cursor));
}

static void destroy(struct counterpart *counterpart)
{
    struct other *other = (struct other *)counterpart;
    cursor_destroy(&other->cursor);
    run_mode_destroy(&other->run_mode);
    if (other->kind == OTHER_MODEL)
        runtime_free(other->runtime);
    arena_free(&other->open_arena);
    arena_free(&other->arena);
    sets_free(other->sets);
    free(other);
}

static bool open_run_mode(struct other *other, const struct other_request *request,
                          struct text *notes, struct error *error)
{
    struct runtime *runtime = other->debugger->runtime;
    struct run_mode chosen = *timeline_latest(&runtime->timeline);
    const char *except = request->except;
    if (device_is_name(request->name)) {
        chosen.device =
            devices_find(other->debugger->settings.devices, request->name, notes, error);
        except = chosen.except;
    } else {
        precision_from_name(request->name, &chosen.precision);
    }
    other->runtime = runtime;
    for (size_t i = 0; i < runtime->model->edges.count; i++)
        other->names[i] = runtime->model->edges.items[i]->name;
    return chosen.device && runtime_allow_precision(runtime, chosen.precision, error) &&
           run_mode_init(&other->run_mode, runtime->model, chosen.device, chosen.precision, except,
                         error);
}

static bool feed_input(struct other *other, const struct edge *edge, struct error *error)
{
    struct runtime *ours = other->debugger->runtime;
    struct inputs *inputs = &other->runtime->inputs;
    const struct edge *partner = other->pairing.edges[edge->id];
    if (!partner || partner->kind != EDGE_INPUT || partner->graph->owner)
        return true;
    struct text conversions = { 0 };
    struct value *value = debugger_value(other->debugger, edge, error);
    struct value *fitted = value ? inputs_fit(inputs, partner, value, &conversions, error) : NULL;
    bool ok = fitted && inputs_set(inputs, partner, fitted, ours->model->path, FILL_LEGAL, error);
    if (value && !fitted)
        fail_there(other, error);
    text_free(&conversions);
    value_release(value);
    value_release(fitted);
    return ok;
}

static bool feed_inputs(struct other *other, struct text *notes, struct error *error)
{
    const struct graph *ours = other->debugger->runtime->model->graph;
    const struct graph *theirs = other->runtime->model->graph;
    for (int i = 0; i < ours->input_count; i++)
        if (!feed_input(other, ours->inputs[i], error))
            return false;
    for (int i = 0; i < theirs->input_count; i++)
        if (!other->runtime->inputs.items[i].source)
            text_printf(notes, "the input \"%s\" of %s has no partner, and was made up\n",
                        theirs->inputs[i]->name, other->name);
    return true;
}

/* Weights have the partners that the nodes which read them have in the same place. */
static void name_partners(struct other *other, const struct model *model)
{
    const struct pairing *pairing = &other->pairing;
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i], *partner = pairing->nodes[i];
        bool same = partner && strcmp(node->op, partner->op) == 0;
        for (int j = 0; same && j < node->input_count && j < partner->input_count; j++)
            if (node->inputs[j] && node->inputs[j]->weight && partner->inputs[j] &&
                !facts_edge_varies(other->runtime->facts, partner->inputs[j]))
                pairing->edges[node->inputs[j]->id] = partner->inputs[j];
    }
    for (size_t i = 0; i < model->edges.count; i++)
        other->names[i] = pairing->edges[i] ? pairing->edges[i]->name : NULL;
}

static bool open_model(struct other *other, const struct name_map *map, struct text *notes,
                       struct error *error)
{
    struct debugger *debugger = other->debugger;
    struct runtime *ours = debugger->runtime;
    struct model *model = model_open(other->name, error);
    if (!model ||
        !(other->runtime = runtime_new(model, ours->machine, debugger->settings.seed, error)) ||
        !pairing_init(&other->pairing, ours->model, model, &other->arena, error))
        return false;
    other->runtime->tick = ours->tick;
    other->runtime->tick_context = ours->tick_context;
    other->run_mode.device = debugger->settings.device;
    for (size_t i = 0; i < map->count; i++) {
        const struct edge *partner = select_edge(model, model->graph, map->pairs[i].other, error);
        if (!partner)
            return fail_there(other, error);
        other->pairing.edges[map->pairs[i].edge->id] = partner;
    }
    runtime_set_counterpart(ours, &other->counterpart); /* so that its memory can be reclaimed */
    if (!feed_inputs(other, notes, error) ||
        !pairing_complete(&other->pairing, ours, other->runtime, error))
        return false;
    name_partners(other, ours->model);
    return true;
}

static bool choose_kind(const struct other_request *request, enum other_kind *kind,
                        struct error *error)
{
    const char *name = request->name;
    bool is_precision = precision_from_name(name, &(enum dtype){ 0 });
    *kind = is_precision || device_is_name(name)      ? OTHER_RUN_MODE
            : path_is_folder(name) || format_of(name) ? OTHER_SAVED
                                                      : OTHER_MODEL;
    if (request->except && !is_precision)
        return error_fail(error, ERROR_USAGE, "`except` goes with a precision");
    if (*kind == OTHER_RUN_MODE)
        return !request->map ||
               error_fail(error, ERROR_USAGE, "--map goes with a model or saved tensors");
    return path_exists(name) ||
           error_fail(error, ERROR_FILE,
                      "there is no file %s, and it is no device (cpu, cuda) or precision (native, "
                      "f64, f16, bf16)",
                      name);
}

struct other *other_open(struct debugger *debugger, const struct other_request *request,
                         struct text *notes, struct error *error)
{
    struct runtime *runtime = debugger->runtime;
    struct other *other = calloc(1, sizeof *other);
    if (!other) {
        (void)error_no_memory(error);
        return NULL;
    }
    other->counterpart = (struct counterpart){ get, reclaim, destroy };
    other->debugger = debugger;
    other->passes = 1;
    other->name = arena_string(&other->arena, request->name, strlen(request->name));
    other->names = ARENA_NEW(&other->arena, const char *, runtime->model->edges.count);
    struct name_map map = { 0 };
    bool ok = (!other->arena.failed || error_no_memory(error)) &&
              choose_kind(request, &other->kind, error) &&
              (!request->map ||
               name_map_read(&map, runtime->model, request->map, &other->arena, error)) &&
              (other->kind == OTHER_RUN_MODE ? open_run_mode(other, request, notes, error)
               : other->kind == OTHER_SAVED
                   ? other_open_saved(other, &map, request->by_sample, notes, error)
                   : open_model(other, &map, notes, error));
    if (runtime->counterpart == &other->counterpart)
        runtime->counterpart = NULL;
    if (!ok) {
        destroy(&other->counterpart);
        return NULL;
    }
    runtime_set_counterpart(runtime, &other->counterpart);
    return other;
}

bool other_follow_sample(struct other *other, struct text *notes, struct error *error)
{
    struct runtime *runtime = other->debugger->runtime;
    if (other->kind != OTHER_SAVED)
        return other->kind == OTHER_RUN_MODE || feed_inputs(other, notes, error);
    other->first_set = runtime->inputs.sample;
    runtime->counterpart = NULL; /* or setting an input would destroy it */
    bool ok = other_take_inputs(other, notes, error);
    runtime->counterpart = &other->counterpart;
    return ok;
}
