/* The Tensor view's own state, which only its files see. */
#ifndef VIEWS_TENSOR_TENSOR_STATE_H
#define VIEWS_TENSOR_TENSOR_STATE_H

#include "views/shared/caption.h"
#include "views/shared/reply_fields.h"
#include "views/tensor/tensor_view.h"

enum tensor_mode {
    MODE_HEAT,
    MODE_VALUES,
    MODE_TILES,
    MODE_IMAGE,
    MODE_HISTOGRAM,
    MODE_TOP,
    MODE_LINE,
    MODE_COUNT
};

struct tensor_view {
    const struct edge *edge; /* one of these two, or neither */
    char *expression;
    bool pinned;
    enum tensor_mode mode; /* as chosen; a tensor that it does not suit is shown in another */
    enum tensor_mode shown;
    bool is_chosen; /* else each tensor is shown as suits it best */
    char format;
    enum request seeking; /* an element that is being looked for, or REQUEST_NONE */

    /* Of the value last drawn. */
    bool has_shape, has_numbers, has_ranking;
    struct shape shape;
    struct slicing slicing;
    int64_t top, left;              /* of the grid */
    int64_t page;                   /* rows in sight */
    int64_t step_down, step_across; /* elements that an arrow moves by */
    int64_t wrapped;                /* the length of a row, where a vector is drawn in several */
    int tiles_across;
};

static inline struct tensor_view *tensor_view_of(const struct screen *screen)
{
    return screen_tab(screen, &view_tensor)->state;
}

bool tensor_has_mode(const struct tensor_view *view, enum tensor_mode mode);
void tensor_draw(struct screen *screen, struct rect rect);
void tensor_draw_grid(struct screen *screen, struct rect rect, const struct value *tensor,
                      const struct tensor_query *summary);

#endif
