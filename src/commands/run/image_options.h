/* The options that go with a picture, or with a folder of them. */
#ifndef SRC_COMMANDS_RUN_IMAGE_OPTIONS_H
#define SRC_COMMANDS_RUN_IMAGE_OPTIONS_H

#include "engine/formats/media/image_input.h"
#include "src/commands/command.h"

/* For a command's table. */
/* clang-format off */
#define IMAGE_OPTIONS \
    { "--layout", "nchw|nhwc" }, { "--bgr", NULL }, { "--resize", "bicubic|bilinear|opencv" }, \
    { "--scale", "S" }, { "--mean", "M" }, { "--std", "D" }, \
    { "--imagenet", NULL }, { "--crop", "[FRACTION]" }, { "--letterbox", NULL }, \
    { "--no-exif", NULL }, { "--preprocessor", "[FILE]" }
/* clang-format on */

bool any_image_option_given(const struct invocation *invocation);

/* Fails where some were given and `path` is no picture, or no folder. `*options` lives as long as
 * the reply, and is NULL where there are none. */
bool read_image_options(struct invocation *invocation, const char *path, bool of_folder,
                        const struct image_options **options);

#endif
