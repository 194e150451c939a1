/* Types and arithmetic in expressions. */
#include <math.h>
#include <string.h>

#include "engine/expr/evaluator.h"

static enum dtype widened(enum dtype dtype)
{
    if (dtype == DTYPE_U64 || !dtype_compute(dtype))
        return dtype;
    return dtype_is_float(dtype) ? dtype_compute(dtype) : DTYPE_I64;
}

struct value *operand_widened(struct evaluator *evaluator, struct operand operand)
{
    if (!operand.value || operand.value->kind != VALUE_TENSOR)
        return operand.value;
    return op_convert(&evaluator->run, operand.value, widened(operand.value->dtype));
}

static bool has_negative(const struct value *value)
{
    for (int64_t i = 0; i < value->count; i++)
        if (tensor_f64(value, i) < 0)
            return true;
    return false;
}

bool operand_fits(struct operand operand, enum dtype dtype)
{
    const double rounding = 0x1p-8; /* of bfloat16 */
    const struct value *value = operand.value;
    bool is_real = value_is_real(value) && dtype_in(dtype, TYPES_REAL);
    for (int64_t i = 0; is_real && value->dtype != dtype && i < value->count; i++) {
        uint64_t element, back = 0;
        double given = tensor_f64(value, i), held;
        convert(dtype, &element, value->dtype, tensor_at(value, i), 1);
        convert(DTYPE_F64, &held, dtype, &element, 1);
        convert(value->dtype, &back, dtype, &element, 1);
        bool fits;
        if (dtype_is_float(dtype))
            fits = held == given ||
                   (isfinite(given) && fabs(held - given) <= rounding * fabs(given)) ||
                   (isnan(held) && isnan(given));
        else if (dtype_is_float(value->dtype))
            fits = held == trunc(given);
        else
            fits =
                held == given && memcmp(&back, tensor_at(value, i), dtype_size(value->dtype)) == 0;
        if (!fits)
            return false;
    }
    return true;
}

enum dtype operands_type(struct operand a, struct operand b)
{
    enum dtype x = a.value->dtype, y = b.value->dtype;
    if (x == y || !value_is_real(a.value) || !value_is_real(b.value))
        return x;
    if (a.literal != b.literal) {
        const struct value *typed_in = a.literal ? a.value : b.value;
        enum dtype own = a.literal ? y : x;
        if (dtype_is_float(own))
            return operand_fits(a.literal ? a : b, widened(own)) ? widened(own) : DTYPE_F64;
        if (own == DTYPE_U64 && !dtype_is_float(typed_in->dtype) && !has_negative(typed_in))
            return own;
    }
    if (dtype_is_float(x) != dtype_is_float(y) && dtype_size(dtype_is_float(x) ? y : x) <= 2)
        return widened(dtype_is_float(x) ? x : y);
    return widened(x) == widened(y) ? widened(x) : DTYPE_F64;
}

static bool is_one_of(const char *op, const char *first, const char *second)
{
    return strcmp(op, first) == 0 || strcmp(op, second) == 0;
}

struct operand operands_apply(struct evaluator *evaluator, const char *op, struct operand a,
                              struct operand b)
{
    struct op_run *run = &evaluator->run;
    struct operand result = { NULL, a.literal && b.literal };
    if (!a.value || !b.value || op_failed(run))
        return result;
    enum dtype dtype = widened(operands_type(a, b));
    if (is_one_of(op, "And", "Or"))
        dtype = DTYPE_BOOL;
    else if (dtype_is_integer(dtype) &&
             (strcmp(op, "Div") == 0 || (strcmp(op, "Pow") == 0 && has_negative(b.value))))
        dtype = DTYPE_F64;
    const struct value *x = op_convert(run, a.value, dtype), *y = op_convert(run, b.value, dtype);

    if (strcmp(op, "NotEqual") == 0)
        result.value = APPLY(run, "Not", APPLY(run, "Equal", x, y));
    else if (strcmp(op, "FloorDiv") == 0 && dtype_is_float(dtype))
        result.value = APPLY(run, "Floor", APPLY(run, "Div", x, y));
    else if (strcmp(op, "FloorDiv") == 0)
        result.value = APPLY(run, "Div", APPLY(run, "Sub", x, APPLY(run, "Mod", x, y)), y);
    else
        result.value = APPLY(run, op, x, y);
    if (!result.value && run->error->kind == ERROR_SHAPE)
        error_append(run->error, " (%s and %s)", label_value(a.value).text,
                     label_value(b.value).text);
    return result;
}

struct operand operands_stack(struct evaluator *evaluator, const struct operand *items,
                              size_t count)
{
    struct op_run *run = &evaluator->run;
    struct operand widest =
        count ? items[0] : (struct operand){ op_scalar(run, DTYPE_F64, 0), true };
    struct operand stack = { NULL, true };
    if (op_failed(run))
        return stack;
    struct value type = { .dtype = widest.value->dtype };
    for (size_t i = 0; i < count; i++) {
        const struct value *item = items[i].value;
        if (item->kind != VALUE_TENSOR || item->shape.rank == MAX_RANK ||
            !shape_equal(&item->shape, &items[0].value->shape)) {
            error_set(run->error, ERROR_USAGE,
                      "the items of a list must be tensors of one shape, not %s and %s",
                      label_value(items[0].value).text, label_value(item).text);
            return stack;
        }
        type.dtype = operands_type((struct operand){ &type, false },
                                   (struct operand){ items[i].value, false });
        stack.literal &= items[i].literal;
    }

    struct shape shape = { widest.value->shape.rank + 1, { (int64_t)count } };
    memcpy(shape.dims + 1, widest.value->shape.dims, (size_t)(shape.rank - 1) * sizeof(int64_t));
    stack.value = op_tensor(run, type.dtype, &shape);
    for (size_t i = 0; stack.value && i < count; i++) {
        const struct value *item = op_convert(run, items[i].value, type.dtype);
        if (item)
            memcpy(tensor_at(stack.value, (int64_t)i * item->count), item->data, value_bytes(item));
    }
    if (op_failed(run) || !tensor_seal(stack.value, run->error))
        stack.value = NULL;
    return stack;
}

bool operand_to_int(struct evaluator *evaluator, struct operand operand, const char *what,
                    int64_t *number)
{
    const struct value *value = operand.value;
    *number = 0;
    if (!value)
        return false;
    if (value->kind != VALUE_TENSOR || !dtype_is_integer(value->dtype) || value->count != 1)
        return op_fail(&evaluator->run, ERROR_USAGE, "%s must be one integer, and is %s", what,
                       label_value(value).text);
    *number = tensor_i64(value, 0);
    if (value->dtype == DTYPE_U64 && *number < 0)
        *number = INT64_MAX;
    return true;
}

bool expr_check_range(const struct value *value, enum dtype dtype, struct error *error)
{
    return !dtype_is_integer(dtype) ||
           operand_fits((struct operand){ (struct value *)value, false }, dtype) ||
           error_fail(error, ERROR_USAGE,
                      "the value has a number that %s cannot hold; %s(EXPR) converts it anyway",
                      dtype_name(dtype), dtype_table[dtype].brief);
}
