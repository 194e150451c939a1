#include "src/commands/arguments.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/kernels/gpu/gpu.h"
#include "engine/model/select.h"

bool fail_usage(struct invocation *invocation)
{
    const struct command *command = invocation->command;
    const char *usage = command_usage(command, invocation->arena);
    return usage ? error_fail(invocation->error, ERROR_USAGE, "usage: %s%s%s", command->name,
                              *usage ? " " : "", usage)
                 : error_no_memory(invocation->error);
}

bool expect_no_more(struct invocation *invocation)
{
    if (!*invocation->arguments)
        return true;
    fail_usage(invocation);
    error_prefix(invocation->error, "\"%s\" was not expected; ", invocation->arguments);
    return false;
}

char *word_end(char *word)
{
    char *at = word;
    while (*at && !strchr(BLANKS, *at)) {
        bool opens = *at == '`' || (strchr("\"'", *at) && (at == word || at[-1] == '='));
        char *closing = opens ? strchr(at + 1, *at) : NULL;
        at = closing ? closing + 1 : at + 1;
    }
    return at;
}

char *next_word(char *word)
{
    char *end = word_end(word);
    return end + strspn(end, BLANKS);
}

char *without_quotes(char *word)
{
    size_t length = strlen(word);
    if (length < 2 || !strchr("\"'", word[0]) || word[length - 1] != word[0])
        return word;
    word[length - 1] = '\0';
    return word + 1;
}

char *take_word(struct invocation *invocation)
{
    char *word = invocation->arguments;
    if (!*word)
        return NULL;
    invocation->arguments = next_word(word);
    *word_end(word) = '\0';
    return without_quotes(word);
}

/* Ends the arguments before `word`. */
static void cut_before(struct invocation *invocation, char *word)
{
    if (word == invocation->arguments)
        invocation->arguments = strchr(word, '\0');
    while (word > invocation->arguments && strchr(BLANKS, word[-1]))
        *--word = '\0';
}

char *take_last_word(struct invocation *invocation)
{
    char *last = invocation->arguments;
    if (!*last)
        return NULL;
    while (*next_word(last))
        last = next_word(last);
    cut_before(invocation, last);
    return without_quotes(last);
}

static bool is_keyword(char *word, const char *keyword)
{
    return text_starts_with(word, keyword) && word_end(word) == word + strlen(keyword);
}

bool take_keyword(struct invocation *invocation, const char *keyword)
{
    return is_keyword(invocation->arguments, keyword) && take_word(invocation);
}

char *take_clause(struct invocation *invocation, const char *keyword)
{
    char *found = NULL;
    for (char *word = next_word(invocation->arguments); *word; word = next_word(word))
        found = is_keyword(word, keyword) ? word : found;
    if (!found)
        return NULL;
    cut_before(invocation, found);
    return next_word(found);
}

char *take_assigned(struct invocation *invocation)
{
    char *target = invocation->arguments, *at = target;
    bool quoted = false;
    for (int depth = 0; *at && (*at != '=' || quoted || depth); at++) {
        quoted ^= *at == '`';
        depth += quoted ? 0 : (*at == '[') - (*at == ']');
    }
    if (!*at || at == target)
        return NULL;
    invocation->arguments = at + 1 + strspn(at + 1, BLANKS);
    while (strchr(BLANKS, at[-1]))
        at--;
    *at = '\0';
    return target;
}

bool take_count(struct invocation *invocation, int64_t *count)
{
    if (!*invocation->arguments || !strchr("+-0123456789", *invocation->arguments))
        return true;
    const char *word = take_word(invocation);
    return (text_to_int(word, count) && *count > 0) ||
           error_fail(invocation->error, ERROR_USAGE, "\"%s\" is not a count of 1 or more", word);
}

static const char *unquoted(struct invocation *invocation, const char *text)
{
    const char *name = select_unquote(invocation->arena, text);
    if (!name)
        (void)error_no_memory(invocation->error);
    return name;
}

static const char *take_rest(struct invocation *invocation)
{
    const char *rest = invocation->arguments;
    invocation->arguments = strchr(rest, '\0');
    return *rest || fail_usage(invocation) ? rest : NULL;
}

const struct node *take_node(struct invocation *invocation)
{
    const char *text = take_rest(invocation), *name = text ? unquoted(invocation, text) : NULL;
    return name ? select_node(invocation->model, name, invocation->error) : NULL;
}

const struct value *take_value_in_place(struct invocation *invocation)
{
    const char *text = take_rest(invocation);
    struct viewpoint viewpoint = debugger_viewpoint(invocation->debugger);
    struct value *value =
        text ? viewpoint_evaluate_in_place(&viewpoint, text, invocation->error) : NULL;
    return value_lend(invocation->arena, value, invocation->error);
}

const struct value *take_value(struct invocation *invocation)
{
    const struct value *value = take_value_in_place(invocation);
    return value_lend(invocation->arena,
                      value_on_host(&invocation->debugger->pool, value, invocation->error),
                      invocation->error);
}

/* `lines`, which may be NULL, and one more, without a comma after it. */
static const char *add_pattern(struct invocation *invocation, const char *lines, char *word)
{
    if (text_ends_with(word, ","))
        word[strlen(word) - 1] = '\0';
    const char *name = unquoted(invocation, word);
    lines = name && lines ? arena_printf(invocation->arena, "%s\n%s", lines, name) : name;
    if (!lines)
        (void)error_no_memory(invocation->error);
    return lines;
}

bool take_exceptions(struct invocation *invocation, const char **lines)
{
    *lines = NULL;
    if (!take_keyword(invocation, "except"))
        return expect_no_more(invocation);
    while (*invocation->arguments)
        if (!(*lines = add_pattern(invocation, *lines, take_word(invocation))))
            return false;
    return *lines || fail_usage(invocation);
}

const struct edge *find_edge(struct invocation *invocation, const char *name)
{
    struct viewpoint viewpoint = debugger_viewpoint(invocation->debugger);
    name = unquoted(invocation, name);
    return name ? viewpoint_edge(&viewpoint, name, invocation->error) : NULL;
}

const struct edge *find_input(struct invocation *invocation, const char *name)
{
    const struct edge *edge = name[0] == '$' ? find_edge(invocation, name) : NULL;
    name = edge ? edge->name : unquoted(invocation, name);
    return name ? inputs_find(invocation->model, name, invocation->error) : NULL;
}

const char *find_path(struct invocation *invocation, const char *text)
{
    char *path = arena_string(invocation->arena, text, strlen(text));
    if (path && !path_exists(path))
        path = without_quotes(path);
    if (path && text_starts_with(path, "~/") && getenv("HOME"))
        path = arena_printf(invocation->arena, "%s%s", getenv("HOME"), path + 1);
    if (!path)
        (void)error_no_memory(invocation->error);
    return path;
}

const char *find_output_path(struct invocation *invocation, const char *text)
{
    const char *path = find_path(invocation, text);
    if (!path || !storage_holds(&invocation->model->storage, path))
        return path;
    error_set(invocation->error, ERROR_USAGE,
              "%s is the model or holds its weights, and is never written over", path);
    return NULL;
}
