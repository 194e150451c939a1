#include "views/graph/patterns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "views/graph/modules.h"

enum { MOST_STEPS = 12, MOST_READERS = 16 };

struct step {
    const char *op;
    double constant; /* that one of its inputs must hold, unless 0 */
    bool optional;   /* it applies a weight to the result so far */
};

#define STEP(name) \
    { \
        .op = #name \
    }
#define STEP_WITH(name, number) \
    { \
        .op = #name, .constant = (number) \
    }
#define WEIGHTED(name) \
    { \
        .op = #name, .optional = true \
    }
#define CENTRED STEP(ReduceMean), STEP(Sub)
#define SPREAD STEP(ReduceMean), STEP(Add), STEP(Sqrt)
#define GATED_BY(name) STEP(name), STEP_WITH(Add, 1), STEP(Mul), STEP(Mul)
#define SQUEEZED STEP(GlobalAveragePool), STEP(Conv)

/* Each has one input, which it reads at least twice, and one result. A step reads only that input,
 * earlier steps and constants. Where one pattern holds another, the longer comes first. */
static const struct pattern {
    const char *name;
    struct step steps[MOST_STEPS];
} patterns[] = {
    { "LayerNorm",
      { CENTRED, STEP_WITH(Pow, 2), SPREAD, STEP(Div), WEIGHTED(Mul), WEIGHTED(Add) } },
    { "LayerNorm", { CENTRED, STEP(Mul), SPREAD, STEP(Div), WEIGHTED(Mul), WEIGHTED(Add) } },
    { "RMSNorm", { STEP_WITH(Pow, 2), SPREAD, STEP_WITH(Div, 1), STEP(Mul), WEIGHTED(Mul) } },
    { "RMSNorm", { STEP_WITH(Pow, 2), SPREAD, STEP(Reciprocal), STEP(Mul), WEIGHTED(Mul) } },
    { "RMSNorm", { STEP_WITH(Pow, 2), SPREAD, STEP(Div), WEIGHTED(Mul) } },
    { "GELU", { STEP_WITH(Div, M_SQRT2), GATED_BY(Erf) } },
    { "GELU", { STEP_WITH(Mul, M_SQRT1_2), GATED_BY(Erf) } },
    { "GELU", { STEP_WITH(Pow, 3), STEP(Mul), STEP(Add), STEP(Mul), GATED_BY(Tanh) } },
    { "GELU", { STEP(Mul), STEP(Mul), STEP(Mul), STEP(Add), STEP(Mul), GATED_BY(Tanh) } },
    { "HardSwish", { STEP_WITH(Add, 3), STEP(Clip), STEP(Mul), STEP_WITH(Div, 6) } },
    { "HardSwish", { STEP_WITH(Add, 3), STEP(Clip), STEP_WITH(Div, 6), STEP(Mul) } },
    { "HardSwish", { STEP_WITH(Add, 3), STEP(Clip), STEP(Mul), STEP_WITH(Mul, 1.0 / 6) } },
    { "HardSwish", { STEP_WITH(Add, 3), STEP(Clip), STEP_WITH(Mul, 1.0 / 6), STEP(Mul) } },
    { "HardSwish", { STEP(HardSigmoid), STEP(Mul) } },
    { "Swish", { STEP(Mul), STEP(Sigmoid), STEP(Mul) } },
    { "SiLU", { STEP(Sigmoid), STEP(Mul) } },
    { "Mish", { STEP(Softplus), STEP(Tanh), STEP(Mul) } },
    { "SqueezeExcite", { SQUEEZED, STEP(Relu), STEP(Conv), STEP(HardSigmoid), STEP(Mul) } },
    { "SqueezeExcite", { SQUEEZED, STEP(Relu), STEP(Conv), STEP(Sigmoid), STEP(Mul) } },
    { "SqueezeExcite",
      { SQUEEZED, STEP(Sigmoid), STEP(Mul), STEP(Conv), STEP(Sigmoid), STEP(Mul) } },
    { "SqueezeExcite",
      { SQUEEZED, STEP(Add), STEP(Relu), STEP(Conv), STEP(Add), STEP(HardSigmoid), STEP(Mul) } },
};

struct match {
    const char *name;
    const struct edge *input;
    int count;
    const struct node *nodes[MOST_STEPS];
};

struct finder {
    const struct facts *facts;
    const struct match **of_node; /* by index in the graph */
};

static bool match_holds(const struct match *match, const struct node *node)
{
    for (int i = 0; i < match->count; i++)
        if (match->nodes[i] == node)
            return true;
    return false;
}

static bool reads_constant(const struct facts *facts, const struct node *node, double wanted)
{
    for (int i = 0; i < node->need_count; i++) {
        const struct value *value = facts->of[node->needs[i]->id].value;
        if (value && value_is_real(value) && value->count == 1 &&
            fabs(tensor_f64(value, 0) - wanted) < wanted / 200)
            return true;
    }
    return false;
}

static bool fits_step(const struct finder *finder, const struct match *match,
                      const struct step *step, const struct node *node)
{
    if (strcmp(node->op, step->op) != 0 || *node->domain || node->output_count != 1 ||
        !node->outputs[0] || finder->of_node[node->index] || match_holds(match, node) ||
        !finder->facts->varies[node->id])
        return false;
    for (int i = 0; i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        if (facts_edge_varies(finder->facts, edge) &&
            (edge == match->input ? step->optional
                                  : !node_source(node, i) || !match_holds(match, edge->producer)))
            return false;
    }
    return step->constant == 0 || reads_constant(finder->facts, node, step->constant);
}

/* Among the readers of the latest step, then of those before it, and last of the input. */
static const struct node *find_step(const struct finder *finder, const struct match *match,
                                    const struct step *step)
{
    for (int i = match->count; i >= (step->optional ? match->count : 0); i--) {
        const struct edge *edge = i ? match->nodes[i - 1]->outputs[0] : match->input;
        if (edge->graph != match->nodes[0]->graph ||
            (step->optional && (edge->reader_count > 1 || edge->is_output)))
            break;
        for (int j = 0; j < edge->reader_count && j < MOST_READERS; j++)
            if (fits_step(finder, match, step, edge->readers[j]))
                return edge->readers[j];
    }
    return NULL;
}

/* Every step leads to the last one, whose result alone is used elsewhere. */
static bool is_closed(const struct match *match)
{
    int input_readers = 0;
    for (int i = 0; i < match->count; i++) {
        const struct node *node = match->nodes[i];
        const struct edge *result = node->outputs[0];
        for (int need = 0; need < node->need_count; need++)
            input_readers += node->needs[need] == match->input;
        if (i + 1 < match->count && (result->is_output || !result->reader_count))
            return false;
        for (int j = 0; i + 1 < match->count && j < result->reader_count; j++)
            if (!match_holds(match, result->readers[j]))
                return false;
    }
    return input_readers >= 2;
}

static bool match_at(const struct finder *finder, const struct pattern *pattern,
                     const struct node *first, struct match *match)
{
    const struct step *steps = pattern->steps;
    if (strcmp(first->op, steps[0].op) != 0)
        return false;
    *match = (struct match){ .name = pattern->name };
    for (int i = 0; i < first->need_count; i++)
        if (facts_edge_varies(finder->facts, first->needs[i]))
            match->input = first->needs[i];
    if (!match->input || !fits_step(finder, match, &steps[0], first))
        return false;
    match->nodes[match->count++] = first;
    for (int i = 1; i < MOST_STEPS && steps[i].op; i++) {
        const struct node *node = find_step(finder, match, &steps[i]);
        if (node)
            match->nodes[match->count++] = node;
        else if (!steps[i].optional)
            return false;
    }
    qsort(match->nodes, (size_t)match->count, sizeof(struct node *), node_by_schedule);
    return is_closed(match);
}

static void match_all(const struct finder *finder, const struct node *node, struct arena *arena)
{
    struct match match;
    for (size_t i = 0; i < COUNT_OF(patterns) && !finder->of_node[node->index]; i++) {
        const struct match *kept = match_at(finder, &patterns[i], node, &match)
                                       ? arena_copy(arena, &match, 1, sizeof match)
                                       : NULL;
        for (int j = 0; kept && j < kept->count; j++)
            finder->of_node[kept->nodes[j]->index] = kept;
    }
}

struct layer *patterns_find(const struct facts *facts, const struct node **nodes, int count,
                            struct arena *arena, int *layer_count)
{
    struct layer *layers = ARENA_NEW(arena, struct layer, count);
    struct finder finder = { facts, ARENA_NEW(arena, const struct match *,
                                              count ? nodes[0]->graph->node_count : 0) };
    if (!layers || !finder.of_node)
        return NULL;
    for (int i = 0; i < count; i++)
        match_all(&finder, nodes[i], arena);
    *layer_count = 0;
    for (int i = 0, placed = 0; i < count; i++) { /* no more are placed than have been passed */
        const struct node *node = nodes[i];
        const struct match *match = finder.of_node[node->index];
        if (match && node != match->nodes[match->count - 1])
            continue;
        struct layer layer = { match ? match->name : node->op, placed, match ? match->count : 1 };
        for (int j = 0; j < layer.count; j++)
            nodes[placed++] = match ? match->nodes[j] : node;
        layers[(*layer_count)++] = layer;
    }
    return layers;
}
