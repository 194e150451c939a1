/* What differs between two models' files: nodes, attributes and weights. */
#ifndef ENGINE_ANALYSIS_PAIRING_CHANGES_H
#define ENGINE_ANALYSIS_PAIRING_CHANGES_H

#include "engine/analysis/pairing/pairing.h"

enum difference_kind {
    DIFFERENCE_ATTRIBUTE,
    DIFFERENCE_WEIGHT,
    DIFFERENCE_OPERATOR,
    DIFFERENCE_REMOVED, /* a node that only we have */
    DIFFERENCE_ADDED,
};

struct difference {
    enum difference_kind kind;
    const struct node *node, *other_node; /* either may be NULL */
    const char *name;                     /* of the attribute or the weight */
    const char *message;
};

struct changes {
    struct arena *arena; /* for the messages */
    VECTOR(struct difference) list;
};

bool changes_same_attributes(const struct node *a, const struct node *b);

/* Adds all but the weights. Constants and shape arithmetic are no nodes here. */
bool changes_add_nodes(struct changes *changes, const struct pairing *pairing,
                       const struct facts *ours, const struct facts *other, struct error *error);

/* Adds a constant input of two paired nodes, unless it is the same or only of another type. */
bool changes_add_weight(struct changes *changes, const struct node *node,
                        const struct node *other_node, const struct edge *edge,
                        const struct value *ours, const struct value *other, struct error *error);

#endif
