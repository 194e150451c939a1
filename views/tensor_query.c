/* The screen's side of looks: remembering the answers, and choosing the next question. */
#include "views/tensor_query.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/report/style.h"
#include "engine/report/value_text.h"

enum { MOST_GLANCES = 512 };

static void look_free(struct look *look)
{
    if (!look)
        return;
    free((char *)look->question.expression);
    value_release(look->question.value);
    value_release(look->value);
    free(look->failure);
    free(look->histogram);
    free(look->picture.pixels);
    free(look);
}

static struct look *look_new(const struct looks *looks, const struct question *question)
{
    struct look *look = malloc(sizeof *look);
    if (!look)
        return NULL;
    *look =
        (struct look){ .question = *question, .epoch = looks->epoch, .revision = looks->revision };
    value_retain(question->value);
    if (question->expression && !(look->question.expression = strdup(question->expression))) {
        look_free(look);
        return NULL;
    }
    return look;
}

/* Any place in the planes that a picture shows has the same picture. */
static bool shows(const struct look *look, const struct picture_request *wanted, bool answered)
{
    const struct picture_request *asked = &look->question.picture;
    const struct shape *shape = &look->question.value->shape;
    if (asked->kind != wanted->kind || asked->width != wanted->width ||
        asked->height != wanted->height || asked->zoom != wanted->zoom ||
        asked->slicing.down != wanted->slicing.down ||
        asked->slicing.across != wanted->slicing.across)
        return false;
    int64_t plane = slicing_plane(&wanted->slicing, shape);
    if (answered && look->picture.pixels)
        return plane >= look->picture.first_plane &&
               plane < look->picture.first_plane + look->picture.planes;
    return plane == slicing_plane(&asked->slicing, shape);
}

static bool is_about(const struct look *look, const struct question *wanted, bool answered)
{
    const struct question *asked = &look->question;
    return asked->kind == wanted->kind && asked->edge == wanted->edge &&
           asked->value == wanted->value && asked->number == wanted->number &&
           strcmp(asked->expression ? asked->expression : "",
                  wanted->expression ? wanted->expression : "") == 0 &&
           (asked->kind != LOOK_PICTURE || shows(look, &wanted->picture, answered));
}

static bool is_fresh(const struct looks *looks, const struct look *look)
{
    const struct edge *edge = look->question.edge;
    return look->question.value || look->epoch == looks->epoch ||
           (edge && edge->weight && !look->failure && look->revision == looks->revision);
}

void looks_begin_frame(struct looks *looks)
{
    for (size_t i = 0; i < looks->answers.count; i++)
        looks->answers.items[i]->wanted = false;
    look_free(looks->waiting);
    looks->waiting = NULL;
    looks->open_wanted = false;
}

const struct look *looks_ask(struct looks *looks, const struct question *question)
{
    struct look *found = NULL;
    for (size_t i = looks->answers.count; i-- > 0 && !found;)
        if (is_about(looks->answers.items[i], question, true))
            found = looks->answers.items[i];
    if (found)
        found->wanted = true;
    if (found && is_fresh(looks, found))
        return found;
    if (looks->open && is_about(looks->open, question, false))
        looks->open_wanted = true;
    else if (!looks->waiting)
        looks->waiting = look_new(looks, question);
    return found;
}

/* Glances are small and hold no tensor, so recent ones stay for when they come back into sight. */
void looks_end_frame(struct looks *looks)
{
    size_t kept = 0, count = looks->answers.count;
    for (size_t i = 0; i < count; i++) {
        struct look *look = looks->answers.items[i];
        if (look->wanted || (look->question.kind == LOOK_GLANCE && is_fresh(looks, look) &&
                             count - i <= MOST_GLANCES))
            looks->answers.items[kept++] = look;
        else
            look_free(look);
    }
    looks->answers.count = kept;
}

void looks_receive(struct looks *looks, bool keep)
{
    if (!keep || !VECTOR_PUSH(&looks->answers, looks->open))
        look_free(looks->open);
    looks->open = NULL;
}

void looks_clear(struct looks *looks)
{
    for (size_t i = 0; i < looks->answers.count; i++)
        look_free(looks->answers.items[i]);
    free(looks->answers.items);
    look_free(looks->waiting);
    *looks = (struct looks){ .open = looks->open, .epoch = looks->epoch };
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

void look_add_summary(struct text *out, const struct look *look, int width, bool in_column)
{
    enum { NUMBER_WIDTH = 8, ROOMY = 44 };
    const struct statistics *statistics = &look->statistics;
    size_t start = out->length;
    if (look->failure || look->withheld) {
        style_add(out, look->failure ? STYLE_ERROR : STYLE_DIM);
        const char *reason = look->failure ? look->failure : "not in memory";
        text_add_visible(out, reason, strcspn(reason, "\n"));
        return;
    }
    style_add(out, STYLE_ERROR);
    if (statistics->nan)
        text_printf(out, "%" PRId64 " NaN  ", statistics->nan);
    if (statistics->inf)
        text_printf(out, "%" PRId64 " Inf  ", statistics->inf);
    style_add(out, STYLE_PLAIN);
    text_add(out, look->elements.text);
    if (*look->elements.text || !statistics->finite)
        return;
    text_printf(out, "%*s ", in_column ? NUMBER_WIDTH - (width < ROOMY) : 0,
                label_real(statistics->min, 3).text);
    style_add(out, STYLE_TIME);
    style_add_sparkline(out, look->spark, SPARK_BINS);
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
