/* Helpers for an operator's `run`.
 *
 * What they return lives until the node ends, and is never released by hand. On failure they set
 * `run->error` and give NULL, and after a failure they do nothing. So a function takes all that it
 * needs, and checks `op_failed(run)` once. */
#ifndef ENGINE_OPS_RUN_H
#define ENGINE_OPS_RUN_H

#include "engine/ops/rule.h"

/* Uninitialised memory that counts against the budget: the first two on the host, and the last
 * where the machine's kernels work. */
void *op_scratch(struct op_run *run, int64_t count, size_t size);
struct value *op_host_tensor(struct op_run *run, enum dtype dtype, const struct shape *shape);
struct value *op_tensor(struct op_run *run, enum dtype dtype, const struct shape *shape);

/* A tensor as another type (itself where it has that type) or shape. NULL stays NULL. */
struct value *op_convert(struct op_run *run, const struct value *tensor, enum dtype dtype);
struct value *op_view(struct op_run *run, const struct value *tensor, const struct shape *shape);

/* A tensor where `run` can read it: itself, unless it is on a GPU. NULL stays NULL. */
struct value *op_on_host(struct op_run *run, const struct value *tensor);

/* A table that was made on the host, where the machine's kernels can read it. */
const void *op_table(struct op_run *run, const void *table, int64_t count, size_t size);

/* The type that a kernel for floats is given: the compute class of input 0, but on a GPU its own
 * 16-bit type where all inputs and output 0 have that. */
enum dtype op_kernel_type(const struct op_run *run);

/* An input's elements in the type that a kernel reads; NULL where it is omitted. */
const void *op_input_as(struct op_run *run, int input, enum dtype dtype);

/* Where a kernel writes an output in its own type; it is rounded into place after `run`. NULL where
 * the node has no such output. */
void *op_output_as(struct op_run *run, int output, enum dtype dtype);

/* An input of integers on the host, or the attribute (which may be NULL) where it is omitted. */
struct ints op_ints(struct op_run *run, int input, const struct ints *attribute);

/* A single-element input's value, or `fallback` where it is omitted. */
int64_t op_int(const struct op_run *run, int input, int64_t fallback);
double op_real(const struct op_run *run, int input, double fallback);

/* For OP_MAKES_OUTPUTS. They do nothing for an output that the node does not have.
 * `op_output_new` allocates, in the rule's type, and in the rule's shape where `shape` is NULL.
 * `op_output_set` takes a value, converted to the rule's type and seen in the rule's shape. */
struct value *op_output_new(struct op_run *run, int output, const struct shape *shape);
bool op_output_set(struct op_run *run, int output, const struct value *value);

/* Output 0, moved into the memory of `run->spare` where that has its type and size. It never fails.
 * For a `run` that makes each element from the matching ones, and cannot fail afterwards. */
struct value *op_output_in_place(struct op_run *run);

/* A whole `run`, for operators that give input 0 another shape. */
bool run_as_view(struct op_run *run);

/* Fails with "element [0,1] of input 1 is 512, " and the rest. */
bool op_fail_element(struct op_run *run, enum error_kind kind, int input, int64_t offset,
                     const char *format, ...) PRINTF_LIKE(5, 6);

/* Operators built from other operators, which run as of the newest opset:
 *
 *     struct value *keys = APPLY_WITH(run, "Transpose", ATTRS(INTS_ATTR("perm", 0, 2, 1)), k);
 *     return op_output_set(run, 0, APPLY(run, "MatMul", q, keys));
 *
 * A name such as "com.microsoft:Gelu" names the domain. A NULL input is an omitted one. `outputs`
 * may be NULL where only the first is wanted, which is also what is returned. */
struct attributes {
    const struct attribute *items;
    int count;
};

struct value *op_apply(struct op_run *run, const char *name, struct attributes attributes,
                       const struct value *const *inputs, int input_count, struct value **outputs,
                       int output_count);

#define VALUES(...) \
    (const struct value *const[]){ __VA_ARGS__ }, \
        (int)(sizeof((const struct value *const[]){ __VA_ARGS__ }) / sizeof(struct value *))
#define APPLY_WITH(run, name, attributes, ...) \
    op_apply(run, name, attributes, VALUES(__VA_ARGS__), NULL, 1)
#define APPLY(run, name, ...) APPLY_WITH(run, name, NO_ATTRS, __VA_ARGS__)

#define NO_ATTRS ((struct attributes){ NULL, 0 })
#define ATTRS(...) \
    ((struct attributes){ (const struct attribute[]){ __VA_ARGS__ }, \
                          (int)COUNT_OF(((const struct attribute[]){ __VA_ARGS__ })) })
#define LIST_ATTR(key, items, length) \
    { \
        .name = (key), .kind = ATTRIBUTE_INTS, .count = (length), .ints = (items) \
    }
#define INTS_ATTR(key, ...) \
    LIST_ATTR(key, ((const int64_t[]){ __VA_ARGS__ }), COUNT_OF(((const int64_t[]){ __VA_ARGS__ })))
#define INT_ATTR(key, number) \
    { \
        .name = (key), .kind = ATTRIBUTE_INT, .count = 1, .ints = &(const int64_t) \
        { \
            number \
        } \
    }
#define FLOAT_ATTR(key, number) \
    { \
        .name = (key), .kind = ATTRIBUTE_FLOAT, .count = 1, .floats = &(const float) \
        { \
            number \
        } \
    }
#define STRING_ATTR(key, text) \
    { \
        .name = (key), .kind = ATTRIBUTE_STRING, .count = 1, .strings = &(const struct string) \
        { \
            text, strlen(text) \
        } \
    }

/* Constants on the host to apply operators to: a number of rank 0, and int64 of rank 1. */
struct value *op_scalar(struct op_run *run, enum dtype dtype, double number);
struct value *op_vector(struct op_run *run, const int64_t *numbers, int64_t count);
#define OP_VECTOR(run, ...) \
    op_vector(run, (const int64_t[]){ __VA_ARGS__ }, COUNT_OF(((const int64_t[]){ __VA_ARGS__ })))

#endif
