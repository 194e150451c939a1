/* The Weights view. A weight is read only while its row shows. */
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

static void fill(struct screen *screen, struct sheet *sheet)
{
    const struct model *model = screen->snapshot->model;
    sheet_start(sheet, columns, COLUMN_COUNT, UNSORTED);
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        const struct stored_tensor *weight = edge->weight;
        if (!weight)
            continue;
        const struct node *reader = edge->reader_count ? edge->readers[0] : NULL;
        struct field fields[COLUMN_COUNT] = {
            [NAME] = { .text = edge->name, .style = weight->problem ? STYLE_ERROR : STYLE_PLAIN },
            [TYPE] = { .text = dtype_table[weight->dtype].brief },
            [SHAPE] = { .text =
                            arena_printf(&sheet->arena, "%s", label_shape(&weight->shape).text) },
            [ELEMENTS] = { .number = (double)stored_count(weight) },
            [SIZE] = { .number = (double)stored_bytes(weight) },
            [READER] = { .text = reader ? arena_printf(&sheet->arena, "%s %s",
                                                       label_node_id(reader).text, reader->op)
                                        : "nothing",
                         .number = reader ? reader->id : -1 },
        };
        sheet_add(sheet, (struct target){ NULL, edge }, fields);
    }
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
    if (sheet->rows.count)
        sheet_draw(sheet, &screen->canvas, rect, &screen->queries);
    else
        caption_explain(
            screen, rect, STYLE_PLAIN,
            "The model has no initializers. Constant nodes are in the graph, where a shows them.");
}

const struct view view_weights = {
    .name = "Weights", .key_sets = KEYS_TABLE, .fill = fill, .draw = draw
};
