/* Changing a model: a model goes in, and a new one comes out.
 *
 * An edit speaks of the old model's nodes and edges, which do not change while it is made, and
 * writes into a copy of its message. A change inside a function holds for all of its calls.
 *
 * Nothing here needs checking: what yields a pointer gives NULL on failure and takes NULL in turn,
 * and `edit_finish` reports the first failure. Names are kept, not copied, so they must be
 * literals, the old model's or in `arena`. */
#ifndef ENGINE_EDIT_EDIT_H
#define ENGINE_EDIT_EDIT_H

#include "engine/infer/facts.h"
#include "engine/model/write/revision.h"

/* Which nodes, weights and functions go when nothing needs them. */
enum dropping {
    DROP_NEWLY_DEAD, /* those that the old model needed */
    DROP_DEAD,       /* all */
    DROP_DEAD_INPUTS /* all, and such inputs of the model too */
};

struct addition {
    size_t place, order; /* node i stands at place 3 * i + 1, between what is added around it */
    Onnx__NodeProto *node;
};

/* The new message of a graph or a function. Its lists change only when the edit is finished. */
struct body {
    Onnx__GraphProto *graph; /* one of these two is NULL */
    Onnx__FunctionProto *function;
    size_t *node_count, *declaration_count;
    Onnx__NodeProto ***nodes;
    Onnx__ValueInfoProto ***declarations; /* its value_info */

    int uses;      /* graphs of the model that it stands for: one for each call around it */
    bool *removed; /* by node index */
    VECTOR(struct addition) additions;
    VECTOR(Onnx__TensorProto *) new_weights;
};

struct edit {
    const struct model *model; /* the old one */
    const struct facts *facts; /* of it */

    /* These two may be changed. */
    enum dropping dropping;
    bool sorts; /* nodes are put in an order in which they can run */

    struct revision revision;
    Onnx__ModelProto *proto; /* the new message, in which any field may be changed too */
    struct arena *arena;     /* lives as long as the new model */
    struct error *error;

    struct arena scratch; /* lives until the edit ends */
    struct body **bodies; /* by graph id */
    struct table names;   /* that are taken; empty until a new one is asked for */
};

/* Facts that rest on the model's declarations alone, as an edit needs them; or NULL. */
struct facts *edit_infer(const struct model *model, struct error *error);

/* It borrows `facts`, and must stay where it is. */
bool edit_begin(struct edit *edit, const struct facts *facts, struct error *error);

/* Ends the edit. In the new model, what is dead is gone, and declared types and shapes follow what
 * the edit changed. It is not checked: see analysis/edits/apply.h. NULL with the reason. */
struct model *edit_finish(struct edit *edit);

/* The same, but it drops and sorts nothing, and leaves the declarations alone. */
struct model *edit_finish_as_is(struct edit *edit);
void edit_abandon(struct edit *edit);

static inline bool edit_failed(const struct edit *edit)
{
    return revision_failed(&edit->revision) || edit->scratch.failed;
}

/* Makes the edit fail with this reason, unless it has failed already. Yields false. */
bool edit_refuse(struct edit *edit, const char *format, ...) PRINTF_LIKE(2, 3);

static inline struct body *edit_body(const struct edit *edit, const struct graph *graph)
{
    return edit->bodies[graph->id];
}

/* The node's message in the new model. */
Onnx__NodeProto *edit_node(const struct edit *edit, const struct node *node);

/* The text, with a number after it if any tensor or node of the model has that name. */
const char *edit_new_name(struct edit *edit, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds to a list of a message, as in EDIT_APPEND(edit, graph, output, info). It copies the list. */
#define EDIT_APPEND(edit, message, field, item) \
    edit_append(edit, &(message)->n_##field, &(message)->field, item)
void edit_append(struct edit *edit, size_t *count, void *list, const void *item);

/* ---- Nodes (nodes.c) ---- */

/* Where a new node goes. Those at one spot stand in the order in which they were added. */
struct spot {
    const struct graph *graph;
    size_t place;
};

struct spot spot_before(const struct node *node);
struct spot spot_end(const struct graph *graph);
struct spot spot_once_made(const struct edge *edge); /* after its producer, or else at the start */

/* A list of names, for `edit_add_node`. */
#define NAMES(...) \
    (const char *const[]){ __VA_ARGS__ }, COUNT_OF(((const char *const[]){ __VA_ARGS__ }))

/* A node of ai.onnx with one output, after which it is named. */
Onnx__NodeProto *edit_add_node(struct edit *edit, struct spot spot, const char *op,
                               const char *output, const char *const *inputs, size_t input_count);

/* The same for a message that is ready, such as that of a node in a subgraph that goes. */
void edit_place_node(struct edit *edit, struct spot spot, Onnx__NodeProto *node);

/* What reads its outputs is the caller's to rewire. */
void edit_remove_node(struct edit *edit, const struct node *node);

/* Inputs before `index` that the node lacks are left out. */
void edit_set_input(struct edit *edit, const struct node *node, int index, const char *name);

/* Has every node that reads the edge, at any depth, read `name`. Its graph's outputs stay. */
void edit_redirect(struct edit *edit, const struct edge *edge, const char *name);

/* Gives the edge another name wherever it is defined, declared or read. */
void edit_rename(struct edit *edit, const struct edge *edge, const char *name);

/* A blank attribute of that type, in place of any of that name. */
Onnx__AttributeProto *edit_set_attribute(struct edit *edit, Onnx__NodeProto *node, const char *name,
                                         Onnx__AttributeProto__AttributeType type);
void edit_set_int(struct edit *edit, Onnx__NodeProto *node, const char *name, int64_t number);
void edit_remove_attribute(Onnx__NodeProto *node, const char *name);

/* ---- Constants (constants.c) ---- */

enum { FIRST_IR_WITH_HIDDEN_WEIGHTS = 4 }; /* before it, every weight had to be an input too */

/* A weight of the graph, or in a function a Constant node. It copies the value, and gives `name`.
 */
const char *edit_add_constant(struct edit *edit, const struct graph *graph, const char *name,
                              const struct value *value);

/* A named tensor that is in `arena`, as a weight of a graph that is no function. */
void edit_add_weight(struct edit *edit, const struct graph *graph, Onnx__TensorProto *tensor,
                     const struct fact *fact);

/* A constant of int64 numbers, under a new name that starts with `stem`. */
const char *edit_add_ints(struct edit *edit, const struct graph *graph, const char *stem,
                          const struct shape *shape, const int64_t *numbers);

/* Leaves its name undefined. */
void edit_remove_weight(struct edit *edit, const struct edge *edge);

/* A weight, or the output of a node that is one in all but name. */
bool edge_is_constant(const struct facts *facts, const struct edge *edge);

/* A weight that a caller may give another value. */
bool edge_is_default(const struct model *model, const struct edge *edge);

/* The value of a constant edge, which lives until the edit ends. NULL for any other edge. */
const struct value *edit_constant_value(struct edit *edit, const struct edge *edge);

/* Gives such an edge another value, for all its readers. */
void edit_replace_constant(struct edit *edit, const struct edge *edge, const struct value *value);

/* Has this one input read `value`. Other readers of a constant that it read keep theirs. */
void edit_set_constant_input(struct edit *edit, const struct node *node, int index,
                             const struct value *value);

#endif
