/* Builds the outline's tree from the nodes' scopes. */
#include <stdlib.h>
#include <string.h>

#include "views/graph/outline.h"

enum {
    FEW_PORTS = 4, /* more inputs or outputs stand beside their nodes, and so need no long lanes */
    DEEPEST_SCOPE = 24, /* within one graph */
    SHORT_LISTING = 72,
};

/* A dotted path, or the start of one. */
struct path {
    const char *text;
    size_t length;
};

struct builder {
    struct outline *outline;
    const struct facts *facts;
    bool *placed; /* by edge id: a weight that is counted, or an output that is listed */
    bool failed;
};

/* One graph being added. */
struct listing {
    const struct graph *graph;
    struct path *paths; /* by schedule index */
};

static int add_item(struct builder *builder, int parent, struct item item)
{
    struct outline *outline = builder->outline;
    int index = (int)outline->items.count;
    item.parent = parent;
    item.end = index + 1;
    builder->failed |= !VECTOR_PUSH(&outline->items, item);
    return builder->failed ? NO_ITEM : index;
}

static void add_link(struct builder *builder, int from, int to)
{
    builder->failed |= !links_add(&builder->outline->links, from, to);
}

static bool is_tucked(const struct facts *facts, const struct node *node)
{
    bool tucked = !facts->varies[node->id];
    for (int i = 0; i < node->output_count; i++)
        tucked &= !node->outputs[i] || !node->outputs[i]->is_output;
    return tucked;
}

/* The end of the part that starts at `from`. */
static size_t part_end(struct path path, size_t from)
{
    const char *dot = memchr(path.text + from, '.', path.length - from);
    return dot ? (size_t)(dot - path.text) : path.length;
}

static struct path common_path(struct path a, struct path b)
{
    size_t length = 0;
    for (size_t from = 0; from < a.length && from < b.length; from = length + 1) {
        size_t end = part_end(a, from);
        if (end != part_end(b, from) || memcmp(a.text + from, b.text + from, end - from) != 0)
            break;
        length = end;
    }
    return (struct path){ a.text, length };
}

/* Exporters scatter constants, and optimisers make nodes without a scope. So that neither splits a
 * scope, a constant goes with the next node, and such a node into what its neighbours share. */
static void choose_paths(const struct builder *builder, struct listing *listing)
{
    const struct graph *graph = listing->graph;
    struct path *paths = listing->paths, neighbour = { "", 0 };
    for (int i = 0; i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        if (*node->scope && !is_tucked(builder->facts, node))
            neighbour = (struct path){ node->scope, strlen(node->scope) };
        paths[i] = neighbour;
    }
    neighbour.length = 0;
    for (int i = graph->node_count; i-- > 0;) {
        const struct node *node = graph->schedule[i];
        if (is_tucked(builder->facts, node))
            paths[i] = i + 1 < graph->node_count ? paths[i + 1] : neighbour;
        else if (*node->scope)
            neighbour = paths[i];
        else
            paths[i] = common_path(paths[i], neighbour);
    }
}

static void add_input(struct builder *builder, const struct edge *edge, int parent)
{
    struct outline *outline = builder->outline;
    if (outline->of_edge[edge->id] != NO_ITEM)
        return;
    int item = outline->of_edge[edge->id] =
        add_item(builder, parent, (struct item){ .kind = ITEM_INPUT, .edge = edge });
    if (edge->graph->owner)
        add_link(builder, outline->of_node[edge->graph->owner->id], item);
}

static void add_output(struct builder *builder, const struct edge *edge, int parent)
{
    int item = add_item(builder, parent, (struct item){ .kind = ITEM_OUTPUT, .edge = edge });
    add_link(builder, builder->outline->of_edge[edge->id], item);
    builder->placed[edge->id] = true;
}

static void add_graph(struct builder *builder, const struct graph *graph, int parent);

static void add_node(struct builder *builder, const struct node *node, int parent)
{
    struct outline *outline = builder->outline;
    struct item item = {
        .kind = ITEM_NODE, .node = node, .nodes = 1, .tucked = is_tucked(builder->facts, node)
    };
    for (int i = 0; i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        if (edge->kind == EDGE_INPUT && edge->graph == node->graph)
            add_input(builder, edge, parent);
        item.parameters +=
            edge->weight && !builder->placed[edge->id] ? (double)stored_count(edge->weight) : 0;
        builder->placed[edge->id] |= edge->weight != NULL;
    }
    int index = outline->of_node[node->id] = add_item(builder, parent, item);
    outline->tucked_count += item.tucked;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            add_link(builder, outline->of_edge[node->inputs[i]->id], index);
    for (int i = 0; i < node->subgraph_count && !builder->failed; i++) {
        const struct graph *inner = node->subgraphs[i];
        add_graph(builder, inner,
                  node->subgraph_count == 1
                      ? index
                      : add_item(builder, index,
                                 (struct item){ .kind = ITEM_GRAPH, .title = inner->attribute }));
    }
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (edge)
            outline->of_edge[edge->id] = index;
        if (edge && edge->is_output && node->graph->output_count > FEW_PORTS)
            add_output(builder, edge, parent);
    }
}

/* Adds the turns from `first` up to `end`, whose paths agree in their first `from` bytes. A scope
 * gets an item only where it holds several nodes, and not all. */
static void add_range(struct builder *builder, const struct listing *listing, int first, int end,
                      size_t from, int parent, int depth)
{
    const struct node **schedule = listing->graph->schedule;
    for (int schedule_index = first, after; schedule_index < end && !builder->failed;
         schedule_index = after) {
        struct path shared = listing->paths[schedule_index];
        int shown = !is_tucked(builder->facts, schedule[schedule_index]);
        for (after = schedule_index + 1; after < end && depth < DEEPEST_SCOPE; after++) {
            struct path both = common_path(shared, listing->paths[after]);
            if (both.length <= from)
                break;
            shared = both;
            shown += !is_tucked(builder->facts, schedule[after]);
        }
        if (shown < 2) {
            for (int i = schedule_index; i < after; i++)
                add_node(builder, schedule[i], parent);
            continue;
        }
        int scope = parent;
        if (schedule_index > first || after < end) {
            const char *title = arena_string(&builder->outline->arena, shared.text, shared.length);
            scope = add_item(
                builder, parent,
                (struct item){ .kind = ITEM_SCOPE, .title = title, .node = schedule[after - 1] });
        }
        add_range(builder, listing, schedule_index, after, shared.length + 1, scope, depth + 1);
    }
}

static void add_graph(struct builder *builder, const struct graph *graph, int parent)
{
    struct listing listing = { graph, calloc((size_t)graph->node_count + 1, sizeof(struct path)) };
    builder->failed |= !listing.paths;
    if (listing.paths) {
        choose_paths(builder, &listing);
        for (int i = 0; i < graph->input_count; i++)
            if (graph->input_count <= FEW_PORTS || !graph->inputs[i]->reader_count)
                add_input(builder, graph->inputs[i], parent);
        add_range(builder, &listing, 0, graph->node_count, 0, parent, 0);
    }
    for (int i = 0; i < graph->output_count; i++)
        if (!builder->placed[graph->outputs[i]->id] || graph->outputs[i]->weight ||
            graph->outputs[i]->graph != graph)
            add_output(builder, graph->outputs[i], parent);
    free(listing.paths);
}

static void sum_and_fold(struct outline *outline)
{
    enum { LEVELS = 16 };
    struct item *items = outline->items.items;
    int count = (int)outline->items.count, at_depth[LEVELS] = { 0 };
    for (int i = count; i-- > 0;) {
        struct item *parent = items[i].parent == NO_ITEM ? NULL : &items[items[i].parent];
        if (parent) {
            parent->end = (int)max_i64(parent->end, items[i].end);
            parent->nodes += items[i].nodes;
            parent->parameters += items[i].parameters;
        }
    }
    for (int i = 0; i < count; i++) {
        items[i].depth = items[i].parent == NO_ITEM ? 0 : items[items[i].parent].depth + 1;
        at_depth[min_i64(items[i].depth, LEVELS - 1)] += !items[i].tucked;
    }
    int open = 0;
    for (int rows = at_depth[0];
         open + 1 < LEVELS && (rows += at_depth[open + 1]) <= SHORT_LISTING;)
        open++;
    for (int i = 0; i < count; i++)
        items[i].folded = items[i].depth >= open && outline_can_fold(outline, i);
}

bool outline_build(struct outline *outline, const struct facts *facts)
{
    const struct model *model = facts->program->model;
    struct arena *arena = &outline->arena;
    *outline = (struct outline){ .revealed = { NO_ITEM, NO_ITEM }, .stale = true };
    outline->of_node = ARENA_NEW(arena, int, model->nodes.count);
    outline->of_edge = ARENA_NEW(arena, int, model->edges.count);
    struct builder builder = { outline, facts, ARENA_NEW(arena, bool, model->edges.count), false };
    if (!arena->failed) {
        for (size_t i = 0; i < model->edges.count; i++)
            outline->of_edge[i] = NO_ITEM;
        add_graph(&builder, model->graph, NO_ITEM);
    }
    outline->rows = ARENA_NEW(arena, int, outline->items.count);
    outline->lanes = ARENA_NEW(arena, struct lane_row, outline->items.count);
    if (builder.failed || arena->failed) {
        outline_free(outline);
        return false;
    }
    sum_and_fold(outline);
    return true;
}

void outline_free(struct outline *outline)
{
    free(outline->items.items);
    links_free(&outline->links);
    arena_free(&outline->arena);
    *outline = (struct outline){ 0 };
}
