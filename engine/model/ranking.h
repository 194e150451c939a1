/* An output read as an answer: a classifier's likeliest classes, or a decoder's next tokens. */
#ifndef ENGINE_MODEL_RANKING_H
#define ENGINE_MODEL_RANKING_H

#include "engine/model/glossary.h"

enum { MOST_RANKED = 32 };

struct ranked {
    int64_t index;
    double value, share;
    struct label name; /* for people, with a token in quotes; "" where there is none */
};

struct ranking {
    enum meaning meaning; /* MEANING_NONE where the tensor is no such answer */
    int count;
    struct ranked rows[MOST_RANKED]; /* the likeliest first */
    int64_t offset;                  /* of the scores that were ranked, in the tensor */
    struct label title;              /* as in: top classes of logits[0], by softmax */
};

/* Whether `ranking_make` could find an answer in a tensor of this type on this edge. */
bool ranking_may_suit(const struct edge *edge, const struct value *tensor);

/* Whether its name and shape alone suggest one, which makes it worth fetching from a GPU. */
bool ranking_is_likely(struct glossary *glossary, const struct model *model,
                       const struct edge *edge, const struct value *tensor);

/* Ranks the first sample's classes, or the tokens at its last position. `tensor` is the value of
 * `edge`, on the host. It fails only for lack of memory. */
bool ranking_make(struct ranking *ranking, struct glossary *glossary, const struct model *model,
                  const struct edge *edge, const struct value *tensor, struct error *error);

/* The last axis that is longer than 1, along which classes or tokens would lie; or -1. */
int ranking_axis(const struct shape *shape);

/* A name from the glossary as people should see it. */
struct label label_meaning(enum meaning meaning, const char *name);

#endif
