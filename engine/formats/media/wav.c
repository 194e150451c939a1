/* WAV files as waveforms in an input's shape. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/formats/arrays/raw.h"

enum { TAG_PCM = 1, TAG_FLOAT = 3, TAG_EXTENSIBLE = 0xfffe, MOST_CHUNKS = 4096 };

struct sound {
    int tag, channels;
    int width; /* of a sample, in bytes */
    int64_t rate, frames;
    int64_t offset; /* of the samples in the file */
};

static int64_t little_endian(const uint8_t *bytes, int count)
{
    int64_t number = 0;
    while (count-- > 0)
        number = number << 8 | bytes[count];
    return number;
}

static bool read_encoding(const struct file *file, int64_t offset, int64_t size,
                          struct sound *sound, struct error *error)
{
    uint8_t chunk[26] = { 0 };
    if (!file_read(file, offset, chunk, (size_t)min_i64(size, sizeof chunk), error))
        return false;
    int tag = (int)little_endian(chunk, 2), bits = (int)little_endian(chunk + 14, 2);
    *sound = (struct sound){ .tag = tag == TAG_EXTENSIBLE ? (int)little_endian(chunk + 24, 2) : tag,
                             .channels = (int)little_endian(chunk + 2, 2),
                             .width = (bits + 7) / 8,
                             .rate = little_endian(chunk + 4, 4) };
    if (sound->tag != TAG_PCM && sound->tag != TAG_FLOAT)
        return error_fail(error, ERROR_FILE,
                          "its encoding is number %d, and only PCM and float are read", sound->tag);
    bool usual = sound->tag == TAG_PCM ? bits > 0 && bits <= 32 : bits == 32 || bits == 64;
    int64_t frame = little_endian(chunk + 12, 2);
    if (!usual || !sound->channels || !sound->rate ||
        frame != (int64_t)sound->channels * sound->width)
        return error_fail(error, ERROR_FILE,
                          "its header is damaged: %s of %d bits at %" PRId64
                          " Hz, in frames of %" PRId64 " bytes",
                          label_plural(sound->channels, "channel").text, bits, sound->rate, frame);
    return true;
}

static bool find_samples(int64_t offset, int64_t size, int64_t file_size, struct sound *sound,
                         struct error *error)
{
    if (!sound->channels)
        return error_fail(error, ERROR_FILE, "it has no fmt chunk before its samples");
    /* ffmpeg and sox leave these sizes when they write to a pipe. */
    if (size == UINT32_MAX || size == 0x7ffff000)
        size = min_i64(size, file_size - offset);
    if (size > file_size - offset)
        return error_fail(error, ERROR_FILE,
                          "it is truncated: it has %" PRId64 " of %" PRId64 " bytes of samples",
                          file_size - offset, size);
    sound->offset = offset;
    sound->frames = size / sound->width / sound->channels;
    return sound->frames || error_fail(error, ERROR_FILE, "it has no samples");
}

static bool read_header(const struct file *file, struct sound *sound, struct error *error)
{
    uint8_t head[12];
    if (!file_read(file, 0, head, sizeof head, error))
        return false;
    if (memcmp(head, "RIFF", 4) != 0 || memcmp(head + 8, "WAVE", 4) != 0)
        return error_fail(error, ERROR_FILE, "it does not start with RIFF and WAVE, as WAV does");
    int64_t offset = sizeof head;
    for (int i = 0; i < MOST_CHUNKS; i++) {
        if (!file_read(file, offset, head, 8, error))
            return false;
        int64_t size = little_endian(head + 4, 4);
        offset += 8;
        if (memcmp(head, "data", 4) == 0)
            return find_samples(offset, size, file->seen.st_size, sound, error);
        if (memcmp(head, "fmt ", 4) == 0 && !read_encoding(file, offset, size, sound, error))
            return false;
        offset += size + size % 2;
    }
    return error_fail(error, ERROR_FILE, "it has no data chunk");
}

/* From -1 to 1 where `scaled`, and otherwise as stored. */
static double sample_at(const struct sound *sound, const uint8_t *bytes, int64_t index, bool scaled)
{
    if (sound->tag == TAG_FLOAT)
        return element_f64(sound->width == 4 ? DTYPE_F32 : DTYPE_F64, bytes, index);
    int64_t half = INT64_C(1) << (8 * sound->width - 1);
    int64_t stored = little_endian(bytes + index * sound->width, sound->width);
    int64_t centred = (sound->width == 1 ? stored : stored ^ half) - half; /* bytes are unsigned */
    return scaled ? (double)centred / (double)half : (double)(sound->width == 1 ? stored : centred);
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
                 const uint8_t *bytes, bool scaled)
{
    int64_t strides[MAX_RANK], length = plan->shape.dims[plan->time_axis];
    shape_strides(&plan->shape, strides);
    double *samples = wave->data;
    memset(samples, 0, value_bytes(wave));
    for (int64_t frame = 0; frame < min_i64(length, sound->frames); frame++) {
        double *target = samples + frame * strides[plan->time_axis];
        for (int i = 0; i < sound->channels; i++)
            target[plan->channel_axis < 0 ? 0 : i * strides[plan->channel_axis]] +=
                sample_at(sound, bytes, frame * sound->channels + i, scaled);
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

static struct value *wav_adapt(const struct adaptation *request)
{
    struct error *error = request->error;
    struct sound sound = { 0 };
    struct arrangement plan;
    if (!read_header(request->file, &sound, error) ||
        !arrange(&sound, request->expected, &plan, error))
        return NULL;
    enum dtype wanted = request->expected->dtype;
    bool scaled = !dtype_is_integer(wanted) || sound.tag == TAG_FLOAT;
    int64_t frames = min_i64(sound.frames, plan.shape.dims[plan.time_axis]);
    struct value *bytes =
        raw_load(request->file, sound.offset, DTYPE_U8,
                 SHAPE(frames * sound.channels * sound.width), request->pool, error);
    struct value *wave = bytes ? tensor_new(request->pool, DTYPE_F64, &plan.shape, error) : NULL;
    struct value *result = NULL;
    if (wave) {
        fill(wave, &sound, &plan, bytes->data, scaled);
        describe(&sound, &plan, request->note);
        enum dtype dtype = !scaled ? DTYPE_I32 : dtype_is_float(wanted) ? wanted : DTYPE_F32;
        result = tensor_convert(request->pool, wave, dtype, error);
    }
    value_release(bytes);
    value_release(wave);
    return result;
}

const struct format wav_format = { .extension = ".wav", .adapt = wav_adapt };
