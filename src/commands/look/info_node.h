/* For `info node`. */
#ifndef SRC_COMMANDS_LOOK_INFO_NODE_H
#define SRC_COMMANDS_LOOK_INFO_NODE_H

#include "src/commands/command.h"

bool describe_node(struct invocation *invocation);

#endif
