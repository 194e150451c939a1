/* Chooses nodes to restore, one after another.
 *
 * Gains do not add up: two nodes may lose the same thing, and one may hide the loss of another. So
 * after each choice the most promising candidates are measured again, beside what was chosen. */
#include <math.h>
#include <stdlib.h>

#include "engine/analysis/precision/sensitivity.h"

enum {
    LEAST_RETRIED = 3,   /* candidates that are measured again for each choice */
    FEW_CANDIDATES = 24, /* up to which all are */
};

/* One node; or one that makes codes with those that read them, since only all of them together are
 * rid of that rounding. */
struct candidate {
    int *nodes;
    int count;
    double cost, promise; /* the second is the cost that went for each new node, when last tried */
};

struct chooser {
    struct model_pair *pair;
    struct restore_search *search;
    int64_t most;
    struct candidate *candidates, **open; /* the second has those that may still be chosen */
    int count, open_count;
    double cost;
};

static void add_group(struct chooser *chooser, int maker)
{
    const struct restore_plan *plan = &chooser->pair->plan;
    const struct quantized_node *node = &plan->nodes[maker];
    const struct edge *codes = node->results[0];
    if (!codes || !plan->quantized.of[codes->id].scale ||
        plan->quantized.of[codes->id].head != codes)
        return;
    int count = 1;
    for (int i = 0; i < plan->count; i++)
        count += restore_plan_reads(plan, &plan->nodes[i], codes);
    int *nodes = ARENA_NEW(&chooser->pair->arena, int, count);
    if (!nodes || count == 1)
        return;
    nodes[0] = maker;
    for (int i = 0, next = 1; i < plan->count; i++)
        if (restore_plan_reads(plan, &plan->nodes[i], codes))
            nodes[next++] = i;
    chooser->candidates[chooser->count++] = (struct candidate){ nodes, count, .promise = INFINITY };
}

static bool find_candidates(struct chooser *chooser)
{
    struct arena *arena = &chooser->pair->arena;
    int count = chooser->pair->plan.count, *indices = ARENA_NEW(arena, int, count);
    chooser->candidates = ARENA_NEW(arena, struct candidate, 2 * count);
    chooser->open = ARENA_NEW(arena, struct candidate *, 2 * count);
    for (int i = 0; !arena->failed && i < count; i++) {
        indices[i] = i;
        chooser->candidates[chooser->count++] =
            (struct candidate){ &indices[i], 1, .promise = INFINITY };
        add_group(chooser, i);
    }
    return !arena->failed;
}

static int new_nodes(const struct chooser *chooser, const struct candidate *candidate)
{
    int count = 0;
    for (int i = 0; i < candidate->count; i++)
        count += !chooser->search->chosen[candidate->nodes[i]];
    return count;
}

static int by_place(const void *a, const void *b)
{
    const struct candidate *x = *(struct candidate *const *)a, *y = *(struct candidate *const *)b;
    return (x > y) - (x < y);
}

static int by_promise(const void *a, const void *b)
{
    const struct candidate *x = *(struct candidate *const *)a, *y = *(struct candidate *const *)b;
    return x->promise != y->promise ? (x->promise < y->promise) - (x->promise > y->promise)
                                    : by_place(a, b);
}

static void list_open(struct chooser *chooser)
{
    chooser->open_count = 0;
    for (int i = 0; i < chooser->count; i++) {
        int count = new_nodes(chooser, &chooser->candidates[i]);
        if (count && count <= chooser->most - chooser->search->count)
            chooser->open[chooser->open_count++] = &chooser->candidates[i];
    }
    qsort((void *)chooser->open, (size_t)chooser->open_count, sizeof *chooser->open, by_promise);
}

static bool measure(struct chooser *chooser, struct candidate **batch, int count,
                    struct error *error)
{
    struct model_pair *pair = chooser->pair;
    struct change_trial *trials = ARENA_NEW(&pair->arena, struct change_trial, count);
    if (!trials)
        return error_no_memory(error);
    qsort((void *)batch, (size_t)count, sizeof *batch, by_place);
    for (int i = 0; i < count; i++)
        trials[i] =
            (struct change_trial){ .nodes = batch[i]->nodes, .node_count = batch[i]->count };
    if (!trials_run(pair, chooser->search->chosen, trials, count, error))
        return false;
    for (int i = 0; i < count; i++) {
        chooser->cost = trials[i].cost_before;
        batch[i]->cost = trials[i].cost;
        batch[i]->promise = (chooser->cost - trials[i].cost) / new_nodes(chooser, batch[i]);
    }
    return true;
}

/* As many as make the whole search about half as long again as its first round. */
static int batch_size(const struct chooser *chooser)
{
    return chooser->count <= FEW_CANDIDATES
               ? chooser->count
               : (int)max_i64(LEAST_RETRIED, chooser->count / 2 / chooser->most);
}

/* The best of the first batch in which any gains, or NULL. */
static bool find_next(struct chooser *chooser, struct candidate **best, struct error *error)
{
    int size = chooser->search->count ? batch_size(chooser) : chooser->open_count;
    *best = NULL;
    for (int at = 0; !*best && at < chooser->open_count; at += size) {
        int count = (int)min_i64(size, chooser->open_count - at);
        if (!measure(chooser, chooser->open + at, count, error))
            return false;
        for (int i = at; i < at + count; i++)
            if (chooser->open[i]->promise > (*best ? (*best)->promise : 0))
                *best = chooser->open[i];
    }
    return true;
}

static void choose(struct chooser *chooser, const struct candidate *candidate)
{
    struct restore_search *search = chooser->search;
    for (int i = 0; i < candidate->count; i++) {
        if (!search->chosen[candidate->nodes[i]])
            search->steps[search->count++] = (struct restore_step){ candidate->nodes[i], NAN };
        search->chosen[candidate->nodes[i]] = true;
    }
    search->steps[search->count - 1].loss = trials_loss(chooser->pair, candidate->cost);
}

bool sensitivity_choose(struct model_pair *pair, int64_t most, struct restore_search *search,
                        struct error *error)
{
    struct chooser chooser = { pair, search, .most = min_i64(most, pair->plan.count) };
    *search = (struct restore_search){
        .steps = ARENA_NEW(&pair->arena, struct restore_step, pair->plan.count),
        .chosen = ARENA_NEW(&pair->arena, bool, pair->plan.count),
    };
    if (!find_candidates(&chooser))
        return error_no_memory(error);
    pair->trials_due = chooser.count + (chooser.most - 1) * batch_size(&chooser);
    while (search->count < chooser.most) {
        struct candidate *best;
        list_open(&chooser);
        if ((search->count && !trials_set_base(pair, search->chosen, error)) ||
            !find_next(&chooser, &best, error))
            return false;
        if (!search->count)
            search->loss_before = trials_loss(pair, chooser.cost);
        if (!best)
            break;
        choose(&chooser, best);
    }
    return true;
}
