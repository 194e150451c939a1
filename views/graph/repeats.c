#include "views/graph/repeats.h"

#include <stdlib.h>

#include "views/graph/modules.h"

enum { LONGEST_PERIOD = 1024, LEAST_SAVED = 4 };

/* Layers from `first` up to `end`, in which each is like the one `period` before it. */
struct stretch {
    int first, end, period;
};

struct search {
    int count;
    const void **kinds;     /* by layer; equal for layers of one name */
    int *crossing;          /* by layer: the results from before it that it or a later one reads */
    bool *has_table;        /* by layer: it reads a constant of several axes, such as a kernel */
    struct stretch *latest; /* by layer: the stretch that was last found around it */
    bool *taken;
    struct repeat *repeats;
    VECTOR(struct stretch) stretches;
};

static bool name_kinds(struct search *search, const struct layer *layers)
{
    struct table first = { 0 };
    bool ok = true;
    for (int i = 0; ok && i < search->count; i++)
        if (!(search->kinds[i] = table_get(&first, layers[i].name)))
            ok = table_put(&first, layers[i].name, search->kinds[i] = &layers[i]);
    table_free(&first);
    return ok;
}

/* `reached` is by node index: 1 more than the last layer that has made or read its results. */
static void survey_layers(struct search *search, const struct facts *facts,
                          const struct node *const *nodes, const struct layer *layers, int *reached)
{
    for (int at = 0; at < search->count; at++) {
        for (int i = layers[at].first; i < layers[at].first + layers[at].count; i++) {
            for (int need = 0; need < nodes[i]->need_count; need++) {
                const struct edge *edge = nodes[i]->needs[need];
                const struct node *source = node_source(nodes[i], need);
                search->has_table[at] |=
                    !facts_edge_varies(facts, edge) && facts->of[edge->id].rank > 1;
                if (!source || !reached[source->index])
                    continue;
                search->crossing[reached[source->index]]++;
                search->crossing[at + 1]--;
                reached[source->index] = at + 1;
            }
            reached[nodes[i]->index] = at + 1;
        }
    }
    for (int at = 1; at < search->count; at++)
        search->crossing[at] += search->crossing[at - 1];
}

/* A stretch of two periods or more holds a multiple of its period in its first, so only those are
 * tried. One of a shorter period that divides this one has been found already. */
static bool find_stretches(struct search *search, int period)
{
    const void **kinds = search->kinds;
    for (int at = 0; at + period < search->count; at += period) {
        struct stretch known = search->latest[at], found = { at, at + period, period };
        if (known.period && period % known.period == 0 && at + period <= known.end)
            continue;
        while (found.end < search->count && kinds[found.end] == kinds[found.end - period])
            found.end++;
        while (found.first > 0 && kinds[found.first - 1] == kinds[found.first - 1 + period])
            found.first--;
        if (found.end - found.first < 2 * period)
            continue;
        for (int i = found.first; i < found.end; i++)
            search->latest[i] = found;
        if (period > 1 && !VECTOR_PUSH(&search->stretches, found))
            return false;
    }
    return true;
}

static int layers_saved(const struct stretch *stretch)
{
    return ((stretch->end - stretch->first) / stretch->period - 1) * stretch->period;
}

static int most_saving_first(const void *a, const void *b)
{
    const struct stretch *x = a, *y = b;
    return layers_saved(x) != layers_saved(y) ? layers_saved(y) - layers_saved(x)
           : x->period != y->period           ? x->period - y->period
                                              : x->first - y->first;
}

/* A block should start where few results cross, and then at a convolution or a product. */
static int badness_of_start(const struct search *search, int at)
{
    return 2 * search->crossing[at] + !search->has_table[at];
}

static void take_stretch(struct search *search, struct stretch stretch)
{
    int period = stretch.period, times = (stretch.end - stretch.first) / period,
        best = stretch.first;
    if (layers_saved(&stretch) < LEAST_SAVED)
        return;
    for (int first = best + 1; first + times * period <= stretch.end; first++)
        if (badness_of_start(search, first + period) < badness_of_start(search, best + period))
            best = first;
    search->repeats[best] = (struct repeat){ period, times };
    for (int i = best; i < best + times * period; i++)
        search->taken[i] = true;
}

static void take_free_parts(struct search *search, struct stretch stretch)
{
    for (int first = stretch.first, end; first < stretch.end; first = end + 1) {
        for (end = first; end < stretch.end && !search->taken[end];)
            end++;
        take_stretch(search, (struct stretch){ first, end, stretch.period });
    }
}

const struct repeat *repeats_find(const struct facts *facts, const struct node *const *nodes,
                                  const struct layer *layers, int count, struct arena *arena)
{
    struct search search = { .count = count,
                             .kinds = ARENA_NEW(arena, const void *, count),
                             .crossing = ARENA_NEW(arena, int, count + 1),
                             .has_table = ARENA_NEW(arena, bool, count),
                             .latest = ARENA_NEW(arena, struct stretch, count),
                             .taken = ARENA_NEW(arena, bool, count),
                             .repeats = ARENA_NEW(arena, struct repeat, count) };
    int *reached = ARENA_NEW(arena, int, count ? nodes[0]->graph->node_count : 0);
    bool ok = !arena->failed && name_kinds(&search, layers);
    if (ok)
        survey_layers(&search, facts, nodes, layers, reached);
    for (int period = 1; ok && period <= LONGEST_PERIOD && 2 * period <= count; period++)
        ok = find_stretches(&search, period);
    if (search.stretches.count)
        qsort(search.stretches.items, search.stretches.count, sizeof(struct stretch),
              most_saving_first);
    for (size_t i = 0; ok && i < search.stretches.count; i++)
        take_free_parts(&search, search.stretches.items[i]);
    free(search.stretches.items);
    return ok ? search.repeats : NULL;
}
