/* The Model view: where the file comes from, its inputs and outputs, and its operators. */
#include <inttypes.h>
#include <string.h>

#include "views/shared/caption.h"
#include "views/shared/reply_fields.h"

extern const struct view view_model;

enum { NAME_WIDTH = 22, BAR_WIDTH = 24, LONGEST_VALUE = 400 };

static void add_heading(struct sheet *sheet, const char *title)
{
    struct text line = { 0 };
    text_add(&line, sheet->rows.count ? "\n" : "");
    style_add(&line, STYLE_BOLD);
    text_add(&line, title);
    sheet_add_lines(sheet, (struct target){ 0 }, text_string(&line));
    text_free(&line);
}

static void add_name(struct text *line, enum style style, const char *name, int width)
{
    style_add(line, style);
    text_add(line, "  ");
    text_add_visible(line, name, strlen(name));
    text_repeat(line, " ", max_i64(width - visible_width(name), 0) + 2);
}

/* Nothing for an empty value. */
static void add_pair(struct sheet *sheet, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    struct text line = { 0 };
    add_name(&line, STYLE_DIM, name ? name : "", NAME_WIDTH);
    style_add(&line, STYLE_PLAIN);
    text_add_visible(&line, value, strnlen(value, LONGEST_VALUE));
    sheet_add_lines(sheet, (struct target){ 0 }, text_string(&line));
    text_free(&line);
}

static void add_origin(struct screen *screen, struct sheet *sheet)
{
    const struct model *model = screen->snapshot->model;
    const Onnx__ModelProto *proto = model->proto;
    add_heading(sheet, "File");
    add_pair(sheet, "path", model->path);
    if (proto->producer_name && *proto->producer_name)
        add_pair(sheet, "producer",
                 label_printf("%s %s", proto->producer_name,
                              proto->producer_version ? proto->producer_version : "")
                     .text);
    add_pair(sheet, "graph", model->graph->name);
    add_pair(sheet, "description", proto->doc_string);
    add_pair(sheet, "IR version", label_printf("%" PRId64, proto->ir_version).text);
    for (int i = 0; i < model->opset_count; i++)
        add_pair(
            sheet, "opset",
            label_printf("%s %d", domain_name(model->opsets[i].domain), model->opsets[i].version)
                .text);
    add_pair(sheet, "parameters", label_count(screen->parameters).text);
    if (proto->n_functions)
        add_pair(sheet, "local functions", label_printf("%zu", proto->n_functions).text);
    if (proto->n_metadata_props)
        add_heading(sheet, "Metadata");
    for (size_t i = 0; i < proto->n_metadata_props; i++)
        add_pair(sheet, proto->metadata_props[i]->key, proto->metadata_props[i]->value);
}

static void add_ports(struct screen *screen, struct sheet *sheet, const char *title,
                      const struct edge *const *edges, int count)
{
    int width = NAME_WIDTH;
    for (int i = 0; i < count; i++)
        width = (int)clamp_i64(visible_width(edges[i]->name), width, 2 * NAME_WIDTH);
    add_heading(sheet, title);
    for (int i = 0; i < count; i++) {
        struct label now = snapshot_type(screen->snapshot, edges[i]),
                     declared = edges[i]->declared && edges[i]->declared->dtype
                                    ? label_fact(edges[i]->declared)
                                    : now;
        struct text line = { 0 };
        add_name(&line, STYLE_PLAIN, edges[i]->name, width);
        style_add(&line, STYLE_TYPE);
        text_add_visible(&line, declared.text, strlen(declared.text));
        if (strcmp(now.text, declared.text) != 0) {
            style_add(&line, STYLE_DIM);
            text_add(&line, "  now ");
            text_add_visible(&line, now.text, strlen(now.text));
        }
        sheet_add_lines(sheet, (struct target){ NULL, edges[i] }, text_string(&line));
        text_free(&line);
    }
}

static void add_operators(struct screen *screen, struct sheet *sheet)
{
    size_t count = 0;
    const struct op_tally *tallies =
        program_tally(screen->snapshot->facts->program, &sheet->arena, &count);
    add_heading(sheet, "Operators");
    for (size_t i = 0; tallies && i < count; i++) {
        const struct node *node = tallies[i].op->node;
        struct text line = { 0 };
        add_name(&line, STYLE_OP,
                 label_printf("%s%s%s", node->domain, *node->domain ? "." : "", node->op).text,
                 NAME_WIDTH);
        style_add(&line, STYLE_PLAIN);
        text_printf(&line, "%*" PRId64 " ",
                    (int)strlen(label_printf("%" PRId64, tallies[0].count).text), tallies[i].count);
        style_add(&line, STYLE_TIME);
        style_add_bar(&line, (double)tallies[i].count / (double)tallies[0].count, BAR_WIDTH);
        style_add(&line, STYLE_ERROR);
        text_add(&line, tallies[i].op->def ? "" : " no implementation");
        sheet_add_lines(sheet, (struct target){ node, NULL }, text_string(&line));
        text_free(&line);
    }
}

static void fill(struct screen *screen, struct sheet *sheet)
{
    const struct graph *graph = screen->snapshot->model->graph;
    sheet_start_page(sheet);
    add_origin(screen, sheet);
    add_ports(screen, sheet, "Inputs", graph->inputs, graph->input_count);
    add_ports(screen, sheet, "Outputs", graph->outputs, graph->output_count);
    add_operators(screen, sheet);
}

static void draw(struct screen *screen, struct rect rect)
{
    caption_draw_for_sheet(screen, &rect, "Model");
    sheet_draw(screen_sheet(screen, &view_model), &screen->canvas, rect, &screen->queries);
}

/* The types of the inputs and outputs follow the run. */
static void update(struct screen *screen, bool moved)
{
    (void)moved;
    screen_tab(screen, &view_model)->sheet.filled = false;
}

const struct view view_model = {
    .name = "Model",
    .key_sets = KEYS_PAGE,
    .fill = fill,
    .draw = draw,
    .update = update,
};
