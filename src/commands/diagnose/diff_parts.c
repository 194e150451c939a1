#include "src/commands/diagnose/diff_parts.h"

#include <string.h>

#include "src/commands/parts.h"

enum { MOST_NAMED = 3, WIDEST = 40, MOST_LINES = 4 };

static void add_strays(struct reply *list, struct reply *summaries, const char *side,
                       const char *const *names, size_t count)
{
    if (!count)
        return;
    struct reply *summary = reply_object(summaries, NULL, "{count:+tensor} {side} ({names})");
    struct reply *named = reply_list(summary, "names");
    reply_string(summary, "side", strcmp(side, "ours") == 0 ? "here" : "there");
    reply_int(summary, "count", (int64_t)count);
    bool cut = false;
    for (size_t i = 0, width = 0; i < count; i++) {
        struct reply *object = reply_object(list, NULL, "");
        reply_string(object, "tensor", names[i]);
        reply_string(object, "side", side);
        width += strlen(names[i]);
        if (!cut)
            reply_string(named, NULL,
                         (cut = i && (i == MOST_NAMED || width > WIDEST)) ? "..." : names[i]);
    }
}

void reply_unmatched(struct reply *reply, const struct unmatched *unmatched)
{
    struct reply *list = reply_list(reply, "unmatched");
    struct reply *line = reply_object(reply, "_unmatched", "{?not paired: {sides}\n?}");
    struct reply *sides = reply_list(line, "sides");
    add_strays(list, sides, "ours", unmatched->ours, unmatched->our_count);
    add_strays(list, sides, "other", unmatched->other, unmatched->other_count);
}

static const char *const kind_names[] = {
    [DIFFERENCE_ATTRIBUTE] = "attribute", [DIFFERENCE_WEIGHT] = "weight",
    [DIFFERENCE_OPERATOR] = "operator",   [DIFFERENCE_REMOVED] = "removed",
    [DIFFERENCE_ADDED] = "added",
};

static void add_change(struct reply *list, const struct difference *change)
{
    struct reply *object = reply_object(
        list, NULL, change->node ? "  {node}: {message}" : "  {other_node}: {message}");
    reply_string(object, "kind", kind_names[change->kind]);
    reply_node(object, "node", change->node, NODE_LAYOUT);
    reply_node(object, "other_node", change->other_node, NODE_LAYOUT);
    reply_string(object, "name", change->name);
    reply_string(object, "message", change->message);
}

/* The text counts them all, and spells out a few: first those of the node at fault. */
void reply_changes(struct reply *reply, const struct diff *diff)
{
    static const char *const counted[] = { "{n:+attribute}", "{n:+weight}", "{n:+operator}",
                                           "{n:+node} only here", "{n:+node} only there" };
    const struct node *guilty = diff->first;
    const struct difference *changes = diff->changes.list.items;
    size_t count = diff->changes.list.count, shown = 0;
    struct reply *list = reply_list(reply, "changes");
    struct reply *text = reply_object(reply, "_changes", "{?changed: {counts}\n?}{lines:lines}");
    struct reply *counts = reply_list(text, "counts"), *lines = reply_list(text, "lines");
    int64_t tally[COUNT_OF(counted)] = { 0 };
    for (size_t i = 0; i < count; i++) {
        add_change(list, &changes[i]);
        tally[changes[i].kind]++;
        if (guilty && changes[i].node == guilty && shown++ < MOST_LINES)
            add_change(lines, &changes[i]);
    }
    for (size_t kind = 0; kind < COUNT_OF(tally); kind++) {
        if (tally[kind])
            reply_int(reply_object(counts, NULL, counted[kind]), "n", tally[kind]);
        for (size_t i = 0; i < count && tally[kind] <= MOST_LINES; i++)
            if (changes[i].kind == kind && (!guilty || changes[i].node != guilty) &&
                shown++ < MOST_LINES)
                add_change(lines, &changes[i]);
    }
}
