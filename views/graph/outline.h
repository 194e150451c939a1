/* The graph as a tree of things to list: scopes, nodes and subgraphs, which fold; and the rows that
 * show. */
#ifndef VIEWS_GRAPH_OUTLINE_H
#define VIEWS_GRAPH_OUTLINE_H

#include "engine/infer/facts.h"
#include "views/graph/lanes.h"

enum { NO_ITEM = -1 };

enum item_kind {
    ITEM_INPUT,
    ITEM_NODE,
    ITEM_SCOPE,
    ITEM_PATTERN, /* nodes that spell out a known layer */
    ITEM_BLOCK,   /* a run of blocks that are alike, or one of them */
    ITEM_GRAPH,
    ITEM_OUTPUT,
};

/* Items stand in the order of the listing, each before those inside it. */
struct item {
    enum item_kind kind;
    const struct node *node; /* of one that has a title: its last, or NULL */
    const struct edge *edge; /* of an input or an output */
    const char *title;       /* of all but a node, an input and an output */
    int parent, end;         /* `end` follows the last item inside */
    int depth;
    bool folded;
    bool peeked; /* it is open only to show what was revealed */
    bool tucked; /* a constant or shape arithmetic */
    bool marked; /* it shows even if tucked; the owner's to set */
    int nodes;   /* these two count all inside it */
    double parameters;
    int row; /* its own, or that of what it is folded into; NO_ITEM where it is tucked away */
};

/* Zero-initialised is empty. */
struct outline {
    VECTOR(struct item) items;
    int *of_node,
        *of_edge;       /* by id: the node's item, and the item that makes the edge or NO_ITEM */
    struct links links; /* between items */
    int tucked_count;
    bool shows_tucked;
    int revealed[2];
    struct arena arena;

    bool stale; /* what follows must be laid out again */
    int most_lanes;
    int row_count, lanes_width;
    int *rows; /* items */
    struct lane_row *lanes;
};

/* It starts with as many levels open as make a short listing. */
bool outline_build(struct outline *outline, const struct facts *facts);
void outline_free(struct outline *outline);

static inline bool outline_can_fold(const struct outline *outline, int item)
{
    return outline->items.items[item].end > item + 1;
}

void outline_fold(struct outline *outline, int item, bool folded);
void outline_fold_all(struct outline *outline, bool folded);

/* Shows two items (or NO_ITEM), and closes again what was opened for the two before them. */
void outline_reveal(struct outline *outline, int first, int second);

/* Makes the rows and their lanes, if they are stale. */
void outline_lay_out(struct outline *outline, int most_lanes);

#endif
