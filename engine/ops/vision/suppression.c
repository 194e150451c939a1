/* NonMaxSuppression. Its one parameter says whether a box is a centre and a size, or two corners.
 */
#include <math.h>
#include <stdlib.h>

#include "engine/ops/run.h"

static bool suppression_parse(struct op_parse *parse)
{
    *(bool *)parse->params = attr_int_in(parse, "center_point_box", 0, 0, 1);
    return true;
}

static bool suppression_infer(struct op_infer *infer)
{
    const struct fact *boxes = infer->in[0];
    infer->out[0]->dtype = DTYPE_I64;
    FACT_SET_DIMS(infer->out[0], dim_unknown(), dim_of(3));
    for (int i = 2; i < 5; i++)
        if (!infer_expect_type(infer, i, i == 2 ? TYPES_INDEX : TYPES_FLOAT) ||
            !infer_expect_single(infer, i))
            return false;
    return INFER_EXPECT_SHAPE(infer, 0, dim_unknown(), dim_unknown(), dim_of(4)) &&
           INFER_EXPECT_SHAPE(infer, 1, fact_axis(boxes, 0), dim_unknown(), fact_axis(boxes, 1));
}

struct box {
    float low[2], high[2], area;
};

struct candidate {
    float score;
    int64_t index;
};

/* A list is the scores of one class in one image. */
struct suppression {
    const struct machine *machine;
    const struct box *boxes;
    const float *scores;
    int64_t count, classes, most;
    float overlap, least_score;
    bool has_least_score;
    struct candidate *candidates; /* `count` for each thread */
    int64_t *kept, *kept_counts;  /* `most` and one for each list */
};

static struct box box_from(const float *numbers, bool centred)
{
    struct box box;
    for (int i = 0; i < 2; i++) {
        float a = numbers[i], b = numbers[i + 2];
        box.low[i] = centred ? a - b / 2 : a < b ? a : b;
        box.high[i] = centred ? a + b / 2 : a < b ? b : a;
    }
    box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
    return box;
}

static bool overlaps(const struct box *a, const struct box *b, float threshold)
{
    float shared = 1;
    for (int i = 0; i < 2; i++) {
        float side = (a->high[i] < b->high[i] ? a->high[i] : b->high[i]) -
                     (a->low[i] > b->low[i] ? a->low[i] : b->low[i]);
        if (!(side > 0))
            return false;
        shared *= side;
    }
    return shared / (a->area + b->area - shared) > threshold;
}

/* The best first, NaN last, and equals in their order. */
static int by_score(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    int order = (a->score < b->score) - (a->score > b->score);
    order = order ? order : !isnan(b->score) - !isnan(a->score);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

static void suppress_task(void *context, int64_t begin, int64_t end, int thread)
{
    const struct suppression *work = context;
    struct candidate *candidates = work->candidates + thread * work->count;
    for (int64_t list = begin; list < end; list++) {
        const float *scores = work->scores + list * work->count;
        const struct box *boxes = work->boxes + list / work->classes * work->count;
        int64_t count = 0, taken = 0, *kept = work->kept + list * work->most;
        for (int64_t i = 0; i < work->count; i++)
            if (!work->has_least_score || scores[i] > work->least_score)
                candidates[count++] = (struct candidate){ scores[i], i };
        qsort(candidates, (size_t)count, sizeof *candidates, by_score);
        for (int64_t i = 0; i < count && taken < work->most && !machine_cancelled(work->machine);
             i++) {
            int64_t j = 0;
            while (j < taken &&
                   !overlaps(&boxes[candidates[i].index], &boxes[kept[j]], work->overlap))
                j++;
            if (j == taken)
                kept[taken++] = candidates[i].index;
        }
        work->kept_counts[list] = taken;
    }
}

static bool list_kept(struct op_run *run, const struct suppression *work, int64_t lists)
{
    int64_t total = 0;
    for (int64_t list = 0; list < lists; list++)
        total += work->kept_counts[list];
    struct value *out = op_output_new(run, 0, SHAPE(total, 3));
    int64_t *row = out ? out->data : NULL;
    for (int64_t list = 0; out && list < lists; list++) {
        for (int64_t i = 0; i < work->kept_counts[list]; i++) {
            *row++ = list / work->classes;
            *row++ = list % work->classes;
            *row++ = work->kept[list * work->most + i];
        }
    }
    return out != NULL;
}

static bool suppression_run(struct op_run *run)
{
    const int64_t *dims = run->in[1]->shape.dims;
    struct suppression work = {
        .machine = run->machine,
        .scores = op_input_as(run, 1, DTYPE_F32),
        .count = dims[2],
        .classes = dims[1],
        .most = clamp_i64(op_int(run, 2, 0), 0, dims[2]),
        .overlap = (float)op_real(run, 3, 0),
        .least_score = (float)op_real(run, 4, 0),
        .has_least_score = run->in[4] != NULL,
    };
    if (!(work.overlap >= 0 && work.overlap <= 1))
        return op_fail_element(run, ERROR_VALUE, 3, 0, "and an overlap must be from 0 to 1");
    int64_t lists = work.most ? dims[0] * dims[1] : 0;
    const float *corners = op_input_as(run, 0, DTYPE_F32);
    struct box *boxes = op_scratch(run, dims[0] * dims[2], sizeof *boxes);
    work.boxes = boxes;
    work.candidates =
        op_scratch(run, work.count, (size_t)run->machine->threads * sizeof *work.candidates);
    work.kept = op_scratch(run, lists * work.most, sizeof(int64_t));
    work.kept_counts = op_scratch(run, lists, sizeof(int64_t));
    if (op_failed(run))
        return false;
    for (int64_t i = 0; i < dims[0] * dims[2]; i++)
        boxes[i] = box_from(corners + 4 * i, *(const bool *)run->params);
    parallel_for(run->machine, lists, parallel_tile(work.count), suppress_task, &work);
    return !machine_cancelled(run->machine) && list_kept(run, &work, lists);
}

/* clang-format off */
const struct op_def suppression_ops[] = {
    { .name = "NonMaxSuppression", .since = 10, .inputs = { 2, 5 }, .types = TYPES_FLOAT,
      .same_type = INPUT(1), .flags = OP_MAKES_OUTPUTS,
      OP_PARAMS(bool, suppression_parse), .infer = suppression_infer,
      .run = suppression_run },
    { 0 },
};
/* clang-format on */
