/* A decoder's cache is two tensors a layer, which would crowd out the inputs and outputs that
 * matter. The text of a reply shows them as one row, and its JSON has them all. */
#ifndef SRC_COMMANDS_CACHE_ROWS_H
#define SRC_COMMANDS_CACHE_ROWS_H

#include "engine/model/model.h"
#include "engine/report/reply.h"

/* Whether the edge is one of many that hold a decoder's cache, among these. */
bool is_folded_cache(const struct edge *edge, const struct edge *const *edges, int count);

/* In the text of a list of tensors, shows those of a cache as one row for each type. */
void reply_fold_cache(struct reply *list);

/* The same for feeds, whose rows have "input" and "expression". */
void reply_fold_cache_feeds(struct reply *list);

#endif
