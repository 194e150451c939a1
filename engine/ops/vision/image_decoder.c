/* ImageDecoder. */
#include "engine/formats/media/image.h"
#include "engine/ops/run.h"

static bool decoder_parse(struct op_parse *parse)
{
    *(enum pixel_format *)parse->params =
        ATTR_CHOICE(parse, "pixel_format", "RGB", "BGR", "Grayscale");
    return true;
}

static int channels_of(const void *params)
{
    return *(const enum pixel_format *)params == PIXELS_GREY ? 1 : 3;
}

static bool decoder_infer(struct op_infer *infer)
{
    infer->out[0]->dtype = DTYPE_U8;
    FACT_SET_DIMS(infer->out[0], dim_unknown(), dim_unknown(), dim_of(channels_of(infer->params)));
    return infer_expect_rank(infer, 0, 1, 1);
}

/* ONNX asks for an empty image where the bytes are damaged. A format that we lack is an error. */
static bool decoder_run(struct op_run *run)
{
    struct image_decoding how = { .format = *(const enum pixel_format *)run->params };
    run->out[0] = image_decode(run->in[0]->data, (size_t)run->in[0]->count, &how,
                               run->machine->pool, run->error);
    if (run->error->kind != ERROR_FILE)
        return run->out[0] != NULL;
    error_clear(run->error);
    return op_output_new(run, 0, SHAPE(0, 0, channels_of(run->params))) != NULL;
}

/* clang-format off */
const struct op_def image_decoder_ops[] = {
    { .name = "ImageDecoder", .since = 20, .inputs = { 1, 1 }, .types = TYPE(U8),
      .flags = OP_MAKES_OUTPUTS, OP_PARAMS(enum pixel_format, decoder_parse),
      .infer = decoder_infer, .run = decoder_run },
    { 0 },
};
/* clang-format on */
