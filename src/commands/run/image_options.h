/* The options that follow the name of a picture, or of a folder of them. */
#ifndef SRC_COMMANDS_RUN_IMAGE_OPTIONS_H
#define SRC_COMMANDS_RUN_IMAGE_OPTIONS_H

#include "engine/formats/media/image_input.h"
#include "src/commands/command.h"

/* Cuts them off the end of the arguments. `*options` lives as long as the reply, and is NULL where
 * there are none. */
bool take_image_options(struct invocation *invocation, bool of_folder,
                        const struct image_options **options);

#endif
