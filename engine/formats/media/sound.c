/* Sound files as waveforms in an input's shape. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/formats/format.h"
#include "engine/formats/media/sound_file.h"

/* The integer that a sample from -1 to 1 stands for. Lossy codecs overshoot that range. */
static double as_integer(const struct sound *sound, double sample)
{
    double half = (double)(INT64_C(1) << (sound->bits - 1));
    return fmax(-half, fmin(nearbyint(sample * half), half - 1)) + (sound->is_unsigned ? half : 0);
}

struct arrangement {
    struct shape shape;
    int time_axis;
    int channel_axis; /* -1 where the channels are averaged */
};

static bool arrange(const struct sound *sound, const struct fact *expected,
                    struct arrangement *plan, struct error *error)
{
    bool any = expected->rank == RANK_UNKNOWN;
    int rank = any ? 1 + (sound->channels > 1) : expected->rank;
    struct dim last = rank ? fact_axis(expected, rank - 1) : dim_unknown();
    bool channels_last = rank > 1 && (dim_is(last, 1) || dim_is(last, sound->channels));
    *plan = (struct arrangement){ { .rank = rank }, rank - 1 - channels_last, -1 };
    bool ok = rank > 0;
    for (int i = rank - 1; ok && i >= 0; i--) {
        struct dim dim = fact_axis(expected, i);
        bool named = dim_name(dim) && strcasestr(dim_name(dim), "chan");
        if (i == plan->time_axis) {
            plan->shape.dims[i] = dim_known(dim) ? dim.size : sound->frames;
        } else if (plan->channel_axis < 0 && (any || named || dim_is(dim, sound->channels))) {
            plan->shape.dims[plan->channel_axis = i] = sound->channels;
        } else {
            plan->shape.dims[i] = 1;
            ok = !dim_known(dim) || dim.size == 1;
        }
    }
    return ok ||
           error_fail(error, ERROR_USAGE, "%s is not the shape of a waveform with %s",
                      label_fact(expected).text, label_plural(sound->channels, "channel").text);
}

static void fill(struct value *wave, const struct sound *sound, const struct arrangement *plan,
                 const double *decoded, bool scaled)
{
    int64_t strides[MAX_RANK], length = plan->shape.dims[plan->time_axis];
    shape_strides(&plan->shape, strides);
    double *samples = wave->data;
    memset(samples, 0, value_bytes(wave));
    for (int64_t frame = 0; frame < min_i64(length, sound->frames); frame++) {
        double *target = samples + frame * strides[plan->time_axis];
        for (int i = 0; i < sound->channels; i++, decoded++)
            target[plan->channel_axis < 0 ? 0 : i * strides[plan->channel_axis]] +=
                scaled ? *decoded : as_integer(sound, *decoded);
        if (plan->channel_axis < 0)
            *target = scaled ? *target / sound->channels : nearbyint(*target / sound->channels);
    }
}

static void describe(const struct sound *sound, const struct arrangement *plan, struct text *note)
{
    int64_t length = plan->shape.dims[plan->time_axis];
    text_printf(note, "%s at %" PRId64 " Hz (not resampled), %s",
                label_plural(sound->frames, "sample").text, sound->rate,
                label_plural(sound->channels, "channel").text);
    if (sound->channels > 1 && plan->channel_axis < 0)
        text_add(note, " averaged");
    if (length != sound->frames)
        text_printf(note, ", %s to %" PRId64, length < sound->frames ? "cut" : "padded with zeros",
                    length);
}

static struct value *sound_adapt(const struct adaptation *request)
{
    struct error *error = request->error;
    struct sound sound = { 0 };
    struct arrangement plan;
    if (!sound_file_measure(request->file, &sound, error) ||
        !arrange(&sound, request->expected, &plan, error))
        return NULL;
    enum dtype wanted = request->expected->dtype;
    bool scaled = !dtype_is_integer(wanted) || !sound.bits;
    int64_t frames = min_i64(sound.frames, plan.shape.dims[plan.time_axis]);
    struct value *decoded = sound_file_read(request->file, frames, request->pool, error);
    struct value *wave = decoded ? tensor_new(request->pool, DTYPE_F64, &plan.shape, error) : NULL;
    struct value *result = NULL;
    if (wave) {
        fill(wave, &sound, &plan, decoded->data, scaled);
        describe(&sound, &plan, request->note);
        enum dtype dtype = !scaled ? DTYPE_I32 : dtype_is_float(wanted) ? wanted : DTYPE_F32;
        result = tensor_convert(request->pool, wave, dtype, error);
    }
    value_release(decoded);
    value_release(wave);
    return result;
}

const struct format wav_format = { .extension = ".wav", .adapt = sound_adapt };
const struct format flac_format = { .extension = ".flac", .adapt = sound_adapt };
const struct format mp3_format = { .extension = ".mp3", .adapt = sound_adapt };
const struct format ogg_format = { .extension = ".ogg", .adapt = sound_adapt };
