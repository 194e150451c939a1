/* A selection among rows that scroll. */
#ifndef VIEWS_DRAW_LIST_H
#define VIEWS_DRAW_LIST_H

#include "views/draw/canvas.h"

struct list {
    int count, selected;
    int top;
    bool scrolls_only; /* it shows no selection, which is then the top row */
    struct rect rect;  /* where the rows were last drawn */
};

static inline void list_select(struct list *list, int64_t row)
{
    int last = list->count - (list->scrolls_only ? list->rect.height : 1);
    list->selected = (int)clamp_i64(row, 0, max_i64(last, 0));
}

/* Scrolls so that the selection shows, with a little around it. After a jump it is in the middle.
 */
static inline void list_place(struct list *list, struct rect rect)
{
    list->rect = rect;
    list_select(list, list->selected);
    int64_t margin = min_i64(3, max_i64(rect.height - 1, 0) / 3), top = list->top;
    if (list->scrolls_only)
        top = list->selected;
    else if (list->selected < top - 1 || list->selected > top + rect.height)
        top = list->selected - rect.height / 2;
    else
        top = clamp_i64(top, list->selected + margin + 1 - rect.height, list->selected - margin);
    list->top = (int)clamp_i64(top, 0, max_i64(list->count - rect.height, 0));
}

#endif
