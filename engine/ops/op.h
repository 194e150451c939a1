/* How an operator is defined: one table row, with a function for each stage.
 *
 *   parse   reads the attributes into `params`, once per node, and settles opset differences.
 *   infer   is the shape rule. It runs on symbolic facts at load, and again on the concrete inputs
 *           before each run. So every check of ranks, sizes and types belongs here alone.
 *   run     fills the outputs, which were allocated from the rule's answer.
 *
 * Each returns false with `error` set. A message states the values; the node's name and its inputs'
 * shapes are added later. parse.h, rule.h and run.h hold the helpers of the three stages. */
#ifndef ENGINE_OPS_OP_H
#define ENGINE_OPS_OP_H

#include "engine/kernels/machine.h"
#include "engine/model/model.h"
#include "engine/ops/traits.h"

#define DOMAIN_ML "ai.onnx.ml"
#define DOMAIN_MICROSOFT "com.microsoft"

enum {
    VARIADIC = INT32_MAX,
    OP_PADDING = 24, /* `in` and `out` may be indexed this far, whatever the node has */
};

/* Sets of inputs. The last bit stands for all from there on. */
#define INPUT(index) (UINT32_C(1) << (index))
#define INPUTS_ALL UINT32_MAX

static inline bool input_in(int index, uint32_t inputs)
{
    return inputs >> (index < 31 ? index : 31) & 1;
}

/* Works in every stage. */
#define op_fail(stage, ...) error_fail((stage)->error, __VA_ARGS__)

/* Helpers leave their failure in `error`, so several may be called before one check. */
#define op_failed(stage) ((stage)->error->kind != ERROR_NONE)

/* An attribute that the node leaves out, and what the operator took in its place. */
struct op_default {
    const char *name, *text;
    struct op_default *next;
};

struct op_parse {
    void *params;     /* zeroed */
    const void *data; /* the row's */
    int opset;
    const struct node *node;
    struct arena *arena; /* lives as long as `params` */
    struct error *error;
    struct op_default **defaults; /* where the next is linked in, if anyone wants them */
    uint64_t asked;               /* a bit for each of the node's attributes that was looked up */
};

/* Why inputs that a rule lets pass are not standard. */
struct leniency {
    struct label reason;
    bool only_unforeseen; /* ONNX Runtime's kernel takes them, and its check at load does not */
};

struct op_infer {
    const void *params;
    const void *data;
    int opset;
    int in_count, out_count;
    const struct fact *const *in; /* NULL where omitted. Anything in a fact may be unknown. */
    struct fact *const *out;      /* never NULL: tensors of input 0's type, of unknown rank */
    struct arena *arena;
    struct error *error;
    struct leniency *leniency; /* where `infer_nonstandard` writes, if anyone wants it */

    /* For control flow: the facts of a subgraph's outputs, given those of its inputs. With no
     * `outputs`, it is a branch that is never taken, in which shapes need not fit. */
    void (*subgraph)(const struct op_infer *infer, const struct graph *graph,
                     const struct fact *const *inputs, struct fact *const *outputs);
    void *inference;
};

/* With only the last four fields set, it still serves the helpers that call other operators. */
struct op_run {
    const void *params;
    const void *data;
    int opset;
    int in_count, out_count;
    struct value *const *in;            /* NULL where omitted */
    struct value **out;                 /* NULL from `out_count` on */
    const struct fact *const *expected; /* the rule's answer for each output */
    struct op_staging *staging;

    /* Optional: an input that nobody reads afterwards. It becomes NULL where `run` overwrites it.
     */
    const struct value *spare;

    struct machine *machine;
    struct arena *arena; /* released after the node */
    struct error *error;
    uint64_t seed; /* the same whenever this node runs in this iteration, and only then */
};

/* One iteration of an operator that runs subgraphs: the executor calls `advance` before the first,
 * and again after each. It keeps no state of its own, so that a run can be taken up at any
 * iteration. */
struct op_iteration {
    int64_t completed;            /* iterations so far */
    struct value *const *results; /* the outputs of the iteration just completed; NULL at first */
    int result_count;
    struct value *const *state; /* what the call before left in `next_state`; NULLs at first */
    const struct fact *facts;   /* inferred, by edge id: the types for a body that never ran */

    /* The answer: either these, or else `run->out`. All values in them are references handed over.
     */
    const struct graph *graph;
    struct value **arguments;  /* with room for the inputs of any of the node's subgraphs */
    struct value **next_state; /* one per output of the node, and one more */
};

enum op_flags {
    OP_MAKES_OUTPUTS =
        1, /* `run` gets no outputs allocated: it shares an input's, or finds the size */
    OP_CONTAINERS = 2,   /* inputs may be sequences, maps and optionals */
    OP_RANDOM = 4,       /* never folded */
    OP_GAPS = 8,         /* any input may be omitted */
    OP_SHAPE_ONLY = 16,  /* it reads its inputs' shapes and never their elements */
    OP_LIKE_SECOND = 32, /* of input 1 it reads only the type */
    OP_EITHER_SIDE = 64, /* it only maps its inputs or passes them on, wherever they are */
    OP_LENIENT = 128,    /* its rule may call `infer_nonstandard` */
};

/* What a GPU computes in, converts between, and moves. */
#define GPU_HALVES (TYPE(F16) | TYPE(BF16))
#define GPU_FLOATS (TYPE(F32) | GPU_HALVES)
#define GPU_NUMBERS (GPU_FLOATS | TYPE(F64) | TYPES_INTEGER | TYPE(BOOL))
#define GPU_ELEMENTS (TYPES_REAL | TYPE(C64))

struct op_def {
    const char *name;
    const char *domain; /* NULL for ai.onnx */
    int since;          /* the first opset; a later row of the same name takes over from its own */
    struct {
        int least, most;
    } inputs, outputs;  /* `outputs` may be left out for exactly one */
    uint32_t types;     /* that input 0 may have; 0 for any */
    uint32_t same_type; /* the inputs that must have input 0's type */
    unsigned flags;
    uint64_t traits;
    uint32_t exact_inputs; /* scales, sizes and bit patterns, which no conversion may narrow */
    struct table_lookup lookups[2];
    const char *sign; /* that stands for it between two numbers, or NULL */
    const void *data; /* for functions that serve several rows */

    /* Unless `gpu_types` is 0, `run` also works with a GPU's machine, for inputs and outputs of
     * those types: it leaves their elements to kernels, and reads only those of `host_inputs`. */
    uint32_t gpu_types, host_inputs;

    size_t params_size;
    bool (*parse)(struct op_parse *parse);
    bool (*infer)(struct op_infer *infer);

    /* It is not called where every output is allocated and empty. It must give the same bits for
     * the same inputs, whatever the number of threads. */
    bool (*run)(struct op_run *run);
    bool (*advance)(struct op_run *run, struct op_iteration *iteration); /* in place of `run` */

    /* Multiply-adds, given facts whose axes are all numbers. */
    double (*cost)(const struct op_infer *infer);

    /* A few characters for the graph's listing, as in "3x3/2". Only `in` and `params` are set. */
    void (*describe)(const struct op_infer *infer, struct text *text);

    /* How small tensors with symbolic elements, such as shapes, pass through. Constants need
     * neither. `moves`: the outputs' elements are copies of these inputs'; `run` shows where each
     * goes. `symbolic`: an output element from the matching, broadcast element of each input. */
    uint32_t moves;
    struct dim (*symbolic)(const struct op_infer *infer, const struct dim *x);

    /* Narrows OP_RANDOM to the nodes of which it holds, given facts that passed the rule. */
    bool (*draws)(struct op_infer *infer);
};

static inline bool op_is_random(const struct op_def *def, struct op_infer *infer)
{
    return (def->flags & OP_RANDOM) && (!def->draws || def->draws(infer));
}

/* Whether it has any of the traits. An unknown operator has none. */
static inline bool op_has(const struct op_def *def, uint64_t traits)
{
    return def && (def->traits & traits);
}

#define OP_PARAMS(type, parse_function) .params_size = sizeof(type), .parse = (parse_function)

/* A node, bound to its meaning. */
struct op {
    const struct op_def *def; /* NULL where there is none */
    const void *params;
    const struct node *node;
    const char *problem; /* why it cannot run: no implementation, or a bad attribute */
    enum error_kind problem_kind;
    uint64_t asked; /* see `struct op_parse` */
};

#endif
