/* Operators that sort: TopK and Unique. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/simd.h"
#include "engine/kernels/array/reduce.h"
#include "engine/ops/run.h"

#define SIGN_BIT (UINT64_C(1) << 63)

/* An element of a compute class as a number that sorts alike. As in NumPy, the two zeros are equal
 * and NaN comes after everything. */
ALWAYS_INLINE uint64_t sort_key(enum dtype dtype, const void *data, int64_t index)
{
    if (dtype == DTYPE_I64 || dtype == DTYPE_U64)
        return ((const uint64_t *)data)[index] ^ (dtype == DTYPE_I64 ? SIGN_BIT : 0);
    double x = dtype == DTYPE_F32 ? ((const float *)data)[index] : ((const double *)data)[index];
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    uint64_t negative = 0 - (bits >> 63), magnitude = bits & ~SIGN_BIT;
    return isnan(x) ? UINT64_MAX : SIGN_BIT + ((magnitude ^ negative) - negative);
}

struct top_k {
    int64_t axis, k; /* k is input 1 from opset 10 on */
    bool largest;
};

static bool top_k_parse(struct op_parse *parse)
{
    struct top_k *op = parse->params;
    op->axis = attr_int(parse, "axis", -1);
    op->largest = parse->opset < 11 || attr_flag(parse, "largest", true);
    if (parse->opset < 10 && attr_require(parse, "k"))
        op->k = attr_int(parse, "k", 0);
    return true;
}

static bool top_k_infer(struct op_infer *infer)
{
    const struct top_k *op = infer->params;
    const struct fact *x = infer->in[0];
    int axis;
    if (!infer_expect_type(infer, 1, TYPES_INDEX) || !infer_expect_single(infer, 1))
        return false;
    if (x->rank != RANK_UNKNOWN) {
        struct dim k = infer_single(infer, 1, dim_of(op->k));
        if (!infer_axis(infer, op->axis, x->rank, &axis))
            return false;
        if ((dim_known(k) && k.size < 0) || dim_above(k, x->dims[axis]))
            return infer_fail_on_axis(infer, axis, "k is %s, and axis %d has %s elements",
                                      label_dim(k).text, axis, label_dim(x->dims[axis]).text);
        infer_like_input(infer);
        infer->out[0]->dims[axis] = infer->out[1]->dims[axis] = k;
    }
    infer->out[1]->dtype = DTYPE_I64;
    return true;
}

struct candidate {
    uint64_t key;
    int64_t index;
};

/* Of equal elements, the earlier is the better. */
static bool is_worse(struct candidate a, struct candidate b)
{
    return a.key < b.key || (a.key == b.key && a.index > b.index);
}

/* Puts `item` in place of the one at `at`, in a heap that has its worst on top. */
static void sift_down(struct candidate *heap, int64_t count, int64_t at, struct candidate item)
{
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], item))
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

struct selection {
    const struct value *source, *widened;
    struct axis_split split;
    int64_t k;
    uint64_t flip;           /* turns keys round, for the smallest */
    struct candidate *heaps; /* k for each thread */
    struct value *values;
    int64_t *indices;
};

enum { GLANCE = 32 };

/* Where the first block from `at` on starts that may hold something better than `worst`. Once the
 * heap has settled, few do. */
SIMD_CLONES static int64_t skip_worse(const float *row, int64_t at, int64_t size, float worst,
                                      float sign)
{
    for (; at + GLANCE <= size; at += GLANCE) {
        int worse = 0;
        for (int i = 0; i < GLANCE; i++)
            worse += sign * row[at + i] <= sign * worst;
        if (worse < GLANCE)
            break;
    }
    return at;
}

/* Leaves the best k of the column that starts at `first` in `heap`, the best first. */
static void select_best(const struct selection *job, int64_t first, struct candidate *heap)
{
    enum dtype dtype = job->widened->dtype;
    const void *column = tensor_at(job->widened, first);
    int64_t k = job->k, size = job->split.size, inner = job->split.inner;
    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(heap, k, i,
                  (struct candidate){ sort_key(dtype, column, i * inner) ^ job->flip, i });
    for (int64_t i = k; i < size;) {
        if (dtype == DTYPE_F32 && inner == 1)
            i = skip_worse(column, i, size, ((const float *)column)[heap[0].index],
                           job->flip ? -1 : 1);
        for (int64_t end = min_i64(i + GLANCE, size); i < end; i++) {
            uint64_t key = sort_key(dtype, column, i * inner) ^ job->flip;
            if (key > heap[0].key)
                sift_down(heap, k, 0, (struct candidate){ key, i });
        }
    }
    for (int64_t left = k - 1; left > 0; left--) {
        struct candidate worst = heap[0];
        sift_down(heap, left, 0, heap[left]);
        heap[left] = worst;
    }
}

static void select_columns(void *context, int64_t begin, int64_t end, int thread)
{
    const struct selection *job = context;
    struct candidate *heap = job->heaps + thread * job->k;
    int64_t inner = job->split.inner;
    for (int64_t column = begin; column < end; column++) {
        int64_t first = column / inner * job->split.size * inner + column % inner;
        int64_t at = column / inner * job->k * inner + column % inner;
        select_best(job, first, heap);
        for (int64_t i = 0; i < job->k; i++, at += inner) {
            job->indices[at] = heap[i].index;
            memcpy(tensor_at(job->values, at),
                   tensor_at(job->source, first + heap[i].index * inner),
                   dtype_size(job->source->dtype));
        }
    }
}

/* The result is sorted also where the attribute `sorted` leaves its order open. */
static bool top_k_run(struct op_run *run)
{
    const struct top_k *op = run->params;
    const struct value *x = run->in[0];
    int axis = axis_position(op->axis, x->shape.rank);
    struct selection job = {
        .source = x,
        .widened = op_convert(run, x, dtype_compute(x->dtype)),
        .split = split_at(&x->shape, axis, axis + 1),
        .k = run->out[0]->shape.dims[axis],
        .flip = op->largest ? 0 : UINT64_MAX,
        .values = run->out[0],
        .indices = run->out[1]->data,
    };
    int64_t columns = job.split.outer * job.split.inner;
    job.heaps = op_scratch(run, job.k, sizeof *job.heaps * (size_t)run->machine->threads);
    if (job.heaps)
        parallel_for(run->machine, columns, parallel_tile(job.split.size), select_columns, &job);
    return !op_failed(run);
}

struct unique {
    bool has_axis, sorted;
    int64_t axis;
};

static bool unique_parse(struct op_parse *parse)
{
    struct unique *op = parse->params;
    op->sorted = attr_flag(parse, "sorted", true);
    op->has_axis = attr_given(parse, "axis");
    op->axis = op->has_axis ? attr_int(parse, "axis", 0) : 0;
    return true;
}

static bool unique_infer(struct op_infer *infer)
{
    const struct unique *op = infer->params;
    const struct fact *x = infer->in[0];
    int axis = 0;
    bool ranked = x->rank != RANK_UNKNOWN;
    if (op->has_axis && ranked && !infer_axis(infer, op->axis, x->rank, &axis))
        return false;
    if (!op->has_axis)
        fact_set_rank(infer->out[0], 1);
    else if (ranked)
        fact_set_dims(infer->out[0], x->rank, x->dims);
    infer->out[0]->dims[axis] = dim_unknown();
    for (int i = 1; i < infer->out_count; i++) {
        infer->out[i]->dtype = DTYPE_I64;
        fact_set_rank(infer->out[i], 1);
    }
    if (ranked && infer->out_count > 2)
        infer->out[2]->dims[0] = op->has_axis ? x->dims[axis] : fact_count(infer->arena, x);
    return true;
}

/* The slices of a tensor along the middle axis, in a type that can be compared. */
struct slices {
    enum dtype dtype;
    const void *data;
    struct axis_split split;
};

struct slice {
    const struct slices *of;
    int64_t index;
};

static int compare_elements(const struct slices *slices, int64_t a, int64_t b)
{
    if (slices->dtype != DTYPE_STRING) {
        uint64_t x = sort_key(slices->dtype, slices->data, a);
        uint64_t y = sort_key(slices->dtype, slices->data, b);
        return (x > y) - (x < y);
    }
    const struct string *strings = slices->data, x = strings[a], y = strings[b];
    int order = memcmp(x.bytes, y.bytes, x.length < y.length ? x.length : y.length);
    return order ? order : (x.length > y.length) - (x.length < y.length);
}

static int compare_contents(const struct slice *a, const struct slice *b)
{
    struct axis_split split = a->of->split;
    int order = 0;
    for (int64_t i = 0; !order && split.inner && i < split.outer; i++)
        for (int64_t j = 0; !order && j < split.inner; j++)
            order = compare_elements(a->of, (i * split.size + a->index) * split.inner + j,
                                     (i * split.size + b->index) * split.inner + j);
    return order;
}

static int compare_slices(const void *first, const void *second)
{
    const struct slice *a = first, *b = second;
    int order = compare_contents(a, b);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* A complex number compares as its two parts. */
static struct slices slices_of(struct op_run *run, struct axis_split split)
{
    enum dtype dtype = run->in[0]->dtype;
    if (dtype == DTYPE_STRING)
        return (struct slices){ dtype, run->in[0]->data, split };
    if (dtype_compute(dtype))
        return (struct slices){ dtype_compute(dtype), op_input_as(run, 0, dtype_compute(dtype)),
                                split };
    split.inner *= run->in[0]->count ? 2 : 1;
    return (struct slices){ dtype == DTYPE_C64 ? DTYPE_F32 : DTYPE_F64, run->in[0]->data, split };
}

/* Gives each slice the number of its group, and each group its first slice. Returns how many groups
 * there are, in sorted order or else in that of their first slices. */
static int64_t group_slices(struct op_run *run, const struct slices *slices, int64_t *groups,
                            int64_t *firsts)
{
    const struct unique *op = run->params;
    int64_t size = slices->split.size, count = 0;
    struct slice *order = op_scratch(run, size, sizeof *order);
    if (!order)
        return 0;
    for (int64_t i = 0; i < size; i++)
        order[i] = (struct slice){ slices, i };
    qsort(order, (size_t)size, sizeof *order, compare_slices);
    for (int64_t i = 0; i < size; i++) {
        if (!i || compare_contents(&order[i - 1], &order[i]))
            firsts[count++] = order[i].index;
        groups[order[i].index] = op->sorted ? count - 1 : firsts[count - 1];
    }
    /* Unsorted, each slice so far names its group's first, which comes before it or is itself. */
    for (int64_t i = 0, seen = 0; !op->sorted && i < size; i++) {
        bool is_first = groups[i] == i;
        groups[i] = is_first ? seen : groups[groups[i]];
        if (is_first)
            firsts[seen++] = i;
    }
    return count;
}

static bool unique_run(struct op_run *run)
{
    const struct unique *op = run->params;
    const struct value *x = run->in[0];
    struct shape shape = op->has_axis ? x->shape : *SHAPE(x->count);
    int axis = axis_position(op->axis, shape.rank);
    struct axis_split split = split_at(&shape, axis, axis + 1);
    struct slices slices = slices_of(run, split);
    struct value *inverse = op_tensor(run, DTYPE_I64, SHAPE(split.size));
    int64_t *firsts = op_scratch(run, split.size, sizeof *firsts);
    if (op_failed(run))
        return false;
    int64_t *groups = inverse->data, count = group_slices(run, &slices, groups, firsts);

    shape.dims[axis] = count;
    struct value *y = op_output_new(run, 0, &shape);
    for (int64_t i = 0; y && y->count && i < split.outer * count; i++)
        memcpy(tensor_at(y, i * split.inner),
               tensor_at(x, (i / count * split.size + firsts[i % count]) * split.inner),
               (size_t)split.inner * dtype_size(x->dtype));
    struct value *counts = op_output_new(run, 3, SHAPE(count));
    if (counts)
        memset(counts->data, 0, (size_t)count * sizeof(int64_t));
    for (int64_t i = 0; counts && i < split.size; i++)
        ((int64_t *)counts->data)[groups[i]]++;
    return op_output_set(run, 1, op_vector(run, firsts, count)) && op_output_set(run, 2, inverse);
}

/* clang-format off */
#define TOP_K(opset, count) \
    { .name = "TopK", .traits = TRAIT_PICKS_EXTREMES, \
      .since = (opset), .inputs = { count, count }, .outputs = { 2, 2 }, \
      .types = TYPES_NUMBER, OP_PARAMS(struct top_k, top_k_parse), .infer = top_k_infer, \
      .run = top_k_run }

const struct op_def ordering_ops[] = {
    TOP_K(1, 1),
    TOP_K(10, 2),
    { .name = "Unique", .since = 11, .inputs = { 1, 1 }, .outputs = { 1, 4 },
      .flags = OP_MAKES_OUTPUTS, OP_PARAMS(struct unique, unique_parse), .infer = unique_infer,
      .run = unique_run },
    { 0 },
};
/* clang-format on */
