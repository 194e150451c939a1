/* What Tab offers, from the command table and the model. */
#ifndef SRC_COMPLETION_H
#define SRC_COMPLETION_H

#include "views/terminal/host.h"

/* See `struct host`. */
void completion_find(const struct facts *facts, const char *before, const char *word,
                     struct completions *matches);

#endif
