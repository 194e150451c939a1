#include "engine/ops/run.h"

#include <string.h>

#include "engine/kernels/array/map.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/ops/execute.h"
#include "engine/ops/registry.h"
#include "engine/report/value_text.h"

static struct value *lent_tensor(struct op_run *run, struct pool *pool, enum dtype dtype,
                                 const struct shape *shape)
{
    if (op_failed(run))
        return NULL;
    return value_lend(run->arena, tensor_new(pool, dtype, shape, run->error), run->error);
}

struct value *op_host_tensor(struct op_run *run, enum dtype dtype, const struct shape *shape)
{
    return lent_tensor(run, machine_host_pool(run->machine), dtype, shape);
}

struct value *op_tensor(struct op_run *run, enum dtype dtype, const struct shape *shape)
{
    return lent_tensor(run, run->machine->pool, dtype, shape);
}

void *op_scratch(struct op_run *run, int64_t count, size_t size)
{
    struct value *bytes = op_host_tensor(run, DTYPE_U8, SHAPE(count, (int64_t)size));
    return bytes ? bytes->data : NULL;
}

struct value *op_convert(struct op_run *run, const struct value *tensor, enum dtype dtype)
{
    if (!tensor || op_failed(run))
        return NULL;
    if (tensor->dtype == dtype)
        return (struct value *)tensor;
    if (!value_is_real(tensor) || !dtype_in(dtype, TYPES_REAL)) /* for its message */
        return tensor_convert(run->machine->pool, tensor, dtype, run->error);
    struct value *converted = op_tensor(run, dtype, &tensor->shape);
    if (converted)
        map_convert(run->machine, converted, tensor);
    return converted;
}

struct value *op_view(struct op_run *run, const struct value *tensor, const struct shape *shape)
{
    int64_t count;
    if (!tensor || op_failed(run))
        return NULL;
    if (shape_equal(&tensor->shape, shape))
        return (struct value *)tensor;
    if (shape_count(shape, &count) && count == tensor->count)
        return value_lend(run->arena, tensor_view(tensor, shape, 0, run->error), run->error);
    error_set(run->error, ERROR_SHAPE, "%s cannot take the shape %s", label_value(tensor).text,
              label_shape(shape).text);
    return NULL;
}

struct value *op_on_host(struct op_run *run, const struct value *tensor)
{
    if (!tensor || !value_is_remote(tensor))
        return (struct value *)tensor;
    struct pool *pool = machine_host_pool(run->machine);
    return op_failed(run)
               ? NULL
               : value_lend(run->arena, value_on_host(pool, tensor, run->error), run->error);
}

const void *op_table(struct op_run *run, const void *table, int64_t count, size_t size)
{
    if (!table || !run->machine->offload)
        return table;
    const struct value *copy = value_lend(
        run->arena, offload_bytes(run->machine, table, (size_t)count * size), run->error);
    return copy ? copy->data : NULL;
}

enum dtype op_kernel_type(const struct op_run *run)
{
    enum dtype first = run->in[0]->dtype;
    bool half =
        run->machine->offload && dtype_in(first, GPU_HALVES) && run->expected[0]->dtype == first;
    for (int i = 1; half && i < run->in_count; i++)
        half = !run->in[i] || run->in[i]->dtype == first;
    return half ? first : dtype_compute(first);
}

const void *op_input_as(struct op_run *run, int input, enum dtype dtype)
{
    const struct value *converted = op_convert(run, run->in[input], dtype);
    return converted ? converted->data : NULL;
}

void *op_output_as(struct op_run *run, int output, enum dtype dtype)
{
    struct value *out = run->out[output];
    if (!out || op_failed(run))
        return NULL;
    if (out->dtype == dtype)
        return out->data;
    struct op_staging staging = { op_tensor(run, dtype, &out->shape), out, run->staging };
    struct op_staging *kept = arena_copy(run->arena, &staging, 1, sizeof staging);
    if (!kept)
        (void)error_no_memory(run->error);
    if (!kept || !staging.written)
        return NULL;
    run->staging = kept;
    return staging.written->data;
}

struct ints op_ints(struct op_run *run, int input, const struct ints *attribute)
{
    struct value *in = op_on_host(run, run->in[input]);
    if (in && in->dtype != DTYPE_I64 && !op_failed(run))
        in = value_lend(run->arena,
                        tensor_convert(machine_host_pool(run->machine), in, DTYPE_I64, run->error),
                        run->error);
    if (in && !op_failed(run))
        return (struct ints){ in->data, in->count, true };
    return attribute ? *attribute : (struct ints){ 0 };
}

int64_t op_int(const struct op_run *run, int input, int64_t fallback)
{
    return run->in[input] && run->in[input]->count ? tensor_i64(run->in[input], 0) : fallback;
}

double op_real(const struct op_run *run, int input, double fallback)
{
    return run->in[input] && run->in[input]->count ? tensor_f64(run->in[input], 0) : fallback;
}

struct value *op_output_new(struct op_run *run, int output, const struct shape *shape)
{
    struct shape expected;
    if (output >= run->out_count || op_failed(run))
        return NULL;
    if (!shape && !fact_shape(run->expected[output], &expected)) {
        error_set(run->error, ERROR_SHAPE, "the size of output %d overflows: %s", output,
                  label_fact(run->expected[output]).text);
        return NULL;
    }
    value_release(run->out[output]);
    run->out[output] = tensor_new(run->machine->pool, run->expected[output]->dtype,
                                  shape ? shape : &expected, run->error);
    return run->out[output];
}

struct value *op_output_in_place(struct op_run *run)
{
    const struct value *spare = run->spare, *out = run->out[0];
    bool fits = spare && spare->dtype == out->dtype && spare->count == out->count;
    struct value *moved = fits ? tensor_view(spare, &out->shape, 0, &(struct error){ 0 }) : NULL;
    if (moved) {
        value_release(out);
        run->out[0] = moved;
        run->spare = NULL;
    }
    return run->out[0];
}

bool op_output_set(struct op_run *run, int output, const struct value *value)
{
    struct shape shape;
    if (output >= run->out_count || !value)
        return !op_failed(run);
    const struct fact *expected = run->expected[output];
    if (value->kind == VALUE_TENSOR && expected->dtype)
        value = op_convert(run, value, expected->dtype);
    if (value && value->kind == VALUE_TENSOR && fact_shape(expected, &shape))
        value = op_view(run, value, &shape);
    struct value *kept = value_retain(value); /* first, since it may be the output itself */
    value_release(run->out[output]);
    run->out[output] = kept;
    return !op_failed(run);
}

bool run_as_view(struct op_run *run)
{
    return op_output_set(run, 0, run->in[0]);
}

bool op_fail_element(struct op_run *run, enum error_kind kind, int input, int64_t offset,
                     const char *format, ...)
{
    const struct value *in = op_on_host(run, run->in[input]);
    if (!in)
        return false;
    va_list arguments;
    va_start(arguments, format);
    error_vset(run->error, kind, format, arguments);
    va_end(arguments);
    if (in->shape.rank)
        error_prefix(run->error, "element %s of input %d is %s, ",
                     label_position(&in->shape, offset).text, input,
                     label_element(in, offset).text);
    else
        error_prefix(run->error, "input %d is %s, ", input, label_element(in, offset).text);
    return false;
}

struct value *op_scalar(struct op_run *run, enum dtype dtype, double number)
{
    struct value *scalar = op_host_tensor(run, dtype, SHAPE_SCALAR);
    if (scalar)
        convert(dtype, scalar->data, DTYPE_F64, &number, 1);
    return scalar;
}

struct value *op_vector(struct op_run *run, const int64_t *numbers, int64_t count)
{
    struct value *vector = op_host_tensor(run, DTYPE_I64, SHAPE(count));
    if (vector)
        convert(DTYPE_I64, vector->data, DTYPE_I64, numbers, count);
    return vector;
}

struct value *op_apply(struct op_run *run, const char *name, struct attributes attributes,
                       const struct value *const *inputs, int input_count, struct value **outputs,
                       int output_count)
{
    struct value *first = NULL;
    outputs = outputs ? outputs : &first;
    for (int i = 0; i < output_count; i++)
        outputs[i] = NULL;
    if (op_failed(run))
        return NULL;
    while (input_count && !inputs[input_count - 1])
        input_count--;

    const char *colon = strchr(name, ':');
    struct label domain = label_printf("%.*s", colon ? (int)(colon - name) : 0, name);
    struct node node = {
        .name = "",
        .op = colon ? colon + 1 : name,
        .domain = domain.text,
        .opset = registry_newest_opset(domain.text),
        .input_count = input_count,
        .output_count = output_count,
        .attribute_count = attributes.count,
        .attributes = attributes.items,
    };
    /* Its scratch memory goes as soon as it is done; only its results stay for the node. */
    struct arena arena = { 0 };
    struct op op = op_bind(registry_find(&node), &node, &arena, NULL);
    struct op_run inner = { .machine = run->machine, .arena = &arena, .error = run->error };
    inner.seed = run->seed;
    if (op_execute(&op, &inner, (struct value *const *)inputs, outputs, NULL))
        for (int i = 0; i < output_count; i++)
            outputs[i] = value_lend(run->arena, outputs[i], run->error);
    else if (run->error->kind != ERROR_INTERRUPT && run->error->kind != ERROR_MEMORY)
        error_prefix(run->error, "%s: ", node.op);
    arena_free(&arena);
    run->error->has_axis = false; /* it is not an axis of the outer node's inputs */
    return op_failed(run) ? NULL : outputs[0];
}
