/* SwiGLU and GeGLU: an activation of one input, times the other. */
#include <string.h>

#include "engine/ops/run.h"

struct gated {
    float alpha;
    bool approximate;
};

static bool swiglu_parse(struct op_parse *parse)
{
    ((struct gated *)parse->params)->alpha = attr_float(parse, "alpha", 1);
    return true;
}

static bool geglu_parse(struct op_parse *parse)
{
    ((struct gated *)parse->params)->approximate =
        ATTR_CHOICE(parse, "approximate", "none", "tanh");
    return true;
}

static bool gated_infer(struct op_infer *infer)
{
    const struct fact *gate = infer->in[0];
    return (gate->rank == RANK_UNKNOWN || infer_expect_shape(infer, 1, gate->rank, gate->dims)) &&
           infer_broadcast(infer);
}

/* The activation is not rounded to a 16-bit type before the product. */
static const struct value *widened(struct op_run *run, int input)
{
    return op_convert(run, run->in[input], dtype_compute(run->in[input]->dtype));
}

static bool swiglu_run(struct op_run *run)
{
    const struct gated *op = run->params;
    const struct value *gate =
        APPLY_WITH(run, "Swish", ATTRS(FLOAT_ATTR("alpha", op->alpha)), widened(run, 0));
    return op_output_set(run, 0, APPLY(run, "Mul", gate, widened(run, 1)));
}

static bool geglu_run(struct op_run *run)
{
    const char *form = ((const struct gated *)run->params)->approximate ? "tanh" : "none";
    const struct value *gate =
        APPLY_WITH(run, "Gelu", ATTRS(STRING_ATTR("approximate", form)), widened(run, 0));
    return op_output_set(run, 0, APPLY(run, "Mul", gate, widened(run, 1)));
}

/* clang-format off */
#define GATED(op, opset, parse, function) \
    { .name = #op, .since = (opset), .inputs = { 2, 2 }, .types = TYPES_FLOAT, \
      .same_type = INPUT(1), .flags = OP_MAKES_OUTPUTS, .gpu_types = GPU_FLOATS, \
      OP_PARAMS(struct gated, parse), .infer = gated_infer, .run = (function) }

const struct op_def gated_ops[] = {
    GATED(SwiGLU, 28, swiglu_parse, swiglu_run),
    GATED(GeGLU, 29, geglu_parse, geglu_run),
    { 0 },
};
/* clang-format on */
