/* Pooling over regions of interest: RoiAlign and MaxRoiPool. */
#include <inttypes.h>
#include <math.h>

#include "engine/base/simd.h"
#include "engine/kernels/array/strided.h"
#include "engine/ops/run.h"

struct region_params {
    bool maximum, half_pixel; /* RoiAlign */
    int64_t height, width, samples;
    float scale;
};

static bool align_parse(struct op_parse *parse)
{
    struct region_params *op = parse->params;
    op->maximum = ATTR_CHOICE(parse, "mode", "avg", "max");
    op->half_pixel = parse->opset >= 16 && !ATTR_CHOICE(parse, "coordinate_transformation_mode",
                                                        "half_pixel", "output_half_pixel");
    op->height = attr_int_in(parse, "output_height", 1, 1, INT32_MAX);
    op->width = attr_int_in(parse, "output_width", 1, 1, INT32_MAX);
    op->samples = attr_int_in(parse, "sampling_ratio", 0, INT64_MIN, 4096);
    op->scale = attr_float(parse, "spatial_scale", 1);
    return true;
}

static bool pool_parse(struct op_parse *parse)
{
    struct region_params *op = parse->params;
    struct ints shape = attr_ints(parse, "pooled_shape");
    op->scale = attr_float(parse, "spatial_scale", 1);
    if (shape.count != 2 || shape.items[0] < 1 || shape.items[1] < 1)
        return op_fail(parse, ERROR_ATTRIBUTE,
                       "the attribute pooled_shape is %s, and must be two positive sizes",
                       label_ints(shape.items, shape.count).text);
    op->height = shape.items[0];
    op->width = shape.items[1];
    return true;
}

/* MaxRoiPool has each region's image as a first column, and RoiAlign as a third input. */
static bool regions_infer(struct op_infer *infer)
{
    const struct region_params *op = infer->params;
    struct dim regions = fact_axis(infer->in[1], 0);
    FACT_SET_DIMS(infer->out[0], regions, fact_axis(infer->in[0], 1), dim_of(op->height),
                  dim_of(op->width));
    return infer_expect_rank(infer, 0, 4, 4) &&
           INFER_EXPECT_SHAPE(infer, 1, dim_unknown(), dim_of(infer->in[2] ? 4 : 5)) &&
           infer_expect_type(infer, 2, TYPES_INDEX) && INFER_EXPECT_SHAPE(infer, 2, regions);
}

static void regions_describe(const struct op_infer *infer, struct text *text)
{
    const struct region_params *op = infer->params;
    text_printf(text, "%" PRId64 "x%" PRId64, op->height, op->width);
}

static bool check_regions(struct op_run *run, int images_input, int64_t stride)
{
    const struct region_params *op = run->params;
    int64_t images = run->in[0]->shape.dims[0];
    for (int64_t i = 0; i < run->in[images_input]->count; i += stride) {
        double image = tensor_f64(run->in[images_input], i);
        if (!(image >= 0 && image < (double)images))
            return op_fail_element(run, ERROR_INDEX, images_input, i, "and the batch has %s",
                                   label_plural(images, "image").text);
    }
    for (int64_t i = 0; i < run->in[1]->count; i++)
        if (!(fabs(tensor_f64(run->in[1], i) * op->scale) < 0x1p48))
            return op_fail_element(run, ERROR_VALUE, 1, i, "which is no position in an image");
    return true;
}

/* The samples of one bin along one axis. Only those from `first` to before `end` touch the image.
 */
struct bin {
    double start, step;
    int64_t count, first, end;
};

static struct bin bin_along(const struct region_params *op, double low, double high, int64_t bins,
                            int64_t index, int64_t size, bool wide)
{
    /* The number of samples jumps at whole sizes, so the size is rounded as the data's type does.
     */
    double shift = op->half_pixel ? 0.5 : 0;
    low = wide ? low * op->scale - shift : (float)low * op->scale - (float)shift;
    high = wide ? high * op->scale - shift : (float)high * op->scale - (float)shift;
    double length = op->half_pixel ? high - low : fmax(high - low, 1);
    length = wide ? length / (double)bins : (float)length / (float)bins;
    struct bin bin = { .count = op->samples > 0 ? op->samples : max_i64((int64_t)ceil(length), 0) };
    bin.step = length / (double)max_i64(bin.count, 1);
    bin.start = low + (double)index * length + bin.step / 2;
    bin.end = size ? bin.count : 0;
    if (bin.step > 0) {
        bin.first = (int64_t)fmin(fmax((-1 - bin.start) / bin.step - 1, 0), (double)bin.end);
        bin.end =
            (int64_t)fmin(fmax(((double)size - bin.start) / bin.step + 2, 0), (double)bin.end);
    }
    return bin;
}

struct neighbours {
    int64_t at[2];
    double weights[2];
};

static bool find_neighbours(const struct bin *bin, int64_t sample, int64_t size,
                            struct neighbours *found)
{
    double x = bin->start + (double)sample * bin->step, last = (double)(size - 1);
    if (x < -1 || x > (double)size)
        return false;
    x = x < 0 ? 0 : x > last ? last : x;
    int64_t low = (int64_t)x;
    *found = (struct neighbours){ { low, min_i64(low + 1, size - 1) },
                                  { 1 - (x - (double)low), x - (double)low } };
    return true;
}

struct regions {
    const struct region_params *op;
    const int64_t *dims; /* of the images */
    bool wide;           /* RoiAlign's `pixels` and `out` are f64 and not f32 */
    const void *pixels;
    const double *corners;
    const int64_t *images;
    double *sums; /* a pixel for each thread */
    void *out;
};

static inline double larger(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

/* As ONNX's test cases have it, the maximum is that of the weighted corners, and not of their sum.
 */
ALWAYS_INLINE void add_sample(const struct regions *work, double *restrict sums, int64_t image,
                              const struct neighbours *y, const struct neighbours *x, bool wide)
{
    int64_t channels = work->dims[1];
    for (int corner = 0; corner < 4; corner++) {
        int64_t pixel =
            (image * work->dims[2] + y->at[corner / 2]) * work->dims[3] + x->at[corner % 2];
        const double *f64 = (const double *)work->pixels + (wide ? pixel * channels : 0);
        const float *f32 = (const float *)work->pixels + pixel * channels;
        double weight = y->weights[corner / 2] * x->weights[corner % 2];
        if (work->op->maximum) {
            for (int64_t c = 0; c < channels; c++)
                sums[c] = larger(sums[c], weight * (wide ? f64[c] : f32[c]));
        } else {
            for (int64_t c = 0; c < channels; c++)
                sums[c] += weight * (wide ? f64[c] : f32[c]);
        }
    }
}

ALWAYS_INLINE void align_bin(const struct regions *work, int64_t item, double *sums, bool wide)
{
    const struct region_params *op = work->op;
    int64_t bins = op->height * op->width, region = item / bins, channels = work->dims[1];
    const double *box = work->corners + 4 * region;
    struct bin rows =
        bin_along(op, box[1], box[3], op->height, item % bins / op->width, work->dims[2], wide);
    struct bin columns =
        bin_along(op, box[0], box[2], op->width, item % op->width, work->dims[3], wide);
    double count = fmax((double)rows.count * (double)columns.count, 1), inside = 0;
    for (int64_t c = 0; c < channels; c++)
        sums[c] = op->maximum ? -INFINITY : 0;
    for (int64_t i = rows.first; i < rows.end; i++) {
        for (int64_t j = columns.first; j < columns.end; j++) {
            struct neighbours y, x;
            if (find_neighbours(&rows, i, work->dims[2], &y) &&
                find_neighbours(&columns, j, work->dims[3], &x)) {
                add_sample(work, sums, work->images[region], &y, &x, wide);
                inside++;
            }
        }
    }
    for (int64_t c = 0, at = region * channels * bins + item % bins; c < channels;
         c++, at += bins) {
        double result = !op->maximum     ? sums[c] / count
                        : inside < count ? larger(sums[c], 0)
                                         : sums[c];
        if (wide)
            ((double *)work->out)[at] = result;
        else
            ((float *)work->out)[at] = (float)result;
    }
}

SIMD_CLONES static void align_task(void *context, int64_t begin, int64_t end, int thread)
{
    const struct regions *work = context;
    for (int64_t item = begin; item < end; item++) {
        if (work->wide)
            align_bin(work, item, work->sums + thread * work->dims[1], true);
        else
            align_bin(work, item, work->sums + thread * work->dims[1], false);
    }
}

/* With the channels last, one sample's weights serve a whole vector of them. */
static bool align_run(struct op_run *run)
{
    const struct shape *shape = &run->in[0]->shape;
    enum dtype dtype = dtype_compute(run->in[0]->dtype);
    const void *planes = op_input_as(run, 0, dtype);
    void *pixels = op_scratch(run, run->in[0]->count, dtype_size(dtype));
    struct regions work = {
        .op = run->params,
        .dims = shape->dims,
        .wide = dtype == DTYPE_F64,
        .pixels = pixels,
        .corners = op_input_as(run, 1, DTYPE_F64),
        .images = op_input_as(run, 2, DTYPE_I64),
        .sums = op_scratch(run, shape->dims[1], (size_t)run->machine->threads * sizeof(double)),
        .out = op_output_as(run, 0, dtype),
    };
    if (op_failed(run) || !check_regions(run, 2, 1))
        return false;
    struct layout layout = layout_transposed(shape, (const int64_t[]){ 0, 2, 3, 1 });
    if (run->in[0]->count)
        strided_gather(run->machine, pixels, planes, &layout, dtype_size(dtype));
    parallel_for(run->machine, run->out[0]->count / shape->dims[1], parallel_tile(shape->dims[1]),
                 align_task, &work);
    return true;
}

/* The pixels of a bin along one axis, in floats as Fast R-CNN defined them. */
static void pool_span(const struct region_params *op, const double *ends, int64_t bins,
                      int64_t index, int64_t size, int64_t *span)
{
    int64_t low = llroundf((float)ends[0] * op->scale), high = llroundf((float)ends[2] * op->scale);
    float length = (float)max_i64(high - low + 1, 1) / (float)bins;
    span[0] = clamp_i64(low + (int64_t)floorf((float)index * length), 0, size);
    span[1] = clamp_i64(low + (int64_t)ceilf((float)(index + 1) * length), 0, size);
}

static void pool_task(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct regions *work = context;
    const struct region_params *op = work->op;
    const int64_t *dims = work->dims;
    for (int64_t item = begin; item < end; item++) {
        int64_t plane = item / (op->height * op->width), rows[2], columns[2];
        const double *box = work->corners + plane / dims[1] * 5;
        const double *pixels = (const double *)work->pixels +
                               ((int64_t)box[0] * dims[1] + plane % dims[1]) * dims[2] * dims[3];
        pool_span(op, box + 2, op->height, item / op->width % op->height, dims[2], rows);
        pool_span(op, box + 1, op->width, item % op->width, dims[3], columns);
        double best = rows[0] < rows[1] && columns[0] < columns[1] ? -INFINITY : 0;
        for (int64_t y = rows[0]; y < rows[1]; y++)
            for (int64_t x = columns[0]; x < columns[1]; x++)
                best = larger(best, pixels[y * dims[3] + x]);
        ((double *)work->out)[item] = best;
    }
}

static bool pool_run(struct op_run *run)
{
    struct regions work = {
        .op = run->params,
        .dims = run->in[0]->shape.dims,
        .pixels = op_input_as(run, 0, DTYPE_F64),
        .corners = op_input_as(run, 1, DTYPE_F64),
        .out = op_output_as(run, 0, DTYPE_F64),
    };
    if (op_failed(run) || !check_regions(run, 1, 5))
        return false;
    parallel_for(run->machine, run->out[0]->count, parallel_tile(16), pool_task, &work);
    return true;
}

/* clang-format off */
const struct op_def regions_ops[] = {
    { .name = "RoiAlign", .since = 10, .inputs = { 3, 3 }, .types = TYPES_FLOAT,
      .same_type = INPUT(1), OP_PARAMS(struct region_params, align_parse), .infer = regions_infer,
      .run = align_run, .describe = regions_describe },
    { .name = "MaxRoiPool", .since = 1, .inputs = { 2, 2 }, .types = TYPES_FLOAT,
      .same_type = INPUT(1), OP_PARAMS(struct region_params, pool_parse), .infer = regions_infer,
      .run = pool_run, .describe = regions_describe },
    { 0 },
};
/* clang-format on */
