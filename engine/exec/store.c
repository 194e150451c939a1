#include "engine/exec/store.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/random.h"

/* More history would cost more in page faults and cold caches than computing it again does. */
#define MOST_HISTORY ((size_t)128 << 20)

static size_t weight_of(const struct entry *entry)
{
    const struct value *value = entry->value;
    return sizeof *value +
           (value->kind == VALUE_TENSOR ? value_bytes(value) : value->buffer->capacity);
}

static void list_add(struct entry_list *list, struct entry *entry)
{
    entry->older = list->newest;
    entry->newer = NULL;
    *(list->newest ? &list->newest->newer : &list->oldest) = entry;
    list->newest = entry;
    list->bytes += weight_of(entry);
}

static void list_remove(struct entry_list *list, struct entry *entry)
{
    *(entry->older ? &entry->older->newer : &list->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &list->newest) = entry->older;
    list->bytes -= weight_of(entry);
}

static bool is_listed(const struct entry *entry)
{
    return entry->value && !entry->pins;
}

static void entry_drop(struct entry_list *list, struct entry *entry)
{
    if (is_listed(entry))
        list_remove(list, entry);
    values_release(&entry->value, 1);
}

static bool drop_oldest(struct entry_list *list)
{
    if (!list->oldest)
        return false;
    entry_drop(list, list->oldest);
    return true;
}

bool store_drop_history(struct store *store)
{
    return drop_oldest(&store->history);
}

bool store_drop_weight(struct store *store)
{
    return drop_oldest(&store->loaded);
}

bool store_init(struct store *store, const struct model *model, struct pool *pool)
{
    *store = (struct store){ .model = model, .pool = pool };
    store->weights = calloc(model->edges.count + 1, sizeof *store->weights);
    return store->weights != NULL;
}

void store_destroy(struct store *store)
{
    while (store_drop_weight(store))
        continue;
    for (size_t i = 0; i < store->overrides.count; i++)
        value_release(store->overrides.items[i].value);
    free(store->overrides.items);
    free(store->weights);
    *store = (struct store){ 0 };
}

struct value *store_weight(struct store *store, const struct edge *edge, struct error *error)
{
    struct entry *entry = &store->weights[edge->id];
    if (entry->value)
        list_remove(&store->loaded, entry);
    else
        entry->value = stored_load(edge->weight, store->pool, error);
    if (!entry->value) {
        error_prefix(error, "the weight \"%s\": ", edge->name);
        return NULL;
    }
    entry->value->buffer->is_weight = true;
    list_add(&store->loaded, entry);
    return value_retain(entry->value);
}

struct value *store_kept(struct store *store, const struct edge *edge)
{
    struct entry *entry = &store->weights[edge->id];
    if (entry->value) {
        list_remove(&store->loaded, entry);
        list_add(&store->loaded, entry);
    }
    return value_retain(entry->value);
}

void store_keep(struct store *store, const struct edge *edge, const struct value *value)
{
    struct entry *entry = &store->weights[edge->id];
    entry_drop(&store->loaded, entry);
    if (!(entry->value = value_retain(value)))
        return;
    value->buffer->is_weight = true;
    list_add(&store->loaded, entry);
}

bool store_is_ever_set(const struct store *store, const struct edge *edge)
{
    for (size_t i = 0; i < store->overrides.count; i++)
        if (store->overrides.items[i].edge == edge)
            return true;
    return false;
}

static size_t value_slots(const struct graph *graph)
{
    const struct node *owner = graph->owner;
    return owner ? (size_t)(owner->input_count + graph->input_count + owner->output_count + 1)
                 : (size_t)graph->input_count;
}

struct graph_run *graph_run_new(struct store *store, const struct graph *graph,
                                struct graph_run *parent, int64_t iteration)
{
    size_t entries = (size_t)graph->edge_count * sizeof(struct entry);
    struct graph_run *graph_run =
        calloc(1, sizeof *graph_run + entries + value_slots(graph) * sizeof(struct value *));
    if (!graph_run)
        return NULL;
    graph_run->references = 1;
    graph_run->store = store;
    graph_run->graph = graph;
    graph_run->iteration = iteration;
    graph_run->operands = (struct value **)((char *)graph_run->entries + entries);
    graph_run->arguments = graph_run->operands;
    if (parent) {
        graph_run->parent = graph_run_retain(parent);
        graph_run->forgetful = parent->forgetful;
        graph_run->run_mode = parent->run_mode;
        graph_run->seed = random_mix(parent->seed, (uint64_t)iteration);
        graph_run->arguments = graph_run->operands + graph->owner->input_count;
        graph_run->state = graph_run->arguments + graph->input_count;
    }
    return graph_run;
}

struct graph_run *graph_run_retain(struct graph_run *graph_run)
{
    if (graph_run)
        graph_run->references++;
    return graph_run;
}

void graph_run_release(struct graph_run *graph_run)
{
    while (graph_run && --graph_run->references == 0) {
        struct graph_run *parent = graph_run->parent;
        for (int i = 0; i < graph_run->graph->edge_count; i++)
            entry_drop(&graph_run->store->history, &graph_run->entries[i]);
        values_release(graph_run->operands, value_slots(graph_run->graph));
        free(graph_run);
        graph_run = parent;
    }
}

struct graph_run *graph_run_of(struct graph_run *graph_run, const struct graph *graph)
{
    while (graph_run && graph_run->graph != graph)
        graph_run = graph_run->parent;
    return graph_run;
}

const struct graph_run *graph_run_loop(const struct graph_run *graph_run)
{
    for (; graph_run && graph_run->parent; graph_run = graph_run->parent)
        if (!graph_run->graph->owner->is_call && strcmp(graph_run->graph->attribute, "body") == 0)
            return graph_run;
    return NULL;
}

static int64_t pass_of(const struct graph_run *graph_run)
{
    while (graph_run && graph_run->parent)
        graph_run = graph_run->parent;
    return graph_run ? graph_run->iteration : 0;
}

static bool holds_in_pass(const struct override *override, int64_t pass)
{
    return override->once ? pass == override->pass : pass >= override->pass;
}

struct value *graph_run_override(const struct graph_run *graph_run, const struct edge *edge)
{
    const struct store *store = graph_run->store;
    for (size_t i = store->overrides.count; i-- > 0;) {
        const struct override *override = &store->overrides.items[i];
        bool holds = override->edge == edge && holds_in_pass(override, pass_of(graph_run));
        for (const struct graph_run *at = graph_run; holds && at->parent; at = at->parent) {
            int64_t wanted = override->iterations[at->graph->depth];
            holds = wanted == EVERY_ITERATION || wanted == at->iteration;
        }
        if (holds)
            return override->value;
    }
    return NULL;
}

bool graph_run_is_set(const void *graph_run, const struct edge *edge)
{
    return graph_run_override(graph_run, edge) != NULL;
}

struct value *graph_run_find(struct graph_run *graph_run, const struct edge *edge)
{
    struct value *value = graph_run_override(graph_run, edge);
    struct entry *entry = &graph_run->entries[edge->slot];
    if (!value && is_listed(entry)) {
        list_remove(&graph_run->store->history, entry);
        list_add(&graph_run->store->history, entry);
    }
    return value ? value : entry->value;
}

/* For an entry that has just lost its last pin, or gained a value without one. */
static void let_go(struct graph_run *graph_run, struct entry *entry)
{
    struct entry_list *history = &graph_run->store->history;
    if (graph_run->forgetful) {
        values_release(&entry->value, 1);
        return;
    }
    list_add(history, entry);
    while (history->bytes > MOST_HISTORY && history->oldest != entry)
        drop_oldest(history);
}

void graph_run_put(struct graph_run *graph_run, const struct edge *edge, struct value *value)
{
    struct entry *entry = &graph_run->entries[edge->slot];
    entry_drop(&graph_run->store->history, entry);
    entry->value = value;
    if (is_listed(entry))
        let_go(graph_run, entry);
}

void graph_run_pin(struct graph_run *graph_run, int slot)
{
    struct entry *entry = &graph_run->entries[slot];
    if (is_listed(entry))
        list_remove(&graph_run->store->history, entry);
    entry->pins++;
}

void graph_run_unpin(struct graph_run *graph_run, int slot)
{
    struct entry *entry = &graph_run->entries[slot];
    entry->pins--;
    if (is_listed(entry))
        let_go(graph_run, entry);
}

/* Whether nothing is left of the older one. Where the two only overlap, the newer wins there. */
static bool replaces(const struct override *newer, const struct override *older)
{
    return holds_in_pass(newer, older->pass) && (older->once || !newer->once) &&
           memcmp(older->iterations, newer->iterations, sizeof newer->iterations) == 0;
}

static bool add_override(struct store *store, struct graph_run *graph_run, const struct edge *edge,
                         const struct value *value, bool once)
{
    struct override added = {
        .edge = edge, .value = (struct value *)value, .pass = pass_of(graph_run), .once = once
    };
    for (const struct graph *graph = edge->graph; graph->owner; graph = graph->owner->graph) {
        const struct graph_run *running = edge->weight ? NULL : graph_run_of(graph_run, graph);
        added.iterations[graph->depth] = running ? running->iteration : EVERY_ITERATION;
    }
    if (value && !VECTOR_PUSH(&store->overrides, added))
        return false;
    value_retain(value);

    size_t kept = 0;
    for (size_t i = 0; i < store->overrides.count; i++) {
        struct override *override = &store->overrides.items[i];
        bool replaced = i + 1 < store->overrides.count && replaces(&added, override);
        if (override->edge == edge && (!value || replaced))
            value_release(override->value);
        else
            store->overrides.items[kept++] = *override;
    }
    store->override_revision += value || kept != store->overrides.count;
    store->overrides.count = kept;
    return true;
}

bool store_override(struct store *store, struct graph_run *graph_run, const struct edge *edge,
                    const struct value *value)
{
    return add_override(store, graph_run, edge, value, false);
}

bool store_override_once(struct store *store, struct graph_run *graph_run, const struct edge *edge,
                         const struct value *value)
{
    return add_override(store, graph_run, edge, value, true);
}
