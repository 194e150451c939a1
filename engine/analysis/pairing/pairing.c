#include "engine/analysis/pairing/pairing.h"

#include <math.h>
#include <string.h>

#include "engine/analysis/pairing/changes.h"
#include "engine/analysis/pairing/reader_index.h"

enum {
    REACH = 256,      /* nodes searched around one of ours: more than any fused operator holds */
    FEW_READERS = 16, /* of one tensor; among more, only those that are like our node are tried */
};

#define SAME 1e-5 /* distances between fingerprints */
#define ALIKE 0.5
#define RELATED 0.95
#define CLEARLY_BETTER 0.7 /* ratios of distances */
#define NO_WORSE 1.25

struct pairer {
    struct pairing *pairing;
    const struct machine *machine;
    struct pairing_graph ours, other;
    bool *taken; /* by the other side's node id: an output has been paired */
    bool *used;  /* by the other side's edge id: it, in some type, is the match of one of ours */
    struct reader_index readers;

    /* Which search came by last: by node id, and the last by the other side's edge id. */
    int *our_seen, *other_seen, *claimed, *read, searches;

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
    if (edge->graph == pairer->graph && edge->reader_count <= FEW_READERS) {
        for (int i = 0; i < edge->reader_count; i++)
            add_to_region(pairer, edge->readers[i]);
        return;
    }
    const struct edge *source = pairing_graph_source(pairer->other.facts, edge);
    for (int like = 0; like < LIKENESS_COUNT; like++) {
        const struct node *found[FEW_READERS];
        int count = reader_index_find(&pairer->readers, pairer->graph, source, &pairer->ours,
                                      pairer->node, like, pairer->taken, found, FEW_READERS);
        for (int i = 0; i < count; i++)
            add_to_region(pairer, found[i]);
    }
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
        for (int j = 0; j < pairer->region[i]->output_count && pairer->region_count < REACH; j++)
            if (pairer->region[i]->outputs[j])
                add_readers(pairer, pairer->region[i]->outputs[j]);
}

/* Whether it reads the matches of all our node's inputs that have one. */
static bool is_linked(struct pairer *pairer, const struct node *other)
{
    const struct node *node = pairer->node;
    bool any = !reads_data(pairer->ours.facts, node);
    int search = ++pairer->searches;
    for (int i = 0; i < other->need_count; i++)
        pairer->read[pairing_graph_source(pairer->other.facts, other->needs[i])->id] = search;
    for (int i = 0; i < node->need_count; i++) {
        const struct edge *match = match_source(pairer, node->needs[i]);
        if (!match || !facts_edge_varies(pairer->ours.facts, node->needs[i]))
            continue;
        if (pairer->read[match->id] != search)
            return false;
        any = true;
    }
    return any;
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

/* Whether the same operators read both. */
static bool same_use(const struct pairer *pairer, const struct edge *ours, const struct edge *other)
{
    return pairer->ours.next[ours->id] == pairer->other.next[other->id] &&
           same_form(pairer, ours, other);
}

/* Whether it is, in some type, the match of an earlier tensor of ours. */
static bool is_used(const struct pairer *pairer, const struct edge *other)
{
    return pairer->used[pairing_graph_source(pairer->other.facts, other)->id];
}

/* Whether a tensor that follows from ours is more like the other side's, as the Relu's is where
 * they have folded it into the Conv. One that is put to the same use as theirs, where ours is not,
 * need only be no less like it. */
static bool is_claimed_later(struct pairer *pairer, const struct edge *ours,
                             const struct edge *other)
{
    const struct edge *later[REACH] = { ours };
    double apart = distance(pairer, ours, other);
    int search = ++pairer->searches;
    for (int i = 0, count = 1; i < count && apart > SAME; i++) {
        bool is_next = i == 1 && ours->reader_count == 1;
        double share =
            is_next && !same_use(pairer, ours, other) && same_use(pairer, later[i], other)
                ? NO_WORSE
                : CLEARLY_BETTER;
        if (i && distance(pairer, later[i], other) < share * apart)
            return true;
        for (int j = 0; j < later[i]->reader_count && count < REACH; j++) {
            const struct node *reader = later[i]->readers[j];
            if (!pairer->ours.facts->varies[reader->id] || pairer->claimed[reader->id] == search)
                continue;
            pairer->claimed[reader->id] = search;
            for (int k = 0; k < reader->output_count && count < REACH; k++)
                if (reader->outputs[k])
                    later[count++] = reader->outputs[k];
        }
    }
    return false;
}

/* How far apart the constant inputs are that both have in one place and one shape, up to 1. */
static double weights_apart(const struct pairer *pairer, const struct node *other)
{
    const struct node *node = pairer->node;
    double most = 0;
    for (int i = 0; i < node->input_count && i < other->input_count; i++)
        if (node->inputs[i] && other->inputs[i] &&
            !facts_edge_varies(pairer->ours.facts, node->inputs[i]))
            most =
                fmax(most, fingerprint_distance(&pairer->ours.fingerprints[node->inputs[i]->id],
                                                &pairer->other.fingerprints[other->inputs[i]->id]));
    return most;
}

/* Of the nodes of our operator's family that read our inputs, that which is followed by the same
 * operators and has the same weights. Values count for less, since they may have drifted. */
static const struct node *find_match(struct pairer *pairer, const struct edge *ours)
{
    const struct node *node = pairer->node, *best = NULL;
    uint64_t family = pairing_graph_family(pairer->ours.facts, node);
    double least = 0;
    for (int i = 0; i < pairer->region_count; i++) {
        const struct node *candidate = pairer->region[i];
        const struct edge *other = pairing_graph_result(candidate);
        if (!other || pairer->taken[candidate->id] ||
            pairing_graph_family(pairer->other.facts, candidate) != family ||
            !is_linked(pairer, candidate))
            continue;
        double cost = 1.5 * (pairer->ours.far[ours->id] != pairer->other.far[other->id]) +
                      0.25 * !same_sequel(pairer, ours, other) + weights_apart(pairer, candidate) +
                      0.5 * distance(pairer, ours, other) + 0.5 * !same_form(pairer, ours, other) +
                      0.25 * !node_same_operator(node, candidate) +
                      0.1 * (pairer->ours.weighted[ours->id] != pairer->other.weighted[other->id]) +
                      0.1 * !changes_same_attributes(node, candidate) +
                      0.05 * (strcmp(node->name, candidate->name) != 0) +
                      0.05 * (strcmp(ours->name, other->name) != 0);
        if (!best || cost < least) {
            best = candidate;
            least = cost;
        }
    }
    return best;
}

/* The tensor nearby whose values are most like ours, if they are within `limit`. */
static const struct edge *find_alike(struct pairer *pairer, const struct edge *ours, double limit)
{
    const struct edge *best = NULL;
    const struct edge *named = graph_find(pairer->graph, ours->name);
    for (int i = 0; i <= pairer->region_count; i++) {
        const struct node *candidate = i < pairer->region_count ? pairer->region[i]
                                       : named                  ? named->producer
                                                                : NULL;
        if (!candidate || candidate->graph != pairer->graph || pairer->taken[candidate->id])
            continue;
        for (int j = 0; j < candidate->output_count; j++) {
            const struct edge *other = candidate->outputs[j];
            double apart = other && !is_used(pairer, other) ? distance(pairer, ours, other) : 1;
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
static const struct edge *find_placed(struct pairer *pairer, const struct edge *ours)
{
    const struct edge *best = NULL;
    double least = 2;
    for (int i = 0; i < pairer->region_count; i++) {
        const struct node *candidate = pairer->region[i];
        const struct edge *other = pairing_graph_result(candidate);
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
    pairer->used[pairing_graph_source(pairer->other.facts, other)->id] = true;
    if (other->producer) {
        pairer->taken[other->producer->id] = true;
        pair_nodes(pairer, other->producer);
    }
}

/* Whether a match's result means what ours does. Where other operators follow, it may be a step on
 * another way to the same end. */
static bool match_holds(struct pairer *pairer, const struct edge *ours, const struct edge *other)
{
    const struct op_def *def = pairer->ours.facts->program->ops[pairer->node->id].def;
    double apart = distance(pairer, ours, other);
    enum dtype here = pairer->ours.facts->of[ours->id].dtype;
    enum dtype there = pairer->other.facts->of[landing(pairer, ours, other)->id].dtype;
    if (dtype_is_float(here) != dtype_is_float(there) &&
        (dtype_in(here, TYPE(I8) | TYPE(U8)) || dtype_in(there, TYPE(I8) | TYPE(U8))))
        return false; /* one side moves quantised numbers */
    if (!node_same_operator(pairer->node, other->producer) && !same_form(pairer, ours, other))
        return false;
    if (same_sequel(pairer, ours, other) || apart < SAME)
        return true;
    if (!same_form(pairer, ours, other) || (def && def->moves && apart > ALIKE))
        return false;
    return !is_claimed_later(pairer, ours, other) && !find_alike(pairer, ours, ALIKE * apart);
}

/* Our dequantised tensor is their float one, or what they make of that in a Relu, which the range
 * of our quantisation does too. Then their Relu's result is put to the same use as ours. */
static const struct edge *find_clamped(const struct pairer *pairer, const struct edge *ours,
                                       const struct edge *before)
{
    const struct node *reader = before->reader_count == 1 ? before->readers[0] : NULL;
    const struct edge *after = reader ? pairing_graph_result(reader) : NULL;
    return after && !pairer->taken[reader->id] &&
                   program_has(pairer->ours.facts->program, ours->producer, TRAIT_DEQUANTIZES) &&
                   !same_use(pairer, ours, before) && same_use(pairer, ours, after) &&
                   distance(pairer, ours, after) < NO_WORSE * distance(pairer, ours, before)
               ? after
               : NULL;
}

static void pair_node(struct pairer *pairer)
{
    const struct node *node = pairer->node;
    const struct edge *first = pairing_graph_result(node);
    find_region(pairer);
    const struct node *match = find_match(pairer, first);
    if (match && node_same_operator(node, match))
        pair_nodes(pairer, match);
    if (match && match_holds(pairer, first, pairing_graph_result(match))) {
        for (int i = 0; i < node->output_count && i < match->output_count; i++)
            if (node->outputs[i] && match->outputs[i])
                pair_edges(pairer, node->outputs[i], match->outputs[i]);
        return;
    }
    if (match && node_same_operator(node, match) &&
        same_form(pairer, first, pairing_graph_result(match)) &&
        is_claimed_later(pairer, first, pairing_graph_result(match)))
        return; /* they have folded what follows into it, and so have no such tensor */
    bool transparent = pairing_graph_is_transparent(pairer->ours.facts, node);
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *ours = node->outputs[i], *other = NULL;
        if (!ours || (transparent && i))
            continue;
        const struct edge *before = transparent ? match_source(pairer, ours) : NULL;
        before = before && same_form(pairer, ours, before) ? before : NULL;
        other = find_alike(pairer, ours, before ? ALIKE * distance(pairer, ours, before) : ALIKE);
        if (!other && before)
            other = find_clamped(pairer, ours, before);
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
        if (!pairer->ours.facts->varies[node->id] || !pairing_graph_result(node))
            continue;
        pairer->node = node;
        pairer->graph = other;
        pair_node(pairer);
        const struct edge *given = pairer->pairing->edges[pairing_graph_result(node)->id];
        if (given && given->graph == other)
            pair_edges(pairer, pairing_graph_result(node),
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
        .used = ARENA_NEW(&arena, bool, other->model->edges.count),
        .claimed = ARENA_NEW(&arena, int, ours->model->nodes.count),
        .read = ARENA_NEW(&arena, int, other->model->edges.count),
        .our_seen = ARENA_NEW(&arena, int, ours->model->nodes.count),
        .other_seen = ARENA_NEW(&arena, int, other->model->nodes.count),
    };
    bool ok = (!arena.failed || error_no_memory(error)) &&
              pairing_graph_init(&pairer.ours, ours, &arena, error) &&
              pairing_graph_init(&pairer.other, other, &arena, error) &&
              (reader_index_init(&pairer.readers, &pairer.other, &arena) || error_no_memory(error));
    if (ok)
        pair_graph(&pairer, ours->model->graph, other->model->graph);
    arena_free(&arena);
    return ok && (!machine_cancelled(ours->machine) || error_interrupted(error));
}

static const struct edge *port_named(const struct graph *graph, bool is_input, const char *name)
{
    const struct edge *edge = graph_find(graph, name);
    while (edge && (is_input ? edge->kind != EDGE_INPUT : !edge->is_output))
        edge = edge->redefines;
    return edge;
}

/* Those whose names the other side lacks pair up in their order. */
static void pair_ports(struct pairing *pairing, const struct graph *a, const struct graph *b,
                       bool inputs)
{
    const struct edge **ours = inputs ? a->inputs : a->outputs,
                      **other = inputs ? b->inputs : b->outputs;
    int our_count = inputs ? a->input_count : a->output_count;
    int other_count = inputs ? b->input_count : b->output_count;
    for (int i = 0, next = 0; i < our_count; i++) {
        const struct edge *match = port_named(b, inputs, ours[i]->name);
        for (; !match && next < other_count && our_count == other_count; next++)
            if (!port_named(a, inputs, other[next]->name))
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
    pair_ports(pairing, a, b, true);
    pair_ports(pairing, a, b, false);
    return true;
}
