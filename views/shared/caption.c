#include "views/shared/caption.h"

enum { GAP = 2 };

struct pen caption_draw(struct screen *screen, struct rect *rect)
{
    struct pen pen = pen_in(&screen->canvas, rect_take_top(rect, 1));
    pen_repeat(&pen, STYLE_DIM, "─", rect->width);
    pen.x = 1;
    return pen;
}

void caption_draw_for_sheet(struct screen *screen, struct rect *rect, const char *caption)
{
    const struct sheet *sheet = screen_sheet(screen, screen->front->view);
    struct pen pen = caption_draw(screen, rect);
    if (screen->front->stale)
        pen_printf(&pen, STYLE_WARNING, " Stale: %s renews it ", screen->front->view->renewed_by);
    if (*sheet->filter.text)
        pen_printf(&pen, STYLE_WARNING, " /%s: %d of %zu ", sheet->filter.text, sheet->list.count,
                   sheet->rows.count);
    pen_printf(&pen, STYLE_BOLD, " %s ", caption);
}

void caption_explain(struct screen *screen, struct rect rect, enum style style, const char *message)
{
    rect_take_top(&rect, 1);
    struct pen pen = pen_in(
        &screen->canvas, (struct rect){ rect.x + GAP, rect.y, rect.width - 2 * GAP, rect.height });
    pen_paragraph(&pen, style, message);
}
