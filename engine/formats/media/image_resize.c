/* Pillow's resampling: rows and then columns, each rounded to bytes, with weights in fixed point
 * and a filter that widens as the image shrinks. The Resize operator rounds otherwise, and so does
 * OpenCV, whose way is at the end. */
#include <math.h>
#include <stdlib.h>

#include "engine/formats/media/image.h"
#include "engine/formats/media/image_input.h"

enum { WEIGHT_BITS = 22, OPENCV_WEIGHT_BITS = 11 };

const char *const image_filter_names[FILTER_COUNT] = { "bicubic", "bilinear", "opencv" };

static double filter_at(enum image_filter filter, double x)
{
    x = fabs(x);
    if (filter == FILTER_BILINEAR)
        return x < 1 ? 1 - x : 0;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

struct window {
    enum image_filter filter;
    int64_t length; /* of the source's axis */
    double step, stretch, reach;
    int64_t first, count;
    int32_t *weights;
};

static void move_window(struct window *window, int64_t position)
{
    double centre = ((double)position + 0.5) * window->step, sum = 0, shrink = 1 / window->stretch;
    window->first = max_i64((int64_t)(centre - window->reach + 0.5), 0);
    window->count =
        min_i64((int64_t)(centre + window->reach + 0.5), window->length) - window->first;
    for (int64_t i = 0; i < window->count; i++)
        sum += filter_at(window->filter, ((double)(window->first + i) - centre + 0.5) * shrink);
    for (int64_t i = 0; i < window->count; i++) {
        double weight =
            filter_at(window->filter, ((double)(window->first + i) - centre + 0.5) * shrink);
        window->weights[i] = (int32_t)lround(weight / sum * (1 << WEIGHT_BITS));
    }
}

static uint32_t weigh(const struct window *window, const struct value *image, int64_t start,
                      int64_t stride)
{
    int64_t sum = 1 << (WEIGHT_BITS - 1);
    for (int64_t i = 0; i < window->count; i++)
        sum +=
            (int64_t)image_sample(image, start + (window->first + i) * stride) * window->weights[i];
    return (uint32_t)min_i64(max_i64(sum, 0) >> WEIGHT_BITS,
                             (int64_t)dtype_table[image->dtype].highest);
}

static struct value *resize_axis(const struct value *image, int axis, int64_t size,
                                 enum image_filter filter, struct pool *pool, struct error *error)
{
    struct shape shape = image->shape;
    struct window window = { .filter = filter, .length = shape.dims[axis] };
    if (window.length == size)
        return value_retain(image);
    window.step = (double)window.length / (double)size;
    window.stretch = fmax(window.step, 1);
    window.reach = window.stretch * (filter == FILTER_BILINEAR ? 1 : 2);
    if (!(window.weights = calloc(2 * (size_t)window.reach + 3, sizeof *window.weights))) {
        (void)error_no_memory(error);
        return NULL;
    }
    shape.dims[axis] = size;
    struct value *resized = tensor_new(pool, image->dtype, &shape, error);
    int64_t outer = shape_product(&image->shape, 0, axis);
    int64_t inner = shape_product(&image->shape, axis + 1, shape.rank);
    for (int64_t position = 0; resized && position < size; position++) {
        move_window(&window, position);
        for (int64_t i = 0; i < outer; i++)
            for (int64_t j = 0; j < inner; j++)
                image_set_sample(resized, (i * size + position) * inner + j,
                                 weigh(&window, image, i * window.length * inner + j, inner));
    }
    free(window.weights);
    return resized;
}

/* The two pixels that a position lies between, and their weights. */
struct neighbours {
    int64_t at[2], weights[2];
};

static struct neighbours neighbours_of(int64_t position, int64_t from, int64_t to)
{
    float centre = (float)(((double)position + 0.5) * (1 / ((double)to / (double)from)) - 0.5);
    int64_t first = (int64_t)floorf(centre);
    float share = centre - (float)first, one = 1 << OPENCV_WEIGHT_BITS;
    return (
        struct neighbours){ { clamp_i64(first, 0, from - 1), clamp_i64(first + 1, 0, from - 1) },
                            { lrintf((1 - share) * one), lrintf(share * one) } };
}

/* OpenCV drops the low bits of each term as it goes, to stay within 32. */
static uint32_t blend_as_opencv(const struct value *image, const struct neighbours *rows,
                                const struct neighbours *columns, int64_t channel)
{
    const int64_t *dims = image->shape.dims;
    int64_t sum = 2;
    for (int i = 0; i < 2; i++) {
        int64_t line = 0;
        for (int j = 0; j < 2; j++)
            line +=
                columns->weights[j] *
                image_sample(image, (rows->at[i] * dims[1] + columns->at[j]) * dims[2] + channel);
        sum += rows->weights[i] * (line >> 4) >> (2 * OPENCV_WEIGHT_BITS - 6);
    }
    return (uint32_t)min_i64(sum >> 2, (int64_t)dtype_table[image->dtype].highest);
}

static struct value *resize_as_opencv(const struct value *image, int64_t height, int64_t width,
                                      struct pool *pool, struct error *error)
{
    const int64_t *dims = image->shape.dims;
    struct value *resized = tensor_new(pool, image->dtype, SHAPE(height, width, dims[2]), error);
    for (int64_t y = 0; resized && y < height; y++) {
        struct neighbours rows = neighbours_of(y, dims[0], height);
        for (int64_t x = 0; x < width; x++) {
            struct neighbours columns = neighbours_of(x, dims[1], width);
            for (int64_t channel = 0; channel < dims[2]; channel++)
                image_set_sample(resized, (y * width + x) * dims[2] + channel,
                                 blend_as_opencv(image, &rows, &columns, channel));
        }
    }
    return resized;
}

struct value *image_resize(const struct value *image, int64_t height, int64_t width,
                           enum image_filter filter, struct pool *pool, struct error *error)
{
    if (filter == FILTER_OPENCV)
        return resize_as_opencv(image, height, width, pool, error);
    struct value *rows = resize_axis(image, 1, width, filter, pool, error);
    struct value *resized = rows ? resize_axis(rows, 0, height, filter, pool, error) : NULL;
    value_release(rows);
    return resized;
}
