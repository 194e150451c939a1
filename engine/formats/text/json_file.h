/* The two kinds of .json file, which json_file.c parses and tells apart. */
#ifndef ENGINE_FORMATS_TEXT_JSON_FILE_H
#define ENGINE_FORMATS_TEXT_JSON_FILE_H

#include <jansson.h>

#include "engine/formats/format.h"

bool polygraphy_recognises(json_t *root);

/* An archive for each iteration. */
const struct archive *polygraphy_open(const struct file *file, json_t *root, int64_t *count,
                                      struct arena *arena, struct error *error);

/* `root` must live as long as the archive. */
bool json_lists_open(struct archive *archive, json_t *root, struct arena *arena,
                     struct error *error);

#endif
