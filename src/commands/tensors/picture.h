/* Pictures of tensors in files. */
#ifndef SRC_COMMANDS_TENSORS_PICTURE_H
#define SRC_COMMANDS_TENSORS_PICTURE_H

#include "src/commands/command.h"

/* Takes "EXPR [as KIND]" and writes a PNG file. `written` says what it holds. */
bool dump_picture(struct invocation *invocation, const char *path, struct label *written);

#endif
