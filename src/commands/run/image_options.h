/* The options that go with a picture, or with a folder of them. */
#ifndef SRC_COMMANDS_RUN_IMAGE_OPTIONS_H
#define SRC_COMMANDS_RUN_IMAGE_OPTIONS_H

#include "engine/formats/media/image_input.h"
#include "src/commands/command.h"

extern const struct command_option image_option_table[];

/* Fails where some were given and `path` is no picture, or no folder. `*options` lives as long as
 * the reply, and is NULL where there are none. */
bool read_image_options(struct invocation *invocation, const char *path, bool of_folder,
                        const struct image_options **options);

#endif
