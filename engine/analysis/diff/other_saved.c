/* Saved tensors as the other side: paired by their names, and read when they are needed. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "engine/analysis/compare.h"
#include "engine/analysis/diff/name_map.h"
#include "engine/analysis/diff/other.h"
#include "engine/debugger/load_inputs.h"

#define RECORDED "recorded in "

static const struct archive *open_set(struct other *other, int64_t index, struct error *error)
{
    if (!index)
        return other->archive;
    if (!other->open_set || other->open_index != index) {
        arena_reset(&other->open_arena);
        other->open_set = sets_get(other->sets, index, &other->open_arena, error);
        other->open_index = index;
    }
    return other->open_set;
}

struct value *other_saved_value(struct other *other, const struct edge *edge, int64_t pass,
                                struct error *error)
{
    const struct fact *fact = &other->debugger->runtime->facts->of[edge->id];
    const struct archive *set = open_set(other, other->first_set + pass, error);
    size_t usual = other->members[edge->id];
    const char *name = other->archive->names[usual];
    for (size_t i = 0; set && i < set->count; i++) {
        size_t member = (usual + i) % set->count;
        if (strcmp(set->names[member], name) == 0)
            return set->get(set, member, fact, &other->debugger->pool, error);
    }
    if (set)
        error_set(error, ERROR_FILE, "set %" PRId64 " of %s lacks \"%s\", which the first has",
                  other->first_set + pass, other->name, name);
    return NULL;
}

static void pair(struct other *other, const struct edge *edge, size_t member)
{
    if (!edge || other->names[edge->id])
        return;
    const char *name = other->archive->names[member];
    other->names[edge->id] = *name ? name : path_base(other->name);
    other->members[edge->id] = member;
    other->used[member] = true;
}

static bool pair_mapped(struct other *other, const struct name_pair *given, struct error *error)
{
    struct nearest nearest = { .wanted = given->other };
    for (size_t i = 0; i < other->archive->count; i++) {
        if (strcmp(other->archive->names[i], given->other) == 0) {
            pair(other, given->edge, i);
            return true;
        }
        nearest_offer(&nearest, other->archive->names[i]);
    }
    error_set(error, ERROR_USAGE, "%s has no tensor \"%s\"", other->name, given->other);
    nearest_suggest(&nearest, error);
    return false;
}

/* Tools make file names of tensors' names by putting _ for / and the like, each in its own way. */
static const char *file_safe(struct arena *arena, const char *name)
{
    char *safe = arena_string(arena, name, strlen(name));
    for (char *at = safe; at && *at; at++)
        *at = isalnum((unsigned char)*at) || *at < 0 ? *at : '_';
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

static bool pair_members(struct other *other, const char *path, struct error *error)
{
    const struct graph *graph = other->debugger->runtime->model->graph;
    const struct archive *archive = other->archive;
    for (size_t i = 0; i < archive->count; i++)
        if (!other->used[i])
            pair(other, edge_named(graph, path, archive->names[i]), i);

    struct table spellings = { 0 };
    bool ok = index_spellings(&spellings, graph, &other->arena);
    for (size_t i = 0; ok && i < archive->count; i++) {
        const char *name = archive->names[i];
        const void *spelt = table_get(&spellings, file_safe(&other->arena, name));
        const struct edge *guesses[] = {
            *name && spelt != graph ? spelt : NULL,
            port_numbered(name, "input_", graph->inputs, graph->input_count),
            port_numbered(name, "output_", graph->outputs, graph->output_count),
            !*name && archive->count == 1 && graph->output_count == 1 ? graph->outputs[0] : NULL,
        };
        for (size_t j = 0; j < COUNT_OF(guesses) && !other->used[i]; j++)
            pair(other, guesses[j], i);
    }
    table_free(&spellings);
    return (ok && !other->arena.failed) || error_no_memory(error);
}

/* An input that an earlier `diff` took is not the user's. */
static bool take_input(struct other *other, const struct edge *edge, struct text *taken,
                       struct text *notes, struct error *error)
{
    struct debugger *debugger = other->debugger;
    const struct input *input = &debugger->runtime->inputs.items[edge->index];
    bool given =
        input->source ? !text_starts_with(input->source, RECORDED) : input->filling != FILL_LEGAL;
    struct value *recorded = other_saved_value(other, edge, 0, error);
    struct value *ours = recorded && given ? debugger_value(debugger, edge, error) : NULL;
    bool ok = ours != NULL;
    if (recorded && !given) {
        ok = debugger_give_input(debugger, edge, recorded,
                                 label_printf(RECORDED "%s", other->name).text, notes, error);
        text_printf(taken, "%s%s", taken->length ? ", " : "", edge->name);
    } else if (ours &&
               !compare_across(recorded, ours, tolerance_for(recorded->dtype), false).agrees) {
        text_printf(notes, "the input \"%s\" is not the one that %s was recorded with\n",
                    edge->name, other->name);
    }
    value_release(recorded);
    value_release(ours);
    return ok;
}

bool other_take_inputs(struct other *other, struct text *notes, struct error *error)
{
    const struct graph *graph = other->debugger->runtime->model->graph;
    struct text taken = { 0 };
    bool ok = true;
    for (int i = 0; ok && i < graph->input_count; i++)
        ok = !other->names[graph->inputs[i]->id] ||
             take_input(other, graph->inputs[i], &taken, notes, error);
    if (ok && taken.length)
        text_printf(notes, "using the inputs recorded in %s: %.120s%s\n", other->name,
                    text_string(&taken), taken.length > 120 ? "..." : "");
    text_free(&taken);
    return ok;
}

/* The innermost module has the first claim to a tensor, after the user's map. */
static bool pair_modules(struct other *other, size_t index, struct error *error)
{
    struct runtime *runtime = other->debugger->runtime;
    size_t count;
    const struct module_call *calls =
        modules_pair(runtime, other->archive, index, &count, &other->arena, error);
    if (!calls)
        return false;
    other->modules =
        ARENA_NEW(&other->arena, const struct module_call *, runtime->model->edges.count);
    if (!other->modules)
        return error_no_memory(error);
    other->used[index] = true;
    for (const struct module_call *call = calls; call < calls + count; call++) {
        const struct edge *edge = other->used[call->member] ? NULL : call->edge;
        for (size_t i = 0; other->used[call->member] && i < runtime->model->edges.count; i++)
            if (other->names[i] && other->members[i] == call->member)
                edge = runtime->model->edges.items[i];
        pair(other, edge, call->member);
        other->used[call->member] |= edge || call->folded;
        if (edge && !other->modules[edge->id] &&
            (edge->is_output || other->members[edge->id] == call->member))
            other->modules[edge->id] = call;
    }
    return true;
}

static bool is_fed(const struct runtime *runtime)
{
    for (int i = 0; i < runtime->model->graph->input_count; i++)
        if (runtime->inputs.items[i].feed)
            return true;
    return false;
}

/* Several sets are one for each sample with `by_sample`, or else for each pass if there are feeds.
 */
static bool open_sets(struct other *other, bool by_sample, struct text *notes, struct error *error)
{
    struct debugger *debugger = other->debugger;
    if (!(other->sets = sets_open(other->name, &debugger->pool, error)))
        return false;
    int64_t count = other->sets->count;
    if (by_sample && count != debugger->samples->count)
        return error_fail(error, ERROR_USAGE, "%s holds %s of tensors for %s", other->name,
                          label_plural(count, "set").text,
                          label_plural(debugger->samples->count, "sample").text);
    if (!by_sample && is_fed(debugger->runtime))
        other->passes = count;
    else if (!by_sample && count > 1)
        text_printf(notes,
                    "only the first of the %" PRId64 " sets in %s is compared; with feeds there is "
                    "one for each pass, and with --all for each sample\n",
                    count, other->name);
    return (other->archive = sets_get(other->sets, 0, &other->arena, error)) != NULL;
}

bool other_open_saved(struct other *other, const struct name_map *map, bool by_sample,
                      struct text *notes, struct error *error)
{
    struct arena *arena = &other->arena;
    if (by_sample || sets_are_listed(other->name)
            ? !open_sets(other, by_sample, notes, error)
            : !(other->archive = archive_open(other->name, arena, error)))
        return false;
    const char *path = other->sets && other->sets->entries ? other->sets->entries[0] : other->name;
    other->members = ARENA_NEW(arena, size_t, other->debugger->runtime->model->edges.count);
    other->used = ARENA_NEW(arena, bool, other->archive->count);
    if (arena->failed)
        return error_no_memory(error);
    for (size_t i = 0; i < map->count; i++)
        if (!pair_mapped(other, &map->pairs[i], error))
            return false;
    if (!pair_members(other, path, error) || !other_take_inputs(other, notes, error))
        return false;
    for (size_t i = 0; i < other->archive->count; i++)
        if (strcmp(other->archive->names[i], MODULE_INDEX) == 0)
            return pair_modules(other, i, error);
    return true;
}
