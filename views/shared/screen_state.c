#include "views/shared/screen_state.h"

#include <string.h>

#include "engine/base/clock.h"

struct tab *screen_tab(const struct screen *screen, const struct view *view)
{
    struct tab *tab = screen->tabs;
    while (tab->view != view)
        tab++;
    return tab;
}

struct sheet *screen_sheet(struct screen *screen, const struct view *view)
{
    struct sheet *sheet = &screen_tab(screen, view)->sheet;
    if (!sheet->filled && view->fill) {
        view->fill(screen, sheet);
        sheet_arrange(sheet);
    }
    return sheet;
}

void screen_remember_place(struct screen *screen, int place)
{
    if (screen->place_count == MOST_PLACES)
        memmove(screen->places, screen->places + 1,
                (size_t)--screen->place_count * sizeof *screen->places);
    screen->places[screen->place_count++] = (struct place){ screen->front, place };
}

void screen_show(struct screen *screen, const struct view *view)
{
    if (view == screen->front->view)
        return;
    screen_remember_place(screen, NO_PLACE);
    screen->front = screen_tab(screen, view);
    screen->search.text[0] = '\0';
    screen->focus = screen->focus == FOCUS_PROMPT ? FOCUS_PROMPT : FOCUS_VIEW;
}

void screen_go_to(struct screen *screen, struct target target)
{
    const struct view *first = screen->tabs->view;
    screen_show(screen, first);
    first->navigation->go_to(screen, target);
}

void screen_open_prompt(struct screen *screen, const char *text)
{
    line_editor_reset(&screen->editor, text);
    screen->focus = FOCUS_PROMPT;
    screen->latest_lines = screen->console_offset = 0;
}

void screen_send(struct screen *screen, enum job_kind kind, const char *line)
{
    const struct canvas *canvas = &screen->canvas;
    struct viewport viewport = { (int)max_i64(canvas->width - 2, 20), canvas->height,
                                 canvas->colours };
    if (screen->queries.open) {
        screen->query_abandoned = true;
        worker_cancel(&screen->worker, false);
    }
    if (!worker_send(&screen->worker,
                     (struct job){ .kind = kind, .line = (char *)line, .viewport = viewport })) {
        screen->notice = label_printf("out of memory");
        return;
    }
    if (!screen->commands++)
        screen->busy_since = clock_millis();
    screen->doing = label_printf("%s", line);
}

void screen_interrupt(struct screen *screen)
{
    if (screen->commands || screen->queries.open)
        worker_cancel(&screen->worker, true);
    else
        screen->notice = label_printf("nothing is running; q quits");
}
