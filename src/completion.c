#include "src/completion.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/expr/expr.h"
#include "engine/formats/file.h"
#include "src/commands/arguments.h"

struct search {
    const char *word;
    bool quoted; /* a backtick is open */
    bool for_shell;
    struct completions *matches;
    struct arena arena;
};

/* A name with a | would start a shell command in a `pipe`, so it is not offered anywhere. */
static bool may_be_offered(const char *name)
{
    if (strchr(name, '|'))
        return false;
    struct text visible = { 0 };
    text_add_visible(&visible, name, strlen(name));
    bool same = strcmp(text_string(&visible), name) == 0;
    text_free(&visible);
    return same;
}

static bool is_plain_to_a_shell(const char *path)
{
    for (const char *at = path + text_starts_with(path, "~/"); *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("/._-+", *at))
            return false;
    return *path != '-';
}

static void offer(struct search *search, const char *candidate)
{
    if (candidate && search->for_shell && !is_plain_to_a_shell(candidate))
        return;
    if (candidate && *candidate && text_starts_with(candidate, search->word) &&
        may_be_offered(candidate))
        completions_add(search->matches, candidate);
}

/* A name that would not be read as one word is put in backticks. */
static void offer_name(struct search *search, const char *name)
{
    if (search->quoted || !strpbrk(name, " ()[],=\"'"))
        offer(search, name);
    else if (text_starts_with(name, search->word) && may_be_offered(name)) {
        const char *quoted = arena_printf(&search->arena, "`%s`", name);
        if (quoted)
            completions_add(search->matches, quoted);
    }
}

static void offer_commands(struct search *search)
{
    for (const struct command_group *group = command_groups; group->title; group++)
        for (const struct command *command = group->commands; command->name; command++)
            offer(search, command->name);
}

static void offer_words(struct search *search, const char *words)
{
    while (words && *words) {
        size_t length = strcspn(words, " |");
        offer(search, arena_string(&search->arena, words, length));
        words += length + (words[length] != '\0');
    }
}

static void offer_nodes(struct search *search, const struct model *model)
{
    const char *word = search->word;
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        if (word[0] == '#')
            offer(search, label_node_id(node).text);
        else if (text_starts_with(word, "op:"))
            offer(search, label_printf("op:%s", node->op).text);
        else if (text_starts_with(word, "scope:") && *node->scope)
            offer(search, label_printf("scope:%s", node->scope).text);
        else if (*node->name)
            offer_name(search, node->name);
        else if (node->output_count && node->outputs[0])
            offer_name(search, node->outputs[0]->name);
    }
}

static void offer_tensors(struct search *search, const struct model *model)
{
    size_t before = search->matches->list.count;
    for (size_t i = 0; i < model->edges.count; i++)
        offer_name(search, model->edges.items[i]->name);
    if (search->word[0] == '$')
        offer_words(search, "$in0 $in1 $out $input0 $output0 $iter");
    bool found = search->matches->list.count > before;
    for (size_t i = 0; *search->word && !found && expr_function_name(i); i++)
        offer(search, expr_function_name(i));
}

static void offer_inputs(struct search *search, const struct graph *graph, unsigned completes)
{
    for (int i = 0; i < graph->input_count; i++) {
        const struct fact *declared = graph->inputs[i]->declared;
        if (completes & COMPLETE_INPUTS)
            offer_name(search, graph->inputs[i]->name);
        for (int axis = 0; completes & COMPLETE_AXES && declared && axis < declared->rank; axis++)
            offer(search, dim_text(declared->dims[axis]));
    }
}

static void offer_files(struct search *search)
{
    struct arena *arena = &search->arena;
    const char *slash = strrchr(search->word, '/'), *home = getenv("HOME");
    const char *typed =
        arena_string(arena, search->word, slash ? (size_t)(slash + 1 - search->word) : 0);
    const char *folder = !typed || !*typed                       ? "."
                         : home && text_starts_with(typed, "~/") ? path_join(arena, home, typed + 2)
                                                                 : typed;
    const char **names = typed && folder ? folder_list(arena, folder, &(struct error){ 0 }) : NULL;
    for (; names && *names; names++) {
        const char *path = text_starts_with(*names, search->word + strlen(typed))
                               ? path_join(arena, folder, *names)
                               : NULL;
        if (path)
            offer(search,
                  arena_printf(arena, "%s%s%s", typed, *names, path_is_folder(path) ? "/" : ""));
    }
}

/* The option whose value is being typed after `rest`, or NULL. */
static const struct command_option *awaited_option(const struct command *command, const char *rest)
{
    const char *end = strchr(rest, '\0');
    while (end > rest && strchr(BLANKS "=", end[-1]))
        end--;
    const char *start = end;
    while (start > rest && !strchr(BLANKS, start[-1]))
        start--;
    const struct command_option *option = command_option(command, start, (size_t)(end - start));
    return option && option->value ? option : NULL;
}

/* True where nothing else could stand here. */
static bool offer_options(struct search *search, const struct command *command, const char *rest)
{
    const struct command_option *awaited = awaited_option(command, rest);
    if (awaited && strchr(awaited->value, '|'))
        offer_words(search, awaited->value);
    else if (awaited && strcmp(awaited->value, "FILE") == 0)
        offer_files(search);
    bool is_option = !awaited && search->word[0] == '-';
    for (const struct command_option *option = command->options;
         is_option && option && option->name; option++)
        offer(search, option->name);
    return awaited != NULL;
}

/* `rest` is what stands between the command and the word. */
static void offer_arguments(struct search *search, const struct command *command,
                            const struct model *model, const char *rest)
{
    unsigned completes = command->completes;
    bool first = !rest[strspn(rest, BLANKS)];
    for (const struct command *const *kind = command->kinds; kind && *kind; kind++) {
        const char *word = command_kind_word(*kind);
        if (first)
            offer(search, word);
        else if (text_starts_with(rest + strspn(rest, BLANKS), word))
            offer_options(search, *kind, rest);
    }
    if ((first && command->kinds) || offer_options(search, command, rest))
        return;

    /* A usage that opens with keywords takes them first, and any other takes them later. */
    size_t opening = strcspn(command->usage, " ");
    bool leads = command->usage[0] == '[' || memchr(command->usage, '|', opening) || !completes;
    if (!first || leads)
        offer_words(search, command->words);
    if (first && command->usage[0] == '[' && command->usage[1] >= 'a' && command->words)
        return;
    if (completes & COMPLETE_COMMANDS)
        offer_commands(search);
    if (model && completes & COMPLETE_NODES)
        offer_nodes(search, model);
    if (model && completes & COMPLETE_TENSORS)
        offer_tensors(search, model);
    if (model && !text_ends_with(rest, "="))
        offer_inputs(search, model->graph, completes);
    if (completes & COMPLETE_FILES && !(first && completes & COMPLETE_TENSORS))
        offer_files(search);
}

static void offer_for_line(struct search *search, const struct model *model, const char *before)
{
    before += strspn(before, BLANKS);
    const char *start = *before ? before : search->word;
    size_t length = *start == '!' || *start == '|' ? 1 : strcspn(before, BLANKS "/");
    const char *name = arena_string(&search->arena, start, length);
    const struct command *command = name && *name ? command_find(name, &(struct error){ 0 }) : NULL;
    unsigned completes = command ? command->completes : 0;
    search->for_shell =
        completes & COMPLETE_SHELL || (completes & COMPLETE_PIPE && strchr(start + length, '|'));
    if (!*before)
        offer_commands(search);
    else if (search->for_shell)
        offer_files(search);
    else if (completes & COMPLETE_PIPE)
        offer_for_line(search, model, before + length);
    else if (command)
        offer_arguments(search, command, model, before + strcspn(before, BLANKS));
}

void completion_find(const struct facts *facts, const char *before, const char *word,
                     struct completions *matches)
{
    struct search search = { .word = word,
                             .quoted = text_ends_with(before, "`"),
                             .matches = matches };
    offer_for_line(&search, facts ? facts->program->model : NULL, before);
    arena_free(&search.arena);
}
