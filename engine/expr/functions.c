/* The functions of expressions, each made of operators. */
#include <string.h>

#include "engine/expr/evaluator.h"

enum { MOST_ARGUMENTS = MAX_RANK + 1 };

struct call {
    struct evaluator *evaluator;
    struct op_run *run;
    const struct function *function;
    int count;
    struct operand arguments[MOST_ARGUMENTS];
    struct value *axis; /* or NULL */
};

enum function_flags {
    TAKES_AXIS = 1, /* as axis=N, or as a number after the least arguments */
    AS_WIDE = 2,    /* what its first argument is converted to */
    AS_FLOAT = 4,
    AS_BOOL = 8,
    AS_NUMBER =
        16, /* only what no operator compares is converted, so a large tensor is not copied */
};

struct function {
    const char *name;
    int least, most;
    unsigned flags;
    struct value *(*apply)(struct call *call, struct value *x);
    const char *op;
};

static struct value *apply_unary(struct call *call, struct value *x)
{
    return APPLY(call->run, call->function->op, x);
}

static struct value *apply_binary(struct call *call, struct value *x)
{
    (void)x;
    return operands_apply(call->evaluator, call->function->op, call->arguments[0],
                          call->arguments[1])
        .value;
}

static struct value *apply_is_finite(struct call *call, struct value *x)
{
    struct op_run *run = call->run;
    return APPLY(run, "Not", APPLY(run, "Or", APPLY(run, "IsNaN", x), APPLY(run, "IsInf", x)));
}

static struct value *reduce(struct call *call, const char *op, const struct value *x, bool keep)
{
    struct value *axes =
        call->axis ? op_view(call->run, call->axis, SHAPE(call->axis->count)) : NULL;
    return APPLY_WITH(call->run, op, ATTRS(INT_ATTR("keepdims", keep)), x, axes);
}

static struct value *apply_reduction(struct call *call, struct value *x)
{
    return reduce(call, call->function->op, x, false);
}

/* Of one tensor, or elementwise of two. */
static struct value *apply_extreme(struct call *call, struct value *x)
{
    if (call->count == 1)
        return operand_widened(call->evaluator,
                               (struct operand){ .value = apply_reduction(call, x) });
    return operands_apply(call->evaluator, call->function->op + strlen("Reduce"),
                          call->arguments[0], call->arguments[1])
        .value;
}

static struct value *apply_deviation(struct call *call, struct value *x)
{
    struct op_run *run = call->run;
    struct value *apart = APPLY(run, "Sub", x, reduce(call, "ReduceMean", x, true));
    return APPLY(run, "Sqrt", reduce(call, "ReduceMean", APPLY(run, "Mul", apart, apart), false));
}

static int64_t one_axis(struct call *call, int64_t fallback)
{
    if (call->axis)
        operand_to_int(call->evaluator, (struct operand){ call->axis, true }, "the axis",
                       &fallback);
    return fallback;
}

static struct value *apply_position(struct call *call, struct value *x)
{
    return APPLY_WITH(call->run, call->function->op,
                      ATTRS(INT_ATTR("axis", one_axis(call, 0)), INT_ATTR("keepdims", 0)),
                      call->axis ? x : op_view(call->run, x, SHAPE(x->count)));
}

static struct value *apply_softmax(struct call *call, struct value *x)
{
    return APPLY_WITH(call->run, "Softmax", ATTRS(INT_ATTR("axis", one_axis(call, -1))), x);
}

/* The arguments after the first, written one by one or as a list. */
static struct value *trailing_integers(struct call *call)
{
    struct value *list =
        operands_stack(call->evaluator, call->arguments + 1, (size_t)call->count - 1).value;
    if (list && call->count > 1 && !dtype_is_integer(list->dtype))
        error_set(call->run->error, ERROR_USAGE, "%s takes integers after the tensor",
                  call->function->name);
    return list ? op_view(call->run, op_convert(call->run, list, DTYPE_I64), SHAPE(list->count))
                : NULL;
}

static struct value *apply_reshape(struct call *call, struct value *x)
{
    return APPLY_WITH(call->run, "Reshape", ATTRS(INT_ATTR("allowzero", 1)), x,
                      trailing_integers(call));
}

static struct value *apply_transpose(struct call *call, struct value *x)
{
    const struct value *order = trailing_integers(call);
    if (!order || !order->count)
        return APPLY(call->run, "Transpose", x);
    return APPLY_WITH(call->run, "Transpose", ATTRS(LIST_ATTR("perm", order->data, order->count)),
                      x);
}

static struct operand meet(struct operand a, struct operand b, struct value *type)
{
    struct operand typed_in = a.literal ? a : b, own = a.literal ? b : a;
    bool follows = a.literal != b.literal && operand_fits(typed_in, own.value->dtype) &&
                   (dtype_is_float(own.value->dtype) || !dtype_is_float(typed_in.value->dtype));
    enum dtype dtype = follows ? own.value->dtype : operands_type(a, b);
    *type = (struct value){ .dtype = dtype };
    return (struct operand){ type, false };
}

/* The arguments from `first` on, in one type: the tensors' own where they agree, and literals
 * follow it where they fit it. */
static void unify(struct call *call, int first, const struct value **values)
{
    struct value type;
    struct operand widest = { 0 };
    for (int literals = 0; literals < 2; literals++) {
        for (int i = first; i < call->count; i++) {
            struct operand next = call->arguments[i];
            if (next.literal != literals)
                continue;
            bool has_tensor = widest.value && !widest.literal;
            widest = widest.value ? meet(widest, next, &type) : next;
            widest.literal = next.literal && !has_tensor;
        }
    }
    for (int i = first; widest.value && i < call->count; i++)
        values[i] = op_convert(call->run, call->arguments[i].value, widest.value->dtype);
}

static struct value *apply_concat(struct call *call, struct value *x)
{
    (void)x;
    const struct value *values[MOST_ARGUMENTS] = { 0 };
    unify(call, 0, values);
    return op_apply(call->run, "Concat", ATTRS(INT_ATTR("axis", one_axis(call, 0))), values,
                    call->count, NULL, 1);
}

static struct value *apply_where(struct call *call, struct value *x)
{
    const struct value *values[3] = { x };
    unify(call, 1, values);
    return op_apply(call->run, "Where", NO_ATTRS, values, 3, NULL, 1);
}

static struct value *apply_length(struct call *call, struct value *x)
{
    bool by_axis = x->kind == VALUE_TENSOR && x->shape.rank;
    return op_view(call->run, OP_VECTOR(call->run, by_axis ? x->shape.dims[0] : x->count),
                   SHAPE_SCALAR);
}

static struct value *apply_like(struct call *call, struct value *x)
{
    struct value *element =
        op_scalar(call->run, DTYPE_I64, strcmp(call->function->name, "ones_like") == 0);
    return APPLY(call->run, "Expand", op_convert(call->run, element, x->dtype),
                 APPLY(call->run, "Shape", x));
}

static struct value *apply_cast(struct call *call, struct value *x)
{
    return op_convert(call->run, x, dtype_from_name(call->function->name));
}

static const struct function functions[] = {
    { "abs", 1, 1, AS_WIDE, apply_unary, "Abs" },
    { "all", 1, 1, AS_BOOL | TAKES_AXIS, apply_reduction, "ReduceMin" },
    { "any", 1, 1, AS_BOOL | TAKES_AXIS, apply_reduction, "ReduceMax" },
    { "argmax", 1, 1, AS_NUMBER | TAKES_AXIS, apply_position, "ArgMax" },
    { "argmin", 1, 1, AS_NUMBER | TAKES_AXIS, apply_position, "ArgMin" },
    { "ceil", 1, 1, AS_FLOAT, apply_unary, "Ceil" },
    { "concat", 1, MOST_ARGUMENTS, TAKES_AXIS, apply_concat, NULL },
    { "exp", 1, 1, AS_FLOAT, apply_unary, "Exp" },
    { "floor", 1, 1, AS_FLOAT, apply_unary, "Floor" },
    { "isfinite", 1, 1, AS_FLOAT, apply_is_finite, NULL },
    { "isinf", 1, 1, AS_FLOAT, apply_unary, "IsInf" },
    { "isnan", 1, 1, AS_FLOAT, apply_unary, "IsNaN" },
    { "len", 1, 1, 0, apply_length, NULL },
    { "log", 1, 1, AS_FLOAT, apply_unary, "Log" },
    { "max", 1, 2, AS_NUMBER | TAKES_AXIS, apply_extreme, "ReduceMax" },
    { "maximum", 2, 2, 0, apply_binary, "Max" },
    { "mean", 1, 1, AS_FLOAT | TAKES_AXIS, apply_reduction, "ReduceMean" },
    { "min", 1, 2, AS_NUMBER | TAKES_AXIS, apply_extreme, "ReduceMin" },
    { "minimum", 2, 2, 0, apply_binary, "Min" },
    { "norm", 1, 1, AS_FLOAT | TAKES_AXIS, apply_reduction, "ReduceL2" },
    { "ones_like", 1, 1, 0, apply_like, NULL },
    { "prod", 1, 1, AS_WIDE | TAKES_AXIS, apply_reduction, "ReduceProd" },
    { "reshape", 2, MOST_ARGUMENTS, 0, apply_reshape, NULL },
    { "round", 1, 1, AS_FLOAT, apply_unary, "Round" },
    { "shape", 1, 1, 0, apply_unary, "Shape" },
    { "sigmoid", 1, 1, AS_FLOAT, apply_unary, "Sigmoid" },
    { "size", 1, 1, 0, apply_unary, "Size" },
    { "softmax", 1, 1, AS_FLOAT | TAKES_AXIS, apply_softmax, NULL },
    { "sqrt", 1, 1, AS_FLOAT, apply_unary, "Sqrt" },
    { "std", 1, 1, AS_FLOAT | TAKES_AXIS, apply_deviation, NULL },
    { "sum", 1, 1, AS_WIDE | TAKES_AXIS, apply_reduction, "ReduceSum" },
    { "tanh", 1, 1, AS_FLOAT, apply_unary, "Tanh" },
    { "transpose", 1, MOST_ARGUMENTS, 0, apply_transpose, NULL },
    { "where", 3, 3, AS_BOOL, apply_where, NULL },
    { "zeros_like", 1, 1, 0, apply_like, NULL },
};

const char *expr_function_name(size_t index)
{
    return index < COUNT_OF(functions) ? functions[index].name : NULL;
}

/* A type's name is a function too, which converts. */
static bool find_function(const char *name, struct function *function)
{
    *function = (struct function){ name, 1, 1, 0, apply_cast, NULL };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(functions[i].name, name) == 0)
            *function = functions[i];
    return function->name != name || dtype_from_name(name);
}

bool evaluator_is_function(const char *name)
{
    return find_function(name, &(struct function){ 0 });
}

static bool accept_axis_keyword(struct evaluator *evaluator)
{
    const char *at = evaluator->at + strspn(evaluator->at, " \t");
    if (!text_starts_with(at, "axis"))
        return false;
    at += strlen("axis") + strspn(at + strlen("axis"), " \t");
    if (at[0] != '=' || at[1] == '=')
        return false;
    evaluator->at = at + 1;
    return true;
}

static bool read_arguments(struct call *call)
{
    struct evaluator *evaluator = call->evaluator;
    const struct function *function = call->function;
    bool takes_axis = function->flags & TAKES_AXIS, has_axis = false;
    int most = function->most + (takes_axis && function->most == 1);
    evaluator->in_subscript = false;
    do {
        has_axis = takes_axis && accept_axis_keyword(evaluator);
        struct operand argument = evaluator_expression(evaluator);
        if (has_axis)
            call->axis = argument.value;
        else if (call->count++ < most)
            call->arguments[call->count - 1] = argument;
    } while (!has_axis && evaluator_accept(evaluator, ","));
    if (!evaluator_expect(evaluator, ")"))
        return false;
    if (call->count < function->least || call->count > (has_axis ? function->most : most))
        return op_fail(call->run, ERROR_USAGE, "%s cannot take %s", function->name,
                       label_plural(call->count, "argument").text);

    const struct operand *last = &call->arguments[call->count - 1];
    if (takes_axis && !has_axis && call->count > 1 && last->value &&
        (function->most == 1 ||
         (last->literal && !last->value->shape.rank && dtype_is_integer(last->value->dtype))))
        call->axis = call->arguments[--call->count].value;
    return !evaluator->checking;
}

struct operand evaluator_call(struct evaluator *evaluator, const char *name)
{
    struct op_run *run = &evaluator->run;
    struct function function;
    struct call call = { .evaluator = evaluator, .run = run, .function = &function };
    struct operand result = { NULL, false };
    if (!find_function(name, &function)) {
        struct nearest nearest = { .wanted = name };
        for (size_t i = 0; i < COUNT_OF(functions); i++)
            nearest_offer(&nearest, functions[i].name);
        error_set(run->error, ERROR_USAGE, "there is no function \"%s\"", name);
        nearest_suggest(&nearest, run->error);
        return result;
    }
    if (!read_arguments(&call))
        return result;

    struct value *x = call.arguments[0].value;
    if (!x)
        return result;
    if (function.flags & AS_BOOL)
        x = op_convert(run, x, DTYPE_BOOL);
    else if ((function.flags & AS_FLOAT) && !dtype_is_float(x->dtype))
        x = op_convert(run, x, DTYPE_F64);
    else if ((function.flags & (AS_FLOAT | AS_WIDE)) ||
             ((function.flags & AS_NUMBER) && dtype_in(x->dtype, TYPES_MINIFLOAT)))
        x = operand_widened(evaluator, call.arguments[0]);
    result.value = x ? function.apply(&call, x) : NULL;
    return result;
}
