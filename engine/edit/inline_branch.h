/* Puts the nodes of the branch that an If always takes in the If's place. */
#ifndef ENGINE_EDIT_INLINE_BRANCH_H
#define ENGINE_EDIT_INLINE_BRANCH_H

#include "engine/edit/edit.h"

/* Does so for each If whose condition is a constant, other than those inside such an If, and gives
 * their number. `held` is as in fold.h. */
int64_t edit_inline_branches(struct edit *edit, const bool *held);

#endif
