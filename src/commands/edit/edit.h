/* What the kinds of `edit` have in common.
 *
 * A kind is a `struct command` named "edit WORD", in a file of this folder, and a line in kinds.h.
 * Its handler makes the new model with engine/edit, and hands that to `edit_conclude`. */
#ifndef SRC_COMMANDS_EDIT_EDIT_H
#define SRC_COMMANDS_EDIT_EDIT_H

#include "engine/analysis/edits/apply.h"
#include "src/commands/arguments.h"

/* For a kind's table of options. */
/* clang-format off */
#define NO_RUN_OPTION { "--no-run", NULL }
/* clang-format on */

/* `expectation`, unless --no-run was given. */
enum edit_effect edit_expectation(const struct invocation *invocation,
                                  enum edit_effect expectation);

/* The command as it was typed, for the list of edits. */
const char *edit_line(const struct invocation *invocation);

/* Of the open model, for an edit: without the axes that `dim` has fixed. They live as long as the
 * reply. NULL on failure. */
const struct facts *edit_facts(struct invocation *invocation);

/* Applies the edit, and fills in the reply with "summary", "changes" and "proof". It takes the
 * model over; NULL stands for an edit that has failed. `invocation->model` is the new one then. */
bool edit_conclude(struct invocation *invocation, struct model *model, enum edit_effect expectation,
                   const char *format, ...) PRINTF_LIKE(4, 5);

/* Those three keys alone, for a command that has opened the new model itself. */
void reply_edit(struct invocation *invocation, const char *summary,
                const struct edit_outcome *outcome);

/* The layout that both set, for a kind that adds lines to it. */
#define EDIT_LAYOUT "{@bold}{summary}{@}{? ({_changes})?}\n{proof}"

/* Adds the new model's "inputs" and "outputs", and sets the layout that follows. */
void reply_ports(struct invocation *invocation);
#define PORTS_LAYOUT "{@bold}{summary}{@}{? ({_changes})?}\n{inputs:lines}{outputs:lines}{proof}"

#endif
