/* Decision trees in one checked form, whichever operator's attributes they came from. */
#ifndef ENGINE_OPS_ML_FOREST_H
#define ENGINE_OPS_ML_FOREST_H

#include "engine/ops/ml/ml.h"

/* How a feature compares with a threshold, numbered as (x <= threshold) + 2 * (x >= threshold).
 * Every kind of test is a set of these, so that a walk needs no branches. */
enum split_outcome { OUTCOME_MISSING, OUTCOME_BELOW, OUTCOME_ABOVE, OUTCOME_EQUAL };

/* A leaf leads to itself both ways. */
struct tree_node {
    double threshold;
    int32_t feature;
    int32_t next[2]; /* where the test fails, and where it holds */
    uint8_t holds;   /* a bit for each outcome */
    bool is_leaf;
    bool continues; /* a further member of the set that the node before it tests */
};

struct vote {
    double weight;
    int64_t target;
};

/* Numbered as in TreeEnsemble. */
enum aggregate { AGGREGATE_AVERAGE, AGGREGATE_SUM, AGGREGATE_MIN, AGGREGATE_MAX };

struct forest {
    int64_t tree_count, node_count;
    int32_t *roots;
    struct tree_node *nodes; /* no path returns to a node, though two may share one */
    int32_t *first_vote;     /* by node, and one more: its votes end where the next node's start */
    struct vote *votes;

    int64_t targets;            /* or classes */
    const struct value *labels; /* of a classifier; otherwise NULL */
    const struct value *bases;  /* float64, added to the first targets; or NULL */
    enum aggregate aggregate;
    enum transform transform;
    bool one_score; /* of two classes, only one gets votes, and its score speaks for the second */
    bool is_share;  /* no weight is negative, so that score is a probability */

    int64_t branches, leaves, depth;
    int64_t features;      /* that a row must have */
    int64_t used_features; /* that some node tests */
};

/* Read the trees, once `targets` is set. The first is for TreeEnsembleClassifier and
 * TreeEnsembleRegressor, whose votes' attributes start with `prefix`. */
bool forest_parse_by_ids(struct op_parse *parse, struct forest *forest, const char *prefix);
bool forest_parse_by_positions(struct op_parse *parse, struct forest *forest);

/* A list of floats, or the tensor that may stand for it, as float64. NULL where there is none. */
const struct value *forest_attr_reals(struct op_parse *parse, const char *name);

/* NULL unless the node is a tree ensemble with valid attributes. */
const struct forest *forest_of(const struct op *op);

/* Whether an attribute of a tree ensemble is one of the long lists that `forest` stands for. */
bool forest_covers(const struct attribute *attribute);

/* 100 trees, 5210 nodes, depth 9, 4 of 6 features, 3 classes */
struct label label_forest(const struct forest *forest);

#endif
