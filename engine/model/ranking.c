#include "engine/model/ranking.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

int ranking_axis(const struct shape *shape)
{
    int axis = shape->rank - 1;
    while (axis >= 0 && shape->dims[axis] == 1)
        axis--;
    return axis;
}

struct label label_meaning(enum meaning meaning, const char *name)
{
    struct text shown = { 0 };
    for (size_t length; *name; name += length + (name[length] == '\n')) {
        length = strcspn(name, "\n");
        text_add_visible(&shown, name, length);
        text_add(&shown, name[length] ? "\\n" : "");
    }
    struct label label = label_printf(meaning == MEANING_TOKENS && shown.length ? "\"%s\"" : "%s",
                                      text_string(&shown));
    text_free(&shown);
    return label;
}

bool ranking_may_suit(const struct edge *edge, const struct value *tensor)
{
    if (!edge->is_output || edge->graph->owner || !value_is_real(tensor) || !tensor->count ||
        !dtype_is_float(tensor->dtype))
        return false;
    int axis = ranking_axis(&tensor->shape);
    return axis == 0 || axis == 1 || (axis == 2 && tensor->shape.rank == 3);
}

/* What a row of scores comes to. */
struct scores {
    double least, most, sum;
    bool usable; /* it holds no NaN, and no Inf other than a mask's */
};

static struct scores survey(const struct value *tensor, int64_t offset, int64_t length)
{
    struct scores scores = { INFINITY, -INFINITY, 0, true };
    for (int64_t i = 0; i < length; i++) {
        double x = tensor_f64(tensor, offset + i);
        scores.least = fmin(scores.least, x);
        scores.most = fmax(scores.most, x);
        scores.sum += x;
        scores.usable &= !isnan(x);
    }
    scores.usable &= isfinite(scores.most) != 0;
    return scores;
}

static bool is_named(const struct edge *edge, const char *word)
{
    return strcasestr(edge->name, word) != NULL;
}

static bool is_distribution(const struct scores *scores)
{
    return scores->least >= 0 && fabs(scores->sum - 1) < 0.01;
}

/* Without labels, an embedding must not be taken for classes. */
static bool looks_like_classes(const struct edge *edge, const struct scores *scores, int64_t length)
{
    enum { IMAGENET_CLASSES = 1000 };
    if (is_named(edge, "start") || is_named(edge, "end_")) /* positions of an answer in a text */
        return false;
    return is_named(edge, "logit") || is_distribution(scores) || length == IMAGENET_CLASSES ||
           length == IMAGENET_CLASSES + 1;
}

bool ranking_is_likely(struct glossary *glossary, const struct model *model,
                       const struct edge *edge, const struct value *tensor)
{
    int axis = ranking_axis(&tensor->shape);
    int64_t length = tensor->shape.dims[axis];
    enum meaning named;
    return !glossary_explain_axis(glossary, model, length, &named, &(struct error){ 0 }) || named ||
           (axis < 2 &&
            (is_named(edge, "prob") || looks_like_classes(edge, &(struct scores){ 0 }, length)));
}

static void choose_rows(struct ranking *ranking, const struct value *tensor, int64_t length)
{
    for (int64_t i = 0; i < length; i++) {
        double x = tensor_f64(tensor, ranking->offset + i);
        int place = ranking->count;
        while (place > 0 && x > ranking->rows[place - 1].value)
            place--;
        if (place == MOST_RANKED)
            continue;
        ranking->count += ranking->count < MOST_RANKED;
        memmove(&ranking->rows[place + 1], &ranking->rows[place],
                (size_t)(ranking->count - 1 - place) * sizeof *ranking->rows);
        ranking->rows[place] = (struct ranked){ .index = i, .value = x, .share = x };
    }
}

static void share_by_softmax(struct ranking *ranking, const struct value *tensor, int64_t length)
{
    double most = ranking->rows[0].value, sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += exp(tensor_f64(tensor, ranking->offset + i) - most);
    for (int i = 0; i < ranking->count; i++)
        ranking->rows[i].share = exp(ranking->rows[i].value - most) / sum;
}

bool ranking_make(struct ranking *ranking, struct glossary *glossary, const struct model *model,
                  const struct edge *edge, const struct value *tensor, struct error *error)
{
    *ranking = (struct ranking){ MEANING_NONE };
    if (!ranking_may_suit(edge, tensor))
        return true;
    int axis = ranking_axis(&tensor->shape);
    int64_t length = tensor->shape.dims[axis], position = axis == 2 ? tensor->shape.dims[1] - 1 : 0;
    enum meaning named;
    if (!glossary_explain_axis(glossary, model, length, &named, error))
        return false;
    ranking->offset = position * length;
    struct scores scores = survey(tensor, ranking->offset, length);
    /* Where each position has its own classes, as in a detector, no one row is the answer. */
    if (!scores.usable || (position && named != MEANING_TOKENS) ||
        (!named && (axis == 2 || !looks_like_classes(edge, &scores, length))))
        return true;

    choose_rows(ranking, tensor, length);
    bool are_shares = is_distribution(&scores) ||
                      (scores.least >= 0 && scores.most <= 1 && !is_named(edge, "logit"));
    if (!are_shares)
        share_by_softmax(ranking, tensor, length);
    struct text name = { 0 };
    for (int i = 0; i < ranking->count; i++) {
        text_truncate(&name, 0);
        glossary_add_name(glossary, named, ranking->rows[i].index, &name);
        ranking->rows[i].name = label_meaning(named, text_string(&name));
    }
    text_free(&name);
    ranking->meaning = named ? named : MEANING_CLASSES;
    ranking->title = label_printf("top %s of %.60s%s%s",
                                  named == MEANING_TOKENS ? "tokens" : "classes", edge->name,
                                  axis == 2   ? label_printf("[0, %" PRId64 "]", position).text
                                  : axis == 1 ? "[0]"
                                              : "",
                                  are_shares ? "" : ", by softmax");
    return true;
}
