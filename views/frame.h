/* Drawing the whole screen: the view in front, and all that stands around it. */
#ifndef VIEWS_FRAME_H
#define VIEWS_FRAME_H

#include "views/shared/screen_state.h"

void frame_draw(struct screen *screen);

/* The tab whose label lies in that column, or NULL. */
struct tab *frame_tab_at(const struct screen *screen, int x);

#endif
