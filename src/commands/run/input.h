/* For `info inputs`. */
#ifndef SRC_COMMANDS_RUN_INPUT_H
#define SRC_COMMANDS_RUN_INPUT_H

#include "src/commands/command.h"

bool list_inputs(struct invocation *invocation);

#endif
