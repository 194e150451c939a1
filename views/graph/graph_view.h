/* The Graph view, as the screen sees it. */
#ifndef VIEWS_GRAPH_GRAPH_VIEW_H
#define VIEWS_GRAPH_GRAPH_VIEW_H

#include "views/shared/screen_state.h"

extern const struct view view_graph;

/* The selected node, and the tensor that is chosen or else its first output. */
struct target graph_target(const struct screen *screen);

#endif
