/* Choosing a plane, and shrinking or enlarging it to pixels. */
#include "engine/report/pictures/picture.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAST_IMAGE_SIDE = 16,
    LEAST_TILE_SIDE = 12, /* smaller tiles show nothing, so the rest go on further pages */
    AMPLE_TILE_SIDE = 28,
    LONGEST_UNWRAPPED = 32,
    SHORTEST_LINE = 128,
};

static int64_t axis_length(const struct shape *shape, int axis)
{
    return axis == NO_AXIS ? 1 : shape->dims[axis];
}

static bool is_other(const struct slicing *slicing, int axis)
{
    return axis != slicing->down && axis != slicing->across;
}

struct slicing slicing_default(const struct shape *shape)
{
    struct slicing slicing = { NO_AXIS, NO_AXIS, { 0 } };
    int axis = shape->rank - 1;
    if (axis >= 2 && shape->dims[axis] == 3 && shape->dims[axis - 1] >= LEAST_IMAGE_SIDE &&
        shape->dims[axis - 2] >= LEAST_IMAGE_SIDE)
        axis--;
    for (; axis >= 0 && slicing.across == NO_AXIS; axis--) {
        if (shape->dims[axis] != 1) {
            slicing.across = slicing.down;
            slicing.down = axis;
        }
    }
    return slicing;
}

int64_t slicing_offset(const struct slicing *slicing, const struct shape *shape)
{
    int64_t offset = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        offset = offset * shape->dims[axis] + slicing->index[axis];
    return offset;
}

int64_t slicing_plane_count(const struct slicing *slicing, const struct shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= is_other(slicing, axis) ? shape->dims[axis] : 1;
    return count;
}

int64_t slicing_plane(const struct slicing *slicing, const struct shape *shape)
{
    int64_t plane = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (is_other(slicing, axis))
            plane = plane * shape->dims[axis] + slicing->index[axis];
    return plane;
}

void slicing_set_plane(struct slicing *slicing, const struct shape *shape, int64_t plane)
{
    for (int axis = shape->rank; axis-- > 0;) {
        if (is_other(slicing, axis)) {
            slicing->index[axis] = plane % shape->dims[axis];
            plane /= shape->dims[axis];
        }
    }
}

int slicing_colour_axis(const struct slicing *slicing, const struct shape *shape)
{
    for (int axis = shape->rank; axis-- > 0 && slicing->across != NO_AXIS;)
        if (is_other(slicing, axis) && shape->dims[axis] == 3)
            return axis;
    return NO_AXIS;
}

enum picture_kind picture_default_kind(const struct shape *shape)
{
    struct slicing slicing = slicing_default(shape);
    int64_t planes = slicing_plane_count(&slicing, shape);
    if (slicing.across == NO_AXIS && axis_length(shape, slicing.down) >= SHORTEST_LINE)
        return PICTURE_LINE;
    if ((planes == 3 || (shape->rank == 4 && slicing_colour_axis(&slicing, shape) > 0)) &&
        axis_length(shape, slicing.down) >= LEAST_IMAGE_SIDE &&
        axis_length(shape, slicing.across) >= LEAST_IMAGE_SIDE)
        return PICTURE_IMAGE;
    return planes > 1 ? PICTURE_TILES : PICTURE_PLANE;
}

/* Elements are square, unless the plane is so oblong that its short side would vanish. */
static void fit_tile(struct picture *picture, int width, int height, int most_zoom)
{
    double rows = (double)picture->rows, columns = (double)picture->columns;
    double scale = fmin(width / columns, height / rows);
    if (scale >= 1 || fmax(rows, columns) > 2 * fmin(rows, columns))
        scale = fmax(1, fmin(floor(scale), most_zoom));
    picture->tile_width = (int)fmax(1, fmin(width, round(columns * scale)));
    picture->tile_height = (int)fmax(1, fmin(height, round(rows * scale)));
}

/* A blank pixel lies between tiles. */
static void arrange_tiles(struct picture *picture, const struct picture_request *request,
                          const struct shape *shape)
{
    int64_t count = slicing_plane_count(&request->slicing, shape);
    int64_t width = request->width + 1, height = request->height + 1;
    int64_t side = clamp_i64(min_i64(width, height) / 3 - 1, LEAST_TILE_SIDE, AMPLE_TILE_SIDE);
    int64_t most_across = max_i64(1, width / (min_i64(picture->columns, side) + 1)),
            most_down = max_i64(1, height / (min_i64(picture->rows, side) + 1));
    int64_t page = min_i64(count, most_across * most_down);
    struct picture best = *picture;
    double best_score = 0;
    for (int64_t across = ceil_divide(page, most_down); across <= min_i64(most_across, page);
         across++) {
        int64_t down = ceil_divide(page, across);
        fit_tile(picture, (int)(width / across - 1), (int)(height / down - 1), request->zoom);
        picture->tiles_across = (int)across;
        /* Among equally large tiles, the squarest arrangement. */
        double score = (double)picture->tile_width * picture->tile_height +
                       1.0 / (double)(1 + across * picture->tile_width +
                                      down * picture->tile_height + across * down - page);
        if (score > best_score) {
            best_score = score;
            best = *picture;
        }
    }
    *picture = best;
    picture->first_plane = picture->first_plane / page * page;
    picture->planes = min_i64(page, count - picture->first_plane);
}

static void lay_out(struct picture *picture, const struct picture_request *request,
                    const struct shape *shape)
{
    const struct slicing *slicing = &request->slicing;
    *picture = (struct picture){ .kind = request->kind,
                                 .low = INFINITY,
                                 .high = -INFINITY,
                                 .rows = axis_length(shape, slicing->down),
                                 .columns = axis_length(shape, slicing->across),
                                 .tiles_across = 1,
                                 .first_plane = slicing_plane(slicing, shape),
                                 .planes = 1 };
    if (slicing->across == NO_AXIS) {
        int64_t length = picture->rows;
        picture->columns = length <= LONGEST_UNWRAPPED
                               ? length
                               : 10 * (int64_t)ceil(sqrt((double)length * 2) / 10);
        picture->rows = ceil_divide(length, picture->columns);
    }
    if (request->kind == PICTURE_TILES)
        arrange_tiles(picture, request, shape);
    else
        fit_tile(picture, request->width, request->height, request->zoom);
    picture->width = (picture->tile_width + 1) * picture->tiles_across - 1;
    picture->height =
        (picture->tile_height + 1) * (int)ceil_divide(picture->planes, picture->tiles_across) - 1;
}

/* What the elements under one pixel come to. */
struct sample {
    double value;
    int64_t finite;
    bool nan, inf;
};

/* `fresh` is false where an enlarged picture meets the elements again. */
static void sample_run(struct picture *picture, struct sample *sample, const struct value *tensor,
                       int64_t offset, int64_t stride, int64_t count, bool fresh)
{
    for (int64_t i = 0; i < count; i++, offset += stride) {
        double x = tensor->dtype == DTYPE_F32 ? ((const float *)tensor->data)[offset]
                                              : tensor_f64(tensor, offset);
        if (!isfinite(x)) {
            *(isnan(x) ? &sample->nan : &sample->inf) = true;
            *(isnan(x) ? &picture->nan : &picture->inf) += fresh;
            continue;
        }
        picture->low = x < picture->low ? x : picture->low;
        picture->high = x > picture->high ? x : picture->high;
        sample->finite++;
        if (picture->kind == PICTURE_IMAGE)
            sample->value += x / (double)sample->finite - sample->value / (double)sample->finite;
        else if (fabs(x) > fabs(sample->value))
            sample->value = x;
    }
}

/* `samples` is the tile's corner, among the picture's. */
static void sample_plane(const struct machine *machine, struct picture *picture,
                         struct sample *samples, const struct value *tensor, struct slicing slicing)
{
    int64_t strides[MAX_RANK], rows = picture->rows, columns = picture->columns;
    shape_strides(&tensor->shape, strides);
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        slicing.index[axis] = is_other(&slicing, axis) ? slicing.index[axis] : 0;
    int64_t corner = slicing_offset(&slicing, &tensor->shape);
    int64_t length =
        axis_length(&tensor->shape, slicing.down) * axis_length(&tensor->shape, slicing.across);
    int64_t down = slicing.down == NO_AXIS ? 0 : strides[slicing.down];
    int64_t across = slicing.across == NO_AXIS ? down : strides[slicing.across];
    down *= slicing.across == NO_AXIS ? columns : 1;

    for (int y = 0; y < picture->tile_height; y++) {
        int64_t top = y * rows / picture->tile_height,
                bottom = (y + 1) * rows / picture->tile_height;
        for (int64_t row = top; row < max_i64(bottom, top + 1) && !machine_cancelled(machine);
             row++) {
            for (int x = 0; x < picture->tile_width; x++) {
                int64_t left = x * columns / picture->tile_width,
                        right = (x + 1) * columns / picture->tile_width;
                int64_t count = min_i64(max_i64(right - left, 1), length - row * columns - left);
                sample_run(picture, &samples[y * picture->width + x], tensor,
                           corner + row * down + left * across, across, count,
                           bottom > top && right > left);
            }
        }
    }
}

static void choose_scale(struct picture *picture, enum dtype dtype)
{
    if (picture->low > picture->high) {
        picture->low = picture->high = NAN;
    } else if (picture->kind != PICTURE_IMAGE) {
        picture->diverging = picture->low < 0 && picture->high > 0;
        if (picture->diverging) {
            picture->high = fmax(-picture->low, picture->high);
            picture->low = -picture->high;
        }
    } else if (dtype == DTYPE_U8 || (picture->low >= 0 && picture->high <= 1)) {
        picture->low = 0;
        picture->high = dtype == DTYPE_U8 ? 255 : 1;
    }
}

/* How far a value lies from the scale's dark point towards its end, from -1 to 1. */
static double reach(const struct picture *picture, double value)
{
    double half_span = picture->high / 2 - picture->low / 2;
    if (!(half_span > 0))
        return value != 0 ? 0.5 : 0;
    return picture->diverging ? value / picture->high : (value / 2 - picture->low / 2) / half_span;
}

static bool has_outliers(const struct picture *picture, const struct sample *samples, size_t count)
{
    double sum = 0, shown = 0;
    for (size_t i = 0; i < count; i++) {
        double distance = samples[i].finite ? fabs(reach(picture, samples[i].value)) : 0;
        sum += distance;
        shown += distance > 0;
    }
    return picture->kind != PICTURE_IMAGE && sum < 0.12 * shown;
}

static struct pixel pixel_from(const struct picture *picture, const struct sample *sample,
                               size_t apart, int channels)
{
    struct pixel pixel = { .kind = !sample->finite ? PIXEL_BLANK
                                   : channels == 1 ? PIXEL_LEVEL
                                                   : PIXEL_RGB };
    for (int i = 0; i < channels; i++, sample += apart) {
        double level = reach(picture, sample->value);
        level = picture->rooted ? copysign(sqrt(fabs(level)), level) : level;
        level = picture->diverging ? (level + 1) / 2 : level;
        pixel.channels[i] = (uint8_t)lround(255 * fmax(0, fmin(level, 1)));
        if (sample->nan || (sample->inf && pixel.kind != PIXEL_NAN))
            pixel.kind = sample->nan ? PIXEL_NAN : PIXEL_INF;
    }
    return pixel;
}

bool picture_draw(const struct machine *machine, const struct value *tensor,
                  const struct picture_request *request, struct picture *picture,
                  struct error *error)
{
    if (request->kind == PICTURE_LINE)
        return picture_draw_line(machine, tensor, request, picture, error);
    const struct shape *shape = &tensor->shape;
    struct slicing slicing = request->slicing;
    int colour_axis = slicing_colour_axis(&slicing, shape),
        channels = request->kind == PICTURE_IMAGE ? 3 : 1;
    lay_out(picture, request, shape);
    if (channels == 3 && colour_axis == NO_AXIS)
        return error_fail(error, ERROR_USAGE,
                          "an image needs a plane and an axis of length 3, which %s lacks",
                          label_value(tensor).text);
    size_t area = (size_t)picture->width * (size_t)picture->height;
    struct sample *samples = calloc(area * (size_t)channels, sizeof *samples);
    if (!samples)
        return error_no_memory(error);

    for (int64_t i = 0; i < picture->planes * channels; i++) {
        size_t corner =
            (size_t)(i / picture->tiles_across * (picture->tile_height + 1) * picture->width +
                     i % picture->tiles_across * (picture->tile_width + 1));
        if (channels == 3)
            slicing.index[colour_axis] = i;
        else
            slicing_set_plane(&slicing, shape, picture->first_plane + i);
        sample_plane(machine, picture, samples + (channels == 3 ? area * (size_t)i : corner),
                     tensor, slicing);
    }
    choose_scale(picture, tensor->dtype);
    picture->rooted = has_outliers(picture, samples, area);
    bool cancelled = machine_cancelled(machine);
    picture->pixels = cancelled ? NULL : calloc(area, sizeof *picture->pixels);
    for (size_t i = 0; picture->pixels && i < area; i++)
        picture->pixels[i] = pixel_from(picture, &samples[i], area, channels);
    free(samples);
    return picture->pixels || (cancelled ? error_interrupted(error) : error_no_memory(error));
}

void picture_locate(const struct picture *picture, const struct slicing *slicing,
                    const struct shape *shape, int *x, int *y)
{
    int64_t row = slicing->down == NO_AXIS ? 0 : slicing->index[slicing->down];
    int64_t column =
        slicing->across == NO_AXIS ? row % picture->columns : slicing->index[slicing->across];
    int64_t tile =
        picture->kind == PICTURE_TILES ? slicing_plane(slicing, shape) - picture->first_plane : 0;
    if (picture->kind == PICTURE_LINE) {
        *x = (int)((2 * row + 1) * picture->width / (2 * picture->columns));
        for (*y = 0; *y + 1 < picture->height && !picture->pixels[*y * picture->width + *x].kind;)
            ++*y;
        return;
    }
    row /= slicing->across == NO_AXIS ? picture->columns : 1;
    *x = (int)(tile % picture->tiles_across * (picture->tile_width + 1) +
               (2 * column + 1) * picture->tile_width / (2 * picture->columns));
    *y = (int)(tile / picture->tiles_across * (picture->tile_height + 1) +
               (2 * row + 1) * picture->tile_height / (2 * picture->rows));
}
