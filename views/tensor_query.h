/* Looks: questions about tensors, which the screen asks as it draws and the debugger's thread
 * answers.
 *
 * A view asks for what it shows in every frame, and draws the answer once there is one. What a
 * frame no longer asks for is dropped, so nothing is computed or kept for what is out of sight. */
#ifndef VIEWS_TENSOR_QUERY_H
#define VIEWS_TENSOR_QUERY_H

#include "engine/debugger/debugger.h"
#include "engine/report/pictures/picture.h"

enum look_kind {
    LOOK_GLANCE,  /* an edge in one line, only if that costs little */
    LOOK_VALUE,   /* of an edge or an expression, whatever it costs */
    LOOK_SUMMARY, /* the rest are about `value`: this is its one line */
    LOOK_HISTOGRAM,
    LOOK_PICTURE,
    LOOK_NONFINITE, /* the next NaN or Inf */
};

struct question {
    enum look_kind kind;
    const struct edge *edge;
    const char *expression;
    const struct value *value;
    struct picture_request picture;
    int64_t number; /* of bins, or the offset to search after */
};

enum { SPARK_BINS = 12 };

struct look {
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
struct looks {
    VECTOR(struct look *) answers; /* the oldest first */
    struct look *open;             /* being answered, and until then the other thread's; or NULL */
    bool open_wanted;              /* by this frame */
    struct look *waiting;          /* this frame's first question that needs an answer, or NULL */
    uint64_t epoch;                /* counts commands */
    uint64_t revision;
};

void looks_begin_frame(struct looks *looks);

/* The answer, which holds to the end of the frame; it may be a former one while a new one is due.
 * NULL while there is none. */
const struct look *looks_ask(struct looks *looks, const struct question *question);

void looks_end_frame(struct looks *looks);

/* Takes `open` back. Unless `keep`, its answer is of no use. */
void looks_receive(struct looks *looks, bool keep);

/* Forgets all but `open`. */
void looks_clear(struct looks *looks);

/* On the debugger's thread. */
void look_answer(struct look *look, struct debugger *debugger);

/* The one line of a glance or a summary, as styled text of about `width` columns. In a column, the
 * histograms line up. */
void look_add_summary(struct text *out, const struct look *look, int width, bool in_column);

#endif
