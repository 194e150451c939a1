/* The screen's tensor queries, and their answers.
 *
 * A view asks for what it shows in every frame, and draws the answer once there is one. What a
 * frame no longer asks for is dropped, so nothing is computed or kept for what is out of sight. */
#ifndef VIEWS_SHARED_TENSOR_QUERIES_H
#define VIEWS_SHARED_TENSOR_QUERIES_H

#include "engine/debugger/tensor_query.h"

/* Zero-initialised is empty. */
struct tensor_queries {
    VECTOR(struct tensor_query *) answers; /* the oldest first */
    struct tensor_query *open;    /* being answered, and until then the other thread's; or NULL */
    bool open_wanted;             /* by this frame */
    struct tensor_query *waiting; /* this frame's first question that needs an answer, or NULL */
    uint64_t epoch;               /* counts commands */
    uint64_t revision;
};

void tensor_queries_begin_frame(struct tensor_queries *queries);

/* The answer, which holds to the end of the frame; it may be a former one while a new one is due.
 * NULL while there is none. */
const struct tensor_query *tensor_queries_ask(struct tensor_queries *queries,
                                              const struct question *question);

void tensor_queries_end_frame(struct tensor_queries *queries);

/* Takes `open` back. Unless `keep`, its answer is of no use. */
void tensor_queries_receive(struct tensor_queries *queries, bool keep);

/* Forgets all but `open`. */
void tensor_queries_clear(struct tensor_queries *queries);

/* The one line of a glance or a summary, as styled text of about `width` columns. In a column, the
 * histograms line up. */
void tensor_query_add_summary(struct text *out, const struct tensor_query *query, int width,
                              bool in_column);

#endif
