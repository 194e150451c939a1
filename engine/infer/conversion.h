/* What becomes of each node and operand when a model's floats are held in another type.
 *
 * These are the only rules on that. The executor follows them to emulate a precision
 * (exec/precision.h), and an edit to write the converted model (edit/precision/convert.h), so the
 * two compute the same bits. A tensor's "own" type is the one that the model gives it. */
#ifndef ENGINE_INFER_CONVERSION_H
#define ENGINE_INFER_CONVERSION_H

#include "engine/infer/facts.h"

struct conversion {
    const struct facts *facts;
    enum dtype precision; /* DTYPE_UNKNOWN keeps every node */
    const bool *exact;    /* by node id: it only computes shapes or scales */
    const bool *excepted; /* by node id; may be NULL */

    /* The result must be a valid model: see `conversion_can_be_written`. Otherwise any operator
     * takes the precision, as inside a runtime that computes in it. */
    bool obeys_schemas;
};

enum treatment {
    TREAT_CONVERTED, /* it reads and makes floats in the precision */
    TREAT_CAST,      /* a Cast to a float type, which becomes one to the precision */
    TREAT_PASSED,    /* a Cast that changed nothing, and still hands on what it gets */
    TREAT_ANY_TYPE,  /* it reads only shapes */
    TREAT_KEPT,      /* it reads and makes floats in their own types */
    TREAT_LACKING,   /* the same, since its schema forbids the precision */
};

/* The form in which a node reads a float. */
enum reading {
    READ_AS_IT_IS,
    READ_OWN,
    READ_CONVERTED,
    READ_ROUNDED, /* converted, and then back in its own type */
};

/* Whether it is a 16-bit type to which the model's opset can cast. */
bool conversion_can_be_written(const struct model *model, enum dtype precision);

enum treatment conversion_treatment(const struct conversion *conversion, const struct node *node);

/* For a node that is no call, branch or loop. */
enum reading conversion_reading(const struct conversion *conversion, const struct node *node,
                                enum treatment treatment, int input);

/* Whether a converted node makes this output in the precision by itself, with no Cast after it. */
bool conversion_makes_converted(const struct conversion *conversion, const struct node *node,
                                int output);

/* Whether a loop converts this output of its body after each iteration. */
bool conversion_converts_result(const struct conversion *conversion, const struct graph *body,
                                int output);

/* The weight or Constant's output that the edge is, also where a call has passed it in; or NULL. */
const struct edge *conversion_stored_source(const struct facts *facts, const struct edge *edge);

/* Whether converting the edge keeps finite elements finite, and those that are not zero so. */
bool conversion_clamps(const struct conversion *conversion, const struct edge *edge);

/* A tensor of one of the types that are converted. */
static inline bool conversion_is_float(const struct facts *facts, const struct edge *edge)
{
    return edge && dtype_in(facts->of[edge->id].dtype, TYPES_FLOAT) &&
           facts->of[edge->id].kind == VALUE_TENSOR;
}

/* Whether it is stored, and large enough to matter to the size of the file. */
bool conversion_is_large_weight(const struct facts *facts, const struct edge *edge);

#endif
