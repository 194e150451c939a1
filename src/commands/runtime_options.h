/* The options of the commands that take another runtime. */
#ifndef SRC_COMMANDS_RUNTIME_OPTIONS_H
#define SRC_COMMANDS_RUNTIME_OPTIONS_H

#include "engine/runtimes/backend.h"
#include "src/commands/options.h"

/* For a command's table. */
/* clang-format off */
#define RUNTIME_OPTIONS \
    { "--provider", "NAME" }, { "--optimize", "off|basic|extended|all" }, \
    { "--disable", "OPTIMIZER,..." }, { "--custom-ops", "LIBRARY" }, { "--timeout", "SECONDS" }
/* clang-format on */

/* The runtime that a word names, unless there is a file or a folder of that name; or NULL. */
const struct backend_kind *find_runtime(const char *word);

/* Sets the runtime up with the options, whose strings live as long as the reply, and checks that it
 * is there. */
bool open_runtime(struct invocation *invocation, const struct backend_kind *kind,
                  struct backend *backend, struct label *version);

/* Fails where any of the options was given, for a command that was given no runtime. */
bool expect_no_runtime_options(struct invocation *invocation);

#endif
