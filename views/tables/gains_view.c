/* The Gains view, made from the latest reply of `sensitivity`. */
#include <math.h>

#include "views/shared/caption.h"
#include "views/shared/reply_fields.h"

extern const struct view view_gains;

enum { NODE, OPERATOR, NAME, GAIN, BAR, WEIGHTS, ACTIVATIONS, BYTES, COLUMN_COUNT };

static const struct column columns[COLUMN_COUNT] = {
    [NODE] = { "Node", FORM_RANKED, STYLE_DIM, 0 },
    [OPERATOR] = { "Operator", FORM_TEXT, STYLE_OP, 0 },
    [NAME] = { "Name", FORM_NAME, STYLE_PLAIN, 0 },
    [GAIN] = { "Gain", FORM_RANKED, STYLE_PLAIN, 0 },
    [BAR] = { "", FORM_BAR, STYLE_GOOD, IF_ROOM_IS_LEFT },
    [WEIGHTS] = { "Weights", FORM_RANKED, STYLE_DIM, 100 },
    [ACTIVATIONS] = { "Activations", FORM_RANKED, STYLE_DIM, 100 },
    [BYTES] = { "Bytes", FORM_BYTES, STYLE_TYPE, 0 },
};

/* It sorts with the greatest gain first. */
static struct field gain_field(struct sheet *sheet, const struct reply *row, const char *key,
                               const char *text_key)
{
    double gain = field_number(row, key);
    return (struct field){ arena_printf(&sheet->arena, "%9s", field_text(row, text_key)),
                           isnan(gain) ? INFINITY : -gain, STYLE_PLAIN };
}

static void fill(struct screen *screen, struct sheet *sheet)
{
    const struct reply *first = field_first(screen_tab(screen, &view_gains)->reply, "ranking");
    double best = field_number(first, "gain");
    sheet_start(sheet, columns, COLUMN_COUNT, GAIN);
    for (const struct reply *row = first; row; row = row->next) {
        const struct node *node = field_node(screen, row, "node");
        if (!node)
            continue;
        struct field fields[COLUMN_COUNT] = {
            [NODE] = field_of_node(sheet, node),
            [OPERATOR] = { .text = node->op },
            [NAME] = { .text = node_title(node) },
            [GAIN] = gain_field(sheet, row, "gain", "_gain"),
            [BAR] = { .number = best > 0 ? fmax(field_number(row, "gain") / best, 0) : 0 },
            [WEIGHTS] = gain_field(sheet, row, "weight_gain", "_weights"),
            [ACTIVATIONS] = gain_field(sheet, row, "activation_gain", "_activations"),
            [BYTES] = { .number = fmax(field_number(row, "bytes"), 0) },
        };
        sheet_add(sheet, (struct target){ node, NULL }, fields);
    }
}

/* Warnings and what else was tried. The table keeps half of the lines. */
static void draw_summary(struct screen *screen, struct rect *rect, const struct reply *reply)
{
    static const char *const warnings[] = { "_made_up", "_partial", "_unexplained" };
    int most = rect->height / 2;
    struct pen pen =
        pen_in(&screen->canvas, (struct rect){ rect->x + 1, rect->y, rect->width - 2, most });
    for (size_t i = 0; i < COUNT_OF(warnings); i++)
        if (*field_text(reply, warnings[i]))
            pen_paragraph(&pen, STYLE_WARNING, field_text(reply, warnings[i]));
    for (const struct reply *remedy = field_first(reply, "remedies"); remedy; remedy = remedy->next)
        pen_paragraph(&pen, field_is_true(remedy, "decisive") ? STYLE_GOOD : STYLE_PLAIN,
                      field_text(remedy, "message"));
    if (*field_text(reply, "_split"))
        pen_paragraph(&pen, STYLE_PLAIN, field_text(reply, "_split"));
    rect_take_top(rect, (int)min_i64(pen.y, most));
}

static void draw(struct screen *screen, struct rect rect)
{
    const struct reply *reply = screen_tab(screen, &view_gains)->reply;
    if (!reply) {
        caption_draw_for_sheet(screen, &rect, "Gains");
        caption_explain(screen, rect, STYLE_PLAIN,
                        "Press Enter, and name this model's quantised or float twin. The table "
                        "then shows what the outputs gain when each node alone is back in float.");
        return;
    }
    caption_draw_for_sheet(
        screen, &rect,
        label_printf("At %s: what each node gains in float", field_text(reply, "_loss")).text);
    draw_summary(screen, &rect, reply);
    sheet_draw(screen_sheet(screen, &view_gains), &screen->canvas, rect, &screen->queries);
}

static bool handle(struct screen *screen, enum request request)
{
    if (request != REQUEST_OPEN || screen_tab(screen, &view_gains)->reply)
        return false;
    screen_open_prompt(screen, "sensitivity ");
    return true;
}

static bool accepts(const struct reply *reply)
{
    return field_first(reply, "ranking") != NULL;
}

const struct view view_gains = {
    .name = "Gains",
    .seldom_used = true,
    .key_sets = KEYS_TABLE,
    .fill = fill,
    .draw = draw,
    .handle = handle,
    .accepts = accepts,
    .renewed_by = ":sensitivity",
};
