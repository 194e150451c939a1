/* Hugging Face's preprocessor_config.json, which says how a model's pictures are prepared. */
#ifndef ENGINE_MODEL_PREPROCESSOR_H
#define ENGINE_MODEL_PREPROCESSOR_H

#include "engine/formats/media/image_input.h"

#define PREPROCESSOR_FILE "preprocessor_config.json"

/* The file beside the model or one folder up; NULL where there is none, or no memory. */
const char *preprocessor_find(struct arena *arena, const char *model_path);

/* Sets `options` as the file says. A line in `notes` names each step that we do not take. */
bool preprocessor_read(const char *path, struct image_options *options, struct text *notes,
                       struct error *error);

#endif
