/* Every view, in the order of the tabs. The first is where the screen starts, and the unnumbered
 * ones come last. */
#ifndef VIEWS_VIEW_LIST_H
#define VIEWS_VIEW_LIST_H

#include "views/shared/view.h"

/* clang-format off */
#define EACH_VIEW(VIEW) \
    VIEW(view_graph) \
    VIEW(view_tensor) \
    VIEW(view_weights) \
    VIEW(view_profile) \
    VIEW(view_diff) \
    VIEW(view_problems) \
    VIEW(view_model) \
    VIEW(view_gains) \
    VIEW(view_console) \
    VIEW(view_help)
/* clang-format on */

#define DECLARE_VIEW(name) extern const struct view name;
EACH_VIEW(DECLARE_VIEW)

#endif
