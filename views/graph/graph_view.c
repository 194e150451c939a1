/* The Graph view's selection: moving it, folding, and jumping along tensors. */
#include <stdlib.h>
#include <string.h>

#include "engine/model/select.h"
#include "views/graph/graph_rows.h"
#include "views/tensor/tensor_view.h"

static void close_model(struct screen *screen)
{
    struct graph_view *graph = graph_view_of(screen);
    outline_free(&graph->outline);
    free(graph->tallies);
    *graph = (struct graph_view){ .port = -1, .hides_detail = graph->hides_detail };
}

static bool open_model(struct screen *screen)
{
    struct graph_view *graph = graph_view_of(screen);
    if (!outline_build(&graph->outline, screen->snapshot->facts) ||
        !(graph->tallies = calloc(graph->outline.items.count + 1, sizeof *graph->tallies))) {
        close_model(screen);
        return false;
    }
    graph_update(screen);
    return true;
}

static const struct item *selected_item(const struct graph_view *graph)
{
    return graph->outline.items.count ? &graph->outline.items.items[graph->selected] : NULL;
}

static void move_selection(struct screen *screen, int item)
{
    struct graph_view *graph = graph_view_of(screen);
    if (item != graph->selected) {
        graph->port = -1;
        graph->detail_top = 0;
    }
    graph->selected = item;
    graph_update(screen);
}

static void graph_select(struct screen *screen, int item)
{
    struct outline *outline = &graph_view_of(screen)->outline;
    if (item < 0 || item >= (int)outline->items.count)
        return;
    int row = outline->items.items[item].row;
    if (row == NO_ITEM || outline->rows[row] != item)
        outline_reveal(outline, item, NO_ITEM);
    move_selection(screen, item);
}

static void graph_go_to(struct screen *screen, struct target target)
{
    struct graph_view *graph = graph_view_of(screen);
    const struct edge *edge = target.edge;
    const struct node *node = target.node                          ? target.node
                              : !edge                              ? NULL
                              : edge->weight && edge->reader_count ? edge->readers[0]
                                                                   : edge->producer;
    if (!graph->outline.items.count || (!node && !edge))
        return;
    graph_select(screen,
                 node ? graph->outline.of_node[node->id] : graph->outline.of_edge[edge->id]);
    for (int port = 0; node && edge && port < node->input_count + node->output_count; port++)
        if (node_port(node, port) == edge && edge != node_first_output(node))
            graph->port = port;
}

/* The node that has just run is selected, since its results are what there is to see. */
static void graph_follow_run(struct screen *screen)
{
    const struct snapshot *snapshot = screen->snapshot;
    struct outline *outline = &graph_view_of(screen)->outline;
    const struct node *node = snapshot->last && !(snapshot->stands_before && snapshot->next)
                                  ? snapshot->last
                                  : snapshot->next;
    if (!node || !outline->items.count)
        return;
    int item = outline->of_node[node->id];
    if (screen->is_moving) { /* without opening and closing every scope on the way */
        while (outline->items.items[item].row == NO_ITEM && item > 0)
            item--;
    } else {
        outline_reveal(outline, item,
                       snapshot->next ? outline->of_node[snapshot->next->id] : NO_ITEM);
    }
    move_selection(screen, item);
}

struct target graph_target(const struct screen *screen)
{
    const struct item *item = selected_item(graph_view_of(screen));
    if (!item || item->edge)
        return (struct target){ NULL, item ? item->edge : NULL };
    bool chosen = item->kind == ITEM_NODE && graph_view_of(screen)->port >= 0;
    return (struct target){ item->kind == ITEM_NODE ? item->node : NULL,
                            chosen ? node_port(item->node, graph_view_of(screen)->port)
                                   : node_first_output(item->node) };
}

static bool edge_matches(const struct screen *screen, const struct edge *edge, const char *text,
                         bool by_type)
{
    return edge && (strcasestr(edge->name, text) ||
                    (by_type && strstr(snapshot_type(screen->snapshot, edge).text, text)));
}

static bool graph_item_matches(const struct screen *screen, int index, const char *text)
{
    const struct item *item = &graph_view_of(screen)->outline.items.items[index];
    const struct node *node = item->node;
    bool by_type = strpbrk(text, "[,]") != NULL;
    if (item->kind != ITEM_NODE)
        return item->title ? strcasestr(item->title, text) != NULL
                           : edge_matches(screen, item->edge, text, by_type);
    if (text[0] == '#')
        return (strchr(text, '/') || node->index == strtol(text + 1, NULL, 10)) &&
               text_starts_with(label_node_id(node).text, text);
    if (strpbrk(text, "*?:") && select_is_pattern(text))
        return select_matches_node(text, node);
    bool matches = strcasestr(node->op, text) || strcasestr(node->name, text);
    for (int i = 0; !matches && i < node->output_count; i++)
        matches = edge_matches(screen, node->outputs[i], text, by_type);
    return matches;
}

static void jump(struct screen *screen, struct target target)
{
    screen_remember_place(screen, graph_view_of(screen)->selected);
    graph_go_to(screen, target);
}

/* Unless one is chosen, it is the first input that comes from the data. */
static void go_to_producer(struct screen *screen)
{
    struct target target = graph_target(screen);
    const struct node *node = target.node;
    const struct edge *edge = node ? NULL : target.edge;
    if (node && graph_view_of(screen)->port >= 0 && graph_view_of(screen)->port < node->input_count)
        edge = target.edge;
    for (int pass = 0; node && pass < 2; pass++)
        for (int i = 0; !edge && i < node->need_count; i++)
            if (pass ? node->needs[i]->producer != NULL
                     : facts_edge_varies(screen->snapshot->facts, node->needs[i]))
                edge = node->needs[i];
    if (edge && !node && !edge->producer && edge->graph->owner)
        jump(screen, (struct target){ edge->graph->owner, NULL });
    else if (edge && (edge->producer || (node && edge->kind == EDGE_INPUT)))
        jump(screen, (struct target){ NULL, edge });
    else
        screen->notice = edge ? label_printf("no node makes %s", edge->name)
                              : label_printf("it reads no node's result");
}

static void go_to_reader(struct screen *screen, bool goes_on)
{
    struct graph_view *graph = graph_view_of(screen);
    struct target target = graph_target(screen);
    const struct edge *edge = goes_on && graph->followed ? graph->followed : target.edge;
    if (!goes_on && target.node && graph->port < target.node->input_count)
        edge = node_first_output(target.node);
    if (!edge || !edge->reader_count) {
        screen->notice = label_printf("no node reads %s", edge ? edge->name : "it");
        return;
    }
    int reader = 0;
    for (int i = 0; goes_on && i < edge->reader_count; i++)
        if (edge->readers[i] == target.node)
            reader = (i + 1) % edge->reader_count;
    graph->followed = edge;
    if (goes_on)
        graph_go_to(screen, (struct target){ edge->readers[reader], NULL });
    else
        jump(screen, (struct target){ edge->readers[reader], NULL });
    if (edge->reader_count > 1)
        screen->notice = label_printf("reader %d of %d; } goes to the next, and Esc back",
                                      reader + 1, edge->reader_count);
}

static void choose_port(struct graph_view *graph, const struct node *node, int step)
{
    int count = node ? node->input_count + node->output_count : 0;
    for (int i = 0; i < count; i++) {
        graph->port =
            graph->port < 0 && step < 0 ? count - 1 : (graph->port + step + count) % count;
        if (node_port(node, graph->port))
            return;
    }
    graph->port = -1;
}

/* On a scope, that is the node of it that runs first. */
static void run_at_selection(struct screen *screen, enum request request)
{
    const struct outline *outline = &graph_view_of(screen)->outline;
    const struct item *selected = selected_item(graph_view_of(screen)),
                      *item = selected->kind == ITEM_NODE ? selected : NULL;
    for (const struct item *inner = selected;
         selected->title && inner < &outline->items.items[selected->end]; inner++)
        if (inner->kind == ITEM_NODE && !inner->tucked &&
            (!item || (inner->node->graph == item->node->graph &&
                       inner->node->schedule_index < item->node->schedule_index)))
            item = inner;
    if (!item) {
        screen->notice = label_printf("select a node first");
        return;
    }
    int number = screen->snapshot->nodes[item->node->id].breakpoint;
    struct text line = { 0 };
    if (request == REQUEST_BREAK && number) {
        text_printf(&line, "delete %d", number);
    } else {
        text_add(&line, request == REQUEST_BREAK ? "break " : "until ");
        node_add_id(&line, item->node);
    }
    screen_send(screen, JOB_COMMAND, text_string(&line));
    text_free(&line);
}

static void fold(struct screen *screen, enum request request)
{
    struct graph_view *graph = graph_view_of(screen);
    const struct item *item = selected_item(graph);
    bool can_fold = outline_can_fold(&graph->outline, graph->selected);
    if (request == REQUEST_FOLD_ALL || request == REQUEST_UNFOLD_ALL) {
        outline_fold_all(&graph->outline, request == REQUEST_FOLD_ALL);
    } else if (can_fold && !(request == REQUEST_LEFT && item->folded)) {
        outline_fold(&graph->outline, graph->selected, request != REQUEST_RIGHT && !item->folded);
    } else if (request != REQUEST_RIGHT && item->parent != NO_ITEM) {
        if (request == REQUEST_FOLD)
            outline_fold(&graph->outline, item->parent, true);
        move_selection(screen, item->parent);
    }
}

static void open_selection(struct screen *screen)
{
    const struct item *item = selected_item(graph_view_of(screen));
    const struct edge *edge = graph_target(screen).edge;
    if (item->title || (item->folded && graph_view_of(screen)->port < 0)) {
        fold(screen, REQUEST_FOLD);
    } else if (edge) {
        tensor_set_subject(screen, edge, NULL);
        screen_show(screen, &view_tensor);
    }
}

static bool handle(struct screen *screen, enum request request)
{
    struct graph_view *graph = graph_view_of(screen);
    if (!selected_item(graph))
        return false;
    switch (request) {
    case REQUEST_OPEN:
        open_selection(screen);
        break;
    case REQUEST_BREAK:
    case REQUEST_UNTIL:
        run_at_selection(screen, request);
        break;
    case REQUEST_FOLD:
    case REQUEST_FOLD_ALL:
    case REQUEST_UNFOLD_ALL:
    case REQUEST_LEFT:
    case REQUEST_RIGHT:
        fold(screen, request);
        break;
    case REQUEST_CONSTANTS:
        graph->outline.shows_tucked = !graph->outline.shows_tucked;
        graph->outline.stale = true;
        break;
    case REQUEST_OTHER_TIMES:
        graph->shows_other_times = !graph->shows_other_times || !graph_other_times(screen);
        graph->tallied = false;
        if (!graph_other_times(screen))
            screen_send(screen, JOB_COMMAND, "profile ort");
        break;
    case REQUEST_POSITION:
        graph_follow_run(screen);
        break;
    case REQUEST_PRODUCER:
        go_to_producer(screen);
        break;
    case REQUEST_READER:
    case REQUEST_SIBLING:
        go_to_reader(screen, request == REQUEST_SIBLING);
        break;
    case REQUEST_NEXT_PORT:
    case REQUEST_FORMER_PORT:
        choose_port(graph, graph_target(screen).node, request == REQUEST_NEXT_PORT ? 1 : -1);
        break;
    case REQUEST_DETAIL:
        graph->hides_detail = !graph->hides_detail;
        break;
    case REQUEST_DETAIL_UP:
    case REQUEST_DETAIL_DOWN:
        graph->detail_top =
            (int)max_i64(graph->detail_top + (request == REQUEST_DETAIL_UP ? -2 : 2), 0);
        break;
    default:
        return false;
    }
    graph_update(screen);
    return true;
}

static void update(struct screen *screen, bool moved)
{
    graph_view_of(screen)->tallied = false;
    if (moved)
        graph_follow_run(screen);
}

static struct list *list_of_rows(struct screen *screen)
{
    return &graph_view_of(screen)->list;
}

static void select_row(struct screen *screen, int row)
{
    graph_select(screen, graph_view_of(screen)->outline.rows[row]);
}

static int count_items(struct screen *screen)
{
    return (int)graph_view_of(screen)->outline.items.count;
}

static int selected_index(struct screen *screen)
{
    return graph_view_of(screen)->selected;
}

/* A search goes over all items, also those that are folded or tucked away. */
static const struct navigation navigation = {
    .search_hint = "a name, an operator or a shape",
    .list = list_of_rows,
    .select_row = select_row,
    .place_count = count_items,
    .selected_place = selected_index,
    .select_place = graph_select,
    .place_matches = graph_item_matches,
    .go_to = graph_go_to,
};

const struct view view_graph = {
    .name = "Graph",
    .key_sets = KEYS_GRAPH,
    .step_hints = "sc",
    .state_size = sizeof(struct graph_view),
    .navigation = &navigation,
    .draw = graph_draw,
    .handle = handle,
    .open_model = open_model,
    .close_model = close_model,
    .update = update,
};
