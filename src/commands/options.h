/* A command's options. They are taken out of its arguments, wherever they stand, before its handler
 * runs. The same table gives its usage and what Tab offers. */
#ifndef SRC_COMMANDS_OPTIONS_H
#define SRC_COMMANDS_OPTIONS_H

#include "engine/analysis/compare.h"
#include "src/commands/command.h"

/* Reads --NAME, --NAME VALUE and --NAME=VALUE. Of an option that is repeated, the last counts. */
bool options_take(struct invocation *invocation);

/* The whole usage of the arguments, with the options. NULL means no memory. */
const char *command_usage(const struct command *command, struct arena *arena);

/* The option of that name in the table, or NULL. */
const struct command_option *command_option(const struct command *command, const char *name,
                                            size_t length);

/* These take the name of an option of the command that is being carried out. */
bool option_given(const struct invocation *invocation, const char *name);
char *option_text(const struct invocation *invocation, const char *name); /* NULL if not given */
bool any_option_given(const struct invocation *invocation);

/* These leave their result as it is where the option was not given. */
bool option_count(struct invocation *invocation, const char *name, int64_t *count);  /* 1 or more */
bool option_number(struct invocation *invocation, const char *name, double *number); /* 0 or more */
bool option_path(struct invocation *invocation, const char *name, const char **path);

/* For a table, and the tolerance that they give. With one given, the others are ONNX's 1e-3, 1e-7
 * and 0. */
/* clang-format off */
#define TOLERANCE_OPTIONS { "--rtol", "R" }, { "--atol", "A" }, { "--of-peak", "F" }
/* clang-format on */
bool option_tolerance(struct invocation *invocation, struct tolerance *tolerance);

#endif
