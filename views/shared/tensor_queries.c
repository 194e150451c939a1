/* The screen's side of queries: remembering the answers, and choosing the next question. */
#include "views/shared/tensor_queries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/model/weights.h"
#include "engine/report/style.h"
#include "engine/report/value_text.h"

enum { MOST_GLANCES = 512 };

static void tensor_query_free(struct tensor_query *query)
{
    if (!query)
        return;
    free((char *)query->question.expression);
    value_release(query->question.value);
    value_release(query->value);
    free(query->failure);
    free(query->histogram);
    free(query->ranking);
    free(query->picture.pixels);
    free(query);
}

static struct tensor_query *tensor_query_new(const struct tensor_queries *queries,
                                             const struct question *question)
{
    struct tensor_query *query = malloc(sizeof *query);
    if (!query)
        return NULL;
    *query = (struct tensor_query){ .question = *question,
                                    .epoch = queries->epoch,
                                    .revision = queries->revision };
    value_retain(question->value);
    if (question->expression && !(query->question.expression = strdup(question->expression))) {
        tensor_query_free(query);
        return NULL;
    }
    return query;
}

/* Any place in the planes that a picture shows has the same picture. */
static bool shows(const struct tensor_query *query, const struct picture_request *wanted,
                  bool answered)
{
    const struct picture_request *asked = &query->question.picture;
    const struct shape *shape = &query->question.value->shape;
    if (asked->kind != wanted->kind || asked->width != wanted->width ||
        asked->height != wanted->height || asked->zoom != wanted->zoom ||
        asked->slicing.down != wanted->slicing.down ||
        asked->slicing.across != wanted->slicing.across)
        return false;
    int64_t plane = slicing_plane(&wanted->slicing, shape);
    if (answered && query->picture.pixels)
        return plane >= query->picture.first_plane &&
               plane < query->picture.first_plane + query->picture.planes;
    return plane == slicing_plane(&asked->slicing, shape);
}

static bool is_about(const struct tensor_query *query, const struct question *wanted, bool answered)
{
    const struct question *asked = &query->question;
    return asked->kind == wanted->kind && asked->edge == wanted->edge &&
           asked->value == wanted->value && asked->number == wanted->number &&
           strcmp(asked->expression ? asked->expression : "",
                  wanted->expression ? wanted->expression : "") == 0 &&
           (asked->kind != QUERY_PICTURE || shows(query, &wanted->picture, answered));
}

static bool is_fresh(const struct tensor_queries *queries, const struct tensor_query *query)
{
    const struct edge *edge = query->question.edge;
    return query->question.value || query->epoch == queries->epoch ||
           (edge && edge_weight(edge) && !query->failure && query->revision == queries->revision);
}

void tensor_queries_begin_frame(struct tensor_queries *queries)
{
    for (size_t i = 0; i < queries->answers.count; i++)
        queries->answers.items[i]->wanted = false;
    tensor_query_free(queries->waiting);
    queries->waiting = NULL;
    queries->open_wanted = false;
}

const struct tensor_query *tensor_queries_ask(struct tensor_queries *queries,
                                              const struct question *question)
{
    struct tensor_query *found = NULL;
    for (size_t i = queries->answers.count; i-- > 0 && !found;)
        if (is_about(queries->answers.items[i], question, true))
            found = queries->answers.items[i];
    if (found)
        found->wanted = true;
    if (found && is_fresh(queries, found))
        return found;
    if (queries->open && is_about(queries->open, question, false))
        queries->open_wanted = true;
    else if (!queries->waiting)
        queries->waiting = tensor_query_new(queries, question);
    return found;
}

/* Glances are small and hold no tensor, so recent ones stay for when they come back into sight. */
void tensor_queries_end_frame(struct tensor_queries *queries)
{
    size_t kept = 0, count = queries->answers.count;
    for (size_t i = 0; i < count; i++) {
        struct tensor_query *query = queries->answers.items[i];
        if (query->wanted || (query->question.kind == QUERY_GLANCE && is_fresh(queries, query) &&
                              count - i <= MOST_GLANCES))
            queries->answers.items[kept++] = query;
        else
            tensor_query_free(query);
    }
    queries->answers.count = kept;
}

void tensor_queries_receive(struct tensor_queries *queries, bool keep)
{
    if (!keep || !VECTOR_PUSH(&queries->answers, queries->open))
        tensor_query_free(queries->open);
    queries->open = NULL;
}

void tensor_queries_clear(struct tensor_queries *queries)
{
    for (size_t i = 0; i < queries->answers.count; i++)
        tensor_query_free(queries->answers.items[i]);
    free(queries->answers.items);
    tensor_query_free(queries->waiting);
    *queries = (struct tensor_queries){ .open = queries->open, .epoch = queries->epoch };
}

/* Adds a named figure; false where there is no room for it. */
static bool add_figure(struct text *out, size_t start, int width, const char *name,
                       const char *figure)
{
    if (style_width(text_string(out) + start, out->length - start) +
            (int)(strlen(name) + strlen(figure)) + 3 >
        width)
        return false;
    style_add(out, STYLE_DIM);
    text_printf(out, "  %s ", name);
    style_add(out, STYLE_PLAIN);
    text_add(out, figure);
    return true;
}

void tensor_query_add_summary(struct text *out, const struct tensor_query *query, int width,
                              bool in_column)
{
    enum { NUMBER_WIDTH = 8, ROOMY = 44 };
    const struct statistics *statistics = &query->statistics;
    size_t start = out->length;
    if (query->failure || query->withheld) {
        style_add(out, query->failure ? STYLE_ERROR : STYLE_DIM);
        const char *reason = query->failure ? query->failure : "not in memory";
        text_add_visible(out, reason, strcspn(reason, "\n"));
        return;
    }
    style_add(out, STYLE_ERROR);
    if (statistics->nan)
        text_printf(out, "%" PRId64 " NaN  ", statistics->nan);
    if (statistics->inf)
        text_printf(out, "%" PRId64 " Inf  ", statistics->inf);
    style_add(out, STYLE_PLAIN);
    text_add(out, query->elements.text);
    if (*query->elements.text || !statistics->finite)
        return;
    text_printf(out, "%*s ", in_column ? NUMBER_WIDTH - (width < ROOMY) : 0,
                label_real(statistics->min, 3).text);
    style_add(out, STYLE_TIME);
    style_add_sparkline(out, query->spark, SPARK_BINS);
    style_add(out, STYLE_PLAIN);
    text_printf(out, " %-*s", in_column && width >= ROOMY ? NUMBER_WIDTH : 0,
                label_real(statistics->max, 3).text);
    if (add_figure(out, start, width, "mean", label_real(statistics->mean, 3).text) &&
        add_figure(out, start, width, "std", label_real(statistics->std, 3).text) &&
        statistics->zeros)
        add_figure(out, start, width, "zeros",
                   label_printf("%.3g%%", 100 * (double)statistics->zeros /
                                              (double)(statistics->finite + statistics->nan +
                                                       statistics->inf))
                       .text);
}
