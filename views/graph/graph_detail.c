/* The pane beside the graph, about what is selected. */
#include <stdlib.h>
#include <string.h>

#include "engine/analysis/profile/grouping.h"
#include "engine/model/attribute_text.h"
#include "views/graph/graph_rows.h"
#include "views/shared/answer.h"
#include "views/tables/problems_view.h"

enum {
    INDENT = 2,
    ANSWER_LINES = 6,
    MOST_OPERATORS = 8,
    LEAST_PICTURE_LINES = 4,
    MOST_PICTURED = 1 << 24
};

/* The pane is below the listing, where lines are scarce. */
static bool is_wide(const struct pen *pen)
{
    return pen->rect.x <= INDENT;
}

static bool in_sight(const struct pen *pen)
{
    return pen->y >= 0 && pen->y < pen->rect.height;
}

static void put_fact(struct pen *pen, const char *name, enum style style, const char *text)
{
    pen_printf(pen, STYLE_DIM, "%s ", name);
    pen_field(pen, style, text, pen_room(pen), FIT_LEFT);
    pen_newline(pen);
}

static void draw_findings(struct screen *screen, struct pen *pen, struct target target)
{
    const struct problem *problem =
        target.node ? screen->snapshot->facts->problems[target.node->id] : NULL;
    for (const struct reply *finding = problems_first_finding(screen); finding;
         finding = finding->next) {
        struct target blamed = field_target(screen, finding);
        if (blamed.node != target.node || (!target.node && blamed.edge != target.edge))
            continue;
        pen_paragraph(pen,
                      strcmp(field_text(finding, "severity"), "error") == 0 ? STYLE_ERROR
                                                                            : STYLE_WARNING,
                      field_text(finding, "message"));
        problem = NULL;
    }
    if (problem)
        pen_paragraph(pen, STYLE_ERROR, problem->message);
}

static const struct tensor_query *glance_at(struct screen *screen, const struct edge *edge)
{
    return tensor_queries_ask(&screen->queries, &(struct question){ QUERY_GLANCE, .edge = edge });
}

/* The name and the type share a line, and in a tall pane the summary has the next. */
static void draw_tensor(struct screen *screen, struct pen *pen, const char *role,
                        const struct edge *edge, bool chosen)
{
    enum { LEAST_NAME = 10 };
    struct label type = snapshot_type(screen->snapshot, edge);
    pen_tone(pen, chosen ? TONE_SELECTED : TONE_NONE);
    pen_printf(pen, STYLE_DIM, "%s ", role);
    int room = is_wide(pen) ? pen_room(pen) * 9 / 16 : pen_room(pen);
    int type_width =
        is_wide(pen) ? room / 2 - 1 : (int)min_i64(visible_width(type.text), room - LEAST_NAME - 1);
    pen_field(pen, STYLE_PLAIN, edge->name, room - type_width - 1, FIT_TAIL);
    pen->x++;
    pen_type(pen, STYLE_TYPE, type.text, type_width);
    if (!is_wide(pen))
        pen_newline(pen);

    const struct tensor_query *query = in_sight(pen) ? glance_at(screen, edge) : NULL;
    const struct node *maker = edge->producer ? edge->producer : edge->graph->owner;
    struct text summary = { 0 };
    pen->x += is_wide(pen) ? 1 : INDENT;
    if (query && query->withheld && !edge->weight &&
        !(maker && screen->snapshot->nodes[maker->id].ran))
        pen_put(pen, STYLE_DIM,
                edge->kind == EDGE_UNDEFINED ? "nothing defines it" : "not run yet");
    else if (query)
        tensor_query_add_summary(&summary, query, pen_room(pen), is_wide(pen));
    pen_take(pen, &summary);
    pen_newline(pen);
}

/* Only of an output that the run has made, and that is at hand. */
static const struct ranking *answer_at_hand(struct screen *screen, const struct edge *edge)
{
    bool made = edge && edge->is_output && edge->producer &&
                screen->snapshot->nodes[edge->producer->id].ran;
    const struct tensor_query *query = made ? glance_at(screen, edge) : NULL;
    return query && !query->withheld && query->epoch == screen->queries.epoch
               ? answer_of(screen, edge)
               : NULL;
}

/* Into the lines that are left, and only of what is at hand. */
static void draw_picture(struct screen *screen, struct pen *pen, const struct edge *edge)
{
    enum { FEWEST = 8 };
    int lines = pen->rect.height - pen->y - 2;
    bool made = edge && (!edge->producer || screen->snapshot->nodes[edge->producer->id].ran);
    const struct tensor_query *query =
        made && lines >= LEAST_PICTURE_LINES ? glance_at(screen, edge) : NULL;
    int64_t count =
        query ? query->statistics.finite + query->statistics.nan + query->statistics.inf : 0;
    if (!query || query->failure || count < FEWEST || count > MOST_PICTURED)
        return;
    /* A glance from before the last command does not say that the tensor is still at hand. */
    query =
        query->epoch == screen->queries.epoch || edge->weight
            ? tensor_queries_ask(&screen->queries, &(struct question){ QUERY_VALUE, .edge = edge })
            : NULL;
    const struct value *tensor = query ? query->value : NULL;
    if (!tensor || !value_is_real(tensor) || !tensor->count)
        return;
    struct picture_request request = { picture_default_kind(&tensor->shape),
                                       slicing_default(&tensor->shape), pen->rect.width, 2 * lines,
                                       DRAWING_ZOOM / 2 };
    query = tensor_queries_ask(
        &screen->queries, &(struct question){ QUERY_PICTURE, .value = tensor, .picture = request });
    if (!query || query->failure)
        return;
    struct text drawing = { 0 };
    drawing_add_picture(&drawing, &query->picture, screen->canvas.colours);
    drawing_add_legend(&drawing, &query->picture, screen->canvas.colours);
    pen_newline(pen);
    pen_take(pen, &drawing);
    struct label part = label_picture_part(&query->picture, &request.slicing, &tensor->shape);
    if (visible_width(part.text) + 2 <= pen_room(pen))
        pen_printf(pen, STYLE_DIM, "  %s", part.text);
    pen_newline(pen);
}

static void draw_attributes_in_a_run(struct pen *pen, const struct node *node)
{
    for (int i = 0; i < node->attribute_count; i++) {
        struct label value = label_attribute(&node->attributes[i]);
        if (pen->x &&
            visible_width(node->attributes[i].name) + 1 + visible_width(value.text) > pen_room(pen))
            pen_newline(pen);
        pen_printf(pen, STYLE_DIM, "%s ", node->attributes[i].name);
        pen_printf(pen, STYLE_PLAIN, "%s  ", value.text);
    }
    if (pen->x)
        pen_newline(pen);
}

static void draw_attributes(struct screen *screen, struct pen *pen, const struct node *node)
{
    int width = 0;
    struct arena arena = { 0 };
    const struct op_default *defaults =
        program_defaults(screen->snapshot->facts->program, node, &arena);
    for (int i = 0; i < node->attribute_count; i++)
        width = (int)max_i64(width, visible_width(node->attributes[i].name));
    for (const struct op_default *unsaid = defaults; unsaid; unsaid = unsaid->next)
        width = (int)max_i64(width, visible_width(unsaid->name));
    width = (int)min_i64(width, pen->rect.width / 2) + 1;
    pen->y += node->attribute_count || defaults;
    for (int i = 0; i < node->attribute_count; i++, pen_newline(pen)) {
        pen_field(pen, STYLE_DIM, node->attributes[i].name, width, FIT_LEFT);
        pen->x++;
        pen_field(pen, STYLE_PLAIN, label_attribute(&node->attributes[i]).text, pen_room(pen),
                  FIT_LEFT);
    }
    for (; defaults; defaults = defaults->next, pen_newline(pen)) {
        pen_field(pen, STYLE_DIM, defaults->name, width, FIT_LEFT);
        pen_printf(pen, STYLE_DIM, " %s (default)", defaults->text);
    }
    arena_free(&arena);
}

/* Only where a GPU is involved. */
static void draw_device(struct pen *pen, const struct node_state *state)
{
    if (!state->device ||
        (device_is_cpu(state->device) && !state->fallback && state->copy_millis <= 0))
        return;
    put_fact(pen, label_printf("on %s:", state->device->name).text,
             state->fallback > FALLBACK_SHAPES ? STYLE_WARNING : STYLE_PLAIN,
             state->fallback ? fallback_reason(state->fallback)
                             : label_duration(state->millis).text);
    if (state->copy_millis > 0)
        put_fact(pen, "copies", STYLE_PLAIN, label_duration(state->copy_millis).text);
}

static void draw_node(struct screen *screen, struct pen *pen, const struct node *node)
{
    struct graph_view *graph = graph_view_of(screen);
    if (*node->name && !is_wide(pen)) {
        pen_field(pen, STYLE_BOLD, node->name, pen_room(pen), FIT_TAIL);
        pen_newline(pen);
    }
    if (node->source && !is_wide(pen))
        put_fact(pen, node->source, STYLE_PLAIN, node->code ? node->code : "");
    draw_findings(screen, pen, (struct target){ node, NULL });
    for (int port = 0; port < node->input_count + node->output_count; port++) {
        if (port == graph->port && (pen->y < 0 || pen->y + 1 >= pen->rect.height))
            graph->detail_top += pen->y < 0 ? pen->y : pen->y + 2 - pen->rect.height;
        if (node_port(node, port))
            draw_tensor(screen, pen, port < node->input_count ? "in " : "out",
                        node_port(node, port), port == graph->port);
    }
    draw_device(pen, &screen->snapshot->nodes[node->id]);
    if (is_wide(pen))
        draw_attributes_in_a_run(pen, node);
    else
        draw_attributes(screen, pen, node);
    if (node->source && is_wide(pen))
        put_fact(pen, node->source, STYLE_PLAIN, node->code ? node->code : "");
}

static int largest_first(const void *a, const void *b)
{
    const struct group *x = *(const struct group *const *)a, *y = *(const struct group *const *)b;
    return x->members != y->members ? y->members - x->members : (int)x->index - (int)y->index;
}

static void draw_operators(struct screen *screen, struct pen *pen, const struct item *scope)
{
    struct groups groups = { .by = BY_OP };
    const struct item *end = &graph_view_of(screen)->outline.items.items[scope->end];
    for (const struct item *item = scope; item < end; item++)
        if (item->kind == ITEM_NODE && !item->tucked && !groups_add(&groups, item->node))
            break;
    if (groups.list.count)
        qsort(groups.list.items, groups.list.count, sizeof(struct group *), largest_first);
    for (size_t i = 0; i < groups.list.count && i < MOST_OPERATORS; i++) {
        const struct group *group = groups.list.items[i];
        struct label words = label_printf("%d %s", group->members, group->name);
        if (pen->x && visible_width(words.text) > pen_room(pen))
            pen_newline(pen);
        pen_printf(pen, STYLE_PLAIN, "%d ", group->members);
        pen_printf(pen, STYLE_OP, "%s  ", group->name);
    }
    groups_free(&groups);
    pen_newline(pen);
}

static void draw_scope(struct screen *screen, struct pen *pen, const struct item *scope)
{
    const struct tally *tally = &graph_view_of(screen)->tallies[graph_view_of(screen)->selected];
    put_fact(pen, "nodes     ", STYLE_PLAIN,
             label_printf("%d, of which %d ran", scope->nodes, tally->ran).text);
    put_fact(pen, "parameters", STYLE_PLAIN, label_count(scope->parameters).text);
    if (tally->timed)
        put_fact(pen, "time      ", STYLE_PLAIN, label_duration(tally->millis).text);
    draw_operators(screen, pen, scope);
    pen->y += !is_wide(pen);
    if (node_first_output(scope->node))
        draw_tensor(screen, pen, "out", node_first_output(scope->node), false);
}

void graph_draw_detail(struct screen *screen, struct rect rect, bool beside)
{
    struct graph_view *graph = graph_view_of(screen);
    const struct item *item = &graph->outline.items.items[graph->selected];
    struct pen border = pen_in(&screen->canvas, rect), caption = caption_draw(screen, &rect);
    for (; beside && border.y < border.rect.height; pen_newline(&border))
        pen_put(&border, STYLE_DIM, border.y ? "│" : "┬");
    caption.x += beside;
    if (item->kind == ITEM_NODE) {
        pen_printf(&caption, STYLE_BOLD, " %s ", label_node_id(item->node).text);
        pen_printf(&caption, STYLE_OP, "%s%s%s ", item->node->domain,
                   *item->node->domain ? "." : "", item->node->op);
        struct label name = label_printf("%s ", item->node->name);
        if (!beside && *item->node->name)
            pen_field(&caption, STYLE_PLAIN, name.text,
                      (int)min_i64(visible_width(name.text), pen_room(&caption) - 1), FIT_TAIL);
    } else {
        pen_printf(&caption, STYLE_BOLD, " %s ", item->title ? item->title : item->edge->name);
    }

    struct pen pen = pen_in(&screen->canvas, (struct rect){ rect.x + 1 + beside, rect.y,
                                                            rect.width - 1 - beside, rect.height });
    int top = graph->detail_top;
    pen.y = -top;
    const struct ranking *ranking =
        graph->port < 0 ? answer_at_hand(screen, graph_target(screen).edge) : NULL;
    if (ranking) {
        answer_draw(&pen, ranking, beside ? ANSWER_LINES : (int)min_i64(rect.height, ANSWER_LINES));
        pen.y += beside;
    }
    if (item->kind == ITEM_NODE) {
        draw_node(screen, &pen, item->node);
    } else if (item->title) {
        draw_scope(screen, &pen, item);
    } else {
        draw_findings(screen, &pen, (struct target){ NULL, item->edge });
        draw_tensor(screen, &pen, item->kind == ITEM_INPUT ? "input" : "output", item->edge, false);
    }
    if (pen.y > rect.height) {
        border.y = border.rect.height - 1;
        pen_put(&border, STYLE_OP, "↓");
    }
    graph->detail_top =
        (int)clamp_i64(graph->detail_top, 0, max_i64(pen.y + top - LEAST_PICTURE_LINES, 0));
    screen->needs_redraw |= graph->detail_top != top;
    if (beside || pen.y + 2 * LEAST_PICTURE_LINES < rect.height)
        draw_picture(screen, &pen, graph_target(screen).edge);
}
