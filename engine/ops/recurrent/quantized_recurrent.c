#include "engine/ops/recurrent/quantized_recurrent.h"

#include "engine/ops/quantized/quantize.h"

/* The zero point follows it. */
static int scale_of(int input)
{
    return 6 + 2 * input;
}

bool quantized_weights_expect(struct op_infer *infer, int input, struct dim directions,
                              struct dim depth, struct dim width)
{
    int scale = scale_of(input);
    if (!INFER_EXPECT_PRESENT(infer, scale, scale + 1))
        return false;
    for (int i = scale; i <= scale + 1; i++)
        if (!infer_expect_shape(infer, i, infer->in[i]->rank == 1 ? 1 : 2,
                                (struct dim[]){ directions, width }))
            return false;
    return infer_expect_type(infer, input, TYPES_BYTE) &&
           infer_expect_type(infer, scale, TYPE(F32)) &&
           infer_expect_zero_point(infer, scale + 1, input) &&
           INFER_EXPECT_SHAPE(infer, input, directions, depth, width);
}

static struct value *of_direction(struct op_run *run, const struct value *tensor, int direction)
{
    struct shape shape = { .rank = tensor->shape.rank - 1 };
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = tensor->shape.dims[i + 1];
    int64_t offset = direction * shape_product(&shape, 0, shape.rank);
    return value_lend(run->arena, tensor_view(tensor, &shape, offset, run->error), run->error);
}

bool quantized_weights_multiply(struct op_run *run, float *product, const float *x, int64_t rows,
                                int input, int direction)
{
    struct arena arena = { 0 }; /* so that no step's memory outlasts it */
    struct op_run step = { .machine = run->machine, .arena = &arena, .error = run->error };
    struct value *left = op_tensor(&step, DTYPE_F32, SHAPE(rows, run->in[input]->shape.dims[1]));
    if (left)
        convert(DTYPE_F32, left->data, DTYPE_F32, x, left->count);
    const struct value *result =
        APPLY(&step, "com.microsoft:DynamicQuantizeMatMul", left,
              of_direction(&step, run->in[input], direction),
              of_direction(&step, run->in[scale_of(input)], direction),
              of_direction(&step, run->in[scale_of(input) + 1], direction));
    if (result)
        convert(DTYPE_F32, product, DTYPE_F32, result->data, result->count);
    arena_free(&arena);
    return !op_failed(run);
}
