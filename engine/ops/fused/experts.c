#include "engine/ops/fused/experts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/ops/refuse.h"

enum { NONE = OP_PADDING - 1 }; /* reads as an omitted input */

static bool experts_parse(struct op_parse *parse)
{
    struct experts *op = parse->params;
    op->chosen = attr_int_in(parse, "k", 1, 1, INT32_MAX);
    op->normalizes = attr_flag(parse, "normalize_routing_weights", false);
    op->activation = ATTR_CHOICE(parse, "activation_type", "relu", "gelu", "silu", "identity",
                                 "relu2", "swiglu", "geglu");
    int64_t fusion = attr_int_in(parse, "swiglu_fusion", UNFUSED, UNFUSED, FUSED_HALVES);
    op->fusion = op->activation >= EXPERT_SWIGLU ? fusion : UNFUSED;
    op->alpha = attr_float(parse, "activation_alpha", 1);
    op->beta = attr_float(parse, "activation_beta", 0);
    op->limit = attr_float(parse, "swiglu_limit", INFINITY);
    op->limit_after = attr_flag(parse, "swiglu_limit_after_activation", false);
    return refuse_attribute(parse, "use_sparse_mixer", 0);
}

static bool quantized_parse(struct op_parse *parse)
{
    static const char *const names[] = { "fc1_expert_weight_bits", "fc2_expert_weight_bits",
                                         "fc3_expert_weight_bits" };
    struct experts *op = parse->params;
    const char *kind = attr_string(parse, "quant_type", "int");
    if (strcmp(kind, "int") != 0)
        return op_fail(parse, ERROR_UNSUPPORTED, "quant_type=\"%s\" is not implemented", kind);
    int64_t usual = attr_int_in(parse, "expert_weight_bits", 4, 2, 8);
    for (int layer = 0; layer < LAYERS; layer++) {
        op->bits[layer] = (int)attr_int_in(parse, names[layer], usual, 2, 8);
        if (op_failed(parse))
            return false;
        if (8 % op->bits[layer])
            return op_fail(parse, ERROR_UNSUPPORTED, "%s=%d is not implemented; 2, 4 and 8 are",
                           attr_given(parse, names[layer]) ? names[layer] : "expert_weight_bits",
                           op->bits[layer]);
    }
    op->block_size = attr_int_in(parse, "block_size", 0, -1, INT32_MAX);
    op->accuracy = attr_int(parse, "accuracy_level", 0);
    if (attr_int_in(parse, "weights_prepacked", -1, -1, 1) == 1)
        return op_fail(parse, ERROR_UNSUPPORTED, "weights_prepacked=1 is not implemented");
    return experts_parse(parse) &&
           REFUSE_INPUTS(parse, ROUTER_WEIGHTS + 1, "fc1_global_scale", "fc2_global_scale",
                         "fc1_act_scale", "fc2_act_scale", "fc1_act_block_scale",
                         "fc2_act_block_scale");
}

static struct dim axis_of(const struct fact *fact, int axis)
{
    return axis < fact->rank ? fact->dims[axis] : dim_unknown();
}

/* The rank of the scales tells whether there is one for each block or for each column. */
static bool expect_scales(struct op_infer *infer, int layer, struct dim experts, struct dim columns,
                          struct dim depth)
{
    const struct experts *op = infer->params;
    const struct expert_inputs *inputs = expert_inputs(infer->data, layer);
    struct dim per_byte = dim_of(8 / op->bits[layer]);
    if (!INFER_EXPECT_PRESENT(infer, inputs->scales) ||
        !infer_expect_type(infer, inputs->weights, TYPE(U8)) ||
        !infer_expect_type(infer, inputs->zeros, TYPE(U8)) ||
        !infer_expect_type(infer, inputs->scales, TYPES_FLOAT) ||
        !infer_expect_rank(infer, inputs->scales, 2, 3))
        return false;
    const struct fact *scales = infer->in[inputs->scales];
    if (scales->rank == RANK_UNKNOWN)
        return true;
    if (scales->rank == 2)
        return INFER_EXPECT_SHAPE(infer, inputs->scales, experts, columns) &&
               INFER_EXPECT_SHAPE(infer, inputs->zeros, experts,
                                  dim_ceil_divide(infer->arena, columns, per_byte));
    struct dim blocks = op->block_size > 0
                            ? dim_ceil_divide(infer->arena, depth, dim_of(op->block_size))
                            : scales->dims[2];
    if (dim_known(depth) && dim_known(blocks) &&
        (!blocks.size || depth.size % (op->block_size > 0 ? op->block_size : blocks.size)))
        return op_fail(infer, ERROR_SHAPE, "the %" PRId64 " inputs of FC%d are no whole blocks",
                       depth.size, layer + 1);
    return INFER_EXPECT_SHAPE(infer, inputs->scales, experts, columns, blocks) &&
           INFER_EXPECT_SHAPE(infer, inputs->zeros, experts, columns,
                              dim_ceil_divide(infer->arena, blocks, per_byte));
}

static bool expect_layer(struct op_infer *infer, int layer, struct dim columns, struct dim depth)
{
    const struct experts *op = infer->params;
    const struct expert_inputs *inputs = expert_inputs(infer->data, layer);
    struct dim experts = axis_of(infer->in[ROUTER], 1);
    int per_byte = op->bits[layer] ? 8 / op->bits[layer] : 1;
    if (!infer->in[inputs->weights])
        return !(infer->in[inputs->bias] || infer->in[inputs->scales] ||
                 infer->in[inputs->zeros]) ||
               INFER_EXPECT_PRESENT(infer, inputs->weights);
    if (dim_known(depth) && depth.size % per_byte)
        return op_fail(infer, ERROR_SHAPE, "the %" PRId64 " inputs of FC%d fill no whole bytes",
                       depth.size, layer + 1);
    return INFER_EXPECT_SHAPE(infer, inputs->weights, experts, columns,
                              dim_floor_divide(infer->arena, depth, dim_of(per_byte))) &&
           INFER_EXPECT_SHAPE(infer, inputs->bias, experts, columns) &&
           (!op->bits[layer] || expect_scales(infer, layer, experts, columns, depth));
}

static bool expect_routing(struct op_infer *infer)
{
    const struct experts *op = infer->params;
    const struct fact *x = infer->in[0];
    struct dim tokens = axis_of(x, 0), experts = axis_of(infer->in[ROUTER], 1);
    if (x->rank == 3)
        tokens = dim_multiply(infer->arena, tokens, x->dims[1]);
    if (dim_above(dim_of(op->chosen), experts))
        return op_fail(infer, ERROR_SHAPE, "k is %" PRId64 ", and the router scores %s experts",
                       op->chosen, label_dim(experts).text);
    return INFER_EXPECT_SHAPE(infer, ROUTER, tokens, experts) &&
           INFER_EXPECT_SHAPE(infer, ROUTER_WEIGHTS, tokens, experts);
}

static bool experts_infer(struct op_infer *infer)
{
    const struct experts *op = infer->params;
    int first = expert_inputs(infer->data, FC1)->weights;
    int third = expert_inputs(infer->data, FC3)->weights;
    if (!INFER_EXPECT_PRESENT(infer, 0, ROUTER, first, expert_inputs(infer->data, FC2)->weights) ||
        !infer_expect_rank(infer, 0, 2, 3) || !expect_routing(infer))
        return false;
    if (op->activation >= EXPERT_SWIGLU && !op->fusion == !infer->in[third])
        return op_fail(infer, ERROR_ATTRIBUTE,
                       "a gated activation needs either swiglu_fusion or FC3 (input %d)", third);
    const struct fact *x = infer->in[0];
    struct dim width = x->rank > 0 ? x->dims[x->rank - 1] : dim_unknown();
    struct dim rows = axis_of(infer->in[first], 1);
    if (op->fusion && dim_known(rows) && rows.size % 2)
        return op_fail(infer, ERROR_SHAPE, "swiglu_fusion cannot pair the %" PRId64 " rows of FC1",
                       rows.size);
    struct dim inner = dim_floor_divide(infer->arena, rows, dim_of(op->fusion ? 2 : 1));
    fact_copy(infer->out[0], x);
    return expect_layer(infer, FC1, rows, width) && expect_layer(infer, FC2, width, inner) &&
           expect_layer(infer, FC3, inner, width);
}

static double experts_cost(const struct op_infer *infer)
{
    const struct experts *op = infer->params;
    double rows = (double)infer->in[expert_inputs(infer->data, FC1)->weights]->dims[1].size;
    double layers = op->fusion ? 1.5 : infer->in[expert_inputs(infer->data, FC3)->weights] ? 3 : 2;
    double cost = (double)op->chosen * rows * layers;
    for (int i = 0; i < infer->in[0]->rank; i++)
        cost *= (double)infer->in[0]->dims[i].size;
    return cost;
}

static void experts_describe(const struct op_infer *infer, struct text *text)
{
    text_printf(text, "top %" PRId64, ((const struct experts *)infer->params)->chosen);
}

/* clang-format off */
#define EXPERTS .domain = DOMAIN_MICROSOFT, .since = 1, .types = TYPES_FLOAT, .flags = OP_GAPS, \
    .infer = experts_infer, .run = experts_run, .cost = experts_cost, .describe = experts_describe

const struct op_def experts_ops[] = {
    { .name = "MoE", EXPERTS, .traits = TRAIT_EXPONENTIATES, .inputs = { 5, 8 },
      .same_type = INPUTS_ALL, OP_PARAMS(struct experts, experts_parse),
      .data = (const struct expert_inputs[]){ { 2, 3, NONE, NONE }, { 4, 5, NONE, NONE },
                                              { 6, 7, NONE, NONE } } },
    { .name = "QMoE", EXPERTS, .traits = TRAIT_EXPONENTIATES | TRAIT_QUANTIZED, .inputs = { 6, 21 },
      .same_type = INPUT(ROUTER) | INPUT(4) | INPUT(7) | INPUT(10) | INPUT(ROUTER_WEIGHTS),
      .exact_inputs = INPUT(3) | INPUT(6) | INPUT(9), OP_PARAMS(struct experts, quantized_parse),
      .data = (const struct expert_inputs[]){ { 2, 4, 3, 11 }, { 5, 7, 6, 12 }, { 8, 10, 9, 13 } } },
    { 0 },
};
/* clang-format on */
