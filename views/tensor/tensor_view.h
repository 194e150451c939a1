/* The Tensor view, as other views lead to it. */
#ifndef VIEWS_TENSOR_TENSOR_VIEW_H
#define VIEWS_TENSOR_TENSOR_VIEW_H

#include "views/shared/screen_state.h"

extern const struct view view_tensor;

/* Either of `edge` and `expression` may be NULL. */
void tensor_set_subject(struct screen *screen, const struct edge *edge, const char *expression);

/* Sets the subject, unless the present one is pinned. */
void tensor_offer_subject(struct screen *screen, const struct edge *edge);
bool tensor_has_subject(const struct screen *screen);

/* Brings the view to the front, with the picture that suits the expression best. */
void tensor_show_expression(struct screen *screen, const char *expression);

void tensor_go_to_index(struct screen *screen, const char *text);

#endif
