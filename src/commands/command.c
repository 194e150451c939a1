#include "src/commands/command.h"

#include <string.h>

#define GROUP(title, name) extern const struct command name##_commands[];
#include "src/commands/groups.h"
#undef GROUP

const struct command_group command_groups[] = {
#define GROUP(title, name) { title, name##_commands },
#include "src/commands/groups.h"
#undef GROUP
    { 0 },
};

const struct command *command_find(const char *word, struct error *error)
{
    const struct command *found = NULL;
    struct nearest nearest = { .wanted = word };
    int count = 0, rivals = 0;
    error_set(error, ERROR_USAGE, "\"%s\" is ambiguous", word);
    for (const struct command_group *group = command_groups; group->title; group++) {
        for (const struct command *command = group->commands; command->name; command++) {
            if (strcmp(command->name, word) == 0 ||
                (command->alias && strcmp(command->alias, word) == 0)) {
                error_clear(error);
                return command;
            }
            nearest_offer(&nearest, command->name);
            if (!*word || !text_starts_with(command->name, word))
                continue;
            error_append(error, "%s%s", count++ ? ", " : ": ", command->name);
            if (!found || command->release < found->release) {
                found = command;
                rivals = 0;
            } else {
                rivals += command->release == found->release;
            }
        }
    }
    if (found && !rivals) {
        error_clear(error);
        return found;
    }
    if (!count) {
        error_set(error, ERROR_USAGE, "there is no command \"%s\"%s", word,
                  nearest.best ? "" : "; `help` lists them");
        nearest_suggest(&nearest, error);
    }
    return NULL;
}

const char *command_kind_word(const struct command *kind)
{
    return strchr(kind->name, ' ') + 1;
}

const struct command *command_find_kind(const struct command *command, const char *word,
                                        struct error *error)
{
    const struct command *found = NULL;
    int count = 0;
    for (const struct command *const *kind = command->kinds; *kind; kind++) {
        if (strcmp(command_kind_word(*kind), word) == 0)
            return *kind;
        if (*word && text_starts_with(command_kind_word(*kind), word) && !count++)
            found = *kind;
    }
    if (count == 1)
        return found;
    error_set(error, ERROR_USAGE, "%s is followed by one of", command->name);
    for (const struct command *const *kind = command->kinds; *kind; kind++)
        error_append(error, "%s %s", kind == command->kinds ? "" : ",", command_kind_word(*kind));
    if (*word)
        error_append(error, "; \"%s\" is %s", word, count ? "ambiguous" : "none of them");
    return NULL;
}
