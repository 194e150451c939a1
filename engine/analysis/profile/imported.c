#include "engine/analysis/profile/imported.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { THREAD_SLOTS = 61 };

struct sample {
    size_t run;
    double host, gpu;
    struct sample *next;
};

/* One name among the nodes inside one owner, on either side. */
struct slot {
    struct imported_row row;
    size_t number; /* by which the slots inside it are found; 0 stands for the model's graph */
    struct sample *samples;
    const struct slot *owner;
    const struct imported_row *result;
};

struct joiner {
    struct arena *arena;
    struct table by_key;
    VECTOR(struct slot *) slots;
    struct text key;
};

/* Leaves the slot's key in the joiner. NULL where there is no such slot yet. */
static struct slot *look_up(struct joiner *joiner, const struct slot *owner, const char *name)
{
    text_truncate(&joiner->key, 0);
    text_printf(&joiner->key, "%zu/%s", owner ? owner->number : 0, name);
    return table_get(&joiner->by_key, text_string(&joiner->key));
}

/* NULL means no memory. */
static struct slot *find_slot(struct joiner *joiner, const struct slot *owner, const char *name,
                              bool *is_new)
{
    struct slot *slot = look_up(joiner, owner, name);
    if (joiner->key.failed)
        return NULL;
    *is_new = !slot;
    if (slot)
        return slot;
    const char *key = arena_string(joiner->arena, joiner->key.bytes, joiner->key.length);
    slot = ARENA_NEW(joiner->arena, struct slot, 1);
    if (!key || !slot || !table_put(&joiner->by_key, key, slot) ||
        !VECTOR_PUSH(&joiner->slots, slot))
        return NULL;
    slot->number = joiner->slots.count;
    slot->owner = owner;
    return slot;
}

/* It inlines functions, and numbers the other nodes as in the file, once Constants have become
 * weights. "" for a name that cannot be foretold. */
static const char *other_name(struct arena *arena, const struct node *node, int position)
{
    const struct node *owner = node->graph->owner;
    if (owner && owner->is_call)
        return *node->name ? arena_printf(arena, "_inlfunc_%s_%s", owner->op, node->name) : "";
    return *node->name ? node->name : arena_printf(arena, "%s_%d", node->op, position);
}

static bool add_ours(struct joiner *joiner, const struct program *program,
                     const struct profile *ours)
{
    const struct model *model = program->model;
    struct slot **inside = ARENA_NEW(joiner->arena, struct slot *, model->nodes.count);
    int *positions = ARENA_NEW(joiner->arena, int, model->nodes.count);
    if (!inside || !positions)
        return false;
    for (size_t i = 0; i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i];
        for (int j = 0, position = 0; j < graph->node_count; j++) {
            positions[graph->nodes[j].id] = position;
            position += !program_has(program, &graph->nodes[j], TRAIT_CONSTANT);
        }
    }
    for (size_t i = 0; i < ours->row_count; i++) {
        const struct node *node = ours->rows[i].node, *owner = node->graph->owner;
        struct slot *around = owner ? inside[owner->id] : NULL;
        const char *name = other_name(joiner->arena, node, positions[node->id]);
        bool is_new;
        struct slot *slot = name ? find_slot(joiner, around, name, &is_new) : NULL;
        if (!slot)
            return false;
        slot->row.node = is_new && *name ? node : NULL;
        inside[node->id] = node->is_call ? around : slot;
    }
    return true;
}

/* Where an event has been put. */
struct placing {
    const struct ort_event *event;
    const struct placing *parent;
    struct slot *slot;
};

static bool is_inside(const struct ort_event *inner, const struct ort_event *outer)
{
    return inner->thread == outer->thread && inner->run == outer->run &&
           inner->start >= outer->start && inner->start + inner->duration > outer->start &&
           inner->start <= outer->start + outer->duration;
}

static bool add_sample(struct joiner *joiner, struct slot *slot, const struct ort_event *event)
{
    if (!slot->samples || slot->samples->run != event->run) {
        struct sample fresh = { .run = event->run, .next = slot->samples };
        if (!(slot->samples = arena_copy(joiner->arena, &fresh, 1, sizeof fresh)))
            return false;
    }
    slot->samples->host += event->duration / 1e3;
    slot->samples->gpu += event->gpu / 1e3;
    slot->row.op = event->op;
    slot->row.provider = event->provider;
    slot->row.reads_float32 = event->reads_float32;
    return true;
}

/* From the last event to the first, since a node ends after those inside it. */
static bool add_other(struct joiner *joiner, const struct ort_profile *other, size_t first_run)
{
    struct placing *placings = ARENA_NEW(joiner->arena, struct placing, other->events.count);
    const struct placing *latest[THREAD_SLOTS] = { 0 };
    for (size_t i = other->events.count; placings && i--;) {
        const struct ort_event *event = &other->events.items[i];
        if (event->run < first_run || event->run == other->runs.count)
            continue;
        const struct placing *parent = latest[event->thread % THREAD_SLOTS];
        while (parent && !is_inside(event, parent->event))
            parent = parent->parent;
        const struct slot *owner = parent ? parent->slot : NULL;
        bool is_literal =
            !look_up(joiner, owner, event->name) && look_up(joiner, owner, event->literal_name);
        const char *name = is_literal ? event->literal_name : event->name;
        struct slot *slot = find_slot(joiner, owner, name, &(bool){ false });
        if (!slot || !add_sample(joiner, slot, event))
            return false;
        slot->row.name = name;
        slot->row.order = i;
        if (parent)
            parent->slot->samples->host -= event->duration / 1e3;
        placings[i] = (struct placing){ event, parent, slot };
        latest[event->thread % THREAD_SLOTS] = &placings[i];
    }
    return placings != NULL;
}

static double median_of(const struct slot *slot, bool gpu, double *times)
{
    size_t count = 0;
    for (const struct sample *sample = slot->samples; sample; sample = sample->next)
        times[count++] = gpu ? sample->gpu : sample->host;
    return fmax(0, profile_median(times, count));
}

/* These return before the work is done. */
static bool runs_on_gpu(const char *provider)
{
    static const char *const names[] = {
        "CUDA", "Tensorrt", "NvTensorRT", "ROCM", "MIGraphX", "Dml"
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(provider, names[i]))
            return true;
    return false;
}

bool imported_join(const struct ort_profile *other, const struct program *program,
                   const struct profile *ours, struct arena *arena, struct imported *imported,
                   struct error *error)
{
    struct joiner joiner = { .arena = arena };
    size_t first_run = other->runs.count > 1, runs = other->runs.count - first_run;
    *imported = (struct imported){ .runs = runs, .has_gpu = other->has_gpu };
    double *times = arena_copy(arena, other->runs.items + first_run, runs, sizeof *times);
    bool ok = times && add_ours(&joiner, program, ours) && add_other(&joiner, other, first_run) &&
              (imported->rows = ARENA_NEW(arena, struct imported_row, joiner.slots.count));
    if (ok)
        imported->total_millis = profile_median(times, runs) / 1e3;
    for (size_t i = 0; ok && i < joiner.slots.count; i++) {
        struct slot *slot = joiner.slots.items[i];
        if (!slot->samples)
            continue;
        slot->row.millis = median_of(slot, false, times);
        slot->row.gpu_millis = median_of(slot, true, times);
        slot->row.owner = slot->owner ? slot->owner->result : NULL;
        slot->result = &imported->rows[imported->row_count];
        imported->rows[imported->row_count++] = slot->row;
        imported->launches_only |= !other->has_gpu && runs_on_gpu(slot->row.provider);
    }
    table_free(&joiner.by_key);
    free(joiner.slots.items);
    text_free(&joiner.key);
    return ok || error_no_memory(error);
}
