#include "engine/analysis/profile/cost.h"

#include <math.h>

#include "engine/model/weights.h"
#include "engine/ops/run.h"

bool cost_is_view(const struct program *program, const struct node *node)
{
    const struct op *op = &program->ops[node->id];
    return !op->problem && op->def->run == run_as_view && node->inputs[0] && node->outputs[0];
}

double cost_traffic(const struct program *program, const struct node *node, port_bytes *bytes_of,
                    const void *context)
{
    const struct op_def *def = program->ops[node->id].def;
    bool holds_weight = node->output_count && node->outputs[0] && edge_weight(node->outputs[0]);
    if (holds_weight || cost_is_view(program, node) || (def && def->advance))
        return 0;
    double written = 0, read = 0;
    for (int i = 0; i < node->output_count; i++)
        written += bytes_of(context, node, true, i);
    for (int i = 0; i < node->input_count && !(def && (def->flags & OP_SHAPE_ONLY)); i++) {
        double bytes = bytes_of(context, node, false, i);
        /* A look-up in a table reads the rows that it takes, and not the table. */
        read += def && input_in(i, def->moves) && bytes > written ? written : bytes;
    }
    return read + written;
}

static double inferred_bytes(const void *facts, const struct node *node, bool is_output, int index)
{
    return facts_bytes(facts, is_output ? node->outputs[index] : node->inputs[index]);
}

void cost_add(struct cost_sum *sum, const struct cost_sum *part)
{
    sum->nodes += part->nodes;
    sum->unknown += part->unknown;
    if (!checked_add(sum->parameters, part->parameters, &sum->parameters))
        sum->parameters = INT64_MAX;
    sum->multiply_adds += part->multiply_adds;
    sum->bytes += part->bytes;
    sum->live = fmax(sum->live, part->live);
}

/* An edge's buffer, which its views share. */
struct holding {
    struct holding *owner; /* NULL where the buffer is its own */
    double bytes;          /* while it is held */
    int last_use;          /* a schedule index of its graph */
    bool counted;          /* a weight that some node has been charged for */
};

struct walk {
    const struct facts *facts;
    struct holding *holdings; /* by edge id */
    struct cost *cost;
};

static struct holding *holding_of(const struct walk *walk, const struct edge *edge)
{
    struct holding *holding = &walk->holdings[edge->id];
    return holding->owner ? holding->owner : holding;
}

static void find_last_uses(const struct walk *walk, const struct graph *graph)
{
    for (int schedule_index = 0; schedule_index < graph->node_count; schedule_index++) {
        const struct node *node = graph->schedule[schedule_index];
        for (int i = 0; i < node->need_count; i++)
            if (node->needs[i]->graph == graph)
                holding_of(walk, node->needs[i])->last_use = schedule_index;
        if (cost_is_view(walk->facts->program, node) && node->inputs[0]->graph == graph)
            walk->holdings[node->outputs[0]->id].owner = holding_of(walk, node->inputs[0]);
    }
    for (int i = 0; i < graph->output_count; i++)
        if (graph->outputs[i]->graph == graph)
            holding_of(walk, graph->outputs[i])->last_use = graph->node_count;
}

static double hold(const struct walk *walk, const struct edge *edge)
{
    double bytes = facts_bytes(walk->facts, edge);
    if (!edge || isnan(bytes) || edge_weight(edge))
        return 0;
    walk->holdings[edge->id].bytes = bytes;
    return bytes;
}

/* Lets go of those that are not needed after the node, and gives their bytes. */
static double release(const struct walk *walk, const struct node *node,
                      const struct edge *const *edges, int count)
{
    double bytes = 0;
    for (int i = 0; i < count; i++) {
        if (!edges[i] || edges[i]->graph != node->graph)
            continue;
        struct holding *holding = holding_of(walk, edges[i]);
        if (holding->last_use <= node->schedule_index) {
            bytes += holding->bytes;
            holding->bytes = 0;
        }
    }
    return bytes;
}

/* A subgraph's inputs are held by the graph around it, and are part of `live` already. */
static void follow_memory(const struct walk *walk, const struct graph *graph, double live)
{
    find_last_uses(walk, graph);
    for (int i = 0; !graph->owner && i < graph->input_count; i++)
        live += hold(walk, graph->inputs[i]);
    for (int schedule_index = 0; schedule_index < graph->node_count; schedule_index++) {
        const struct node *node = graph->schedule[schedule_index];
        for (int i = 0; i < node->subgraph_count; i++)
            follow_memory(walk, node->subgraphs[i], live);
        for (int i = 0; i < node->output_count && !cost_is_view(walk->facts->program, node); i++)
            live += hold(walk, node->outputs[i]);
        walk->cost->nodes[node->id].live = live;
        live -= release(walk, node, node->needs, node->need_count);
        live -= release(walk, node, node->outputs, node->output_count);
    }
}

static void count_node(const struct walk *walk, const struct node *node)
{
    struct cost_sum *own = &walk->cost->nodes[node->id];
    double multiply_adds = facts_cost(walk->facts, node);
    double bytes = cost_traffic(walk->facts->program, node, inferred_bytes, walk->facts);
    own->nodes = 1;
    own->unknown = isnan(multiply_adds) || isnan(bytes) || walk->facts->problems[node->id];
    own->multiply_adds = own->unknown ? 0 : multiply_adds;
    own->bytes = own->unknown ? 0 : bytes;
    for (int i = 0; i < node->input_count; i++) {
        const struct edge *edge = node->inputs[i];
        if (edge && edge_weight(edge) && !walk->holdings[edge->id].counted) {
            walk->holdings[edge->id].counted = true;
            cost_add(own, &(struct cost_sum){ .parameters = stored_count(edge_weight(edge)) });
        }
    }
}

bool cost_count(const struct facts *facts, struct arena *arena, struct cost *cost,
                struct error *error)
{
    const struct model *model = facts->program->model;
    *cost = (struct cost){ .nodes = ARENA_NEW(arena, struct cost_sum, model->nodes.count) };
    struct walk walk = { facts, ARENA_NEW(arena, struct holding, model->edges.count), cost };
    if (!cost->nodes || !walk.holdings)
        return error_no_memory(error);
    follow_memory(&walk, model->graph, 0);
    for (size_t i = 0; i < model->nodes.count; i++) {
        count_node(&walk, model->nodes.items[i]);
        if (!cost->peak || cost->nodes[i].live > cost->total.live)
            cost->peak = model->nodes.items[i];
        cost_add(&cost->total, &cost->nodes[i]);
    }
    cost->total.parameters = model_parameters(model);
    cost->weight_bytes = (double)model_weight_bytes(model);
    return true;
}
