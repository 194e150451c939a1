/* Builds the outline's tree from modules, or else from the patterns and blocks that it finds. */
#include <stdlib.h>
#include <string.h>

#include "engine/model/weights.h"
#include "views/graph/modules.h"
#include "views/graph/outline.h"
#include "views/graph/repeats.h"

enum {
    FEW_PORTS = 4, /* more inputs or outputs stand beside their nodes, and so need no long lanes */
    SHORT_LISTING = 72,
};

struct builder {
    struct outline *outline;
    const struct facts *facts;
    bool *placed; /* by edge id: a weight that is counted, or an output that is listed */
    bool *pulled; /* by node id: a constant that has been given its place */
    struct modules modules;
    bool failed;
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
        const struct stored_tensor *weight = builder->placed[edge->id] ? NULL : edge_weight(edge);
        item.parameters += weight ? (double)stored_count(weight) : 0;
        builder->placed[edge->id] |= weight != NULL;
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

/* Exporters scatter constants and shape arithmetic, and quantisers unpack all weights at the start.
 * So each such node stands just before the first that needs it, and its weights count there. */
static void add_with_constants(struct builder *builder, const struct node *node, int parent)
{
    VECTOR(const struct node *) constants = { 0 };
    for (size_t next = 0; next <= constants.count; next++) {
        const struct node *reader = next ? constants.items[next - 1] : node;
        for (int i = 0; i < reader->need_count; i++) {
            const struct node *source = node_source(reader, i);
            if (source && !builder->pulled[source->id] && is_tucked(builder->facts, source)) {
                builder->pulled[source->id] = true;
                builder->failed |= !VECTOR_PUSH(&constants, source);
            }
        }
    }
    if (constants.count > 1)
        qsort(constants.items, constants.count, sizeof(struct node *), node_by_schedule);
    for (size_t i = 0; i < constants.count && !builder->failed; i++)
        add_node(builder, constants.items[i], parent);
    free(constants.items);
    if (!builder->failed)
        add_node(builder, node, parent);
}

static int add_heading(struct builder *builder, enum item_kind kind, const char *title,
                       const struct node *last, int parent)
{
    return add_item(builder, parent, (struct item){ .kind = kind, .title = title, .node = last });
}

/* Adds nodes of `outer`. A module gets an item only where it holds several of them. */
static void add_module(struct builder *builder, const struct module *outer,
                       const struct node **nodes, int count, int parent)
{
    struct modules *modules = &builder->modules;
    builder->failed |= !modules_arrange(modules, outer, nodes, count);
    for (int first = 0, end; first < count && !builder->failed; first = end) {
        const struct module *inner = modules_inside(modules, outer, nodes[first]);
        for (end = first + 1;
             inner && end < count && modules_inside(modules, outer, nodes[end]) == inner;)
            end++;
        if (end == first + 1) {
            add_with_constants(builder, nodes[first], parent);
            continue;
        }
        inner = modules_around(modules, nodes + first, end - first);
        add_module(builder, inner, nodes + first, end - first,
                   add_heading(builder, ITEM_SCOPE, inner->path, nodes[end - 1], parent));
    }
}

static const struct node *last_node(const struct node *const *nodes, const struct layer *layer)
{
    return nodes[layer->first + layer->count - 1];
}

static void add_layer(struct builder *builder, const struct node *const *nodes,
                      const struct layer *layer, int parent)
{
    if (layer->count > 1)
        parent = add_heading(builder, ITEM_PATTERN, layer->name, last_node(nodes, layer), parent);
    for (int i = 0; i < layer->count && !builder->failed; i++)
        add_with_constants(builder, nodes[layer->first + i], parent);
}

/* As in "x12 Conv HardSwish": a block is known by its patterns and by what counts multiply-adds. */
static const char *repeat_title(struct builder *builder, const struct node *const *nodes,
                                const struct layer *layers, struct repeat repeat)
{
    enum { MOST_NAMED = 3 };
    struct label names = { "" };
    int named = 0;
    for (int any = 0; any < 2 && !named; any++) {
        for (int i = 0; i < repeat.period && named < MOST_NAMED; i++) {
            const struct op_def *def = builder->facts->program->ops[nodes[layers[i].first]->id].def;
            struct label name = label_printf(" %s ", layers[i].name);
            if ((any || layers[i].count > 1 || (def && def->cost)) &&
                !strstr(label_printf("%s ", names.text).text, name.text)) {
                names = label_printf("%s %s", names.text, layers[i].name);
                named++;
            }
        }
    }
    return arena_printf(&builder->outline->arena, "x%d%s", repeat.times, names.text);
}

static void add_repeat(struct builder *builder, const struct node *const *nodes,
                       const struct layer *layers, struct repeat repeat, int parent)
{
    parent = add_heading(builder, ITEM_BLOCK, repeat_title(builder, nodes, layers, repeat),
                         last_node(nodes, &layers[repeat.times * repeat.period - 1]), parent);
    for (int number = 1; number <= repeat.times; number++, layers += repeat.period) {
        int block = add_heading(builder, ITEM_BLOCK,
                                arena_printf(&builder->outline->arena, "block %d", number),
                                last_node(nodes, &layers[repeat.period - 1]), parent);
        for (int i = 0; i < repeat.period; i++)
            add_layer(builder, nodes, &layers[i], block);
    }
}

static void add_unscoped(struct builder *builder, const struct node **nodes, int count, int parent)
{
    struct arena scratch = { 0 };
    int layer_count = 0;
    const struct layer *layers =
        patterns_find(builder->facts, nodes, count, &scratch, &layer_count);
    const struct repeat *repeats =
        layers ? repeats_find(builder->facts, nodes, layers, layer_count, &scratch) : NULL;
    builder->failed |= !repeats;
    for (int at = 0; repeats && at < layer_count && !builder->failed;) {
        if (repeats[at].times)
            add_repeat(builder, nodes, &layers[at], repeats[at], parent);
        else
            add_layer(builder, nodes, &layers[at], parent);
        at += repeats[at].times ? repeats[at].times * repeats[at].period : 1;
    }
    arena_free(&scratch);
}

/* Adds nodes that are in the order of the run. A few stray scopes, or one around all, say nothing
 * of how a graph is built. */
static void add_nodes(struct builder *builder, const struct node **nodes, int count, int parent)
{
    enum { STRAY_SHARE = 20 };
    builder->failed |= !modules_assign(&builder->modules, nodes, count);
    if (builder->failed || !count)
        return;
    const struct module *outer = modules_around(&builder->modules, nodes, count);
    int scoped = 0;
    for (int i = 0; i < count; i++)
        scoped += modules_inside(&builder->modules, outer, nodes[i]) != NULL;
    if (scoped > count / STRAY_SHARE)
        add_module(builder, outer, nodes, count, parent);
    else
        add_unscoped(builder, nodes, count, parent);
}

static void add_graph(struct builder *builder, const struct graph *graph, int parent)
{
    const struct node **shown = calloc((size_t)graph->node_count + 1, sizeof(struct node *));
    int count = 0;
    builder->failed |= !shown;
    for (int i = 0; shown && i < graph->node_count; i++)
        if (!is_tucked(builder->facts, graph->schedule[i]))
            shown[count++] = graph->schedule[i];
    for (int i = 0; i < graph->input_count; i++)
        if (graph->input_count <= FEW_PORTS || !graph->inputs[i]->reader_count)
            add_input(builder, graph->inputs[i], parent);
    add_nodes(builder, shown, count, parent);
    for (int i = 0; i < graph->node_count && !builder->failed; i++)
        if (is_tucked(builder->facts, graph->schedule[i]) &&
            !builder->pulled[graph->schedule[i]->id])
            add_node(builder, graph->schedule[i], parent);
    for (int i = 0; i < graph->output_count; i++)
        if (!builder->placed[graph->outputs[i]->id] || graph->outputs[i]->weight ||
            graph->outputs[i]->graph != graph)
            add_output(builder, graph->outputs[i], parent);
    free(shown);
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
    struct builder builder = { .outline = outline,
                               .facts = facts,
                               .placed = ARENA_NEW(arena, bool, model->edges.count),
                               .pulled = ARENA_NEW(arena, bool, model->nodes.count) };
    builder.failed = !modules_init(&builder.modules, facts, arena);
    if (!builder.failed && !arena->failed) {
        for (size_t i = 0; i < model->edges.count; i++)
            outline->of_edge[i] = NO_ITEM;
        add_graph(&builder, model->graph, NO_ITEM);
    }
    modules_free(&builder.modules);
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
