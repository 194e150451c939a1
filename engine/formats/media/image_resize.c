/* Pillow's resampling: rows and then columns, each rounded to bytes, with weights in fixed point
 * and a filter that widens as the image shrinks. The Resize operator rounds otherwise. */
#include <math.h>
#include <stdlib.h>

#include "engine/formats/media/image_input.h"

enum { WEIGHT_BITS = 22 };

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

static uint8_t weigh(const struct window *window, const uint8_t *line, int64_t stride)
{
    int64_t sum = 1 << (WEIGHT_BITS - 1);
    for (int64_t i = 0; i < window->count; i++)
        sum += (int64_t)line[(window->first + i) * stride] * window->weights[i];
    return (uint8_t)min_i64(max_i64(sum, 0) >> WEIGHT_BITS, UINT8_MAX);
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
    struct value *resized = tensor_new(pool, DTYPE_U8, &shape, error);
    int64_t outer = shape_product(&image->shape, 0, axis);
    int64_t inner = shape_product(&image->shape, axis + 1, shape.rank);
    for (int64_t position = 0; resized && position < size; position++) {
        move_window(&window, position);
        for (int64_t i = 0; i < outer; i++) {
            const uint8_t *source = tensor_at(image, i * window.length * inner);
            uint8_t *target = tensor_at(resized, (i * size + position) * inner);
            for (int64_t j = 0; j < inner; j++)
                target[j] = weigh(&window, source + j, inner);
        }
    }
    free(window.weights);
    return resized;
}

struct value *image_resize(const struct value *image, int64_t height, int64_t width,
                           enum image_filter filter, struct pool *pool, struct error *error)
{
    struct value *rows = resize_axis(image, 1, width, filter, pool, error);
    struct value *resized = rows ? resize_axis(rows, 0, height, filter, pool, error) : NULL;
    value_release(rows);
    return resized;
}
