/* The Problems view, whose findings the graph marks too. */
#ifndef VIEWS_TABLES_PROBLEMS_VIEW_H
#define VIEWS_TABLES_PROBLEMS_VIEW_H

#include "views/shared/screen_state.h"

extern const struct view view_problems;

/* The first of the latest findings, or NULL. */
const struct reply *problems_first_finding(const struct screen *screen);

#endif
