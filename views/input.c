/* What a key does: at the prompt, in a search, and in a view, which may hand its request back. */
#include "views/input.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "views/console.h"
#include "views/frame.h"
#include "views/graph/graph_view.h"
#include "views/tensor/tensor_view.h"
#include "views/view_list.h"

enum { WHEEL_ROWS = 3 };

/* NULL where the view in front is a sheet. */
static const struct navigation *navigation_of(const struct screen *screen)
{
    return screen->front->view->navigation;
}

static struct list *current_list(struct screen *screen)
{
    const struct navigation *own = navigation_of(screen);
    return own ? own->list(screen) : &screen_sheet(screen, screen->front->view)->list;
}

static void select_row(struct screen *screen, int64_t row)
{
    const struct navigation *own = navigation_of(screen);
    struct list *list = current_list(screen);
    list_select(list, row);
    if (own && list->count)
        own->select_row(screen, list->selected);
}

static bool filters(struct screen *screen)
{
    return screen_sheet(screen, screen->front->view)->column_count > 1;
}

static int search_place(struct screen *screen)
{
    const struct navigation *own = navigation_of(screen);
    return own ? own->selected_place(screen) : current_list(screen)->selected;
}

static void go_to_place(struct screen *screen, int place)
{
    const struct navigation *own = navigation_of(screen);
    if (own)
        own->select_place(screen, place);
    else
        select_row(screen, place);
}

static void find_match(struct screen *screen, int from, int step)
{
    const struct navigation *own = navigation_of(screen);
    int count = own ? own->place_count(screen) : current_list(screen)->count;
    for (int i = 0; i < count; i++) {
        int at = ((from + i * step) % count + count) % count;
        if (own ? own->place_matches(screen, at, screen->search.text)
                : sheet_row_matches(&screen->front->sheet, at, screen->search.text)) {
            screen->search_failed = false;
            go_to_place(screen, at);
            return;
        }
    }
    screen->search_failed = true;
}

static void apply_search(struct screen *screen)
{
    struct sheet *sheet = &screen->front->sheet;
    screen->search_failed = false;
    if (filters(screen)) {
        sheet->filter = screen->typed;
        sheet_arrange(sheet);
        screen->search_failed = !sheet->list.count;
        return;
    }
    screen->search = screen->typed;
    if (*screen->search.text)
        find_match(screen, screen->search_origin, 1);
    else
        go_to_place(screen, screen->search_origin);
}

static void start_search(struct screen *screen)
{
    if (screen->front->view == &view_tensor)
        screen_show(screen, &view_graph);
    screen->focus = FOCUS_SEARCH;
    screen->typed = screen->front->sheet.filter;
    screen->search_origin = search_place(screen);
    screen->search_failed = false;
}

static void go_back(struct screen *screen)
{
    if (*screen->search.text || *screen->front->sheet.filter.text) {
        screen->typed.text[0] = screen->search.text[0] = '\0';
        if (filters(screen))
            apply_search(screen);
        return;
    }
    struct place place = screen->place_count ? screen->places[--screen->place_count]
                                             : (struct place){ screen->tabs, NO_PLACE };
    screen->front = place.tab;
    if (place.place != NO_PLACE)
        go_to_place(screen, place.place);
}

static void open_row(struct screen *screen)
{
    const struct sheet_row *row = sheet_selected(screen_sheet(screen, screen->front->view));
    if (row && row->target.node) {
        screen_go_to(screen, row->target);
    } else if (row && row->target.edge) {
        screen_show(screen, &view_tensor);
        tensor_set_subject(screen, row->target.edge, NULL);
    }
}

static bool handle_in_list(struct screen *screen, enum request request)
{
    struct list *list = current_list(screen);
    struct sheet *sheet = &screen->front->sheet;
    int step = request == REQUEST_UP || request == REQUEST_PAGE_UP || request == REQUEST_LEFT ||
                       request == REQUEST_FORMER_MATCH
                   ? -1
                   : 1;
    int page = (int)max_i64(list->rect.height - 1, 1);
    if (request == REQUEST_UP || request == REQUEST_DOWN) {
        select_row(screen, list->selected + step);
    } else if (request == REQUEST_PAGE_UP || request == REQUEST_PAGE_DOWN) {
        list->top += step * page;
        select_row(screen, list->selected + step * page);
    } else if (request == REQUEST_FIRST || request == REQUEST_LAST) {
        select_row(screen, request == REQUEST_FIRST ? 0 : list->count);
    } else if (request == REQUEST_NEXT_MATCH || request == REQUEST_FORMER_MATCH) {
        find_match(screen, search_place(screen) + step, step);
    } else if (request == REQUEST_LEFT || request == REQUEST_RIGHT) {
        sheet_sort_by_neighbour(sheet, step);
    } else if (request == REQUEST_REVERSE) {
        sheet->reversed = !sheet->reversed;
        sheet->sorted_by = (int)max_i64(sheet->sorted_by, 0);
        sheet_arrange(sheet);
    } else if (request == REQUEST_OPEN) {
        open_row(screen);
    } else {
        return false;
    }
    return true;
}

static void handle_request(struct screen *screen, enum request request)
{
    const struct view *view = screen->front->view;
    if ((view->handle && view->handle(screen, request)) || handle_in_list(screen, request))
        return;
    const struct view *page = request == REQUEST_HELP      ? &view_help
                              : request == REQUEST_CONSOLE ? &view_console
                                                           : NULL;
    if (request == REQUEST_BACK || page == screen->front->view) {
        go_back(screen);
    } else if (page) {
        screen_show(screen, page);
    } else if (request == REQUEST_SEARCH) {
        start_search(screen);
    } else if (request == REQUEST_PROMPT) {
        screen_open_prompt(screen, "");
    } else if (request == REQUEST_MOUSE) {
        terminal_take_mouse(screen->has_mouse = !screen->has_mouse);
        screen->notice = label_printf("%s", screen->has_mouse ? "the mouse clicks and scrolls"
                                                              : "the mouse selects text");
    } else if (request == REQUEST_INTERRUPT) {
        screen_interrupt(screen);
    } else if (request == REQUEST_QUIT && screen->snapshot->unsaved_edits && !screen->quit_grace) {
        screen->quit_grace = 2; /* this key and the next */
        screen->notice =
            label_printf("leave with %s? q again does; :save FILE writes the model",
                         label_plural(screen->snapshot->unsaved_edits, "unsaved edit").text);
    } else if (request == REQUEST_QUIT) {
        screen->quitting = true;
    }
}

static void switch_view(struct screen *screen, const struct view *view)
{
    const struct edge *edge = screen->front->view == &view_graph || !tensor_has_subject(screen)
                                  ? graph_target(screen).edge
                                  : NULL;
    if (view == &view_tensor && edge)
        tensor_offer_subject(screen, edge);
    screen_show(screen, view);
}

static void handle_mouse(struct screen *screen, struct press press)
{
    const struct list *list = current_list(screen);
    int row = list->top + press.y - list->rect.y;
    if (press.key != PRESS_CLICK) {
        for (int i = 0; i < WHEEL_ROWS; i++)
            handle_request(screen, press.key == PRESS_WHEEL_UP ? REQUEST_UP : REQUEST_DOWN);
    } else if (press.y == 1 && frame_tab_at(screen, press.x)) {
        switch_view(screen, frame_tab_at(screen, press.x)->view);
    } else if (press.x < list->rect.width && row >= list->top &&
               row < min_i64(list->count, list->top + list->rect.height) && !list->scrolls_only) {
        if (row == list->selected)
            handle_request(screen, REQUEST_OPEN);
        else
            select_row(screen, row);
    }
}

static void handle_in_view(struct screen *screen, int32_t key)
{
    enum request request = keys_request(screen->front->view->key_sets, key);
    if (*screen->search.text && (key == 'n' || key == 'N'))
        request = key == 'n' ? REQUEST_NEXT_MATCH : REQUEST_FORMER_MATCH;
    if (request) {
        handle_request(screen, request);
    } else if (key >= '1' && key <= '9' && key - '1' < screen->numbered_count) {
        switch_view(screen, screen->tabs[key - '1'].view);
    } else {
        struct host_command command;
        for (size_t i = 0; screen->host->command(i, &command); i++) {
            if (command.key == key) {
                screen->search.text[0] = '\0';
                screen_send(screen, JOB_COMMAND, command.name);
            }
        }
    }
}

/* The key as the bytes of a character, or as readline knows it. */
static struct label label_bytes_of(int32_t key)
{
    static const char *const sequences[] = { "\033[A", "\033[B", "\033[D", "\033[C", "",
                                             "",       "\033[H", "\033[F", "\033[3~" };
    struct label label = { "" };
    if (key >= PRESS_UP)
        return label_printf(
            "%s", key - PRESS_UP < (int)COUNT_OF(sequences) ? sequences[key - PRESS_UP] : "");
    if (wcrtomb(label.text, (wchar_t)key, &(mbstate_t){ 0 }) == (size_t)-1)
        label.text[0] = '\0';
    return label;
}

static void handle_at_prompt(struct screen *screen, int32_t key)
{
    bool is_empty = !*line_editor_state().line;
    if (key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN || key == PRESS_WHEEL_UP ||
        key == PRESS_WHEEL_DOWN) {
        int lines =
            key >= PRESS_WHEEL_UP ? WHEEL_ROWS : (int)max_i64(console_height(screen) - 2, 1);
        screen->console_offset += key == PRESS_PAGE_UP || key == PRESS_WHEEL_UP ? lines : -lines;
    } else if (key == CONTROL('C') && screen->commands) {
        screen_interrupt(screen);
    } else if (key == PRESS_ESCAPE || key == CONTROL('C') || (key == CONTROL('D') && is_empty) ||
               key == PRESS_CLICK) {
        screen_open_prompt(screen, "");
        screen->focus = key == CONTROL('C') && !is_empty ? FOCUS_PROMPT : FOCUS_VIEW;
    } else if (key != PRESS_OTHER) {
        char *line = line_editor_feed(&screen->editor, label_bytes_of(key).text);
        if (line)
            screen_send(screen, JOB_TYPED, line);
        free(line);
    }
}

/* Returns whether the text has changed. */
static bool edit_typed(struct label *typed, int32_t key)
{
    size_t length = strlen(typed->text), before = length;
    if (key == CONTROL('U') || key == PRESS_ESCAPE || key == CONTROL('C'))
        length = 0;
    while (key == PRESS_BACKSPACE && length && (typed->text[--length] & 0xc0) == 0x80)
        continue;
    typed->text[length] = '\0';
    if (key >= ' ' && key != PRESS_BACKSPACE && key < PRESS_UP &&
        length + MB_LEN_MAX < sizeof typed->text)
        *typed = label_printf("%s%s", typed->text, label_bytes_of(key).text);
    return strlen(typed->text) != before;
}

static void handle_typing(struct screen *screen, int32_t key)
{
    bool searching = screen->focus == FOCUS_SEARCH, changed = edit_typed(&screen->typed, key);
    bool forward = key == PRESS_DOWN || key == PRESS_TAB || key == CONTROL('N');
    if (searching && changed)
        apply_search(screen);
    else if (searching &&
             (forward || key == PRESS_UP || key == PRESS_BACK_TAB || key == CONTROL('P')))
        handle_in_list(screen, *screen->search.text
                                   ? (forward ? REQUEST_NEXT_MATCH : REQUEST_FORMER_MATCH)
                               : forward ? REQUEST_DOWN
                                         : REQUEST_UP);
    else if (!searching && key == PRESS_ENTER)
        tensor_go_to_index(screen, screen->typed.text);
    if (key == PRESS_ENTER || key == PRESS_ESCAPE || key == CONTROL('C') ||
        (key == PRESS_BACKSPACE && !changed))
        screen->focus = FOCUS_VIEW;
}

void input_handle(struct screen *screen, struct press press)
{
    if (press.key == PRESS_OTHER)
        return;
    screen->notice.text[0] = '\0';
    screen->quit_grace -= screen->quit_grace > 0;
    screen->shows_error = false;
    if (screen->focus == FOCUS_PROMPT)
        handle_at_prompt(screen, press.key);
    else if (screen->focus != FOCUS_VIEW)
        handle_typing(screen, press.key);
    else if (press.key >= PRESS_WHEEL_UP)
        handle_mouse(screen, press);
    else
        handle_in_view(screen, press.key);
}
