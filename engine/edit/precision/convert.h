/* Writes the model that a precision emulates: with 16-bit weights, and Casts where types meet. */
#ifndef ENGINE_EDIT_PRECISION_CONVERT_H
#define ENGINE_EDIT_PRECISION_CONVERT_H

#include "engine/edit/edit.h"
#include "engine/infer/conversion.h"

/* The model's inputs and outputs keep their types. The conversion must obey the schemas. NULL with
 * the reason. */
struct model *convert_precision(const struct conversion *conversion, const struct machine *machine,
                                struct error *error);

#endif
