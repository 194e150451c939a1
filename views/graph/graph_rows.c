/* Drawing the Graph view's listing. */
#include "views/graph/graph_rows.h"

#include <math.h>
#include <string.h>

#include "views/tables/problems_view.h"

enum { MARKS_WIDTH = 4, TIME_WIDTH = 8, GAP = 2, LEAST_BESIDE = 112, LEAST_BELOW = 14 };

static void mark_findings(struct screen *screen)
{
    struct graph_view *graph = graph_view_of(screen);
    for (const struct reply *finding = problems_first_finding(screen); finding;
         finding = finding->next) {
        struct target target = field_target(screen, finding);
        int item = target.node   ? graph->outline.of_node[target.node->id]
                   : target.edge ? graph->outline.of_edge[target.edge->id]
                                 : NO_ITEM;
        if (item != NO_ITEM)
            graph->tallies[item].own_marks |=
                strcmp(field_text(finding, "severity"), "error") == 0 ? MARK_ERROR : MARK_WARNING;
    }
}

extern const struct view view_profile;

const struct reply *graph_other_times(const struct screen *screen)
{
    const struct reply *profile = screen_tab(screen, &view_profile)->reply;
    return profile && reply_get(profile, "imported") ? field_first(profile, "nodes") : NULL;
}

/* Like ours, a node's time includes those of the nodes inside it. */
static void tally_other_times(struct screen *screen)
{
    struct graph_view *graph = graph_view_of(screen);
    for (const struct reply *row = graph_other_times(screen); row; row = row->next) {
        if (!reply_get(row, "imported_ms"))
            continue;
        for (const struct node *node = field_node(screen, row, "node"); node;
             node = node->graph->owner) {
            struct tally *tally = &graph->tallies[graph->outline.of_node[node->id]];
            tally->millis += (float)field_imported_millis(row);
            tally->timed = 1;
        }
    }
}

static void tally_items(struct screen *screen)
{
    const struct snapshot *snapshot = screen->snapshot;
    struct outline *outline = &graph_view_of(screen)->outline;
    struct tally *tallies = graph_view_of(screen)->tallies;
    memset(tallies, 0, outline->items.count * sizeof *tallies);
    mark_findings(screen);
    bool ours = !graph_view_of(screen)->shows_other_times || !graph_other_times(screen);
    for (size_t id = 0; id < snapshot->model->nodes.count; id++) {
        const struct node_state *state = &snapshot->nodes[id];
        struct tally *tally = &tallies[outline->of_node[id]];
        tally->ran = state->ran;
        tally->timed = ours && state->ran;
        tally->millis = ours ? state->millis : 0;
        tally->own_marks |= state->nonfinite | (state->breakpoint ? MARK_BREAKPOINT : 0) |
                            (state->edited ? MARK_EDITED : 0) |
                            (snapshot->facts->problems[id] ? MARK_ERROR : 0);
    }
    if (!ours)
        tally_other_times(screen);
    if (snapshot->next)
        tallies[outline->of_node[snapshot->next->id]].own_marks |= MARK_NEXT;
    if (snapshot->failed)
        tallies[outline->of_node[snapshot->last->id]].own_marks |= MARK_ERROR;

    /* A node's own time includes that of the nodes inside it. */
    for (size_t i = outline->items.count; i-- > 0;) {
        struct item *item = &outline->items.items[i];
        tallies[i].marks |= tallies[i].own_marks;
        bool marked =
            item->tucked && tallies[i].marks & (MARK_BREAKPOINT | MARK_WARNING | MARK_ERROR);
        outline->stale |= marked != item->marked;
        item->marked = marked;
        if (item->parent == NO_ITEM)
            continue;
        struct tally *parent = &tallies[item->parent];
        parent->marks |= tallies[i].marks & (item->tucked ? ~(MARK_NAN | MARK_INF) : ~0);
        parent->ran += tallies[i].ran;
        parent->timed +=
            outline->items.items[item->parent].kind == ITEM_NODE ? 0 : tallies[i].timed;
        parent->millis +=
            outline->items.items[item->parent].kind == ITEM_NODE ? 0 : tallies[i].millis;
    }
}

void graph_update(struct screen *screen)
{
    struct graph_view *graph = graph_view_of(screen);
    struct outline *outline = &graph->outline;
    const struct item *items = outline->items.items;
    if (!outline->items.count)
        return;
    if (!graph->tallied)
        tally_items(screen);
    bool changed = !graph->tallied || outline->stale;
    graph->tallied = true;
    outline_lay_out(outline, (int)clamp_i64(screen->canvas.width / 20, 6, MOST_LANES));
    graph->longest = changed ? 0 : graph->longest;
    for (int row = 0; changed && row < outline->row_count; row++)
        if (outline->lanes[row].has_dot &&
            graph->tallies[outline->rows[row]].millis > graph->longest)
            graph->longest = graph->tallies[outline->rows[row]].millis;

    /* What was selected may have been folded or tucked away. */
    int item = graph->selected;
    while (items[item].row == NO_ITEM && item + 1 < (int)outline->items.count)
        item++;
    graph->list.count = outline->row_count;
    list_select(&graph->list, items[item].row == NO_ITEM ? outline->row_count : items[item].row);
    if (outline->row_count && outline->rows[graph->list.selected] != graph->selected) {
        graph->selected = outline->rows[graph->list.selected];
        graph->port = -1;
    }
}

/* The words of one row. */
struct row_text {
    struct label id, title, detail, type;
    const char *name;
    int indent;
};

/* A scope is named from the scope around it on. */
static const char *short_title(const struct outline *outline, const struct item *item)
{
    const struct item *parent =
        item->parent == NO_ITEM ? NULL : &outline->items.items[item->parent];
    const char *rest = parent && parent->kind == ITEM_SCOPE
                           ? item->title + strlen(parent->title) + 1
                           : item->title;
    if (*rest >= '0' && *rest <= '9' && rest > item->title) /* a bare number says too little */
        for (rest--; rest > item->title && rest[-1] != '.';)
            rest--;
    return rest;
}

static void describe_row(const struct screen *screen, int index, bool brief, struct row_text *text)
{
    enum { DEEPEST_INDENT = 8 };
    const struct outline *outline = &graph_view_of(screen)->outline;
    const struct item *item = &outline->items.items[index];
    const struct edge *edge = item->edge ? item->edge
                              : item->kind == ITEM_NODE || item->folded
                                  ? node_first_output(item->node)
                                  : NULL;
    const char *arrow = !outline_can_fold(outline, index) ? "" : item->folded ? "▸ " : "▾ ";
    text->id.text[0] = text->detail.text[0] = text->type.text[0] = '\0';
    text->indent = (int)min_i64(item->depth, DEEPEST_INDENT) * (brief ? 1 : 2);
    text->name = item->kind == ITEM_INPUT ? "input" : item->kind == ITEM_OUTPUT ? "output" : "";
    text->title = label_printf("%s%s", arrow,
                               item->title  ? short_title(outline, item)
                               : item->edge ? item->edge->name
                                            : item->node->op);
    if (item->kind == ITEM_NODE) {
        struct text detail = { 0 };
        facts_describe(screen->snapshot->facts, item->node, &detail);
        text->detail = label_printf("%s", text_string(&detail));
        text_free(&detail);
        text->id = label_printf("%s#%d", item->node->graph->owner ? "/" : "", item->node->index);
        text->name = node_title(item->node);
    }
    if (edge) {
        struct draft draft;
        const struct fact *fact = snapshot_fact(screen->snapshot, edge, &draft);
        text->type =
            brief && fact->dtype == DTYPE_F32 && fact->kind == VALUE_TENSOR && fact->rank >= 0
                ? label_axes(fact)
                : label_fact(fact);
    }
}

/* Widths; 0 for a column that is left out. */
struct row_layout {
    int id, title, type, time, bar, name;
    bool brief;
};

static struct row_layout lay_out_columns(struct screen *screen, int width)
{
    enum {
        BRIEF_BELOW = 90,
        LEAST_TITLE = 10,
        LEAST_TYPE = 10,
        LEAST_BAR = 2,
        WIDEST_BAR = 16,
        LEAST_NAME = 16,
        WIDEST = 36
    };
    struct graph_view *graph = graph_view_of(screen);
    struct row_layout layout = { .brief = width < BRIEF_BELOW,
                                 .time = TIME_WIDTH - (width < BRIEF_BELOW) };
    /* Columns only ever widen, so they stay still while the rows scroll. */
    if (graph->measured_for != width)
        graph->title_width = graph->type_width = 0;
    graph->measured_for = width;
    for (int row = graph->list.top;
         row < min_i64(graph->list.top + graph->list.rect.height, graph->list.count); row++) {
        struct row_text text;
        describe_row(screen, graph->outline.rows[row], layout.brief, &text);
        graph->title_width = (int)max_i64(
            graph->title_width, text.indent + visible_width(text.title.text) +
                                    (*text.detail.text ? 1 + visible_width(text.detail.text) : 0));
        graph->type_width = (int)max_i64(graph->type_width, visible_width(text.type.text));
    }
    layout.id = (int)strlen(label_printf("#%zu", screen->snapshot->model->nodes.count).text) +
                (screen->snapshot->model->graphs.count > 1);
    layout.title = (int)min_i64(graph->title_width, WIDEST);
    layout.type = (int)min_i64(graph->type_width, layout.brief ? WIDEST * 2 / 3 : WIDEST);
    int spare = width - MARKS_WIDTH - layout.id - graph->outline.lanes_width - layout.title -
                layout.type - layout.time - LEAST_BAR - 5;
    if (spare < 0 && graph->longest == 0) {
        spare += layout.time + LEAST_BAR + 1;
        layout.time = 0;
    }
    for (; spare < 0 && (layout.title > LEAST_TITLE || layout.type > LEAST_TYPE); spare++)
        --*(layout.title > layout.type ? &layout.title : &layout.type);
    layout.name = spare * 4 / 5 >= LEAST_NAME + GAP ? spare * 4 / 5 - GAP - 1 : 0;
    layout.bar = layout.time
                     ? (int)clamp_i64(LEAST_BAR + (layout.name ? spare / 5 : spare), 0, WIDEST_BAR)
                     : 0;
    return layout;
}

static void draw_marks(struct pen *pen, unsigned marks)
{
    pen_put(pen, STYLE_ERROR, marks & MARK_BREAKPOINT ? "◆" : " ");
    pen_put(pen, STYLE_WARNING, marks & MARK_NEXT ? "▶" : " ");
    pen_put(pen, marks & (MARK_NAN | MARK_ERROR) ? STYLE_ERROR : STYLE_WARNING,
            marks & MARK_NAN                      ? "N"
            : marks & MARK_INF                    ? "I"
            : marks & (MARK_ERROR | MARK_WARNING) ? "!"
            : marks & MARK_EDITED                 ? "*"
                                                  : " ");
    pen->x = MARKS_WIDTH;
}

static struct label label_time(double millis, bool brief)
{
    struct label label = label_duration(millis);
    char *space = brief ? strchr(label.text, ' ') : NULL;
    if (space)
        memmove(space, space + 1, strlen(space));
    return label;
}

static struct label label_totals(const struct item *item, int width)
{
    struct label nodes = label_plural(item->nodes, "node");
    struct label both =
        label_printf("%s, %s param%s", nodes.text, label_count(item->parameters).text,
                     item->parameters == 1 ? "" : "s");
    return item->parameters > 0 && (int)strlen(both.text) <= width ? both : nodes;
}

static void draw_title(struct pen *pen, const struct item *item, const struct row_text *text,
                       int width)
{
    int after = pen->x + width, indent = (int)min_i64(text->indent, width / 2);
    enum style style = item->tucked                                            ? STYLE_DIM
                       : item->kind == ITEM_NODE || item->kind == ITEM_PATTERN ? STYLE_OP
                       : item->edge                                            ? STYLE_PLAIN
                                                                               : STYLE_BOLD;
    pen->x += indent;
    pen_field(pen, style, text->title.text,
              (int)min_i64(visible_width(text->title.text), width - indent),
              item->edge ? FIT_TAIL : FIT_LEFT);
    pen->x++;
    if (after - pen->x >= min_i64(visible_width(text->detail.text), 4))
        pen_field(pen, STYLE_PLAIN, text->detail.text, after - pen->x, FIT_LEFT);
    pen->x = after + 1;
}

static void draw_row(struct screen *screen, struct pen *pen, int row,
                     const struct row_layout *layout)
{
    const struct graph_view *graph = graph_view_of(screen);
    int index = graph->outline.rows[row];
    const struct item *item = &graph->outline.items.items[index];
    const struct tally *tally = &graph->tallies[index];
    bool ran = item->kind == ITEM_NODE ? screen->snapshot->nodes[item->node->id].ran
                                       : item->nodes && tally->ran == item->nodes;
    bool heads = item->title && !item->folded, timed = tally->timed > 0;
    struct row_text text;
    describe_row(screen, index, layout->brief, &text);
    struct label totals = label_totals(item, layout->name ? layout->name : layout->type);

    draw_marks(pen, item->folded ? tally->marks : tally->own_marks);
    pen_field(pen, STYLE_DIM, text.id.text, layout->id, FIT_LEFT);
    int after = ++pen->x + graph->outline.lanes_width + 1;
    struct text lanes = { 0 };
    lanes_add_text(&lanes, &graph->outline.lanes[row],
                   item->edge ? "◇"
                   : ran      ? "●"
                              : "○",
                   ran ? STYLE_GOOD : STYLE_PLAIN);
    pen_take(pen, &lanes);
    pen->x = after;
    draw_title(pen, item, &text, layout->title);
    if (item->title && item->kind != ITEM_PATTERN && !layout->name)
        pen_field(pen, STYLE_DIM, totals.text, layout->type, FIT_LEFT);
    else
        pen_type(pen, item->tucked ? STYLE_DIM : STYLE_TYPE, text.type.text, layout->type);
    pen->x++;
    pen_field(pen, heads ? STYLE_DIM : STYLE_PLAIN,
              timed ? label_time(tally->millis, layout->brief).text : "", layout->time, FIT_RIGHT);
    pen->x++;
    enum fallback fallback = ran && item->kind == ITEM_NODE
                                 ? screen->snapshot->nodes[item->node->id].fallback
                                 : FALLBACK_NONE;
    if (fallback)
        pen_field(pen, fallback == FALLBACK_SHAPES ? STYLE_DIM : STYLE_WARNING, "cpu", layout->bar,
                  FIT_LEFT);
    else
        pen_bar(pen, STYLE_TIME, timed && !heads ? tally->millis / graph->longest : 0, layout->bar);
    pen->x += GAP;
    pen_field(pen, STYLE_DIM, item->title ? totals.text : text.name, layout->name,
              item->title ? FIT_LEFT : FIT_TAIL);
}

static void draw_caption(struct screen *screen, struct rect *rect)
{
    const struct outline *outline = &graph_view_of(screen)->outline;
    struct pen pen = caption_draw(screen, rect);
    int parent = outline->items.count ? outline->items.items[graph_view_of(screen)->selected].parent
                                      : NO_ITEM;
    if (parent != NO_ITEM) {
        const struct item *around = &outline->items.items[parent];
        struct label title =
            label_printf(" %s ", around->title ? around->title : label_node(around->node).text);
        pen_field(&pen, STYLE_BOLD, title.text,
                  (int)min_i64(visible_width(title.text), pen_room(&pen) - 1), FIT_TAIL);
    }
    if (graph_other_times(screen)) {
        pen_put(&pen, STYLE_OP, " t");
        pen_put(&pen, STYLE_DIM,
                graph_view_of(screen)->shows_other_times ? " times: onnxruntime "
                                                         : " times: onnxview ");
    }
    struct label tucked = label_printf(" a %s %s ", outline->shows_tucked ? "hides" : "shows",
                                       label_plural(outline->tucked_count, "constant").text);
    if (outline->tucked_count && pen_room(&pen) > (int)strlen(tucked.text) + 1) {
        pen.x = rect->width - 1 - (int)strlen(tucked.text);
        pen_put(&pen, STYLE_OP, " a");
        pen_put(&pen, STYLE_DIM, tucked.text + 2);
    }
}

void graph_draw(struct screen *screen, struct rect rect)
{
    struct graph_view *graph = graph_view_of(screen);
    graph_update(screen);
    bool detailed = !graph->hides_detail && graph->list.count;
    if (detailed && rect.width >= LEAST_BESIDE)
        graph_draw_detail(screen, rect_take_right(&rect, (int)min_i64(rect.width * 2 / 5 - 3, 78)),
                          true);
    else if (detailed && rect.height >= LEAST_BELOW)
        graph_draw_detail(screen, rect_take_bottom(&rect, (int)min_i64(rect.height / 3, 12)),
                          false);
    draw_caption(screen, &rect);
    list_place(&graph->list, rect);
    screen->divider = rect.width;
    struct row_layout layout = lay_out_columns(screen, rect.width);
    struct pen pen = pen_in(&screen->canvas, rect);
    for (int row = graph->list.top; row < graph->list.count && pen.y < rect.height;
         row++, pen_newline(&pen)) {
        pen_tone(&pen, row == graph->list.selected ? TONE_SELECTED : TONE_NONE);
        draw_row(screen, &pen, row, &layout);
    }
}
