#include "engine/analysis/diff/pairing.h"

#include <string.h>

#include "engine/analysis/diff/changes.h"
#include "engine/analysis/diff/pairing_graph.h"

enum {
    REACH = 256,      /* nodes searched around one of ours: more than any fused operator holds */
    LOOKAHEAD = 2048, /* nodes of ours that may have a better claim to a tensor */
};

#define SAME 1e-5 /* distances between fingerprints */
#define ALIKE 0.5
#define RELATED 0.95

struct pairer {
    struct pairing *pairing;
    const struct machine *machine;
    struct pairing_graph ours, other;
    bool *taken;                /* by the other side's node id: an output has been paired */
    int *our_seen, *other_seen; /* by node id: the search that came by last */

    /* The search for one node. */
    const struct node *node;
    const struct graph *graph; /* of the other side's */
    const struct node *region[REACH];
    int region_count;
};

/* Of the edge or, failing that, of the edge before the transparent nodes that made it. */
static const struct edge *match_source(const struct pairer *pairer, const struct edge *edge)
{
    const struct edge *match = pairer->pairing->edges[edge->id];
    if (!match)
        match = pairer->pairing->edges[pairing_graph_source(pairer->ours.facts, edge)->id];
    return match ? pairing_graph_source(pairer->other.facts, match) : NULL;
}

static bool reads_data(const struct facts *facts, const struct node *node)
{
    for (int i = 0; i < node->need_count; i++)
        if (facts_edge_varies(facts, node->needs[i]))
            return true;
    return false;
}

static void add_to_region(struct pairer *pairer, const struct node *node)
{
    const struct facts *facts = pairer->other.facts;
    if (pairer->region_count == REACH || !facts->varies[node->id] ||
        pairer->other_seen[node->id] == pairer->node->id + 1 ||
        (pairer->taken[node->id] && !pairing_graph_is_transparent(facts, node)))
        return;
    pairer->other_seen[node->id] = pairer->node->id + 1;
    pairer->region[pairer->region_count++] = node;
}

static void add_readers(struct pairer *pairer, const struct edge *edge)
{
    const struct graph *graph = pairer->graph;
    for (int i = 0; edge->graph == graph && i < edge->reader_count; i++)
        add_to_region(pairer, edge->readers[i]);
    for (int i = 0; edge->graph != graph && i < graph->node_count; i++)
        for (int j = 0; j < graph->nodes[i].need_count; j++)
            if (pairing_graph_source(pairer->other.facts, graph->nodes[i].needs[j]) == edge)
                add_to_region(pairer, &graph->nodes[i]);
}

/* Their free nodes that follow the matches of our node's nearest paired ancestors. */
static void find_region(struct pairer *pairer)
{
    const struct node *ancestors[REACH] = { pairer->node };
    const struct graph *graph = pairer->graph;
    pairer->region_count = 0;
    for (int i = 0, count = 1; i < count; i++) {
        for (int j = 0; j < ancestors[i]->need_count; j++) {
            const struct edge *edge = ancestors[i]->needs[j];
            const struct edge *match = match_source(pairer, edge);
            if (!facts_edge_varies(pairer->ours.facts, edge))
                continue;
            if (match) {
                add_readers(pairer, match);
            } else if (edge->producer && count < REACH &&
                       pairer->our_seen[edge->producer->id] != pairer->node->id + 1) {
                pairer->our_seen[edge->producer->id] = pairer->node->id + 1;
                ancestors[count++] = edge->producer;
            }
        }
    }
    for (int i = 0; !reads_data(pairer->ours.facts, pairer->node) && i < graph->node_count; i++)
        if (!reads_data(pairer->other.facts, graph->schedule[i]))
            add_to_region(pairer, graph->schedule[i]);
    for (int i = 0; i < pairer->region_count; i++)
        for (int j = 0; j < pairer->region[i]->output_count; j++)
            if (pairer->region[i]->outputs[j])
                add_readers(pairer, pairer->region[i]->outputs[j]);
}

/* Whether it reads the matches of all our node's inputs that have one. */
static bool is_linked(const struct pairer *pairer, const struct node *other)
{
    const struct node *node = pairer->node;
    bool any = !reads_data(pairer->ours.facts, node);
    for (int i = 0; i < node->need_count; i++) {
        const struct edge *match = match_source(pairer, node->needs[i]);
        if (!match || !facts_edge_varies(pairer->ours.facts, node->needs[i]))
            continue;
        bool found = false;
        for (int j = 0; j < other->need_count && !found; j++)
            found = pairing_graph_source(pairer->other.facts, other->needs[j]) == match;
        if (!found)
            return false;
        any = true;
    }
    return any;
}

static const struct edge *first_output(const struct node *node)
{
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            return node->outputs[i];
    return NULL;
}

/* Where their tensor is compared with ours: after its quantisation, unless ours has one to come. */
static const struct edge *landing(const struct pairer *pairer, const struct edge *ours,
                                  const struct edge *other)
{
    return pairing_graph_dequantized(pairer->ours.facts, ours) == ours
               ? pairing_graph_dequantized(pairer->other.facts, other)
               : other;
}

static double distance(const struct pairer *pairer, const struct edge *ours,
                       const struct edge *other)
{
    return fingerprint_distance(&pairer->ours.fingerprints[ours->id],
                                &pairer->other.fingerprints[landing(pairer, ours, other)->id]);
}

static bool same_form(const struct pairer *pairer, const struct edge *ours,
                      const struct edge *other)
{
    return pairer->ours.fingerprints[ours->id].form ==
           pairer->other.fingerprints[landing(pairer, ours, other)->id].form;
}

static bool same_sequel(const struct pairer *pairer, const struct edge *ours,
                        const struct edge *other)
{
    return pairer->ours.near[ours->id] == pairer->other.near[other->id];
}

/* Whether a later tensor of ours is clearly more like the other side's, as the Relu's is where they
 * have folded it into the Conv. */
static bool is_claimed_later(const struct pairer *pairer, const struct edge *ours,
                             const struct edge *other)
{
    const struct graph *graph = ours->graph;
    double apart = distance(pairer, ours, other);
    int end = (int)min_i64(graph->node_count, ours->producer->schedule_index + LOOKAHEAD);
    for (int schedule_index = ours->producer->schedule_index + 1;
         schedule_index < end && apart > SAME; schedule_index++) {
        const struct node *later = graph->schedule[schedule_index];
        for (int i = 0; pairer->ours.facts->varies[later->id] && i < later->output_count; i++)
            if (later->outputs[i] && distance(pairer, later->outputs[i], other) < 0.7 * apart)
                return true;
    }
    return false;
}

/* Of the nodes with our operator and our inputs, that which is followed by the same operators. */
static const struct node *find_match(const struct pairer *pairer, const struct edge *ours)
{
    const struct node *node = pairer->node, *best = NULL;
    double least = 0;
    for (int i = 0; i < pairer->region_count; i++) {
        const struct node *candidate = pairer->region[i];
        const struct edge *other = first_output(candidate);
        if (!other || pairer->taken[candidate->id] || !node_same_operator(node, candidate) ||
            !is_linked(pairer, candidate))
            continue;
        double cost = 1.5 * (pairer->ours.far[ours->id] != pairer->other.far[other->id]) +
                      0.25 * !same_sequel(pairer, ours, other) + distance(pairer, ours, other) +
                      0.25 * !same_form(pairer, ours, other) +
                      0.1 * !changes_same_attributes(node, candidate) +
                      0.01 * (strcmp(node->name, candidate->name) != 0) +
                      0.01 * (strcmp(ours->name, other->name) != 0);
        if (!best || cost < least) {
            best = candidate;
            least = cost;
        }
    }
    return best;
}

/* The tensor nearby whose values are most like ours, if they are within `limit`. */
static const struct edge *find_alike(const struct pairer *pairer, const struct edge *ours,
                                     double limit)
{
    const struct edge *best = NULL;
    for (int i = 0; i <= pairer->region_count; i++) {
        const struct edge *named = graph_find(pairer->graph, ours->name);
        const struct node *candidate = i < pairer->region_count ? pairer->region[i]
                                       : named                  ? named->producer
                                                                : NULL;
        if (!candidate || candidate->graph != pairer->graph || pairer->taken[candidate->id])
            continue;
        for (int j = 0; j < candidate->output_count; j++) {
            const struct edge *other = candidate->outputs[j];
            double apart = other ? distance(pairer, ours, other) : 1;
            if (apart < limit) {
                best = other;
                limit = 0.9 * apart;
            }
        }
    }
    return best && !is_claimed_later(pairer, ours, best) ? best : NULL;
}

/* A result that is put to the same use as ours, for where the values have drifted far apart. Its
 * node has our inputs or our operator, or its values still have something of ours. */
static const struct edge *find_placed(const struct pairer *pairer, const struct edge *ours)
{
    const struct edge *best = NULL;
    double least = 2;
    for (int i = 0; i < pairer->region_count; i++) {
        const struct node *candidate = pairer->region[i];
        const struct edge *other = first_output(candidate);
        if (!other || pairer->taken[candidate->id] || !same_form(pairer, ours, other) ||
            pairing_graph_is_transparent(pairer->other.facts, candidate) ||
            !same_sequel(pairer, ours, other))
            continue;
        double apart = distance(pairer, ours, other);
        if (apart < least && (apart < RELATED || node_same_operator(pairer->node, candidate) ||
                              is_linked(pairer, candidate))) {
            best = other;
            least = 0.9 * apart;
        }
    }
    return best && !is_claimed_later(pairer, ours, best) ? best : NULL;
}

static void pair_nodes(struct pairer *pairer, const struct node *other)
{
    if (pairer->pairing->nodes[pairer->node->id] || pairer->pairing->other_nodes[other->id])
        return;
    pairer->pairing->nodes[pairer->node->id] = other;
    pairer->pairing->other_nodes[other->id] = true;
}

static void pair_edges(struct pairer *pairer, const struct edge *ours, const struct edge *other)
{
    if (!pairer->pairing->edges[ours->id])
        pairer->pairing->edges[ours->id] = landing(pairer, ours, other);
    if (other->producer) {
        pairer->taken[other->producer->id] = true;
        pair_nodes(pairer, other->producer);
    }
}

/* Whether a match's result means what ours does. Where other operators follow, it may be a step on
 * another way to the same end. */
static bool match_holds(const struct pairer *pairer, const struct edge *ours,
                        const struct edge *other)
{
    const struct op_def *def = pairer->ours.facts->program->ops[pairer->node->id].def;
    double apart = distance(pairer, ours, other);
    enum dtype here = pairer->ours.facts->of[ours->id].dtype;
    enum dtype there = pairer->other.facts->of[landing(pairer, ours, other)->id].dtype;
    if (dtype_is_float(here) != dtype_is_float(there) &&
        (dtype_in(here, TYPE(I8) | TYPE(U8)) || dtype_in(there, TYPE(I8) | TYPE(U8))))
        return false; /* one side moves quantised numbers */
    if (same_sequel(pairer, ours, other) || apart < SAME)
        return true;
    if (!same_form(pairer, ours, other) || (def && def->moves && apart > ALIKE))
        return false;
    return !is_claimed_later(pairer, ours, other) && !find_alike(pairer, ours, ALIKE * apart);
}

static void pair_node(struct pairer *pairer)
{
    const struct node *node = pairer->node;
    const struct edge *first = first_output(node);
    find_region(pairer);
    const struct node *match = find_match(pairer, first);
    if (match)
        pair_nodes(pairer, match);
    if (match && match_holds(pairer, first, first_output(match))) {
        for (int i = 0; i < node->output_count && i < match->output_count; i++)
            if (node->outputs[i] && match->outputs[i])
                pair_edges(pairer, node->outputs[i], match->outputs[i]);
        return;
    }
    bool transparent = pairing_graph_is_transparent(pairer->ours.facts, node);
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *ours = node->outputs[i], *other = NULL;
        if (!ours || (transparent && i))
            continue;
        /* Our dequantised tensor is their float one, or what they make of it in a Relu. */
        const struct edge *before = transparent ? match_source(pairer, ours) : NULL;
        before = before && same_form(pairer, ours, before) ? before : NULL;
        other = find_alike(pairer, ours, before ? ALIKE * distance(pairer, ours, before) : ALIKE);
        if (!other && !transparent && ours == first)
            other = find_placed(pairer, ours);
        if (other)
            pair_edges(pairer, ours, other);
        else if (before && !pairer->pairing->edges[ours->id])
            pairer->pairing->edges[ours->id] = before;
    }
}

static void pair_graph(struct pairer *pairer, const struct graph *ours, const struct graph *other);

static void pair_subgraphs(struct pairer *pairer, const struct node *ours, const struct node *other)
{
    for (int i = 0; i < ours->subgraph_count; i++) {
        for (int j = 0; j < other->subgraph_count; j++) {
            const struct graph *a = ours->subgraphs[i], *b = other->subgraphs[j];
            if (a->input_count != b->input_count || !a->attribute != !b->attribute ||
                (a->attribute && strcmp(a->attribute, b->attribute) != 0))
                continue;
            for (int k = 0; k < a->input_count; k++)
                pairer->pairing->edges[a->inputs[k]->id] = b->inputs[k];
            pair_graph(pairer, a, b);
        }
    }
}

static void pair_graph(struct pairer *pairer, const struct graph *ours, const struct graph *other)
{
    pairer->pairing->graphs[ours->id] = other;
    for (int schedule_index = 0;
         schedule_index < ours->node_count && !machine_cancelled(pairer->machine);
         schedule_index++) {
        const struct node *node = ours->schedule[schedule_index];
        if (!pairer->ours.facts->varies[node->id] || !first_output(node))
            continue;
        pairer->node = node;
        pairer->graph = other;
        pair_node(pairer);
        const struct edge *given = pairer->pairing->edges[first_output(node)->id];
        if (given && given->graph == other)
            pair_edges(pairer, first_output(node),
                       pairing_graph_source(pairer->other.facts, given));
        if (pairer->pairing->nodes[node->id])
            pair_subgraphs(pairer, node, pairer->pairing->nodes[node->id]);
    }
}

bool pairing_complete(struct pairing *pairing, struct runtime *ours, struct runtime *other,
                      struct error *error)
{
    struct arena arena = { 0 };
    struct pairer pairer = {
        .pairing = pairing,
        .machine = ours->machine,
        .taken = ARENA_NEW(&arena, bool, other->model->nodes.count),
        .our_seen = ARENA_NEW(&arena, int, ours->model->nodes.count),
        .other_seen = ARENA_NEW(&arena, int, other->model->nodes.count),
    };
    bool ok = (!arena.failed || error_no_memory(error)) &&
              pairing_graph_init(&pairer.ours, ours, &arena, error) &&
              pairing_graph_init(&pairer.other, other, &arena, error);
    if (ok)
        pair_graph(&pairer, ours->model->graph, other->model->graph);
    arena_free(&arena);
    return ok && (!machine_cancelled(ours->machine) || error_interrupted(error));
}

static const struct edge *port_named(const struct edge *const *ports, int count, const char *name)
{
    for (int i = 0; i < count; i++)
        if (strcmp(ports[i]->name, name) == 0)
            return ports[i];
    return NULL;
}

/* Those whose names the other side lacks pair up in their order. */
static void pair_ports(struct pairing *pairing, const struct edge *const *ours, int our_count,
                       const struct edge *const *other, int other_count)
{
    for (int i = 0, next = 0; i < our_count; i++) {
        const struct edge *match = port_named(other, other_count, ours[i]->name);
        for (; !match && next < other_count && our_count == other_count; next++)
            if (!port_named(ours, our_count, other[next]->name))
                match = other[next];
        if (!pairing->edges[ours[i]->id])
            pairing->edges[ours[i]->id] = match;
    }
}

bool pairing_init(struct pairing *pairing, const struct model *ours, const struct model *other,
                  struct arena *arena, struct error *error)
{
    *pairing = (struct pairing){
        .edges = ARENA_NEW(arena, const struct edge *, ours->edges.count),
        .nodes = ARENA_NEW(arena, const struct node *, ours->nodes.count),
        .graphs = ARENA_NEW(arena, const struct graph *, ours->graphs.count),
        .other_nodes = ARENA_NEW(arena, bool, other->nodes.count),
    };
    if (arena->failed)
        return error_no_memory(error);
    const struct graph *a = ours->graph, *b = other->graph;
    pairing->graphs[a->id] = b;
    pair_ports(pairing, a->inputs, a->input_count, b->inputs, b->input_count);
    pair_ports(pairing, a->outputs, a->output_count, b->outputs, b->output_count);
    return true;
}
