#include "src/commands/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "src/commands/arguments.h"

static size_t count_options(const struct command *command)
{
    size_t count = 0;
    while (command->options && command->options[count].name)
        count++;
    return count;
}

const struct command_option *command_option(const struct command *command, const char *name,
                                            size_t length)
{
    for (const struct command_option *option = command->options; option && option->name; option++)
        if (strlen(option->name) == length && strncmp(option->name, name, length) == 0)
            return option;
    return NULL;
}

const char *command_usage(const struct command *command, struct arena *arena)
{
    const char *usage = command->usage;
    for (const struct command_option *option = command->options; usage && option && option->name;
         option++)
        usage = arena_printf(arena, "%s%s[%s%s%s]", usage, *usage ? " " : "", option->name,
                             option->value ? " " : "", option->value ? option->value : "");
    return usage;
}

static bool looks_like_option(const char *word)
{
    return text_starts_with(word, "--") && isalpha((unsigned char)word[2]);
}

/* A file's name may hold blanks and dashes. So options start only after the longest start of the
 * arguments that names a file, with or without NAME= before it. */
static char *after_file_name(struct invocation *invocation)
{
    char *start = invocation->arguments, *after = start;
    for (char *word = start; *word; word = next_word(word)) {
        if (*next_word(word) && !looks_like_option(next_word(word)))
            continue;
        const char *typed =
            arena_string(invocation->arena, start, (size_t)(word_end(word) - start));
        const char *equals = typed ? strchr(typed, '=') : NULL;
        if (typed && (path_exists(typed) || (equals && path_exists(equals + 1))))
            after = next_word(word);
    }
    return after;
}

static bool fail_unknown(struct invocation *invocation, const char *name)
{
    struct nearest nearest = { .wanted = name };
    for (const struct command_option *option = invocation->command->options; option->name; option++)
        nearest_offer(&nearest, option->name);
    fail_usage(invocation);
    error_prefix(invocation->error, "\"%s\" was not expected; ", name);
    nearest_suggest(&nearest, invocation->error);
    return false;
}

/* A value in [brackets] may be left out. The next word is then the value, unless it is an option or
 * all that is left for the command's own argument. */
static bool lacks_value(const struct command_option *option, char *next, bool has_argument)
{
    return !option->value ||
           (option->value[0] == '[' &&
            (!*next || looks_like_option(next) ||
             (!has_argument && (!*next_word(next) || looks_like_option(next_word(next))))));
}

/* Reads the option at the start of `rest->arguments`, and consumes it with its value. */
static bool take_option(struct invocation *invocation, struct invocation *rest, bool has_argument)
{
    char *word = take_word(rest), *equals = strchr(word, '=');
    if (equals)
        *equals = '\0';
    const struct command_option *option = command_option(invocation->command, word, strlen(word));
    if (!option)
        return fail_unknown(invocation, word);
    if (equals && !option->value)
        return error_fail(invocation->error, ERROR_USAGE, "%s takes no value", option->name);
    char *value = equals                                               ? without_quotes(equals + 1)
                  : lacks_value(option, rest->arguments, has_argument) ? ""
                                                                       : take_word(rest);
    if (!value) {
        fail_usage(invocation);
        error_prefix(invocation->error, "%s needs %s; ", option->name, option->value);
        return false;
    }
    invocation->options[option - invocation->command->options] = value;
    return true;
}

bool options_take(struct invocation *invocation)
{
    const struct command *command = invocation->command;
    if (!command->options)
        return true;
    char *line = invocation->arguments, *first = after_file_name(invocation);
    char *kept = ARENA_NEW(invocation->arena, char, strlen(line) + 1);
    invocation->options = ARENA_NEW(invocation->arena, char *, count_options(command));
    if (invocation->arena->failed)
        return error_no_memory(invocation->error);

    char *end = mempcpy(kept, line, (size_t)(first - line));
    for (struct invocation rest = { .arguments = first }; *rest.arguments;) {
        char *word = rest.arguments;
        if (!looks_like_option(word))
            end = mempcpy(end, word, (size_t)((rest.arguments = next_word(word)) - word));
        else if (!take_option(invocation, &rest, end > kept))
            return false;
    }
    while (end > kept && strchr(BLANKS, end[-1]))
        *--end = '\0';
    invocation->arguments = kept;
    return true;
}

char *option_text(const struct invocation *invocation, const char *name)
{
    const struct command_option *option = command_option(invocation->command, name, strlen(name));
    return option ? invocation->options[option - invocation->command->options] : NULL;
}

bool option_given(const struct invocation *invocation, const char *name)
{
    return option_text(invocation, name) != NULL;
}

bool any_option_given(const struct invocation *invocation)
{
    for (size_t i = 0; i < count_options(invocation->command); i++)
        if (invocation->options[i])
            return true;
    return false;
}

bool option_count(struct invocation *invocation, const char *name, int64_t *count)
{
    const char *text = option_text(invocation, name);
    return !text || (text_to_int(text, count) && *count > 0) ||
           error_fail(invocation->error, ERROR_USAGE, "%s needs a count of 1 or more, not \"%s\"",
                      name, text);
}

bool option_number(struct invocation *invocation, const char *name, double *number)
{
    char *text = option_text(invocation, name), *end = NULL;
    return !text || ((*number = strtod(text, &end)) >= 0 && end != text && !*end) ||
           error_fail(invocation->error, ERROR_USAGE, "%s needs a number of 0 or more", name);
}

bool option_path(struct invocation *invocation, const char *name, const char **path)
{
    const char *text = option_text(invocation, name);
    return !text || (*path = find_path(invocation, text)) != NULL;
}

bool option_tolerance(struct invocation *invocation, struct tolerance *tolerance)
{
    *tolerance = (struct tolerance){ 1e-3, 1e-7, 0,
                                     option_given(invocation, "--rtol") ||
                                         option_given(invocation, "--atol") ||
                                         option_given(invocation, "--of-peak") };
    return option_number(invocation, "--rtol", &tolerance->rtol) &&
           option_number(invocation, "--atol", &tolerance->atol) &&
           option_number(invocation, "--of-peak", &tolerance->of_peak);
}
