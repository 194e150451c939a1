/* The rule at the top of a view, and the words of a view that has nothing to show. */
#ifndef VIEWS_SHARED_CAPTION_H
#define VIEWS_SHARED_CAPTION_H

#include "views/shared/screen_state.h"

/* Takes a line off the top for a rule, and returns a pen for the words in it. */
struct pen caption_draw(struct screen *screen, struct rect *rect);

/* A caption with the sheet's filter before it, and a warning where the sheet is stale. */
void caption_draw_for_sheet(struct screen *screen, struct rect *rect, const char *caption);

/* For a view with nothing to show. */
void caption_explain(struct screen *screen, struct rect rect, enum style style,
                     const char *message);

#endif
