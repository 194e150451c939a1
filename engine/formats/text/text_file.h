/* Text files in the encodings and with the line ends that editors and spreadsheets save. */
#ifndef ENGINE_FORMATS_TEXT_TEXT_FILE_H
#define ENGINE_FORMATS_TEXT_TEXT_FILE_H

#include "engine/base/memory.h"

/* The whole file in `arena`, as UTF-8 with no NUL inside and one after it, and with every line
 * ending in \n alone. NULL on failure. */
char *text_file_read(const char *path, struct arena *arena, struct error *error);

#endif
