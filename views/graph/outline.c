/* Folding the outline, and laying out the rows that show. */
#include "views/graph/outline.h"

void outline_fold(struct outline *outline, int item, bool folded)
{
    outline->items.items[item].folded = folded && outline_can_fold(outline, item);
    outline->items.items[item].peeked = false;
    outline->stale = true;
}

void outline_fold_all(struct outline *outline, bool folded)
{
    for (int i = 0; i < (int)outline->items.count; i++)
        outline_fold(outline, i, folded);
}

static bool holds(const struct outline *outline, int outer, int inner)
{
    return inner > outer && inner < outline->items.items[outer].end;
}

void outline_reveal(struct outline *outline, int first, int second)
{
    struct item *items = outline->items.items;
    const int wanted[] = { first, second };
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        for (int at = outline->revealed[i]; at != NO_ITEM; at = items[at].parent) {
            outline->stale |= items[at].tucked;
            if (items[at].peeked && !holds(outline, at, first) && !holds(outline, at, second))
                outline_fold(outline, at, true);
        }
        outline->revealed[i] = wanted[i];
        for (int at = wanted[i]; at != NO_ITEM; at = items[at].parent) {
            outline->stale |= items[at].tucked;
            if (items[at].folded && at != wanted[i]) {
                outline_fold(outline, at, false);
                items[at].peeked = true;
            }
        }
    }
}

static bool is_hidden(const struct outline *outline, int index)
{
    const struct item *item = &outline->items.items[index];
    bool hidden = item->tucked && !item->marked && !outline->shows_tucked;
    for (size_t i = 0; hidden && i < COUNT_OF(outline->revealed); i++)
        hidden = outline->revealed[i] != index && !holds(outline, index, outline->revealed[i]);
    return hidden;
}

static void choose_rows(struct outline *outline)
{
    struct item *items = outline->items.items;
    outline->row_count = 0;
    for (int i = 0; i < (int)outline->items.count;) {
        bool hidden = is_hidden(outline, i), heads = items[i].title != NULL;
        int row = hidden ? NO_ITEM : outline->row_count++, first = i;
        if (!hidden) {
            outline->rows[row] = i;
            outline->lanes[row] = (struct lane_row){ .has_dot = !heads || items[i].folded };
        }
        for (int end = hidden || items[i].folded ? items[i].end : i + 1; i < end; i++)
            items[i].row = i == first || !items[i].tucked || outline->shows_tucked ? row : NO_ITEM;
    }
}

void outline_lay_out(struct outline *outline, int most_lanes)
{
    if (!outline->stale && outline->most_lanes == most_lanes)
        return;
    choose_rows(outline);
    struct links links = { 0 };
    bool ok = true;
    for (size_t i = 0; ok && i < outline->links.list.count; i++) {
        struct link link = outline->links.list.items[i];
        ok = links_add(&links, outline->items.items[link.from].row,
                       outline->items.items[link.to].row);
    }
    outline->stale = !(ok && lanes_route(outline->lanes, outline->row_count, &links, most_lanes));
    links_free(&links);
    outline->most_lanes = most_lanes;
    outline->lanes_width = 1;
    for (int i = 0; i < outline->row_count; i++)
        outline->lanes_width = (int)max_i64(outline->lanes_width, lanes_width(&outline->lanes[i]));
}
