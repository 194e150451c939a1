/* The Profile view, made from the latest reply of `profile`. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/analysis/profile/grouping.h"
#include "views/shared/caption.h"
#include "views/shared/reply_fields.h"

extern const struct view view_profile;

enum {
    NODE,
    OPERATOR,
    NAME,
    NODES,
    TIME,
    SHARE,
    BAR,
    SPEED,
    BANDWIDTH,
    LIVE,
    IMPORTED,
    KERNEL,
    COPIES,
    DEVICE,
    COLUMN_COUNT
};

_Static_assert((int)COLUMN_COUNT <= MOST_COLUMNS, "a sheet has room for them");

static const struct column columns[COLUMN_COUNT] = {
    { "Node", FORM_RANKED, STYLE_DIM, 0 },    { "Operator", FORM_TEXT, STYLE_OP, 0 },
    { "Name", FORM_NAME, STYLE_PLAIN, 0 },    { "Nodes", FORM_INTEGER, STYLE_DIM, 0 },
    { "Time", FORM_MILLIS, STYLE_TIME, 0 },   { "Share", FORM_PERCENT, STYLE_PLAIN, 0 },
    { "", FORM_BAR, STYLE_TIME, 0 },          { "GFLOP/s", FORM_REAL, STYLE_PLAIN, 100 },
    { "GB/s", FORM_REAL, STYLE_DIM, 120 },    { "Live", FORM_BYTES, STYLE_TYPE, 76 },
    { "ORT", FORM_MILLIS, STYLE_TIME, 0 },    { "Kernel", FORM_TEXT, STYLE_DIM, 110 },
    { "Copies", FORM_MILLIS, STYLE_DIM, 90 }, { "Device", FORM_TEXT, STYLE_DIM, 0 },
};

/* Rates are summed as work done, and divided by the time at the end. */
static void add_node(struct field *sum, const struct reply *row)
{
    double millis = field_number(row, "ms");
    const struct {
        int column;
        double number;
    } parts[] = { { TIME, millis },
                  { SHARE, field_number(row, "share") },
                  { SPEED, field_number(row, "gflops") * millis },
                  { BANDWIDTH, field_number(row, "gb_per_s") * millis },
                  { COPIES, field_number(row, "copy_ms") },
                  { IMPORTED, field_imported_millis(row) } };
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        double *number = &sum[parts[i].column].number;
        *number = isnan(*number) ? parts[i].number : *number + fmax(parts[i].number, 0);
    }
    const char *device = field_text(row, "device");
    if (reply_get(row, "copy_ms")) /* which only a profile with a GPU has */
        sum[DEVICE].text =
            !sum[DEVICE].text || strcmp(sum[DEVICE].text, device) == 0 ? device : "both";
    sum[NODES].number++;
    sum[LIVE].number = fmax(sum[LIVE].number, field_number(row, "live_bytes"));
}

struct profile_view {
    enum grouping grouping;
};

static struct profile_view *profile_view_of(const struct screen *screen)
{
    return screen_tab(screen, &view_profile)->state;
}

/* A row in the making: a node, or the sum of a group's. */
struct sum {
    struct field fields[COLUMN_COUNT];
    const struct node *slowest;
    double longest;
};

static struct sum new_sum(struct sheet *sheet, const struct node *node, enum grouping grouping)
{
    struct sum sum = { 0 };
    struct field *fields = sum.fields;
    for (int i = 0; i < COLUMN_COUNT; i++)
        fields[i].number = i == NODES && grouping != BY_NODE ? 0 : NAN;
    if (grouping == BY_NODE)
        fields[NODE] = field_of_node(sheet, node);
    fields[OPERATOR].text = grouping == BY_SCOPE ? NULL : node->op;
    fields[NAME].text = grouping == BY_NODE ? node_title(node)
                        : grouping == BY_OP ? NULL
                        : *node->scope      ? node->scope
                                            : "(top level)";
    return sum;
}

static void fill(struct screen *screen, struct sheet *sheet)
{
    struct groups groups = { .by = profile_view_of(screen)->grouping };
    VECTOR(struct sum) sums = { 0 };
    double longest = 0;
    sheet_start(sheet, columns, COLUMN_COUNT, TIME);
    for (const struct reply *row = field_first(screen_tab(screen, &view_profile)->reply, "nodes");
         row; row = row->next) {
        const struct node *node = field_node(screen, row, "node");
        if (!node)
            continue;
        const struct group *group = groups_add(&groups, node);
        if (!group ||
            (group->index >= sums.count && !VECTOR_PUSH(&sums, new_sum(sheet, node, groups.by))))
            break;
        struct sum *sum = &sums.items[group->index];
        add_node(sum->fields, row);
        const struct node *chief = field_node(screen, row, "fused_into");
        if (groups.by == BY_NODE && (chief || reply_get(row, "imported_op")))
            sum->fields[KERNEL].text =
                chief ? arena_printf(&sheet->arena, "in %s", label_node_id(chief).text)
                      : field_text(row, "imported_op");
        longest = fmax(longest, sum->fields[TIME].number);
        if (!sum->slowest || field_number(row, "ms") > sum->longest) {
            sum->slowest = node;
            sum->longest = field_number(row, "ms");
        }
    }
    for (size_t i = 0; i < sums.count; i++) {
        struct field *fields = sums.items[i].fields;
        fields[BAR].number = fields[TIME].number / longest;
        fields[SPEED].number /= fields[TIME].number;
        fields[BANDWIDTH].number /= fields[TIME].number;
        sheet_add(sheet, (struct target){ sums.items[i].slowest, NULL }, fields);
    }
    free(sums.items);
    groups_free(&groups);
}

static void draw_chart(struct screen *screen, struct rect rect, int column, const char *title)
{
    const struct sheet *sheet = &screen_tab(screen, &view_profile)->sheet;
    double highest = 0;
    for (size_t i = 0; i < sheet->rows.count; i++)
        highest = fmax(highest, sheet->rows.items[i].fields[column].number);
    struct pen pen = caption_draw(screen, &rect);
    pen_printf(&pen, STYLE_PLAIN, " %s along the run, up to %s ", title,
               column == LIVE ? label_bytes(highest).text : label_duration(highest).text);
    sheet_draw_chart(sheet, &screen->canvas,
                     (struct rect){ rect.x + 1, rect.y, rect.width - 2, rect.height }, column,
                     highest);
}

static void draw(struct screen *screen, struct rect rect)
{
    static const char *const names[GROUPING_COUNT] = { "node", "operator", "scope" };
    const struct reply *reply = screen_tab(screen, &view_profile)->reply;
    if (!reply) {
        caption_draw_for_sheet(screen, &rect, "Profile");
        caption_explain(screen, rect, STYLE_PLAIN,
                        "Press Enter to time every node. It takes a few passes of its own, and the "
                        "run stays where it is.");
        return;
    }
    caption_draw_for_sheet(screen, &rect,
                           label_printf("By %s: %s a pass, the median of %.0f",
                                        names[profile_view_of(screen)->grouping],
                                        label_duration(field_number(reply, "total_ms")).text,
                                        field_number(reply, "runs"))
                               .text);
    if (profile_view_of(screen)->grouping == BY_NODE && rect.height >= 12) {
        int lines = 1 + (int)clamp_i64(rect.height / 6, 2, 6);
        draw_chart(screen, rect_take_bottom(&rect, lines), LIVE, "Live memory");
        if (rect.height >= 24)
            draw_chart(screen, rect_take_bottom(&rect, lines), TIME, "Time");
    }
    sheet_draw(screen_sheet(screen, &view_profile), &screen->canvas, rect, &screen->queries);
}

static bool handle(struct screen *screen, enum request request)
{
    if (request == REQUEST_MEASURE ||
        (request == REQUEST_OPEN && !screen_tab(screen, &view_profile)->reply)) {
        screen_send(screen, JOB_COMMAND, "profile");
    } else if (request == REQUEST_NEXT_MODE) {
        profile_view_of(screen)->grouping =
            (enum grouping)((profile_view_of(screen)->grouping + 1) % GROUPING_COUNT);
        sheet_free(&screen_tab(screen, &view_profile)->sheet);
    } else {
        return false;
    }
    return true;
}

/* The times that were asked for come first. */
static void adopt(struct screen *screen, const struct reply *reply)
{
    struct sheet *sheet = &screen_tab(screen, &view_profile)->sheet;
    sheet_start(sheet, columns, COLUMN_COUNT, TIME);
    if (field_is_true(reply, "_is_live"))
        sheet->sorted_by = IMPORTED;
    else if (sheet->sorted_by == IMPORTED || sheet->sorted_by == KERNEL)
        sheet->sorted_by = TIME;
}

static bool accepts(const struct reply *reply)
{
    return field_first(reply, "nodes") != NULL;
}

const struct view view_profile = {
    .name = "Profile",
    .key_sets = KEYS_TABLE | KEYS_PROFILE,
    .state_size = sizeof(struct profile_view),
    .fill = fill,
    .draw = draw,
    .handle = handle,
    .accepts = accepts,
    .adopt = adopt,
    .renewed_by = "M",
};
