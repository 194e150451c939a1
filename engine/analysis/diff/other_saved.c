/* Saved tensors as the other side: paired by their names, and read when they are needed. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "engine/analysis/compare.h"
#include "engine/analysis/diff/passes.h"
#include "engine/analysis/diff/rounding.h"
#include "engine/analysis/pairing/name_map.h"
#include "engine/debugger/load_inputs.h"
#include "engine/formats/arrays/sets.h"

#define RECORDED "recorded in "

struct saved {
    struct other_side side;
    const struct archive *archive;
    size_t *members; /* by our edge id: its match's index */
    bool *used;      /* by that index */

    /* Where there is a set for each pass or sample, `archive` is the first, and names them all. */
    struct sets *sets;
    int64_t first_set; /* that of the first pass */
    int64_t open_index;
    const struct archive *open_set; /* or NULL */
    struct arena open_arena;
};

static const struct archive *open_set(struct saved *saved, int64_t index, struct error *error)
{
    if (!index)
        return saved->archive;
    if (!saved->open_set || saved->open_index != index) {
        arena_reset(&saved->open_arena);
        saved->open_set = sets_get(saved->sets, index, &saved->open_arena, error);
        saved->open_index = index;
    }
    return saved->open_set;
}

static struct value *saved_value(struct saved *saved, const struct edge *edge, int64_t pass,
                                 struct error *error)
{
    const struct fact *fact = &saved->side.debugger->runtime->facts->of[edge->id];
    const struct archive *set = open_set(saved, saved->first_set + pass, error);
    size_t usual = saved->members[edge->id];
    const char *name = saved->archive->names[usual];
    for (size_t i = 0; set && i < set->count; i++) {
        size_t member = (usual + i) % set->count;
        if (strcmp(set->names[member], name) == 0)
            return set->get(set, member, fact, &saved->side.debugger->pool, error);
    }
    if (set)
        error_set(error, ERROR_FILE, "set %" PRId64 " of %s lacks \"%s\", which the first has",
                  saved->first_set + pass, saved->side.name, name);
    return NULL;
}

static void pair(struct saved *saved, const struct edge *edge, size_t member)
{
    if (!edge || saved->side.names[edge->id])
        return;
    const char *name = saved->archive->names[member];
    saved->side.names[edge->id] = *name ? name : path_base(saved->side.name);
    saved->members[edge->id] = member;
    saved->used[member] = true;
}

static bool pair_mapped(struct saved *saved, const struct name_pair *given, struct error *error)
{
    struct nearest nearest = { .wanted = given->other };
    for (size_t i = 0; i < saved->archive->count; i++) {
        if (strcmp(saved->archive->names[i], given->other) == 0) {
            pair(saved, given->edge, i);
            return true;
        }
        nearest_offer(&nearest, saved->archive->names[i]);
    }
    error_set(error, ERROR_USAGE, "%s has no tensor \"%s\"", saved->side.name, given->other);
    nearest_suggest(&nearest, error);
    return false;
}

/* Tools make file names of tensors' names by putting _ for / and the like, each in its own way. */
static const char *file_safe(struct arena *arena, const char *name)
{
    char *safe = arena_string(arena, name, strlen(name));
    for (char *at = safe; at && *at; at++)
        *at = isalnum((unsigned char)*at) || (unsigned char)*at >= 0x80 ? *at : '_';
    return safe ? safe + strspn(safe, "_") : "";
}

/* A spelling that several edges share leads to the graph itself. */
static bool index_spellings(struct table *table, const struct graph *graph, struct arena *arena)
{
    for (int i = 0; i < graph->edge_count; i++) {
        const char *safe = file_safe(arena, graph->edges[i]->name);
        if (!table_put(table, safe, table_get(table, safe) ? (const void *)graph : graph->edges[i]))
            return false;
    }
    return true;
}

static const struct edge *port_numbered(const char *name, const char *prefix,
                                        const struct edge *const *ports, int count)
{
    int64_t number;
    bool numbered = text_starts_with(name, prefix) && text_to_int(name + strlen(prefix), &number);
    return numbered && number >= 0 && number < count ? ports[number] : NULL;
}

/* In a folder, the name inside a .pb file comes before the file's own. */
static const struct edge *edge_named(const struct graph *graph, const char *path, const char *name)
{
    struct arena arena = { 0 };
    const char *file = arena_printf(&arena, "%s/%s.pb", path, name);
    const struct archive *inner =
        file && path_exists(file) ? archive_open(file, &arena, &(struct error){ 0 }) : NULL;
    const struct edge *edge = inner && *inner->names[0] ? graph_find(graph, inner->names[0]) : NULL;
    arena_free(&arena);
    return edge ? edge : graph_find(graph, name);
}

static bool pair_members(struct saved *saved, const char *path, struct error *error)
{
    const struct graph *graph = saved->side.debugger->runtime->model->graph;
    const struct archive *archive = saved->archive;
    for (size_t i = 0; i < archive->count; i++)
        if (!saved->used[i])
            pair(saved, edge_named(graph, path, archive->names[i]), i);

    struct table spellings = { 0 };
    bool ok = index_spellings(&spellings, graph, &saved->side.arena);
    for (size_t i = 0; ok && i < archive->count; i++) {
        const char *name = archive->names[i];
        const void *spelt = table_get(&spellings, file_safe(&saved->side.arena, name));
        const struct edge *guesses[] = {
            *name && spelt != graph ? spelt : NULL,
            port_numbered(name, "input_", graph->inputs, graph->input_count),
            port_numbered(name, "output_", graph->outputs, graph->output_count),
            !*name && archive->count == 1 && graph->output_count == 1 ? graph->outputs[0] : NULL,
        };
        for (size_t j = 0; j < COUNT_OF(guesses) && !saved->used[i]; j++)
            pair(saved, guesses[j], i);
    }
    table_free(&spellings);
    return (ok && !saved->side.arena.failed) || error_no_memory(error);
}

/* An input that an earlier `diff` took is not the user's. */
static bool take_input(struct saved *saved, const struct edge *edge, struct text *taken,
                       struct text *notes, struct error *error)
{
    struct debugger *debugger = saved->side.debugger;
    const struct input *input = &debugger->runtime->inputs.items[edge->index];
    bool given =
        input->source ? !text_starts_with(input->source, RECORDED) : input->filling != FILL_LEGAL;
    struct value *recorded = saved_value(saved, edge, 0, error);
    struct value *ours = recorded && given
                             ? fetch_value(debugger->runtime, debugger->cursor.first, edge, error)
                             : NULL;
    bool ok = ours != NULL;
    if (recorded && !given) {
        ok = debugger_give_input(debugger, edge, recorded,
                                 label_printf(RECORDED "%s", saved->side.name).text, notes, error);
        text_printf(taken, "%s%s", taken->length ? ", " : "", edge->name);
    } else if (ours &&
               !compare_across(recorded, ours, tolerance_for(recorded->dtype), false).agrees) {
        text_printf(notes, "the input \"%s\" is not the one that %s was recorded with\n",
                    edge->name, saved->side.name);
    }
    value_release(recorded);
    value_release(ours);
    return ok;
}

static bool take_inputs(struct saved *saved, struct text *notes, struct error *error)
{
    const struct graph *graph = saved->side.debugger->runtime->model->graph;
    struct text taken = { 0 };
    bool ok = true;
    for (int i = 0; ok && i < graph->input_count; i++)
        ok = !saved->side.names[graph->inputs[i]->id] ||
             take_input(saved, graph->inputs[i], &taken, notes, error);
    if (ok && taken.length)
        text_printf(notes, "using the inputs recorded in %s: %.120s%s\n", saved->side.name,
                    text_string(&taken), taken.length > 120 ? "..." : "");
    text_free(&taken);
    return ok;
}

/* The innermost module has the first claim to a tensor, after the user's map. */
static bool pair_modules(struct saved *saved, size_t index, struct error *error)
{
    struct runtime *runtime = saved->side.debugger->runtime;
    size_t count;
    const struct module_call *calls =
        modules_pair(runtime, saved->archive, index, &count, &saved->side.arena, error);
    if (!calls)
        return false;
    saved->side.modules =
        ARENA_NEW(&saved->side.arena, const struct module_call *, runtime->model->edges.count);
    if (!saved->side.modules)
        return error_no_memory(error);
    saved->used[index] = true;
    for (const struct module_call *call = calls; call < calls + count; call++) {
        const struct edge *edge = saved->used[call->member] ? NULL : call->edge;
        for (size_t i = 0; saved->used[call->member] && i < runtime->model->edges.count; i++)
            if (saved->side.names[i] && saved->members[i] == call->member)
                edge = runtime->model->edges.items[i];
        pair(saved, edge, call->member);
        saved->used[call->member] |= edge || call->folded;
        if (edge && !saved->side.modules[edge->id] &&
            (edge->is_output || saved->members[edge->id] == call->member))
            saved->side.modules[edge->id] = call;
    }
    return true;
}

/* Several sets are one for each sample with `by_sample`, or else for each pass if there are feeds.
 */
static bool open_sets(struct saved *saved, const struct other_request *request, struct text *notes,
                      struct error *error)
{
    struct debugger *debugger = saved->side.debugger;
    if (!(saved->sets = sets_open(saved->side.name, &debugger->pool, error)))
        return false;
    int64_t count = saved->sets->count;
    bool by_sample = request->by_sample;
    if (by_sample && count != debugger->samples->count)
        return error_fail(error, ERROR_USAGE, "%s holds %s of tensors for %s", saved->side.name,
                          label_plural(count, "set").text,
                          label_plural(debugger->samples->count, "sample").text);
    if (!by_sample && passes_are_fed(debugger->runtime))
        saved->side.passes = request->passes ? min_i64(request->passes, count) : count;
    else if (!by_sample && count > 1)
        text_printf(notes,
                    "only the first of the %" PRId64 " sets in %s is compared; with feeds there is "
                    "one for each pass, and with --all for each sample\n",
                    count, saved->side.name);
    return (saved->archive = sets_get(saved->sets, 0, &saved->side.arena, error)) != NULL;
}

static bool open_saved(struct other_side *side, const struct other_request *request,
                       const struct name_map *map, struct text *notes, struct error *error)
{
    struct saved *saved = (struct saved *)side;
    bool by_sample = request->by_sample;
    struct arena *arena = &saved->side.arena;
    if (by_sample || sets_are_listed(saved->side.name)
            ? !open_sets(saved, request, notes, error)
            : !(saved->archive = archive_open(saved->side.name, arena, error)))
        return false;
    if (request->passes > side->passes)
        return error_fail(error, ERROR_USAGE, "%s holds the tensors of only %s", side->name,
                          side->passes > 1 ? label_printf("%" PRId64 " passes", side->passes).text
                                           : "one pass");
    const char *path =
        saved->sets && saved->sets->entries ? saved->sets->entries[0] : saved->side.name;
    saved->members = ARENA_NEW(arena, size_t, saved->side.debugger->runtime->model->edges.count);
    saved->used = ARENA_NEW(arena, bool, saved->archive->count);
    if (arena->failed)
        return error_no_memory(error);
    for (size_t i = 0; i < map->count; i++)
        if (!pair_mapped(saved, &map->pairs[i], error))
            return false;
    if (!pair_members(saved, path, error) || !take_inputs(saved, notes, error))
        return false;
    for (size_t i = 0; i < saved->archive->count; i++)
        if (strcmp(saved->archive->names[i], MODULE_INDEX) == 0)
            return pair_modules(saved, i, error);
    return true;
}

static bool is_name(const char *name)
{
    return path_is_folder(name) || (format_of(name) && path_exists(name));
}

static bool covers(const struct other_side *side, const struct graph *graph)
{
    (void)side;
    return !graph->owner;
}

static struct value *fetch(struct other_side *side, struct graph_run *graph_run,
                           const struct edge *edge, struct error *error)
{
    return saved_value((struct saved *)side, edge, other_pass_of(side, graph_run), error);
}

static bool follow(struct other_side *side, struct graph_run *graph_run, const struct edge *edge,
                   struct value **value, struct error *error)
{
    return (*value = fetch(side, graph_run, edge, error)) != NULL;
}

static void close_saved(struct other_side *side)
{
    struct saved *saved = (struct saved *)side;
    arena_free(&saved->open_arena);
    arena_free(&side->arena); /* the first set is open in it */
    sets_free(saved->sets);
}

static bool follow_sample(struct other_side *side, struct text *notes, struct error *error)
{
    struct saved *saved = (struct saved *)side;
    saved->first_set = side->debugger->runtime->inputs.sample;
    return take_inputs(saved, notes, error);
}

static bool list_unmatched(const struct other_side *side, struct arena *arena,
                           struct unmatched *unmatched)
{
    const struct saved *saved = (const struct saved *)side;
    unmatched->other = ARENA_NEW(arena, const char *, saved->archive->count);
    for (size_t i = 0; unmatched->other && i < saved->archive->count; i++)
        if (!saved->used[i])
            unmatched->other[unmatched->other_count++] = saved->archive->names[i];
    return unmatched->other != NULL;
}

const struct other_kind other_saved_kind = {
    .size = sizeof(struct saved),
    .is_name = is_name,
    .open = open_saved,
    .covers = covers,
    .follow = follow,
    .fetch = fetch,
    .close = close_saved,
    .follow_sample = follow_sample,
    .list_unmatched = list_unmatched,
    .explain = rounding_explain,
};
