/* Carrying out a key or a click. */
#ifndef VIEWS_INPUT_H
#define VIEWS_INPUT_H

#include "views/shared/screen_state.h"

void input_handle(struct screen *screen, struct press press);

#endif
