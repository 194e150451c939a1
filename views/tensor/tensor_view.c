/* The Tensor view's subject, and moving about in it. */
#include <stdlib.h>
#include <string.h>

#include "engine/report/value_text.h"
#include "views/tensor/tensor_state.h"

void tensor_set_subject(struct screen *screen, const struct edge *edge, const char *expression)
{
    struct tensor_view *view = tensor_view_of(screen);
    free(view->expression);
    view->expression = expression ? strdup(expression) : NULL;
    view->edge = edge;
    view->pinned = expression != NULL;
    view->seeking = REQUEST_NONE;
}

void tensor_offer_subject(struct screen *screen, const struct edge *edge)
{
    if (!tensor_view_of(screen)->pinned)
        tensor_set_subject(screen, edge, NULL);
}

bool tensor_has_subject(const struct screen *screen)
{
    const struct tensor_view *view = tensor_view_of(screen);
    return view->edge || view->expression;
}

void tensor_show_expression(struct screen *screen, const char *expression)
{
    tensor_set_subject(screen, NULL, expression);
    tensor_view_of(screen)->is_chosen = false;
    screen_show(screen, &view_tensor);
}

static void close_model(struct screen *screen)
{
    tensor_set_subject(screen, NULL, NULL);
}

static bool accepts(const struct reply *reply)
{
    return field_is_true(reply, "ok");
}

/* A reply that names no kind of picture is a histogram. */
static void adopt(struct screen *screen, const struct reply *reply)
{
    struct tensor_view *view = tensor_view_of(screen);
    const char *picture = field_text(reply, "picture");
    tensor_set_subject(screen, NULL, field_text(reply, "expression"));
    view->is_chosen = true;
    view->mode = !*picture                       ? MODE_HISTOGRAM
                 : strcmp(picture, "tiles") == 0 ? MODE_TILES
                 : strcmp(picture, "image") == 0 ? MODE_IMAGE
                 : strcmp(picture, "line") == 0  ? MODE_LINE
                                                 : MODE_HEAT;
}

static void follow_run(struct screen *screen, bool moved)
{
    const struct snapshot *snapshot = screen->snapshot;
    const struct node *node = snapshot->last;
    const struct edge *edge = !node                                   ? NULL
                              : snapshot->failed && node->input_count ? node->inputs[0]
                                                                      : node_first_output(node);
    if (!node && snapshot->model->graph->input_count)
        edge = snapshot->model->graph->inputs[0];
    if (moved && edge && !screen->is_moving)
        tensor_offer_subject(screen, edge);
}

bool tensor_has_mode(const struct tensor_view *view, enum tensor_mode mode)
{
    if (mode == MODE_TOP)
        return view->has_ranking;
    if (mode == MODE_VALUES || !view->has_numbers || view->slicing.down == NO_AXIS)
        return mode == MODE_VALUES;
    return mode == MODE_TILES   ? slicing_plane_count(&view->slicing, &view->shape) > 1
           : mode == MODE_IMAGE ? slicing_colour_axis(&view->slicing, &view->shape) != NO_AXIS
           : mode == MODE_LINE  ? view->slicing.across == NO_AXIS
                                : true;
}

/* With fewer numbers than axes, they are for the last ones. */
void tensor_go_to_index(struct screen *screen, const char *text)
{
    struct tensor_view *view = tensor_view_of(screen);
    struct label words = label_printf("%s", text);
    int64_t numbers[MAX_RANK];
    int count = 0, rank = view->has_shape ? view->shape.rank : 0;
    bool ok = true;
    for (char *rest = words.text, *word; ok && (word = strsep(&rest, " ,[]"));)
        ok = !*word || (count < rank && text_to_int(word, &numbers[count++]));
    for (int i = 0; ok && i < count; i++) {
        int64_t length = view->shape.dims[rank - count + i];
        ok = numbers[i] >= -length && numbers[i] < length;
        numbers[i] += ok && numbers[i] < 0 ? length : 0;
    }
    if (ok)
        memcpy(view->slicing.index + rank - count, numbers, (size_t)count * sizeof *numbers);
    else
        screen->notice = label_printf("%s is no index of %s", text, label_shape(&view->shape).text);
}

static void move_along(struct tensor_view *view, int axis, int64_t by)
{
    if (axis != NO_AXIS)
        view->slicing.index[axis] =
            clamp_i64(view->slicing.index[axis] + by, 0, view->shape.dims[axis] - 1);
}

static void move_planes(struct tensor_view *view, int64_t by)
{
    int64_t last = slicing_plane_count(&view->slicing, &view->shape) - 1;
    slicing_set_plane(&view->slicing, &view->shape,
                      clamp_i64(slicing_plane(&view->slicing, &view->shape) + by, 0, last));
}

static void move_cursor(struct tensor_view *view, enum request request)
{
    const struct slicing *slicing = &view->slicing;
    bool sideways = request == REQUEST_LEFT || request == REQUEST_RIGHT;
    int64_t by = request == REQUEST_UP || request == REQUEST_LEFT || request == REQUEST_PAGE_UP ||
                         request == REQUEST_FIRST
                     ? -1
                     : 1;
    if (request == REQUEST_FIRST || request == REQUEST_LAST) {
        by *= INT64_MAX / 2;
        move_along(view, slicing->across, by);
        move_along(view, slicing->down, by);
        move_planes(view, view->shown == MODE_TILES ? by : 0);
        return;
    }
    by *= request == REQUEST_PAGE_UP || request == REQUEST_PAGE_DOWN ? view->page : 1;
    if (view->shown == MODE_TILES)
        move_planes(view, by * (sideways ? 1 : view->tiles_across));
    else if (view->shown == MODE_LINE)
        move_along(view, slicing->down, by * (sideways ? view->step_across : 1));
    else if (sideways)
        move_along(view, view->wrapped ? slicing->down : slicing->across, by * view->step_across);
    else
        move_along(view, slicing->down, by * view->step_down * max_i64(view->wrapped, 1));
}

/* On to the next axis that is longer than 1, and not the other one. */
static void choose_axis(struct screen *screen, int *axis, int other)
{
    const struct shape *shape = &tensor_view_of(screen)->shape;
    for (int i = 1; i < shape->rank && *axis != NO_AXIS; i++) {
        int candidate = (*axis + i) % shape->rank;
        if (candidate != other && shape->dims[candidate] > 1) {
            *axis = candidate;
            return;
        }
    }
    screen->notice = label_printf("there is no other axis to choose");
}

static void choose_mode(struct tensor_view *view, int step)
{
    view->mode = view->shown;
    do
        view->mode = (enum tensor_mode)(((int)view->mode + step + MODE_COUNT) % MODE_COUNT);
    while (!tensor_has_mode(view, view->mode));
    view->shown = view->mode;
    view->is_chosen = true;
}

static void choose_format(struct screen *screen)
{
    static const char formats[] = "fegx";
    static const char *const names[] = { "fixed", "scientific", "every digit", "the bits",
                                         "short" };
    struct tensor_view *view = tensor_view_of(screen);
    size_t next = view->format ? (size_t)(strchr(formats, view->format) - formats) + 1 : 0;
    view->format = formats[next];
    screen->notice = label_printf("numbers: %s", names[next]);
}

static bool handle_in_tensor(struct screen *screen, enum request request)
{
    struct tensor_view *view = tensor_view_of(screen);
    struct slicing *slicing = &view->slicing;
    if (request >= REQUEST_UP && request <= REQUEST_LAST) {
        move_cursor(view, request);
    } else if (request == REQUEST_NEXT_PLANE || request == REQUEST_FORMER_PLANE) {
        move_planes(view,
                    (request == REQUEST_NEXT_PLANE ? 1 : -1) * (view->shown == MODE_IMAGE ? 3 : 1));
    } else if (request == REQUEST_NEXT_MODE || request == REQUEST_FORMER_MODE) {
        choose_mode(view, request == REQUEST_NEXT_MODE ? 1 : -1);
    } else if (request == REQUEST_AXIS_DOWN) {
        choose_axis(screen, &slicing->down, slicing->across);
    } else if (request == REQUEST_AXIS_ACROSS) {
        choose_axis(screen, &slicing->across, slicing->down);
    } else if (request == REQUEST_TRANSPOSE && slicing->across != NO_AXIS) {
        int down = slicing->down;
        slicing->down = slicing->across;
        slicing->across = down;
    } else if (request == REQUEST_INDEX) {
        screen->focus = FOCUS_INDEX;
        screen->typed.text[0] = '\0';
    } else if (request == REQUEST_NONFINITE || request == REQUEST_LARGEST ||
               request == REQUEST_SMALLEST) {
        view->seeking = view->has_numbers ? request : REQUEST_NONE;
    } else {
        return false;
    }
    return true;
}

static bool handle(struct screen *screen, enum request request)
{
    struct tensor_view *view = tensor_view_of(screen);
    if (request == REQUEST_OPEN && view->edge) {
        screen_go_to(screen, (struct target){ NULL, view->edge });
    } else if (request == REQUEST_PIN) {
        view->pinned = !view->pinned;
    } else if (request == REQUEST_FORMAT) {
        choose_format(screen);
    } else if (request == REQUEST_EXPRESSION) {
        screen_open_prompt(screen,
                           label_printf("heat %s", view->expression ? view->expression : "").text);
    } else {
        return view->has_shape && handle_in_tensor(screen, request);
    }
    return true;
}

const struct view view_tensor = {
    .name = "Tensor",
    .key_sets = KEYS_TENSOR,
    .step_hints = "s",
    .state_size = sizeof(struct tensor_view),
    .draw = tensor_draw,
    .handle = handle,
    .close_model = close_model,
    .update = follow_run,
    .accepts = accepts,
    .adopt = adopt,
    .draws_afresh = true,
};
