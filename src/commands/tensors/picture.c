/* Commands that draw a tensor. */
#include "src/commands/tensors/picture.h"

#include <stdlib.h>
#include <string.h>

#include "src/commands/arguments.h"
#include "src/commands/parts.h"

static const char *const kind_names[] = { [PICTURE_PLANE] = "plane",
                                          [PICTURE_TILES] = "tiles",
                                          [PICTURE_IMAGE] = "image",
                                          [PICTURE_LINE] = "line" };

static const struct value *take_drawable(struct invocation *invocation)
{
    const struct value *value = take_value(invocation);
    if (!value || (value_is_real(value) && value->count))
        return value;
    error_set(invocation->error, ERROR_USAGE, "a picture needs a tensor with numbers in it, not %s",
              label_value(value).text);
    return NULL;
}

/* `name` may be NULL. */
static bool choose_picture(struct invocation *invocation, const char *name,
                           const struct value *tensor, struct picture_request *request)
{
    *request = (struct picture_request){ .kind = picture_default_kind(&tensor->shape),
                                         .slicing = slicing_default(&tensor->shape) };
    for (size_t i = 0; name && i < COUNT_OF(kind_names); i++) {
        if (strcmp(name, kind_names[i]) == 0) {
            request->kind = (enum picture_kind)i;
            return true;
        }
    }
    return !name ||
           error_fail(invocation->error, ERROR_USAGE,
                      "there is no picture \"%s\"; there are plane, tiles, image and line", name);
}

/* A pixel or more for each element, unless the file would be huge. */
static void size_for_file(struct picture_request *request, const struct shape *shape)
{
    enum { USUAL_SIDE = 1024, LONGEST_SIDE = 4096, ZOOM = 32 };
    const struct slicing *slicing = &request->slicing;
    int64_t side = slicing->across == NO_AXIS
                       ? 0
                       : max_i64(shape->dims[slicing->down], shape->dims[slicing->across]);
    request->width = request->height = (int)clamp_i64(side, USUAL_SIDE, LONGEST_SIDE);
    request->zoom = request->kind == PICTURE_IMAGE ? 1 : ZOOM;
}

bool dump_picture(struct invocation *invocation, const char *path, struct label *written)
{
    enum { BINS = 96 };
    struct machine *machine = &invocation->debugger->machine;
    const char *kind = take_clause(invocation, "as");
    const struct value *tensor = take_drawable(invocation);
    struct picture picture = { 0 };
    struct picture_request request;
    struct text legend = { 0 };
    bool ok = tensor != NULL;
    if (ok && kind && strcmp(kind, "hist") == 0) {
        struct histogram histogram;
        histogram_count(machine, tensor, BINS, &histogram);
        ok = machine_cancelled(machine) ? error_interrupted(invocation->error)
                                        : histogram_draw(&histogram, &picture, invocation->error);
        text_printf(&legend, "%shistogram from %.4g to %.4g",
                    histogram.logarithmic ? "logarithmic " : "", histogram.low, histogram.high);
    } else if (ok && (ok = choose_picture(invocation, kind, tensor, &request))) {
        size_for_file(&request, &tensor->shape);
        ok = picture_draw(machine, tensor, &request, &picture, invocation->error);
        text_printf(&legend, "%s, %s from %.4g to %.4g%s",
                    label_picture_part(&picture, &request.slicing, &tensor->shape).text,
                    picture.kind == PICTURE_LINE ? "heights" : "colours", picture.low, picture.high,
                    picture.rooted ? " by the square root" : "");
    }
    ok = ok && picture_write_png(&picture, path, invocation->error);
    if (ok)
        *written = label_printf("%s (%s)", label_value(tensor).text, text_string(&legend));
    text_free(&legend);
    free(picture.pixels);
    return ok;
}

static void add_drawing(struct reply *reply, struct text *drawing)
{
    reply_string(reply, "_drawing", text_string(drawing));
    reply_arena(reply)->failed |= drawing->failed;
    text_free(drawing);
}

static bool heat_command(struct invocation *invocation)
{
    enum { OTHER_LINES = 4 };
    struct viewport viewport = invocation->session->viewport;
    struct reply *reply = invocation->reply;
    const char *kind = take_clause(invocation, "as");
    reply_string(reply, "expression", invocation->arguments);
    const struct value *tensor = take_drawable(invocation);
    struct picture_request request;
    struct picture picture;
    if (!tensor || !choose_picture(invocation, kind, tensor, &request))
        return false;
    request.width = (int)max_i64(viewport.columns - 1, 1);
    request.height = 2 * (int)max_i64(viewport.lines - OTHER_LINES, 1);
    request.zoom = DRAWING_ZOOM / 2;
    if (!picture_draw(&invocation->debugger->machine, tensor, &request, &picture,
                      invocation->error))
        return false;

    reply_type_of(reply, tensor);
    reply_string(reply, "picture", kind_names[picture.kind]);
    reply_int(reply, "planes", picture.kind == PICTURE_IMAGE ? 3 : picture.planes);
    reply_real(reply, "low", picture.low);
    reply_real(reply, "high", picture.high);
    reply_string(reply, "scale", picture.rooted ? "sqrt" : "linear");
    reply_int(reply, "nan", picture.nan);
    reply_int(reply, "inf", picture.inf);
    reply_string(reply, "_part",
                 label_picture_part(&picture, &request.slicing, &tensor->shape).text);
    struct text drawing = { 0 };
    drawing_add_picture(&drawing, &picture, viewport.colours);
    drawing_add_legend(&drawing, &picture, viewport.colours);
    add_drawing(reply, &drawing);
    reply_layout(reply, "{@type}{_type}{@}  {@dim}{_part}{@}\n{_drawing:raw}");
    free(picture.pixels);
    return true;
}

static bool hist_command(struct invocation *invocation)
{
    enum { BINS = 64, LINES = 12 };
    struct machine *machine = &invocation->debugger->machine;
    struct viewport viewport = invocation->session->viewport;
    struct reply *reply = invocation->reply;
    const char *asked = take_clause(invocation, "bins");
    int64_t bins = clamp_i64(viewport.columns - HISTOGRAM_MARGIN - 1, 1, BINS);
    if (asked && (!text_to_int(asked, &bins) || bins < 1 || bins > MOST_BINS))
        return error_fail(invocation->error, ERROR_USAGE, "bins needs a number from 1 to %d",
                          MOST_BINS);
    reply_string(reply, "expression", invocation->arguments);
    const struct value *tensor = take_drawable(invocation);
    if (!tensor)
        return false;
    struct histogram histogram;
    histogram_count(machine, tensor, (int)bins, &histogram);
    reply_type_of(reply, tensor);
    if (!reply_statistics(reply, machine, tensor, invocation->error))
        return false;
    if (machine_cancelled(machine))
        return error_interrupted(invocation->error);

    struct reply *edges = reply_list(reply, "edges"), *counts = reply_list(reply, "counts");
    for (int i = 0; histogram.bins && i <= histogram.bins; i++) {
        double share = (double)i / histogram.bins;
        reply_real(edges, NULL, histogram.low * (1 - share) + histogram.high * share);
        if (i < histogram.bins)
            reply_int(counts, NULL, histogram.counts[i]);
    }
    struct text drawing = { 0 };
    viewport.lines = LINES;
    drawing_add_histogram(&drawing, &histogram, viewport);
    add_drawing(reply, &drawing);
    reply_layout(reply, "{@type}{_type}{@}  " SUMMARY_LAYOUT "\n{_drawing:raw}");
    return true;
}

const struct command picture_commands[] = {
    { .name = "hist",
      .usage = "EXPR [bins N]",
      .summary = "draw a histogram",
      .help = "Draws a histogram of the finite values. Its heights are logarithmic where one bin "
              "would dwarf the rest.",
      .example = "hist block.sum",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS,
      .words = "bins",
      .view = "Tensor",
      .handler = hist_command },
    { .name = "heat",
      .usage = "EXPR [as plane|tiles|image|line]",
      .summary = "draw a heat map, an image or a line",
      .help =
          "Draws the last two axes that are longer than 1: one plane, tiles of several, or an "
          "RGB image where there are three. A vector of 128 elements or more is drawn as a line. "
          "Where the picture is shrunk, a dot shows a NaN or an Inf if it covers one, and else "
          "the value of the largest magnitude.",
      .example = "heat image",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS,
      .words = "as plane tiles image line",
      .view = "Tensor",
      .handler = heat_command },
    { 0 },
};
