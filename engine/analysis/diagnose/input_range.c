#include "engine/analysis/diagnose/input_range.h"

#include <math.h>

#include "engine/model/preprocessor.h"

struct range {
    double low, high;
};

static void include(struct range *range, double x)
{
    *range = (struct range){ fmin(range->low, x), fmax(range->high, x) };
}

/* Colour pictures only, since masks and decoders' caches may also have an axis of 1. */
static bool is_picture(const struct value *value)
{
    if (value->kind != VALUE_TENSOR || !dtype_in(value->dtype, TYPES_FLOAT) ||
        value->shape.rank < 3)
        return false;
    const int64_t *last = value->shape.dims + value->shape.rank - 3;
    return (last[0] == 3 || last[2] == 3) && last[1] > 4 && last[0] + last[2] > 7 && value->count;
}

static struct range range_of(const struct value *picture)
{
    struct range range = { INFINITY, -INFINITY };
    for (int64_t i = 0; i < picture->count; i++)
        include(&range, tensor_f64(picture, i));
    return range;
}

/* A filter that works on floats overshoots a little, which is no fault. */
static bool exceeds(struct range given, struct range wanted)
{
    double margin = (wanted.high - wanted.low) / 4;
    return given.low < wanted.low - margin || given.high > wanted.high + margin;
}

/* A picture of one shade tells nothing. */
static bool looks_unnormalized(struct range given, struct range wanted)
{
    return given.low >= 0 && given.high <= 1 && given.high - given.low > 0.25 &&
           (wanted.low < -0.5 || wanted.high > 100);
}

void input_range_report(const struct runtime *runtime, struct findings *findings)
{
    const struct graph *graph = runtime->model->graph;
    const char *path = preprocessor_find(findings->arena, runtime->model->path);
    struct image_options options;
    struct text unused = { 0 };
    bool usable = path && preprocessor_read(path, &options, &unused, &(struct error){ 0 });
    text_free(&unused);
    struct range wanted = { INFINITY, -INFINITY };
    for (int channel = 0; usable && channel < 3; channel++) {
        include(&wanted, image_level(&options, channel, 0));
        include(&wanted, image_level(&options, channel, UINT8_MAX));
    }
    for (int i = 0; usable && i < graph->input_count; i++) {
        const struct input *input = &runtime->inputs.items[i];
        if (!input->source || !input->value || !is_picture(input->value))
            continue;
        struct range given = range_of(input->value);
        if (exceeds(given, wanted) || looks_unnormalized(given, wanted))
            findings_add(
                findings, FINDING_INPUT_RANGE, NULL, graph->inputs[i],
                "the input \"%s\" runs from %.3g to %.3g, and " PREPROCESSOR_FILE
                " makes pictures that run from %.3g to %.3g, so it was %sprepared in another way; "
                "`input PICTURE --preprocessor` follows that file",
                graph->inputs[i]->name, given.low, given.high, wanted.low, wanted.high,
                exceeds(given, wanted) ? "" : "probably ");
    }
}
