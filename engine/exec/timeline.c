#include "engine/exec/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "engine/model/select.h"

static bool mark_excepted(bool *excepted, const struct model *model, const char *word,
                          struct error *error)
{
    if (!select_is_pattern(word)) {
        const struct node *node = select_node(model, word, error);
        if (node)
            excepted[node->id] = true;
        return node != NULL;
    }
    bool any = false;
    for (size_t i = 0; i < model->nodes.count; i++)
        if (select_matches_node(word, model->nodes.items[i]))
            any = excepted[i] = true;
    return any || error_fail(error, ERROR_USAGE, "no node matches \"%s\"", word);
}

bool run_mode_init(struct run_mode *run_mode, const struct model *model,
                   const struct device *device, enum dtype precision, const char *except,
                   struct error *error)
{
    *run_mode = (struct run_mode){ .device = device, .precision = precision };
    if (!except)
        return true;
    char *words = strdup(except);
    run_mode->except = strdup(except);
    run_mode->excepted = calloc(model->nodes.count + 1, sizeof *run_mode->excepted);
    bool ok = (words && run_mode->except && run_mode->excepted) || error_no_memory(error);
    for (char *rest = words; ok && rest;)
        ok = mark_excepted(run_mode->excepted, model, strsep(&rest, "\n"), error);
    for (size_t i = 0; ok && i < model->nodes.count; i++) {
        const struct node *owner = model->nodes.items[i]->graph->owner;
        run_mode->excepted[i] |= owner && run_mode->excepted[owner->id];
    }
    free(words);
    if (!ok)
        run_mode_destroy(run_mode);
    return ok;
}

void run_mode_destroy(struct run_mode *run_mode)
{
    free(run_mode->except);
    free(run_mode->excepted);
    *run_mode = (struct run_mode){ 0 };
}

void position_at(struct position *position, const struct graph_run *graph_run, int schedule_index)
{
    position->length = 2 * graph_run->graph->depth + 2;
    int64_t *at = position->path + position->length;
    *--at = schedule_index;
    for (; graph_run->parent; graph_run = graph_run->parent) {
        *--at = graph_run->iteration;
        *--at = graph_run->graph->owner->schedule_index;
    }
    *--at = graph_run->iteration;
}

int position_compare(const struct position *a, const struct position *b)
{
    for (int i = 0; i < a->length && i < b->length; i++)
        if (a->path[i] != b->path[i])
            return a->path[i] < b->path[i] ? -1 : 1;
    return a->length - b->length;
}

bool timeline_change(struct timeline *timeline, const struct position *from,
                     struct run_mode *run_mode)
{
    size_t count = timeline->changes.count;
    if (!array_reserve(&timeline->changes.items, &timeline->changes.capacity, count + 1,
                       sizeof(struct change))) {
        run_mode_destroy(run_mode);
        return false;
    }
    struct change *changes = timeline->changes.items;
    while (count && position_compare(&changes[count - 1].from, from) >= 0)
        run_mode_destroy(&changes[--count].run_mode);
    changes[count] = (struct change){ *from, *run_mode };
    timeline->changes.count = count + 1;
    return true;
}

const char *timeline_replace_lost(struct timeline *timeline)
{
    const char *lost = NULL;
    for (size_t i = 0; i < timeline->changes.count; i++) {
        struct run_mode *run_mode = &timeline->changes.items[i].run_mode;
        if (run_mode->device != device_at_work(run_mode->device))
            lost = device_describe(run_mode->device).loss;
        run_mode->device = device_at_work(run_mode->device);
    }
    return lost;
}

void timeline_restart(struct timeline *timeline)
{
    struct change *changes = timeline->changes.items;
    size_t last = timeline->changes.count - 1;
    for (size_t i = 0; i < last; i++)
        run_mode_destroy(&changes[i].run_mode);
    changes[0].run_mode = changes[last].run_mode;
    timeline->changes.count = 1;
}

void timeline_destroy(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->changes.count; i++)
        run_mode_destroy(&timeline->changes.items[i].run_mode);
    free(timeline->changes.items);
    *timeline = (struct timeline){ 0 };
}

const struct run_mode *timeline_run_mode(const struct timeline *timeline,
                                         const struct graph_run *graph_run, int schedule_index)
{
    const struct change *change = &timeline->changes.items[timeline->changes.count - 1];
    if (graph_run->run_mode)
        return graph_run->run_mode;
    if (timeline->changes.count > 1) {
        struct position here;
        position_at(&here, graph_run, schedule_index);
        while (position_compare(&change->from, &here) > 0)
            change--;
    }
    return &change->run_mode;
}
