/* The loaded graph. Nothing here changes after loading, so any thread may read it.
 *
 * Each call of a local function has a body of its own, with the call's attributes filled in. So
 * every node and edge that can run has one `id`, by which other modules keep their notes on it. */
#ifndef ENGINE_MODEL_MODEL_H
#define ENGINE_MODEL_MODEL_H

#include "engine/formats/protobuf/stored.h"
#include "engine/tensor/fact.h"

enum {
    MAX_NESTING = 64,     /* subgraphs and calls inside one another */
    MAX_NODES = 4000000,  /* with every call's body counted */
    MAX_PORTS = 32000000, /* those nodes' inputs, outputs and attributes */
};

enum edge_kind {
    EDGE_INPUT,
    EDGE_WEIGHT,
    EDGE_RESULT,    /* of a node */
    EDGE_UNDEFINED, /* a name that is read and that nothing defines */
};

/* A named value of a graph. */
struct edge {
    const char *name;
    enum edge_kind kind;
    int id;    /* in the model */
    int slot;  /* in `graph->edges` */
    int index; /* among the graph's inputs, or the producer's outputs */
    const struct graph *graph;
    const struct node *producer;
    const struct stored_tensor *weight;
    const struct fact *declared;  /* what the file claims, or NULL */
    const struct edge *redefines; /* an earlier edge of this graph with the same name */
    bool is_output;
    bool listed_as_input; /* a weight that is also an input, and so only a default */

    /* Nodes of the same graph that read it, themselves or inside their subgraphs. */
    int reader_count;
    const struct node **readers;
};

enum attribute_kind {
    ATTRIBUTE_OTHER,
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_INT,
    ATTRIBUTE_STRING,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_GRAPH,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_INTS,
    ATTRIBUTE_STRINGS,
    ATTRIBUTE_TYPE,
};

/* A single number or string is a list of one. */
struct attribute {
    const char *name;
    enum attribute_kind kind;
    int64_t count;
    union {
        const float *floats;
        const int64_t *ints;
        const struct string *strings; /* each with a NUL after it */
        const struct stored_tensor *tensor;
        const struct graph *graph;
        const struct fact *type;
    };
    const Onnx__AttributeProto *proto;
};

struct node {
    const char *name, *op;
    const char *domain; /* "" for ai.onnx */
    int opset;          /* of its domain; 0 where that is not imported */
    int id;             /* in the model */
    int index;          /* in the file, within its graph */
    int schedule_index; /* in `graph->schedule` */
    const struct graph *graph;

    int input_count,
        output_count; /* an omitted one is NULL; none is omitted at the end of inputs */
    const struct edge **inputs, **outputs;
    int need_count; /* the inputs, and all that its subgraphs read from outside, each once */
    const struct edge **needs;

    int attribute_count;
    const struct attribute *attributes;
    int subgraph_count; /* its graph attributes in order, or the body of the function it calls */
    const struct graph **subgraphs;
    bool is_call;
    const char *problem; /* why a call has no body */

    const char *scope;  /* the module's dotted path, as in layer1.0.conv1; "" at the top */
    const char *source; /* the exporter's line, as in resnet.py:102, or NULL */
    const char *code;   /* the text of that line, or NULL */
    const Onnx__NodeProto *proto;
};

/* Some of the nodes, in the order of the run. */
struct node_list {
    const struct node **items;
    size_t count;
};

struct graph {
    const char *name;
    int id;
    int depth;                 /* 0 for the model's own */
    const struct node *owner;  /* NULL for the model's own */
    const char *attribute;     /* that holds it; NULL for a function's body */
    const struct graph *outer; /* whose names it sees */
    const void *proto;         /* its GraphProto, or the FunctionProto of a function's body */

    int node_count;
    const struct node *nodes;     /* in the file's order */
    const struct node **schedule; /* the same, unless a node must wait for a later one */

    int input_count, output_count, edge_count;
    const struct edge **inputs;  /* of the model's own graph: without those that have a weight */
    const struct edge **outputs; /* may belong to an outer graph */
    const struct edge **edges;
    struct table by_name; /* the last edge of each name */
};

struct opset {
    const char *domain; /* "" for ai.onnx */
    int version;
};

struct model {
    atomic_int references;
    const char *path;
    const Onnx__ModelProto *proto; /* without large payloads */
    const struct graph *graph;
    int opset_count;
    const struct opset *opsets;

    VECTOR(const struct node *) nodes; /* by id: a node, then those inside it, then the next */
    VECTOR(const struct edge *) edges;
    VECTOR(struct graph *) graphs;

    struct storage storage;
    struct arena arena;
};

/* Reads the graph and no weights. Whatever parses opens, however broken; NULL otherwise. */
struct model *model_open(const char *path, struct error *error);

/* The same for bytes in memory; `name` stands for the path. */
struct model *model_open_bytes(const char *name, const void *bytes, size_t length,
                               struct error *error);

/* A model that was made from another keeps that alive. Closing gives up one reference. */
struct model *model_retain(const struct model *model);
void model_close(struct model *model);

/* Elements of all initializers, at any depth. */
int64_t model_parameters(const struct model *model);

/* The edge that `name` means inside `graph`, outer graphs included; or NULL. */
const struct edge *graph_find(const struct graph *graph, const char *name);

/* For an EDGE_UNDEFINED: the error. To suggest the nearest name takes a look at all the others. */
void graph_explain_undefined(const struct edge *edge, bool suggest, struct error *error);

/* By name and domain, also between two models. */
bool node_same_operator(const struct node *a, const struct node *b);

const struct attribute *node_attribute(const struct node *node, const char *name);

/* `node` or the node around it that lies in `graph` itself; NULL where it is not inside `graph`. */
const struct node *node_within(const struct node *node, const struct graph *graph);

/* #12, #3/body/#1 or #3/#1. */
void node_add_id(struct text *text, const struct node *node);
struct label label_node_id(const struct node *node);

/* #2 Concat "/neck/Concat" */
struct label label_node(const struct node *node);

/* "ai.onnx" for "". */
const char *domain_name(const char *domain);

#endif
