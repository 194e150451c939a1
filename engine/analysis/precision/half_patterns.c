/* A greedy cover: patterns are guessed from the needed nodes' scopes, names and operators, and the
 * one that covers most of what is left is taken, again and again. */
#include "engine/analysis/precision/half_patterns.h"

#include <ctype.h>
#include <string.h>

#include "engine/model/select.h"

enum {
    MOST_GUESSES = 400,
    LEAST_COVER = 3,       /* fewer nodes are clearer by name */
    LEAST_LOOSE_COVER = 6, /* for a pattern that takes in spare nodes */
    MOST_SPARE_EACH = 2,   /* of those, for each needed node */
};

struct guess {
    const char *text;
    bool *matches; /* by node id */
};

struct cover {
    const struct model *model;
    const enum node_role *roles;
    struct arena *arena;
    struct node_patterns *patterns;
    struct table tried;
    struct guess *guesses;
    int guess_count;
};

/* Whether it can be typed as one word, in a shell's single quotes too. */
static bool is_one_word(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isgraph((unsigned char)*at) || strchr("\"'`,;\\", *at))
            return false;
    return *text && !strchr("-@#", *text);
}

static void add_guess(struct cover *cover, const char *text)
{
    const struct model *model = cover->model;
    if (!text || cover->tried.count >= MOST_GUESSES || table_get(&cover->tried, text) ||
        !is_one_word(text) || !select_is_pattern(text))
        return;
    bool *matches = ARENA_NEW(cover->arena, bool, model->nodes.count);
    cover->arena->failed |= !table_put(&cover->tried, text, text);
    for (size_t i = 0; matches && i < model->nodes.count; i++)
        if ((matches[i] = select_matches_node(text, model->nodes.items[i])) &&
            cover->roles[i] == ROLE_FORBIDDEN)
            return;
    if (matches)
        cover->guesses[cover->guess_count++] = (struct guess){ text, matches };
}

/* "block.3.layer.1" becomes "block.*.layer.*"; with `spared` 1, "block.*.layer.1". */
static const char *any_numbers(struct arena *arena, const char *prefix, const char *text,
                               int spared)
{
    static const char digits[] = "0123456789";
    int numbers = 0;
    for (const char *at = text; *at; at++)
        numbers += isdigit((unsigned char)*at) && !isdigit((unsigned char)at[1]);
    char *glob = arena_printf(arena, "%s%s", prefix, text);
    char *to = glob ? glob + strlen(prefix) : NULL;
    while (to && *text) {
        size_t length = strspn(text, digits);
        bool replaces = length && numbers-- > spared;
        *to++ = (char)(replaces ? '*' : *text);
        text += replaces ? length : 1;
    }
    if (to)
        *to = '\0';
    return glob;
}

static void guess_from(struct cover *cover, const struct node *node)
{
    struct arena *arena = cover->arena;
    for (const char *part = node->scope; *part; part += *part == '.') {
        int length = (int)strcspn(part, ".");
        if (length && !isdigit((unsigned char)*part))
            add_guess(cover, arena_printf(arena, "scope:*%.*s*", length, part));
        part += length;
    }
    for (int spared = 0; spared < 2; spared++) {
        if (*node->scope)
            add_guess(cover, any_numbers(arena, "scope:", node->scope, spared));
        add_guess(cover, any_numbers(arena, "", node->name, spared));
    }
    add_guess(cover, arena_printf(arena, "op:%s", node->op));
}

/* Above 0 where it is worth taking. */
static double worth_of(const struct cover *cover, const struct guess *guess)
{
    int64_t needed = 0, spare = 0;
    for (size_t i = 0; i < cover->model->nodes.count; i++) {
        bool adds = guess->matches[i] && !cover->patterns->matched[i];
        needed += adds && cover->roles[i] == ROLE_NEEDED;
        spare += adds && cover->roles[i] == ROLE_SPARE;
    }
    if (needed < (spare ? LEAST_LOOSE_COVER : LEAST_COVER) || spare > MOST_SPARE_EACH * needed)
        return 0;
    return (double)needed + 1 / (double)(spare + 2);
}

static bool take_best_guess(struct cover *cover)
{
    struct node_patterns *patterns = cover->patterns;
    const struct guess *best = NULL;
    double best_worth = 0;
    for (int i = 0; i < cover->guess_count; i++) {
        double worth = worth_of(cover, &cover->guesses[i]);
        best = worth > best_worth ? &cover->guesses[i] : best;
        best_worth = worth > best_worth ? worth : best_worth;
    }
    for (size_t i = 0; best && i < cover->model->nodes.count; i++)
        patterns->matched[i] |= best->matches[i];
    if (best)
        patterns->items[patterns->count++] = best->text;
    return best != NULL;
}

static const char *name_alone(const struct cover *cover, const struct node *node)
{
    if (is_one_word(node->name) && !select_is_pattern(node->name) &&
        select_node(cover->model, node->name, &(struct error){ 0 }) == node)
        return arena_printf(cover->arena, "%s", node->name);
    struct text id = { 0 };
    node_add_id(&id, node);
    const char *kept = arena_printf(cover->arena, "%s", text_string(&id));
    cover->arena->failed |= id.failed;
    text_free(&id);
    return kept;
}

bool half_patterns_find(const struct model *model, const enum node_role *roles, struct arena *arena,
                        struct node_patterns *patterns)
{
    size_t count = model->nodes.count;
    *patterns = (struct node_patterns){ ARENA_NEW(arena, const char *, count), 0,
                                        ARENA_NEW(arena, bool, count) };
    struct cover cover = { model, roles, arena, patterns,
                           .guesses = ARENA_NEW(arena, struct guess, MOST_GUESSES) };
    for (size_t i = 0; i < count && !arena->failed && cover.tried.count < MOST_GUESSES; i++)
        if (roles[i] == ROLE_NEEDED)
            guess_from(&cover, model->nodes.items[i]);
    table_free(&cover.tried);
    while (!arena->failed && take_best_guess(&cover))
        continue;
    for (size_t i = 0; i < count && !arena->failed; i++) {
        if (roles[i] != ROLE_NEEDED || patterns->matched[i])
            continue;
        patterns->matched[i] = true;
        patterns->items[patterns->count++] = name_alone(&cover, model->nodes.items[i]);
    }
    return !arena->failed;
}
