#include "engine/infer/fold.h"

#include "engine/kernels/array/strided.h"
#include "engine/ops/execute.h"
#include "engine/ops/rule.h"

static bool is_small(const struct fact *fact, struct shape *shape)
{
    int64_t count;
    return fact->kind == VALUE_TENSOR && fact_shape(fact, shape) && shape_count(shape, &count) &&
           count <= SMALL_TENSOR;
}

static bool has_symbolic_type(const struct fact *fact)
{
    return dtype_in(fact->dtype, TYPES_INDEX | TYPE(BOOL) | TYPE(F32) | TYPE(F64));
}

/* Runs the operator. Its outputs are lent to the arena; NULL where it fails, as it may. */
static struct value **execute(const struct op *op, struct op_infer *infer, struct pool *pool,
                              struct value *const *inputs)
{
    struct error error;
    struct arena scratch = { 0 };
    struct machine machine = { .threads = 1, .pool = pool };
    struct op_run run = { .machine = &machine, .arena = &scratch, .error = &error };
    struct value **outputs = ARENA_NEW(infer->arena, struct value *, infer->out_count);
    bool ok = outputs && op_execute(op, &run, inputs, outputs, NULL);
    for (int i = 0; ok && i < infer->out_count; i++)
        outputs[i] = value_lend(infer->arena, outputs[i], &error);
    arena_free(&scratch);
    machine_close(&machine);
    return ok ? outputs : NULL;
}

static bool fold_constants(const struct op *op, struct op_infer *infer, struct pool *pool)
{
    struct shape shape;
    if (op->def->cost) /* no shape is computed by a matrix product, which would load BLAS */
        return false;
    for (int i = 0; i < infer->in_count; i++)
        if (infer->in[i] && !infer->in[i]->value)
            return false;
    for (int i = 0; i < infer->out_count; i++)
        if (fact_shape(infer->out[i], &shape) && !is_small(infer->out[i], &shape))
            return false;

    struct value **inputs = ARENA_NEW(infer->arena, struct value *, infer->in_count);
    for (int i = 0; inputs && i < infer->in_count; i++)
        inputs[i] = infer->in[i] ? (struct value *)infer->in[i]->value : NULL;
    struct value **outputs = inputs ? execute(op, infer, pool, inputs) : NULL;
    for (int i = 0; outputs && i < infer->out_count; i++) {
        if (!outputs[i])
            continue;
        fact_from_value(infer->out[i], outputs[i]);
        if (outputs[i]->count > SMALL_TENSOR)
            infer->out[i]->value = NULL;
    }
    return outputs != NULL;
}

/* Runs the operator on the elements' positions in a table, and reads off where each one went. */
static void fold_moves(const struct op *op, struct op_infer *infer, struct pool *pool)
{
    struct error error;
    struct shape shape;
    int64_t total = 0;
    bool informed = false;
    for (int i = 0; i < infer->in_count; i++) {
        const struct fact *in = infer->in[i];
        bool moved = input_in(i, op->def->moves);
        if (in && (moved ? !is_small(in, &shape) : !in->value))
            return;
        total += in && moved ? shape_product(&shape, 0, shape.rank) : 0;
        informed |= in && moved && (in->value || in->elements);
    }
    for (int i = 0; i < infer->out_count; i++)
        informed &= is_small(infer->out[i], &shape) && has_symbolic_type(infer->out[i]);
    struct dim *table = informed ? ARENA_NEW(infer->arena, struct dim, total) : NULL;
    struct value **inputs = table ? ARENA_NEW(infer->arena, struct value *, infer->in_count) : NULL;
    if (!inputs)
        return;

    for (int64_t i = 0, next = 0; i < infer->in_count; i++) {
        const struct fact *in = infer->in[i];
        inputs[i] = in ? (struct value *)in->value : NULL;
        if (!in || !input_in((int)i, op->def->moves))
            continue;
        fact_shape(in, &shape);
        inputs[i] = value_lend(infer->arena, tensor_new(pool, DTYPE_I64, &shape, &error), &error);
        if (!inputs[i])
            return;
        for (int64_t j = 0; j < inputs[i]->count; j++) {
            table[next] = fact_element(infer->arena, in, j);
            ((int64_t *)inputs[i]->data)[j] = ++next; /* a 0 that an operator fills in stays 0 */
        }
    }
    struct value **outputs = execute(op, infer, pool, inputs);
    for (int i = 0; outputs && i < infer->out_count; i++) {
        struct dim *elements = outputs[i] ? infer_elements(infer, infer->out[i]) : NULL;
        for (int64_t j = 0; elements && j < outputs[i]->count; j++) {
            int64_t position = tensor_i64(outputs[i], j);
            elements[j] = position ? table[position - 1] : dim_of(0);
        }
    }
}

static void fold_symbolic(const struct op *op, struct op_infer *infer)
{
    struct shape shape, own;
    bool informed = false;
    for (int i = 0; i < infer->in_count; i++) {
        if (infer->in[i] && !is_small(infer->in[i], &own))
            return;
        informed |= infer->in[i] && infer->in[i]->elements;
    }
    if (!informed || !is_small(infer->out[0], &shape) || !has_symbolic_type(infer->out[0]))
        return;
    struct dim *x = ARENA_NEW(infer->arena, struct dim, infer->in_count);
    struct dim *elements = x ? infer_elements(infer, infer->out[0]) : NULL;
    for (int64_t at = 0; elements && at < shape_product(&shape, 0, shape.rank); at++) {
        for (int i = 0; i < infer->in_count; i++) {
            struct shape both;
            x[i] = dim_unknown();
            if (!infer->in[i] || !fact_shape(infer->in[i], &own) ||
                !shape_broadcast(&own, &shape, &both) ||
                shape_product(&both, 0, both.rank) != shape_product(&shape, 0, shape.rank))
                continue;
            struct layout layout = layout_broadcast(&own, &both);
            x[i] = fact_element(infer->arena, infer->in[i], layout_offset(&layout, at));
        }
        elements[at] = op->def->symbolic(infer, x);
    }
}

/* Elements that are all numbers become a constant, which any operator can then fold. */
static void settle(struct op_infer *infer, struct fact *out, struct pool *pool)
{
    struct shape shape;
    struct error error;
    int64_t numbers[SMALL_TENSOR];
    if (!out->elements || out->value || !is_small(out, &shape))
        return;
    int64_t count = shape_product(&shape, 0, shape.rank), unknown = 0, known = 0;
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = out->elements[i].size;
        known += dim_known(out->elements[i]);
        unknown += dim_is_unknown(out->elements[i]);
    }
    if (count && unknown == count)
        out->elements = NULL;
    if (known < count)
        return;
    struct value *value =
        value_lend(infer->arena, tensor_new(pool, out->dtype, &shape, &error), &error);
    if (value)
        convert(out->dtype, value->data, DTYPE_I64, numbers, count);
    out->value = value;
}

/* Puts a constant of the same type in the place of input 1. */
static void stand_in_for_second(struct op_infer *infer, struct pool *pool)
{
    static const double zeros[2];
    struct error error;
    enum dtype dtype = infer->in[1]->dtype;
    if (!dtype_in(dtype, TYPES_REAL) || !(infer->in[0]->value || infer->in[0]->elements))
        return;
    const struct fact **inputs = arena_copy(infer->arena, infer->in, OP_PADDING, sizeof(void *));
    struct draft *draft = ARENA_NEW(infer->arena, struct draft, 1);
    struct value *zero =
        value_lend(infer->arena, tensor_from(pool, dtype, SHAPE_SCALAR, zeros, &error), &error);
    if (!inputs || !draft || !zero)
        return;
    fact_from_value(draft_init(draft), zero);
    inputs[1] = &draft->fact;
    infer->in = inputs;
}

void fold_contents(const struct op *op, struct op_infer *infer, struct pool *pool)
{
    const struct op_def *def = op->def;
    if (def->advance || op_is_random(def, infer))
        return;
    if (def->flags & OP_LIKE_SECOND)
        stand_in_for_second(infer, pool);
    /* Following the elements keeps their origins, so it goes first where there are any. */
    bool traced = infer->out_count && infer->out[0]->elements;
    for (int i = 0; i < infer->in_count; i++)
        traced |= infer->in[i] && infer->in[i]->elements;
    if (!traced && fold_constants(op, infer, pool))
        return;

    if (def->moves)
        fold_moves(op, infer, pool);
    else if (def->symbolic && infer->out_count)
        fold_symbolic(op, infer);
    for (int i = 0; i < infer->out_count; i++)
        settle(infer, infer->out[i], pool);
    if (traced && infer->out_count && !infer->out[0]->value)
        fold_constants(op, infer, pool);
}
