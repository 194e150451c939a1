/* Queries: questions about tensors, which the screen asks as it draws and the debugger's thread
 * answers.
 *
 * A view asks for what it shows in every frame, and draws the answer once there is one. What a
 * frame no longer asks for is dropped, so nothing is computed or kept for what is out of sight. */
#ifndef ENGINE_DEBUGGER_TENSOR_QUERY_H
#define ENGINE_DEBUGGER_TENSOR_QUERY_H

#include "engine/debugger/debugger.h"
#include "engine/report/pictures/picture.h"

enum tensor_query_kind {
    QUERY_GLANCE,  /* an edge in one line, only if that costs little */
    QUERY_VALUE,   /* of an edge or an expression, whatever it costs */
    QUERY_SUMMARY, /* the rest are about `value`: this is its one line */
    QUERY_HISTOGRAM,
    QUERY_PICTURE,
    QUERY_NONFINITE, /* the next NaN or Inf */
};

struct question {
    enum tensor_query_kind kind;
    const struct edge *edge;
    const char *expression;
    const struct value *value;
    struct picture_request picture;
    int64_t number; /* of bins, or the offset to search after */
};

enum { SPARK_BINS = 12 };

struct tensor_query {
    struct question question;
    uint64_t epoch, revision; /* when it was asked */
    bool answered, wanted;

    char *failure; /* why there is no answer, or NULL */
    bool withheld; /* the tensor would have to be computed or read */
    struct value *value;
    struct label elements; /* those of a small tensor, or the type of what has no statistics */
    struct statistics statistics;
    int64_t spark[SPARK_BINS];
    struct histogram *histogram;
    struct picture picture;
    int64_t found; /* or -1 */
};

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

/* On the debugger's thread. */
void tensor_query_answer(struct tensor_query *query, struct debugger *debugger);

/* The one line of a glance or a summary, as styled text of about `width` columns. In a column, the
 * histograms line up. */
void tensor_query_add_summary(struct text *out, const struct tensor_query *query, int width,
                              bool in_column);

#endif
