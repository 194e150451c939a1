/* The help, made from the tables of keys and of commands. */
#include <string.h>

#include "views/shared/caption.h"
#include "views/view_list.h"

enum { KEYS_WIDTH = 21 };

static void add_heading(struct text *page, const char *title)
{
    text_add(page, page->length ? "\n" : "");
    style_add(page, STYLE_BOLD);
    text_printf(page, "%s\n", title);
}

static void add_entry(struct text *page, const char *keys, const char *meaning)
{
    style_add(page, STYLE_OP);
    text_printf(page, "  %s", keys);
    text_repeat(page, " ", max_i64(KEYS_WIDTH - visible_width(keys), 1));
    style_add(page, STYLE_PLAIN);
    text_printf(page, "%s\n", meaning);
}

static void add_keys(struct text *page, const struct binding_group *group)
{
    add_heading(page, group->title);
    for (const struct binding *binding = group->bindings; binding->request; binding++) {
        struct label keys = label_key(binding->keys[0]);
        for (size_t i = 1; i < COUNT_OF(binding->keys) && binding->keys[i]; i++)
            keys = label_printf("%s %s", keys.text, label_key(binding->keys[i]).text);
        add_entry(page, keys.text, binding->help);
    }
}

static void fill(struct screen *screen, struct sheet *sheet)
{
    struct text page = { 0 };
    struct host_command command;
    add_heading(&page, "Running");
    for (size_t i = 0; screen->host->command(i, &command); i++)
        if (command.key)
            add_entry(&page, label_key(command.key).text,
                      label_printf("%s: %s", command.name, command.summary).text);
    add_entry(&page, label_printf("1 to %d", screen->numbered_count).text, "the views");
    for (const struct binding_group *group = binding_groups; group->title; group++)
        add_keys(&page, group);

    add_heading(&page, "Marks in the graph");
    add_entry(&page, "○ ● ◇", "not run, run, and an input or output");
    add_entry(&page, "▶ ◆", "the next node to run, and a breakpoint");
    add_entry(&page, "N I !", "its result holds NaN or Inf, and a finding");
    add_entry(&page, "*", "an edit has added or changed it");
    add_entry(&page, "↓ ↑", "the two ends of a lane that found no room");

    const char *group = "";
    for (size_t i = 0; screen->host->command(i, &command); i++, group = command.group) {
        if (strcmp(group, command.group) != 0)
            add_heading(&page, label_printf("Commands: %s", command.group).text);
        add_entry(&page,
                  label_printf(":%s%s%s", command.name, command.alias ? " " : "",
                               command.alias ? command.alias : "")
                      .text,
                  command.summary);
    }
    sheet_start_page(sheet);
    sheet_add_lines(sheet, (struct target){ 0 }, text_string(&page));
    text_free(&page);
}

static void draw(struct screen *screen, struct rect rect)
{
    struct sheet *sheet = screen_sheet(screen, &view_help);
    sheet->list.scrolls_only = !*screen->search.text;
    caption_draw_for_sheet(screen, &rect, "Help: Down scrolls, and :help COMMAND shows an example");
    sheet_draw(sheet, &screen->canvas, rect, &screen->queries);
}

const struct view view_help = { .name = "Help", .unnumbered = true, .fill = fill, .draw = draw };
