/* Attributes that play no part in a run, or that the schema lacks: none may pass in silence. */
#ifndef ENGINE_OPS_IGNORED_H
#define ENGINE_OPS_IGNORED_H

#include "engine/ops/program.h"

/* Whether the node runs as if it did not have the attribute, which might have meant something. */
bool op_ignores(const struct op *op, const struct attribute *attribute);

/* Adds a line of warning to `notes` for each such attribute of an operator. */
void program_note_ignored(const struct program *program, struct text *notes);

#endif
