/* The Weights view. A weight is read only while its row shows. */
#include "engine/model/weights.h"
#include "views/shared/caption.h"
#include "views/shared/reply_fields.h"

extern const struct view view_weights;

enum { NAME, TYPE, SHAPE, ELEMENTS, SIZE, READER, VALUES, COLUMN_COUNT };

static const struct column columns[COLUMN_COUNT] = {
    { "Name", FORM_NAME, STYLE_PLAIN, 0 },      { "Type", FORM_TEXT, STYLE_TYPE, 0 },
    { "Shape", FORM_TEXT, STYLE_TYPE, 0 },      { "Elements", FORM_COUNT, STYLE_PLAIN, 110 },
    { "Size", FORM_BYTES, STYLE_PLAIN, 0 },     { "Read by", FORM_RANKED, STYLE_DIM, 130 },
    { "Values", FORM_GLANCE, STYLE_PLAIN, 70 },
};

static const char *name_readers(struct sheet *sheet, const struct edge *edge)
{
    struct text names = { 0 };
    for (int i = 0; i < edge->reader_count; i++)
        text_printf(&names, "%s%s %s", i ? ", " : "", label_node_id(edge->readers[i]).text,
                    edge->readers[i]->op);
    const char *kept =
        arena_printf(&sheet->arena, "%s", names.length ? text_string(&names) : "nothing");
    text_free(&names);
    return kept;
}

static void fill(struct screen *screen, struct sheet *sheet)
{
    const struct model *model = screen->snapshot->model;
    sheet_start(sheet, columns, COLUMN_COUNT, UNSORTED);
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        const struct stored_tensor *weight = edge_weight(edge);
        if (!weight)
            continue;
        struct field fields[COLUMN_COUNT] = {
            [NAME] = { .text = edge->name, .style = weight->problem ? STYLE_ERROR : STYLE_PLAIN },
            [TYPE] = { .text = dtype_table[weight->dtype].brief },
            [SHAPE] = { .text =
                            arena_printf(&sheet->arena, "%s", label_shape(&weight->shape).text) },
            [ELEMENTS] = { .number = (double)stored_count(weight) },
            [SIZE] = { .number = (double)stored_bytes(weight) },
            [READER] = { .text = name_readers(sheet, edge),
                         .number = edge->reader_count ? edge->readers[0]->id : -1 },
        };
        sheet_add(sheet, (struct target){ NULL, edge }, fields);
    }
}

/* The column has room for a few readers at most, so the selected weight's stand below, whole. */
static void draw_readers(struct screen *screen, struct rect *rect, const struct sheet_row *row)
{
    const struct edge *edge = row->target.edge;
    const char *names = row->fields[READER].text ? row->fields[READER].text : "";
    int lines = 1 + visible_width(names) / (int)max_i64(rect->width * 3 / 4, 1);
    struct rect pane = rect_take_bottom(rect, 1 + (int)min_i64(lines, rect->height / 3));
    struct pen pen = caption_draw(screen, &pane);
    pen_printf(&pen, STYLE_PLAIN, " Read by %s ", label_plural(edge->reader_count, "node").text);
    if (edge->producer)
        pen_printf(&pen, STYLE_DIM, "and held in %s %s ", label_node_id(edge->producer).text,
                   edge->producer->op);
    pen = pen_in(&screen->canvas, (struct rect){ pane.x + 1, pane.y, pane.width - 2, pane.height });
    pen_paragraph(&pen, STYLE_PLAIN, edge->reader_count ? names : "");
}

static void draw(struct screen *screen, struct rect rect)
{
    struct sheet *sheet = screen_sheet(screen, &view_weights);
    double elements = 0, bytes = 0;
    for (size_t i = 0; i < sheet->order.count; i++) {
        const struct field *fields = sheet->rows.items[sheet->order.items[i]].fields;
        elements += fields[ELEMENTS].number;
        bytes += fields[SIZE].number;
    }
    caption_draw_for_sheet(screen, &rect,
                           label_printf("%s, %s parameters, %s",
                                        label_plural(sheet->list.count, "weight").text,
                                        label_count(elements).text, label_bytes(bytes).text)
                               .text);
    if (sheet_selected(sheet))
        draw_readers(screen, &rect, sheet_selected(sheet));
    if (sheet->rows.count)
        sheet_draw(sheet, &screen->canvas, rect, &screen->queries);
    else
        caption_explain(screen, rect, STYLE_PLAIN,
                        "The model has no initializers, and no weights in Constant nodes.");
}

const struct view view_weights = {
    .name = "Weights", .key_sets = KEYS_TABLE, .fill = fill, .draw = draw
};
