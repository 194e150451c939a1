/* Sampling at given positions: GridSample, and AffineGrid, which makes such positions. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/vision/resize.h"

enum padding { PAD_ZEROS, PAD_BORDER, PAD_REFLECTION };

struct grid {
    int taps; /* on each axis: 1 for the nearest pixel, 2 for linear, 4 for cubic */
    enum padding padding;
    bool align_corners;
};

static bool affine_parse(struct op_parse *parse)
{
    ((struct grid *)parse->params)->align_corners = attr_flag(parse, "align_corners", false);
    return true;
}

static bool sample_parse(struct op_parse *parse)
{
    static const int taps[] = { 2, 1, 4, 2, 4 };
    struct grid *op = parse->params;
    op->taps =
        taps[ATTR_CHOICE(parse, "mode", "linear", "nearest", "cubic", "bilinear", "bicubic")];
    op->padding = ATTR_CHOICE(parse, "padding_mode", "zeros", "border", "reflection");
    return affine_parse(parse);
}

static bool sample_infer(struct op_infer *infer)
{
    const struct fact *in = infer->in[0], *grid = infer->in[1];
    struct fact *out = infer->out[0];
    int rank = in->rank == RANK_UNKNOWN ? grid->rank : in->rank;
    if (!infer_expect_type(infer, 1, TYPES_FLOAT) ||
        (((const struct grid *)infer->params)->taps > 1 &&
         !infer_expect_type(infer, 0, TYPES_REAL)) ||
        !infer_expect_rank(infer, 0, 3, MAX_RANK) || !infer_expect_rank(infer, 1, 3, MAX_RANK))
        return false;
    if (rank == RANK_UNKNOWN)
        return true;
    fact_set_rank(out, rank);
    out->dims[0] = in->rank == rank ? in->dims[0] : grid->dims[0];
    out->dims[rank - 1] = dim_of(rank - 2);
    if (!infer_expect_shape(infer, 1, rank, out->dims))
        return false;
    for (int i = 2; i < rank; i++)
        out->dims[i] = grid->rank == rank ? grid->dims[i - 1] : dim_unknown();
    out->dims[1] = in->rank == rank ? in->dims[1] : dim_unknown();
    return true;
}

/* The pixel that stands at the whole position `x`, or -1 for a zero. */
static int64_t padded_pixel(const struct grid *op, double x, int64_t size)
{
    double last = (double)(size - 1);
    if (x >= 0 && x <= last)
        return (int64_t)x;
    if (op->padding == PAD_ZEROS || !size)
        return -1;
    if (op->padding == PAD_BORDER || !isfinite(x) || size == 1)
        return x > 0 ? size - 1 : 0;
    int64_t period = op->align_corners ? 2 * (size - 1) : 2 * size;
    int64_t phase = ((int64_t)fmod(x, (double)period) + period) % period;
    return phase < size ? phase : period - phase - !op->align_corners;
}

struct taps {
    int64_t pixels[4];
    double weights[4];
};

static struct taps taps_at(const struct grid *op, double position, int64_t size, bool narrow)
{
    double span = (double)(size - op->align_corners), shift = op->align_corners ? 0 : 0.5;
    double x = (position + 1) / 2 * span - shift;
    /* Which pixel is nearest turns on the last bit, so this rounds as the grid's type does. */
    if (op->taps == 1)
        x = rint(narrow ? ((float)position + 1) / 2 * (float)span - (float)shift : x);
    struct taps taps = { 0 };
    double whole = floor(x), fraction = isinf(x) ? 0 : x - whole;
    for (int i = 0; i < op->taps; i++) {
        int step = i - (op->taps == 4);
        taps.pixels[i] = padded_pixel(op, whole + step, size);
        taps.weights[i] =
            op->taps == 4 ? cubic_weight(step - fraction, -0.75) : 1 - fabs(step - fraction);
    }
    return taps;
}

struct sampling {
    const struct grid *op;
    const struct machine *machine;
    const struct shape *shape; /* of the input */
    int64_t plane, points;     /* in one channel of the input, and of the output */
    const struct value *in;
    const double *grid;
    bool narrow;
    struct value *out;
};

/* Adds one corner's share to every channel of a point. `offset` is -1 in the padding. */
static void add_corner(const struct sampling *work, int64_t point, int64_t offset, double weight)
{
    int64_t channels = work->shape->dims[1], image = point / work->points;
    int64_t to = image * channels * work->points + point % work->points;
    int64_t from = image * channels * work->plane + offset;
    const double *in = work->in->data;
    double *out = work->out->data;
    for (int64_t c = 0; c < channels; c++, from += work->plane, to += work->points) {
        if (work->op->taps > 1)
            out[to] += weight * (offset < 0 ? 0 : in[from]);
        else if (offset >= 0)
            memcpy(tensor_at(work->out, to), tensor_at(work->in, from),
                   dtype_size(work->in->dtype));
    }
}

static void sample_task(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct sampling *work = context;
    const int64_t *sizes = work->shape->dims + 2;
    struct shape corners = { .rank = work->shape->rank - 2 };
    int64_t corner[MAX_RANK] = { 0 };
    for (int64_t point = begin; point < end; point++) {
        struct taps taps[MAX_RANK];
        for (int i = 0; i < corners.rank; i++) { /* a position lists the last axis first */
            corners.dims[i] = work->op->taps;
            taps[i] = taps_at(work->op, work->grid[(point + 1) * corners.rank - 1 - i], sizes[i],
                              work->narrow);
        }
        do {
            int64_t offset = 0;
            double weight = 1;
            for (int i = 0; i < corners.rank; i++) {
                int64_t pixel = taps[i].pixels[corner[i]];
                offset = offset < 0 || pixel < 0 ? -1 : offset * sizes[i] + pixel;
                weight *= taps[i].weights[corner[i]];
            }
            add_corner(work, point, offset, weight);
        } while (shape_next(&corners, corner) && !machine_cancelled(work->machine));
    }
}

static bool sample_run(struct op_run *run)
{
    const struct grid *op = run->params;
    const struct shape *shape = &run->in[0]->shape;
    struct value *out = run->out[0];
    enum dtype dtype = op->taps == 1 ? out->dtype : DTYPE_F64;
    struct sampling work = {
        .op = op,
        .machine = run->machine,
        .shape = shape,
        .plane = shape_product(shape, 2, shape->rank),
        .points = shape_product(&out->shape, 2, shape->rank),
        .in = op_convert(run, run->in[0], dtype),
        .grid = op_input_as(run, 1, DTYPE_F64),
        .narrow = run->in[1]->dtype != DTYPE_F64,
        .out = dtype == out->dtype ? out : op_tensor(run, dtype, &out->shape),
    };
    if (op_failed(run))
        return false;
    if (dtype != DTYPE_STRING)
        memset(work.out->data, 0, value_bytes(work.out));
    parallel_for(run->machine, shape->dims[0] * work.points, parallel_tile(8 * shape->dims[1]),
                 sample_task, &work);
    if (work.out != out)
        round_for_type(work.out->data, out->count, out->dtype);
    return op_output_set(run, 0, work.out);
}

static bool affine_infer(struct op_infer *infer)
{
    const struct fact *theta = infer->in[0];
    struct fact *out = infer->out[0];
    if (!infer_expect_rank(infer, 0, 3, 3) || !infer_expect_type(infer, 1, TYPES_INDEX) ||
        !infer_expect_rank(infer, 1, 1, 1))
        return false;
    struct dim_list size = infer_list(infer, 1, NULL);
    if (size.count >= 0 && size.count != 4 && size.count != 5)
        return op_fail(infer, ERROR_SHAPE, "the size has %s, and needs 4 or 5",
                       label_plural(size.count, "element").text);
    int rank = (int)size.count;
    if (rank < 0 && theta->rank == 3 && (dim_is(theta->dims[1], 2) || dim_is(theta->dims[1], 3)))
        rank = (int)theta->dims[1].size + 2;
    if (rank < 0)
        return true;
    fact_set_rank(out, rank);
    for (int i = 0; size.count > 0 && i < rank - 1; i++)
        out->dims[i] = size.items[i + (i > 0)];
    out->dims[rank - 1] = dim_of(rank - 2);
    if (theta->rank == 3 && dim_is_unknown(out->dims[0]))
        out->dims[0] = theta->dims[0];
    return INFER_EXPECT_SHAPE(infer, 0, out->dims[0], dim_of(rank - 2), dim_of(rank - 1));
}

static bool affine_run(struct op_run *run)
{
    bool align = ((const struct grid *)run->params)->align_corners;
    const double *theta = op_input_as(run, 0, DTYPE_F64);
    double *out = op_output_as(run, 0, DTYPE_F64);
    struct shape points = run->out[0]->shape;
    int axes = --points.rank - 1;
    int64_t index[MAX_RANK] = { 0 };
    if (op_failed(run))
        return false;
    do {
        const double *row = theta + index[0] * axes * (axes + 1);
        for (int i = 0; i < axes; i++, row += axes + 1) {
            double sum = 0;
            for (int j = 0; j < axes; j++) {
                double x = (double)index[axes - j], size = (double)points.dims[axes - j];
                sum += row[j] * ((align ? 2 * x / fmax(size - 1, 1) : (2 * x + 1) / size) - 1);
            }
            *out++ = sum + row[axes];
        }
    } while (shape_next(&points, index));
    return true;
}

/* clang-format off */
const struct op_def grid_ops[] = {
    { .name = "GridSample", .since = 16, .inputs = { 2, 2 }, OP_PARAMS(struct grid, sample_parse),
      .infer = sample_infer, .run = sample_run },
    { .name = "AffineGrid", .since = 20, .inputs = { 2, 2 }, .types = TYPES_FLOAT,
      OP_PARAMS(struct grid, affine_parse), .infer = affine_infer, .run = affine_run },
    { 0 },
};
/* clang-format on */
