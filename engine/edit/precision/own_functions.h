/* Gives each call a function of its own, so that an edit can treat the calls differently. */
#ifndef ENGINE_EDIT_PRECISION_OWN_FUNCTIONS_H
#define ENGINE_EDIT_PRECISION_OWN_FUNCTIONS_H

#include "engine/edit/edit.h"

/* A reference to the facts of such a model, in which nodes and edges have the same ids as before.
 * NULL with the reason. */
struct facts *with_own_functions(const struct facts *facts, struct error *error);

#endif
