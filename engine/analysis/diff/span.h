/* The nodes that lie between one compared tensor and those that were compared before it. */
#ifndef ENGINE_ANALYSIS_DIFF_SPAN_H
#define ENGINE_ANALYSIS_DIFF_SPAN_H

#include "engine/analysis/diff/verdict.h"

/* The edge's node, and all that lead to it through edges that are not `known`, which
 * is by edge id. Constants are left out, and without `with_folded` so are the nodes that compute
 * only from constants and shapes. The list lives in `arena`; false means no memory. */
bool span_find(struct node_list *span, const struct facts *facts, const struct edge *edge,
               const bool *known, bool with_folded, struct arena *arena);

/* By edge id: whether it has a row. In `arena`; NULL means no memory. */
bool *span_compared(const struct diff *diff, const struct model *model, struct arena *arena);

#endif
