/* Questions about tensors, which the screen asks as it draws and the debugger's thread answers. */
#ifndef ENGINE_DEBUGGER_TENSOR_QUERY_H
#define ENGINE_DEBUGGER_TENSOR_QUERY_H

#include "engine/debugger/debugger.h"
#include "engine/model/ranking.h"
#include "engine/report/pictures/picture.h"

enum tensor_query_kind {
    QUERY_GLANCE,  /* an edge in one line, only if that costs little */
    QUERY_VALUE,   /* of an edge or an expression, whatever it costs */
    QUERY_RANKING, /* of an edge's classes or tokens, likewise */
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
    struct ranking *ranking;
    struct picture picture;
    int64_t found; /* or -1 */
};

/* On the debugger's thread. */
void tensor_query_answer(struct tensor_query *query, struct debugger *debugger);

#endif
