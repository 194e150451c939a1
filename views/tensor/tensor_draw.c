/* Drawing the Tensor view: its heading, and the pictures. */
#include <inttypes.h>
#include <string.h>

#include "engine/report/value_text.h"
#include "views/shared/answer.h"
#include "views/tensor/tensor_state.h"

enum { SIDE_BY_SIDE = 140, LEAST_GRID = 40, LONGEST_LISTED = 32 };

static void draw_caption(struct screen *screen, struct rect *rect, const struct value *value)
{
    const struct tensor_view *view = tensor_view_of(screen);
    const struct edge *edge = view->edge;
    struct pen pen = caption_draw(screen, rect);
    struct label name = label_printf(" %s ", edge ? edge->name : view->expression);
    pen_field(
        &pen, STYLE_BOLD, name.text,
        (int)min_i64(visible_width(name.text), edge ? rect->width * 2 / 5 : rect->width * 2 / 3),
        FIT_TAIL);
    if (value || edge)
        pen_printf(&pen, STYLE_TYPE, "%s ",
                   value ? label_value(value).text : snapshot_type(screen->snapshot, edge).text);
    if (edge && edge->producer)
        pen_printf(&pen, STYLE_DIM, "from %s %s %s", label_node_id(edge->producer).text,
                   edge->producer->op,
                   screen->snapshot->nodes[edge->producer->id].ran ? "" : "(not run yet) ");
    const char *state = view->pinned ? " pinned " : " follows the run ";
    if (pen_room(&pen) > (int)strlen(state) + 1) {
        pen.x = rect->width - 1 - (int)strlen(state);
        pen_put(&pen, view->pinned ? STYLE_WARNING : STYLE_DIM, state);
    }
}

/* The axes and the place stay as far as the new shape allows, so that stepping compares like with
 * like. */
static void adopt_shape(struct tensor_view *view, const struct value *tensor)
{
    const struct shape *shape = &tensor->shape;
    if (!view->has_shape || !shape_equal(&view->shape, shape)) {
        struct slicing fresh = slicing_default(shape);
        for (int axis = 0; view->has_shape && view->shape.rank == shape->rank && axis < shape->rank;
             axis++)
            fresh.index[axis] = min_i64(view->slicing.index[axis], shape->dims[axis] - 1);
        view->slicing = fresh;
        view->shape = *shape;
    }
    view->has_shape = true;
    view->has_numbers = value_is_real(tensor);
    bool is_short = tensor->count <= LONGEST_LISTED ||
                    (view->slicing.across == NO_AXIS && !dtype_is_float(tensor->dtype));
    view->shown =
        view->is_chosen && tensor_has_mode(view, view->mode) ? view->mode
        : view->has_ranking                                  ? MODE_TOP
        : is_short || !tensor_has_mode(view, MODE_HEAT)      ? MODE_VALUES
        : picture_default_kind(shape) == PICTURE_LINE        ? MODE_LINE
        : picture_default_kind(shape) == PICTURE_IMAGE && tensor_has_mode(view, MODE_IMAGE)
            ? MODE_IMAGE
            : MODE_HEAT;
    view->step_down = view->step_across = view->page = view->tiles_across = 1;
    view->wrapped = 0;
}

static void seek(struct screen *screen, const struct value *tensor,
                 const struct tensor_query *summary)
{
    struct tensor_view *view = tensor_view_of(screen);
    if (!view->seeking || !summary)
        return;
    const struct statistics *statistics = &summary->statistics;
    int64_t found = view->seeking == REQUEST_LARGEST    ? statistics->max_at
                    : view->seeking == REQUEST_SMALLEST ? statistics->min_at
                                                        : -1;
    if (view->seeking == REQUEST_NONFINITE && statistics->nan + statistics->inf) {
        const struct tensor_query *query = tensor_queries_ask(
            &screen->queries,
            &(struct question){ QUERY_NONFINITE, .value = tensor,
                                .number = slicing_offset(&view->slicing, &view->shape) });
        if (!query)
            return;
        found = query->found;
    }
    if (found >= 0)
        shape_unravel(&view->shape, found, view->slicing.index);
    else
        screen->notice = label_printf(
            "there is no %s", view->seeking == REQUEST_NONFINITE ? "NaN or Inf" : "finite value");
    view->seeking = REQUEST_NONE;
}

static void draw_modes_and_place(struct screen *screen, struct rect rect,
                                 const struct value *tensor)
{
    static const char *const names[MODE_COUNT] = { "Heat",      "Values", "Tiles", "Image",
                                                   "Histogram", "Top",    "Line" };
    const struct tensor_view *view = tensor_view_of(screen);
    struct pen pen = pen_in(&screen->canvas, rect);
    for (enum tensor_mode mode = 0; mode < MODE_COUNT; mode++) {
        pen.tone = mode == view->shown ? TONE_BAR : TONE_NONE;
        if (tensor_has_mode(view, mode))
            pen_printf(&pen, pen.tone ? STYLE_BOLD : STYLE_DIM, " %s ", names[mode]);
    }
    pen.tone = TONE_NONE;
    pen_put(&pen, STYLE_DIM, "  [");
    for (int axis = 0; axis < view->shape.rank; axis++) {
        const char *arrow = axis == view->slicing.down     ? "↓"
                            : axis == view->slicing.across ? "→"
                                                           : "";
        pen_printf(&pen, STYLE_DIM, "%s%s", axis ? ", " : "", arrow);
        pen_printf(&pen, STYLE_PLAIN, "%" PRId64, view->slicing.index[axis]);
    }
    struct text element = { 0 };
    style_add(&element, STYLE_BOLD);
    element_text(&element, tensor, slicing_offset(&view->slicing, &view->shape), view->format);
    pen_put(&pen, STYLE_DIM, "] = ");
    pen_take(&pen, &element);
}

/* Returns the columns taken. */
static int draw_picture(struct screen *screen, struct rect rect, const struct value *tensor,
                        enum picture_kind kind)
{
    struct tensor_view *view = tensor_view_of(screen);
    struct pen legend = pen_in(&screen->canvas, rect_take_bottom(&rect, 1)),
               pen = pen_in(&screen->canvas, rect);
    struct picture_request request = { kind, view->slicing, rect.width - 2, 2 * rect.height,
                                       DRAWING_ZOOM };
    const struct tensor_query *query =
        request.width > 0 && request.height > 0
            ? tensor_queries_ask(
                  &screen->queries,
                  &(struct question){ QUERY_PICTURE, .value = tensor, .picture = request })
            : NULL;
    if (!query || query->failure) {
        caption_explain(screen, rect, query ? STYLE_ERROR : STYLE_DIM,
                        query ? query->failure : "drawing…");
        return rect.width;
    }
    const struct picture *picture = &query->picture;
    struct text drawing = { 0 };
    drawing_add_picture(&drawing, picture, screen->canvas.colours);
    pen.x = legend.x = 1;
    pen_take(&pen, &drawing);
    legend.rect.y = rect.y + pen.y;
    drawing_add_legend(&drawing, picture, screen->canvas.colours);
    pen_take(&legend, &drawing);
    pen_printf(&legend, STYLE_DIM, "  %s",
               label_picture_part(picture, &view->slicing, &view->shape).text);

    /* The cursor is a cross, with a pointer in the margin. */
    picture_locate(picture, &view->slicing, &view->shape, &pen.x, &pen.y);
    int x = pen.x + 1;
    pen.y /= 2;
    pen.x = 0;
    pen_put(&pen, STYLE_WARNING, "▸");
    pen.x = x;
    pen.tone = TONE_SELECTED;
    pen_put(&pen, STYLE_BOLD, "+");

    view->wrapped = view->slicing.across == NO_AXIS ? picture->columns : 0;
    view->step_down = ceil_divide(picture->rows, ceil_divide(picture->tile_height, 2));
    view->step_across = ceil_divide(picture->columns, picture->tile_width);
    view->tiles_across = picture->tiles_across;
    view->page = kind == PICTURE_TILES ? ceil_divide(picture->planes, picture->tiles_across)
                                       : max_i64(picture->rows / view->step_down / 4, 1);
    return (int)max_i64(picture->width + 1, legend.x);
}

static void draw_histogram(struct screen *screen, struct rect rect, const struct value *tensor)
{
    enum { TALLEST = 32 };
    struct question question = { QUERY_HISTOGRAM, .value = tensor,
                                 .number = rect.width - HISTOGRAM_MARGIN - 2 };
    question.number /= tensor->count < 16 * question.number ? 4 : 1;
    const struct tensor_query *query = tensor_queries_ask(&screen->queries, &question);
    if (!query || query->failure || !query->histogram->bins) {
        caption_explain(screen, rect, STYLE_DIM,
                        !query           ? "counting…"
                        : query->failure ? query->failure
                                         : "nothing is finite");
        return;
    }
    struct text drawing = { 0 };
    struct pen pen = pen_in(&screen->canvas, rect);
    drawing_add_histogram(&drawing, query->histogram,
                          (struct viewport){ rect.width, (int)min_i64(rect.height, TALLEST), 0 });
    pen_take(&pen, &drawing);
}

static void draw_tensor(struct screen *screen, struct rect rect, const struct value *tensor)
{
    struct tensor_view *view = tensor_view_of(screen);
    const struct ranking *ranking =
        view->edge && ranking_may_suit(view->edge, tensor) ? answer_of(screen, view->edge) : NULL;
    view->has_ranking = ranking != NULL;
    adopt_shape(view, tensor);
    struct rect heading = rect_take_top(&rect, 1);
    struct pen pen = pen_in(&screen->canvas, rect_take_top(&rect, 1));
    rect_take_top(&rect, rect.height > 24);
    const struct tensor_query *summary =
        view->has_numbers ? tensor_queries_ask(&screen->queries,
                                               &(struct question){ QUERY_SUMMARY, .value = tensor })
                          : NULL;
    struct text line = { 0 };
    if (summary)
        tensor_query_add_summary(&line, summary, rect.width - 2, false);
    pen.x = 1;
    pen_take(&pen, &line);
    summary = summary && !summary->failure ? summary : NULL;
    seek(screen, tensor, summary);
    draw_modes_and_place(screen, heading, tensor);

    if (view->shown == MODE_HISTOGRAM) {
        draw_histogram(screen, rect, tensor);
    } else if (ranking && view->shown == MODE_TOP) {
        pen = pen_in(&screen->canvas,
                     (struct rect){ rect.x + 1, rect.y, rect.width - 2, rect.height });
        answer_draw(&pen, ranking, rect.height);
    } else if (view->shown == MODE_LINE) {
        draw_picture(screen, rect, tensor, PICTURE_LINE);
    } else if (view->shown == MODE_VALUES) {
        view->page = max_i64(rect.height - 2, 1);
        tensor_draw_grid(screen, rect, tensor, summary);
    } else if (view->shown == MODE_TILES || rect.width < SIDE_BY_SIDE) {
        draw_picture(screen, rect, tensor,
                     view->shown == MODE_TILES   ? PICTURE_TILES
                     : view->shown == MODE_IMAGE ? PICTURE_IMAGE
                                                 : PICTURE_PLANE);
    } else { /* with the numbers around the cursor beside it */
        struct rect left = rect;
        left.width -= LEAST_GRID + 2;
        int taken = draw_picture(screen, left, tensor,
                                 view->shown == MODE_IMAGE ? PICTURE_IMAGE : PICTURE_PLANE);
        tensor_draw_grid(
            screen,
            rect_take_right(&rect, rect.width - (int)min_i64(taken / 20 * 20 + 22, left.width + 2)),
            tensor, summary);
    }
}

void tensor_draw(struct screen *screen, struct rect rect)
{
    struct tensor_view *view = tensor_view_of(screen);
    if (!view->edge && !view->expression) {
        caption_draw(screen, &rect);
        caption_explain(screen, rect, STYLE_PLAIN,
                        "Press Enter on a node of the graph, or s to step.");
        return;
    }
    const struct tensor_query *query =
        tensor_queries_ask(&screen->queries, &(struct question){ QUERY_VALUE, .edge = view->edge,
                                                                 .expression = view->expression });
    const struct value *value = query && !query->failure ? query->value : NULL;
    draw_caption(screen, &rect, value);
    if (!value) {
        caption_explain(screen, rect, query ? STYLE_ERROR : STYLE_DIM,
                        query ? query->failure : "computing…");
    } else if (value->kind == VALUE_TENSOR && value->count) {
        draw_tensor(screen, rect, value);
    } else {
        struct text text = { 0 };
        struct pen pen = pen_in(&screen->canvas, rect);
        if (value->kind == VALUE_SEQUENCE)
            text_add(&text, "To look into one of its tensors, press e and type its name and an "
                            "index, as in x[0].\n\n");
        value_text(&text, value, view->format, rect.width - 2);
        pen.x = 1;
        pen_take(&pen, &text);
    }
}
