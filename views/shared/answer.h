/* A classifier's likeliest classes or a decoder's next tokens, with bars. */
#ifndef VIEWS_SHARED_ANSWER_H
#define VIEWS_SHARED_ANSWER_H

#include "views/shared/screen_state.h"

/* NULL where the edge holds none, or that is not known yet. It may compute the edge. */
const struct ranking *answer_of(struct screen *screen, const struct edge *edge);

/* A title and as many rows as fit in `lines` with it. */
void answer_draw(struct pen *pen, const struct ranking *ranking, int lines);

#endif
