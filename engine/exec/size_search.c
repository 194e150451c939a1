/* Looks for sizes of made-up inputs that every node's shape rule accepts. Nothing is run.
 *
 * A trial's score is how far it gets before a rule fails. Each round tries other sizes for one axis
 * at a time, and keeps the change that gets furthest. */
#include <ctype.h>
#include <stdlib.h>

#include "engine/exec/axis_sizes.h"

enum {
    BUDGET = 400000, /* nodes and inputs, summed over all trials */
    LEAST_TRIALS = 16,
    MOST_NAMED = 8, /* sizes taken from a failure's message */
    LARGEST_SIZE = 1 << 20,
    MOST_ELEMENTS = 1 << 24, /* of one input */
};

#define ACCEPTED INT64_MAX

static const int64_t common_sizes[] = { 1,   2,   3,   4,   8,   32,  64,   80,   96,   128,
                                        256, 320, 384, 512, 640, 768, 1024, 4096, 16000 };

struct outcome {
    int64_t score; /* the nodes before the first that fails, or ACCEPTED */

    /* A rule's message states the sizes that it needs, so those are tried first. */
    int64_t named[MOST_NAMED];
    size_t named_count;
};

struct search {
    const struct inputs *inputs;
    struct axis_sizes *sizes;
    struct arena arena;
    struct value *shapes, **values; /* by input index, as `struct assumptions` takes them */
    struct facts *inherent;         /* with the guessed axes left open; NULL in the first trial */
    int64_t *usual, *before, *best; /* the sizes of all axes */
    int64_t trials_left;
    struct error error;
};

static void copy_sizes(const struct search *search, int64_t *copy)
{
    for (size_t i = 0; i < search->sizes->axes.count; i++)
        copy[i] = search->sizes->axes.items[i].size;
}

static void restore_sizes(const struct search *search, const int64_t *copy)
{
    for (size_t i = 0; i < search->sizes->axes.count; i++)
        search->sizes->axes.items[i].size = copy[i];
}

/* The first failure that other sizes might mend. `*passed` counts the nodes before it. */
static const struct problem *first_problem(const struct search *search, const struct facts *facts,
                                           const struct graph *graph, int64_t *passed)
{
    for (int i = 0; i < graph->node_count; i++, ++*passed) {
        const struct node *node = graph->schedule[i];
        const struct problem *problem = NULL;
        for (int j = 0; j < node->subgraph_count && !problem; j++)
            problem = first_problem(search, facts, node->subgraphs[j], passed);
        if (problem)
            return problem;
        problem = facts->problems[node->id];
        if (problem && (problem->kind == ERROR_SHAPE || problem->kind == ERROR_INDEX) &&
            !(search->inherent && search->inherent->problems[node->id]))
            return problem;
    }
    return NULL;
}

static void read_named_sizes(const char *message, struct outcome *outcome)
{
    for (const char *at = message; *at && outcome->named_count < MOST_NAMED;) {
        char *end = (char *)at + 1;
        int64_t size = isdigit((unsigned char)*at) ? strtoll(at, &end, 10) : 0;
        if (size > 1 && size <= LARGEST_SIZE)
            outcome->named[outcome->named_count++] = size;
        at = end;
    }
}

/* False where an input would be too large to be worth making up. */
static bool assume_shapes(struct search *search)
{
    const struct graph *graph = search->inputs->model->graph;
    bool small = true;
    for (int i = 0; i < graph->input_count; i++) {
        struct value *shaped = &search->shapes[i];
        if (search->values[i] != shaped)
            continue;
        axis_sizes_shape(search->inputs, graph->inputs[i], &shaped->shape);
        double count = 1;
        for (int axis = 0; axis < shaped->shape.rank; axis++)
            count *= (double)shaped->shape.dims[axis];
        small &= count <= MOST_ELEMENTS;
    }
    return small;
}

static struct facts *infer(struct search *search, struct value *const *values)
{
    const struct inputs *inputs = search->inputs;
    struct assumptions assumptions = { inputs->axes.items, inputs->axes.count, values, true };
    search->trials_left--;
    return facts_infer(inputs->program, &assumptions, &search->error);
}

static struct outcome judge(struct search *search)
{
    struct outcome outcome = { 0 };
    struct facts *facts = infer(search, search->values);
    const struct problem *problem =
        facts ? first_problem(search, facts, search->inputs->model->graph, &outcome.score) : NULL;
    if (problem)
        read_named_sizes(problem->message, &outcome);
    else if (facts)
        outcome.score = ACCEPTED;
    facts_release(facts);
    return outcome;
}

static bool goes_on(const struct search *search, const struct outcome *best)
{
    return best->score != ACCEPTED && search->trials_left > 0 && !search->error.kind;
}

/* With `together`, all open axes of its size change with it, as a picture's height and width must.
 */
static void try_size(struct search *search, size_t index, int64_t size, bool together,
                     struct outcome *best)
{
    struct named_axis *axes = search->sizes->axes.items;
    int changed = 0;
    for (size_t i = 0; i < search->sizes->axes.count && size != search->before[index]; i++) {
        if (i != index && !(together && axes[i].open && search->before[i] == search->before[index]))
            continue;
        if (i < index)
            return; /* an earlier axis has tried this */
        axes[i].size = size;
        changed++;
    }
    struct outcome outcome = { 0 };
    if (changed > together && assume_shapes(search))
        outcome = judge(search);
    if (outcome.score > best->score) {
        *best = outcome;
        copy_sizes(search, search->best);
    }
    restore_sizes(search, search->before);
}

static void try_sizes(struct search *search, const int64_t *sizes, size_t count,
                      struct outcome *best)
{
    for (size_t i = 0; i < count; i++)
        for (int together = 0; together < 2; together++)
            for (size_t axis = search->sizes->axes.count; axis-- > 0 && goes_on(search, best);)
                if (search->sizes->axes.items[axis].open)
                    try_size(search, axis, sizes[i], together, best);
}

/* One node may need two axes changed, and name the second size only once it has the first. */
static void try_pairs(struct search *search, const struct outcome *last, struct outcome *best)
{
    struct named_axis *axes = search->sizes->axes.items;
    for (size_t i = 0; i < last->named_count; i++) {
        for (size_t axis = 0; axis < search->sizes->axes.count && goes_on(search, best); axis++) {
            int64_t own = axes[axis].size;
            if (!axes[axis].open)
                continue;
            search->before[axis] = axes[axis].size = last->named[i];
            struct outcome first = assume_shapes(search) ? judge(search) : (struct outcome){ 0 };
            if (first.score == last->score)
                try_sizes(search, first.named, first.named_count, best);
            search->before[axis] = axes[axis].size = own;
        }
    }
}

/* Takes back the changes that the accepted sizes can do without. */
static void prefer_usual(struct search *search)
{
    struct named_axis *axes = search->sizes->axes.items;
    for (size_t i = 0; i < search->sizes->axes.count && search->trials_left > 0; i++) {
        int64_t found = axes[i].size;
        axes[i].size = search->usual[i];
        if (found != axes[i].size && !(assume_shapes(search) && judge(search).score == ACCEPTED))
            axes[i].size = found;
    }
}

static void improve(struct search *search)
{
    struct outcome best = judge(search), last = { .score = -1 };
    copy_sizes(search, search->usual);
    copy_sizes(search, search->best);
    while (best.score > last.score && goes_on(search, &best)) {
        last = best;
        copy_sizes(search, search->before);
        try_sizes(search, last.named, last.named_count, &best);
        try_sizes(search, common_sizes, COUNT_OF(common_sizes), &best);
        if (best.score == last.score)
            try_pairs(search, &last, &best);
        restore_sizes(search, search->best);
    }
    if (best.score == ACCEPTED)
        prefer_usual(search);
    else
        restore_sizes(search, search->usual);
}

/* A single flag or rate may choose a branch, so the rules are given its value too. */
static struct value *stand_in(struct search *search, const struct edge *edge)
{
    struct value *shaped = &search->shapes[edge->index];
    const struct fact *declared = edge->declared;
    struct shape shape;
    int64_t number;
    if (!declared || !declared->dtype || declared->kind != VALUE_TENSOR)
        return NULL;
    shaped->dtype = declared->dtype;
    if (!dtype_in(declared->dtype, TYPES_INTEGER | TYPE(BOOL)) || !fact_shape(declared, &shape) ||
        !dim_is(fact_count(&search->arena, declared), 1) ||
        !made_up_constant(search->inputs, edge, &number))
        return shaped;
    struct value *single =
        tensor_new(search->inputs->pool, declared->dtype, &shape, &search->error);
    if (single)
        convert(single->dtype, single->data, DTYPE_I64, &number, 1);
    return value_lend(&search->arena, single, &search->error);
}

bool axis_sizes_search(const struct inputs *inputs)
{
    const struct graph *graph = inputs->model->graph;
    struct search search = { .inputs = inputs, .sizes = inputs->sizes };
    size_t axes = search.sizes->axes.count;
    search.trials_left = max_i64(
        BUDGET / ((int64_t)inputs->model->nodes.count + graph->input_count + 1), LEAST_TRIALS);
    search.shapes = ARENA_NEW(&search.arena, struct value, graph->input_count);
    search.values = ARENA_NEW(&search.arena, struct value *, graph->input_count);
    struct value **given = ARENA_NEW(&search.arena, struct value *, graph->input_count);
    search.usual = ARENA_NEW(&search.arena, int64_t, axes);
    search.before = ARENA_NEW(&search.arena, int64_t, axes);
    search.best = ARENA_NEW(&search.arena, int64_t, axes);
    for (int i = 0; !search.arena.failed && i < graph->input_count; i++) {
        given[i] = inputs->items[i].value;
        search.values[i] = given[i] ? given[i] : stand_in(&search, graph->inputs[i]);
    }
    if (!search.arena.failed && !search.error.kind) {
        assume_shapes(&search);
        if (judge(&search).score != ACCEPTED && !search.error.kind &&
            (search.inherent = infer(&search, given)))
            improve(&search);
    }
    bool ok = !search.arena.failed && !search.error.kind;
    facts_release(search.inherent);
    arena_free(&search.arena);
    return ok;
}
