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

static const struct taint *taint_of(const struct node_event *event, const struct taint *taints,
                                    int input)
{
    static const struct taint none = { TAINT_NONE, NULL, 0 };
    const struct edge *edge = event->node->inputs[input];
    return edge ? &taints[edge->id] : &none;
}

static struct value *input_mask(struct node_event *event, const struct taint *taints, int input)
{
    const struct taint *taint = taint_of(event, taints, input);
    const struct value *value = event->inputs[input];
    if (taint->kind == TAINT_MASKED && shape_equal(&taint->mask->shape, &value->shape))
        return taint->mask;
    return taint->kind == TAINT_VISIBLE
               ? nonfinite_mask(&event->run, value)
               : filled(&event->run, &value->shape, taint->kind != TAINT_NONE);
}

/* The operator itself shows where elements go, when it is run on their masks. */
static struct value *follow_moves(struct node_event *event, const struct taint *taints, int output)
{
    struct op_run *run = &event->run;
    const struct node *node = event->node;
    struct value **inputs =
        arena_copy(run->arena, event->inputs, (size_t)node->input_count, sizeof(struct value *));
    struct value **outputs = ARENA_NEW(run->arena, struct value *, node->output_count);
    for (int i = 0; inputs && i < node->input_count; i++) {
        if (!input_in(i, event->def->moves) && taint_of(event, taints, i)->kind)
            return NULL;
        if (inputs[i] && input_in(i, event->def->moves))
            inputs[i] = op_convert(run, input_mask(event, taints, i), DTYPE_F32);
    }
    struct error refusal;
    struct op_run inner = { .machine = run->machine, .arena = run->arena, .error = &refusal };
    if (!inputs || !outputs || op_failed(run) ||
        !op_execute(&event->runtime->program->ops[node->id], &inner, inputs, outputs, NULL))
        return NULL;
    for (int i = 0; i < node->output_count; i++)
        outputs[i] = value_lend(run->arena, outputs[i], run->error);
    return op_convert(run, outputs[output], DTYPE_BOOL);
}

static struct value *follow_elementwise(struct node_event *event, const struct taint *taints,
                                        const struct value *out, bool clamps_select)
{
    struct op_run *run = &event->run;
    struct value *mask = filled(run, &out->shape, false);
    if (op_has(event->def, TRAIT_CHOOSES))
        return APPLY(run, "Or", mask,
                     APPLY(run, "Where", event->inputs[0], input_mask(event, taints, 1),
                           input_mask(event, taints, 2)));
    bool clamps = clamps_select && op_has(event->def, TRAIT_CLAMPS);
    for (int i = 0; i < event->node->input_count; i++) {
        if (!taint_of(event, taints, i)->kind)
            continue;
        struct value *own = input_mask(event, taints, i);
        if (clamps) /* it lives on only where it is what came out */
            own = APPLY(run, "And", own,
                        APPLY(run, "Or", APPLY(run, "Equal", event->inputs[i], out),
                              nonfinite_mask(run, out)));
        mask = APPLY(run, "Or", mask, own);
    }
    return mask;
}

static struct taint from_mask(struct node_event *event, struct value *mask, const struct value *out)
{
    if (!mask || !shape_equal(&mask->shape, &out->shape))
        return (struct taint){ TAINT_ALL, NULL, 0 };
    if (!memchr(mask->data, true, value_bytes(mask)))
        return (struct taint){ TAINT_NONE, NULL, 0 };
    const struct value *visible = nonfinite_mask(&event->run, out);
    if (visible && memcmp(visible->data, mask->data, value_bytes(mask)) == 0)
        return (struct taint){ TAINT_VISIBLE, NULL, 0 };
    if (!memchr(mask->data, false, value_bytes(mask)))
        return (struct taint){ TAINT_ALL, NULL, 0 };
    return (struct taint){ TAINT_MASKED, value_retain(mask), 0 };
}

struct taint taint_follow(struct node_event *event, const struct taint *taints, int output,
                          bool clamps_select)
{
    const struct value *out = event->outputs[output];
    const struct op_def *def = event->def;
    bool visible = true, all_tensors = out->kind == VALUE_TENSOR && node_event_inputs(event);
    for (int i = 0; i < event->node->input_count; i++) {
        visible &= taint_of(event, taints, i)->kind <= TAINT_VISIBLE;
        all_tensors = all_tensors && (!event->inputs[i] || event->inputs[i]->kind == VALUE_TENSOR);
    }
    if (!def || (def->flags & OP_SHAPE_ONLY) ||
        (visible && !event->extents[output].nonfinite && op_has(def, TRAIT_EXPECTS_NAN)))
        return (struct taint){ TAINT_NONE, NULL, 0 };

    if (all_tensors && def->moves)
        return from_mask(event, follow_moves(event, taints, output), out);
    if (all_tensors && node_event_is_elementwise(event, out))
        return from_mask(event, follow_elementwise(event, taints, out, clamps_select), out);
    if (visible && event->extents[output].nonfinite)
        return (struct taint){ TAINT_VISIBLE, NULL, 0 };
    bool selects = op_has(def, TRAIT_SELECTS | (clamps_select ? TRAIT_PICKS_EXTREMES : 0));
    return (struct taint){ visible && selects ? TAINT_NONE : TAINT_ALL, NULL, 0 };
}
