/* Signal processing: DFT, STFT, window functions and MelWeightMatrix, all computed in f64. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/kernels/array/fft.h"
#include "engine/ops/run.h"

struct signal {
    bool inverse, onesided, periodic;
    int64_t axis;
    enum dtype dtype;
    double terms[3]; /* of a window: the weights of 1, -cos(x) and cos(2x) */
};

/* A single integer input that is at least `least`; `fallback` where it is omitted. */
static struct dim infer_size(struct op_infer *infer, int input, const char *name, int64_t least,
                             struct dim fallback)
{
    if (!infer_expect_type(infer, input, TYPES_INDEX) || !infer_expect_single(infer, input))
        return dim_unknown();
    struct dim size = infer_single(infer, input, fallback);
    if (dim_known(size) && (size.size < least || size.size > INT64_C(1) << 48))
        error_set(infer->error, ERROR_VALUE,
                  "%s is %" PRId64 ", and must be from %" PRId64 " to 2^48", name, size.size,
                  least);
    return size;
}

static struct dim unique_bins(struct arena *arena, struct dim length)
{
    return dim_add(arena, dim_floor_divide(arena, length, dim_of(2)), dim_of(1));
}

/* The last axis holds a real number, or a real and an imaginary part. */
static bool expect_parts(struct op_infer *infer)
{
    const struct signal *op = infer->params;
    const struct fact *in = infer->in[0];
    struct dim parts = in->rank > 0 ? in->dims[in->rank - 1] : dim_unknown();
    if (dim_known(parts) && parts.size != 1 && parts.size != 2)
        return op_fail(infer, ERROR_SHAPE,
                       "the last axis has the size %" PRId64
                       ", and must be 1 (real) or 2 (complex)",
                       parts.size);
    return !op->onesided || op->inverse || !dim_is(parts, 2) ||
           op_fail(infer, ERROR_SHAPE,
                   "a one-sided transform needs a real signal, and this is complex");
}

static bool dft_parse(struct op_parse *parse)
{
    struct signal *op = parse->params;
    op->inverse = attr_flag(parse, "inverse", false);
    op->onesided = attr_flag(parse, "onesided", false);
    op->axis = parse->opset < 20 ? attr_int(parse, "axis", 1) : -2;
    return true;
}

static bool dft_infer(struct op_infer *infer)
{
    const struct signal *op = infer->params;
    struct fact *out = infer->out[0];
    bool to_real = op->inverse && op->onesided;
    if (!infer_expect_rank(infer, 0, 2, MAX_RANK) || !expect_parts(infer) ||
        !infer_expect_type(infer, 2, TYPES_INDEX) || !infer_expect_single(infer, 2))
        return false;
    fact_copy(out, infer->in[0]);
    if (out->rank == RANK_UNKNOWN)
        return true;
    out->dims[out->rank - 1] = dim_of(to_real ? 1 : 2);
    struct dim chosen = infer_single(infer, 2, dim_of(op->axis));
    if (!dim_known(chosen)) {
        for (int i = 0; (infer->in[1] || op->onesided) && i < out->rank - 1; i++)
            out->dims[i] = dim_unknown();
        return true;
    }
    int axis;
    if (!infer_axis(infer, chosen.size, out->rank, &axis))
        return false;
    if (axis == out->rank - 1)
        return op_fail(infer, ERROR_SHAPE, "axis %d holds the real and imaginary parts", axis);
    struct dim length = out->dims[axis];
    if (to_real)
        length =
            dim_multiply(infer->arena, dim_subtract(infer->arena, length, dim_of(1)), dim_of(2));
    length = infer_size(infer, 1, "the transform's length", 1, length);
    out->dims[axis] = op->onesided && !op->inverse ? unique_bins(infer->arena, length) : length;
    return true;
}

/* The input is [outer, samples, inner, parts], and the output [outer, frames, bins, inner, parts].
 */
struct transforms {
    const struct signal *op;
    struct fft fft;
    int64_t samples, inner, frames, step, bins;
    int64_t in_parts, out_parts;
    const double *in, *window;
    double *out;
    struct phasor *lines; /* one for each thread */
};

/* The inverse is the forward transform between two conjugations. */
static void load_line(const struct transforms *work, const double *in, struct phasor *line)
{
    int64_t length = work->fft.length;
    bool mirrored = work->op->inverse && work->op->onesided;
    for (int64_t i = 0; i < length; i++) {
        int64_t from = mirrored && 2 * i > length ? length - i : i;
        line[i] = (struct phasor){ 0, 0 };
        if (from >= work->samples)
            continue;
        const double *x = in + from * work->inner * work->in_parts;
        double weight = work->window ? work->window[i] : 1;
        line[i].real = x[0] * weight;
        if (work->in_parts == 2)
            line[i].imaginary = work->op->inverse && from == i ? -x[1] : x[1] * weight;
    }
}

static void transform_task(void *context, int64_t begin, int64_t end, int thread)
{
    const struct transforms *work = context;
    struct phasor *line = work->lines + thread * work->fft.room;
    double divisor = work->op->inverse ? (double)work->fft.length : 1;
    for (int64_t item = begin; item < end; item++) {
        int64_t frame = item / work->inner, lane = item % work->inner;
        int64_t first = frame / work->frames * work->samples + frame % work->frames * work->step;
        load_line(work,
                  work->in + (work->samples ? first * work->inner + lane : 0) * work->in_parts,
                  line);
        fft_forward(&work->fft, line);
        for (int64_t i = 0; i < work->bins; i++) {
            double *y =
                work->out + ((frame * work->bins + i) * work->inner + lane) * work->out_parts;
            y[0] = line[i].real / divisor;
            if (work->out_parts == 2)
                y[1] = line[i].imaginary / (work->op->inverse ? -divisor : divisor);
        }
    }
}

static bool run_transforms(struct op_run *run, struct transforms *work, int64_t length)
{
    const struct value *out = run->out[0];
    int64_t room = fft_room(length);
    struct phasor *tables = op_scratch(run, room, 3 * sizeof *tables);
    work->op = run->params;
    work->out_parts = out->shape.dims[out->shape.rank - 1];
    work->in = op_input_as(run, 0, DTYPE_F64);
    work->out = op_output_as(run, 0, DTYPE_F64);
    work->lines = op_scratch(run, room, (size_t)run->machine->threads * sizeof *tables);
    if (op_failed(run))
        return false;
    work->fft = fft_prepare(length, tables);
    parallel_for(run->machine, out->count / work->bins / work->out_parts, parallel_tile(room),
                 transform_task, work);
    return true;
}

static bool dft_run(struct op_run *run)
{
    const struct signal *op = run->params;
    const struct shape *shape = &run->in[0]->shape;
    int axis = axis_position(op_int(run, 2, op->axis), shape->rank);
    struct transforms work = { .samples = shape->dims[axis],
                               .inner = shape_product(shape, axis + 1, shape->rank - 1),
                               .frames = 1,
                               .in_parts = shape->dims[shape->rank - 1],
                               .bins = run->out[0]->shape.dims[axis] };
    return run_transforms(run, &work, op_int(run, 1, op->inverse ? work.bins : work.samples));
}

static bool stft_parse(struct op_parse *parse)
{
    ((struct signal *)parse->params)->onesided = attr_flag(parse, "onesided", true);
    return true;
}

/* PyTorch's exporters leave out the last axis of a real signal. */
static bool stft_infer(struct op_infer *infer)
{
    const struct fact *in = infer->in[0], *window = infer->in[2];
    struct arena *arena = infer->arena;
    if (!infer_expect_rank(infer, 0, 2, 3) || (in->rank == 3 && !expect_parts(infer)) ||
        !infer_expect_rank(infer, 2, 1, 1))
        return false;
    struct dim samples = in->rank > 0 ? in->dims[1] : dim_unknown();
    struct dim step = infer_size(infer, 1, "the frame step", 1, dim_unknown());
    struct dim length = !window ? samples : window->rank == 1 ? window->dims[0] : dim_unknown();
    struct dim given = infer_size(infer, 3, "the frame length", 1, length);
    if (op_failed(infer) || !INFER_EXPECT_SHAPE(infer, 2, given))
        return false;
    length = window && dim_is_unknown(given) ? length : given;
    if (dim_above(length, samples))
        return op_fail(infer, ERROR_SHAPE, "a frame has %s samples, and the signal only %s",
                       label_dim(length).text, label_dim(samples).text);
    struct dim steps = dim_floor_divide(arena, dim_subtract(arena, samples, length), step);
    bool onesided = ((const struct signal *)infer->params)->onesided;
    FACT_SET_DIMS(infer->out[0], in->rank > 0 ? in->dims[0] : dim_unknown(),
                  dim_add(arena, steps, dim_of(1)), onesided ? unique_bins(arena, length) : length,
                  dim_of(2));
    return true;
}

static bool stft_run(struct op_run *run)
{
    const struct shape *shape = &run->in[0]->shape;
    struct transforms work = { .samples = shape->dims[1],
                               .inner = 1,
                               .frames = run->out[0]->shape.dims[1],
                               .step = op_int(run, 1, 1),
                               .bins = run->out[0]->shape.dims[2],
                               .in_parts = shape->rank == 3 ? shape->dims[2] : 1,
                               .window = op_input_as(run, 2, DTYPE_F64) };
    return run_transforms(run, &work,
                          op_int(run, 3, run->in[2] ? run->in[2]->count : work.samples));
}

static bool mel_parse(struct op_parse *parse)
{
    struct signal *op = parse->params;
    op->dtype = attr_dtype(parse, "output_datatype", DTYPE_F32);
    return op_failed(parse) || dtype_in(op->dtype, TYPES_NUMBER) ||
           op_fail(parse, ERROR_ATTRIBUTE,
                   "the attribute output_datatype is %s, and must be a number",
                   dtype_name(op->dtype));
}

static bool window_parse(struct op_parse *parse)
{
    struct signal *op = parse->params;
    op->periodic = attr_flag(parse, "periodic", true);
    if (parse->data)
        memcpy(op->terms, parse->data, sizeof op->terms);
    return mel_parse(parse);
}

static bool hamming_parse(struct op_parse *parse)
{
    struct signal *op = parse->params;
    op->terms[0] = attr_float(parse, "alpha", 0.54F);
    op->terms[1] = attr_float(parse, "beta", 0.46F);
    return window_parse(parse);
}

static bool window_infer(struct op_infer *infer)
{
    infer->out[0]->dtype = ((const struct signal *)infer->params)->dtype;
    FACT_SET_DIMS(infer->out[0], infer_size(infer, 0, "the size", 0, dim_unknown()));
    return true;
}

static bool window_run(struct op_run *run)
{
    const double *terms = ((const struct signal *)run->params)->terms;
    int64_t size = run->out[0]->count;
    double period = (double)(size - !((const struct signal *)run->params)->periodic);
    double *out = op_output_as(run, 0, DTYPE_F64);
    for (int64_t i = 0; out && i < size; i++) {
        double angle = 2 * M_PI * (double)i / period;
        out[i] = terms[0] - terms[1] * cos(angle) + terms[2] * cos(2 * angle);
    }
    return out != NULL;
}

static bool mel_infer(struct op_infer *infer)
{
    struct dim bands = infer_size(infer, 0, "the number of bands", 0, dim_unknown());
    struct dim length = infer_size(infer, 1, "the transform's length", 0, dim_unknown());
    infer_size(infer, 2, "the sample rate", 1, dim_unknown());
    infer->out[0]->dtype = ((const struct signal *)infer->params)->dtype;
    FACT_SET_DIMS(infer->out[0], unique_bins(infer->arena, length), bands);
    return infer_expect_type(infer, 3, TYPES_FLOAT) && infer_expect_single(infer, 3) &&
           infer_expect_type(infer, 4, TYPES_FLOAT) && infer_expect_single(infer, 4);
}

static double bin_of(const struct op_run *run, double hertz)
{
    return floor((op_real(run, 1, 0) + 1) * hertz / op_real(run, 2, 1));
}

/* The bin of a triangle's corner. ONNX divides the range into one step more than there are gaps. */
static int64_t mel_corner(const struct op_run *run, int64_t corner)
{
    double low = 2595 * log10(1 + op_real(run, 3, 0) / 700);
    double high = 2595 * log10(1 + op_real(run, 4, 0) / 700);
    double mel = low + (double)corner * ((high - low) / (op_real(run, 0, 0) + 2));
    return clamp_i64((int64_t)bin_of(run, 700 * (pow(10, mel / 2595) - 1)), 0,
                     run->out[0]->shape.dims[0] - 1);
}

static bool mel_run(struct op_run *run)
{
    int64_t bins = run->out[0]->shape.dims[0], bands = run->out[0]->shape.dims[1];
    for (int i = 3; i <= 4; i++) {
        double bin = bin_of(run, op_real(run, i, 0));
        if (!(bin >= 0 && bin < (double)bins))
            return op_fail_element(run, ERROR_VALUE, i, 0,
                                   "and an edge must be from 0 to half the sample rate");
    }
    double *out = op_output_as(run, 0, DTYPE_F64);
    if (!out)
        return false;
    memset(out, 0, (size_t)run->out[0]->count * sizeof *out);
    for (int64_t band = 0; band < bands; band++) {
        int64_t left = mel_corner(run, band), peak = mel_corner(run, band + 1);
        int64_t right = mel_corner(run, band + 2);
        for (int64_t i = left; i < peak; i++)
            out[i * bands + band] = (double)(i - left) / (double)(peak - left);
        out[peak * bands + band] = 1;
        for (int64_t i = peak + 1; i < right; i++)
            out[i * bands + band] = (double)(right - i) / (double)(right - peak);
    }
    return true;
}

/* clang-format off */
#define WINDOW(op, ...) \
    { .name = (op), .since = 17, .inputs = { 1, 1 }, .data = (const double[3]){ __VA_ARGS__ }, \
      OP_PARAMS(struct signal, window_parse), .infer = window_infer, .run = window_run }

const struct op_def signal_ops[] = {
    { .name = "DFT", .since = 17, .inputs = { 1, 2 }, .types = TYPES_FLOAT,
      OP_PARAMS(struct signal, dft_parse), .infer = dft_infer, .run = dft_run },
    { .name = "DFT", .since = 20, .inputs = { 1, 3 }, .types = TYPES_FLOAT,
      OP_PARAMS(struct signal, dft_parse), .infer = dft_infer, .run = dft_run },
    { .name = "STFT", .since = 17, .inputs = { 2, 4 }, .types = TYPES_FLOAT, .same_type = INPUT(2),
      OP_PARAMS(struct signal, stft_parse), .infer = stft_infer, .run = stft_run },
    WINDOW("HannWindow", 0.5, 0.5),
    WINDOW("HammingWindow", 25.0 / 46, 21.0 / 46),
    { .name = "HammingWindow", .since = 29, .inputs = { 1, 1 },
      OP_PARAMS(struct signal, hamming_parse), .infer = window_infer, .run = window_run },
    WINDOW("BlackmanWindow", 0.42, 0.5, 0.08),
    { .name = "MelWeightMatrix", .since = 17, .inputs = { 5, 5 },
      OP_PARAMS(struct signal, mel_parse), .infer = mel_infer, .run = mel_run },
    { 0 },
};
/* clang-format on */
