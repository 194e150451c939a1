/* The names of a classifier's classes, in the forms that training tools save them in. */
#ifndef ENGINE_FORMATS_TEXT_LABELS_H
#define ENGINE_FORMATS_TEXT_LABELS_H

#include "engine/base/memory.h"

/* Zero-initialised is none. */
struct labels {
    int64_t count;
    const char **names; /* by class; NULL for a class that has none */
};

/* Reads a name on each line, a JSON list, a JSON or Python dictionary from numbers to names, or a
 * configuration that holds one of those. The names live in `arena`. */
bool labels_parse(struct labels *labels, const char *text, struct arena *arena,
                  struct error *error);

#endif
