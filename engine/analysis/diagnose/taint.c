#include "engine/analysis/diagnose/taint.h"

#include "engine/ops/execute.h"

static struct value *filled(struct op_run *run, const struct shape *shape, bool truth)
{
    struct value *mask = op_tensor(run, DTYPE_BOOL, shape);
    if (mask)
        memset(mask->data, truth, value_bytes(mask));
    return mask;
}

static struct value *nonfinite_mask(struct op_run *run, const struct value *value)
{
    if (!dtype_is_float(value->dtype))
        return filled(run, &value->shape, false);
    return APPLY(run, "Or", APPLY(run, "IsNaN", value), APPLY(run, "IsInf", value));
}

static const struct taint *taint_of(const struct scene *scene, const struct taint *taints,
                                    int input)
{
    static const struct taint none = { TAINT_NONE, NULL, 0 };
    const struct edge *edge = scene->node->inputs[input];
    return edge ? &taints[edge->id] : &none;
}

static struct value *input_mask(struct scene *scene, const struct taint *taints, int input)
{
    const struct taint *taint = taint_of(scene, taints, input);
    const struct value *value = scene->inputs[input];
    if (taint->kind == TAINT_MASKED && shape_equal(&taint->mask->shape, &value->shape))
        return taint->mask;
    return taint->kind == TAINT_VISIBLE
               ? nonfinite_mask(&scene->run, value)
               : filled(&scene->run, &value->shape, taint->kind != TAINT_NONE);
}

/* The operator itself shows where elements go, when it is run on their masks. */
static struct value *follow_moves(struct scene *scene, const struct taint *taints, int output)
{
    struct op_run *run = &scene->run;
    const struct node *node = scene->node;
    struct value **inputs =
        arena_copy(run->arena, scene->inputs, (size_t)node->input_count, sizeof(struct value *));
    struct value **outputs = ARENA_NEW(run->arena, struct value *, node->output_count);
    for (int i = 0; inputs && i < node->input_count; i++) {
        if (!input_in(i, scene->def->moves) && taint_of(scene, taints, i)->kind)
            return NULL;
        if (inputs[i] && input_in(i, scene->def->moves))
            inputs[i] = op_convert(run, input_mask(scene, taints, i), DTYPE_F32);
    }
    struct error refusal;
    struct op_run inner = { .machine = run->machine, .arena = run->arena, .error = &refusal };
    if (!inputs || !outputs || op_failed(run) ||
        !op_execute(&scene->runtime->program->ops[node->id], &inner, inputs, outputs, NULL))
        return NULL;
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = value_lend(run->arena, outputs[i], run->error);
    return op_convert(run, outputs[output], DTYPE_BOOL);
}

static struct value *follow_elementwise(struct scene *scene, const struct taint *taints,
                                        const struct value *out, bool clamps_select)
{
    struct op_run *run = &scene->run;
    struct value *mask = filled(run, &out->shape, false);
    if (scene_is(scene, "Where"))
        return APPLY(run, "Or", mask,
                     APPLY(run, "Where", scene->inputs[0], input_mask(scene, taints, 1),
                           input_mask(scene, taints, 2)));
    bool clamps = clamps_select && scene_is_among(scene, " Min Max Clip Relu ");
    for (int i = 0; i < scene->node->input_count; i++) {
        if (!taint_of(scene, taints, i)->kind)
            continue;
        struct value *own = input_mask(scene, taints, i);
        if (clamps) /* it lives on only where it is what came out */
            own = APPLY(run, "And", own,
                        APPLY(run, "Or", APPLY(run, "Equal", scene->inputs[i], out),
                              nonfinite_mask(run, out)));
        mask = APPLY(run, "Or", mask, own);
    }
    return mask;
}

static struct taint from_mask(struct scene *scene, struct value *mask, const struct value *out)
{
    if (!mask || !shape_equal(&mask->shape, &out->shape))
        return (struct taint){ TAINT_ALL, NULL, 0 };
    if (!memchr(mask->data, true, value_bytes(mask)))
        return (struct taint){ TAINT_NONE, NULL, 0 };
    const struct value *visible = nonfinite_mask(&scene->run, out);
    if (visible && memcmp(visible->data, mask->data, value_bytes(mask)) == 0)
        return (struct taint){ TAINT_VISIBLE, NULL, 0 };
    if (!memchr(mask->data, false, value_bytes(mask)))
        return (struct taint){ TAINT_ALL, NULL, 0 };
    return (struct taint){ TAINT_MASKED, value_retain(mask), 0 };
}

struct taint taint_follow(struct scene *scene, const struct taint *taints, int output,
                          bool clamps_select)
{
    const struct value *out = scene->outputs[output];
    const struct op_def *def = scene->def;
    bool visible = true, all_tensors = out->kind == VALUE_TENSOR && scene_inputs(scene);
    for (int i = 0; i < scene->node->input_count; i++) {
        visible &= taint_of(scene, taints, i)->kind <= TAINT_VISIBLE;
        all_tensors = all_tensors && (!scene->inputs[i] || scene->inputs[i]->kind == VALUE_TENSOR);
    }
    /* Trees and imputers take NaN to mean a missing value. */
    bool takes_nan =
        text_starts_with(scene->node->op, "TreeEnsemble") || scene_is(scene, "Imputer");
    if (!def || (def->flags & OP_SHAPE_ONLY) ||
        (visible && !scene->extents[output].nonfinite &&
         (takes_nan || scene_is_among(scene, " IsNaN IsInf "))))
        return (struct taint){ TAINT_NONE, NULL, 0 };

    if (all_tensors && def->moves)
        return from_mask(scene, follow_moves(scene, taints, output), out);
    if (all_tensors && scene_is_elementwise(scene, out))
        return from_mask(scene, follow_elementwise(scene, taints, out, clamps_select), out);
    if (visible && scene->extents[output].nonfinite)
        return (struct taint){ TAINT_VISIBLE, NULL, 0 };
    bool selects =
        scene_is_among(
            scene, " Compress GatherElements GatherND ScatterElements ScatterND Trilu SequenceAt "
                   "SequenceErase Pad ") ||
        (clamps_select &&
         scene_is_among(scene, " ReduceMax ReduceMin MaxPool TopK ArgMax ArgMin "));
    return (struct taint){ visible && selects ? TAINT_NONE : TAINT_ALL, NULL, 0 };
}
