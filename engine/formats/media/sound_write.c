#include "engine/formats/media/sound_write.h"

#include <sndfile.h>

enum { MOST_CHANNELS = 32, BLOCK_SAMPLES = 4096 };

struct encoder {
    __typeof__(sf_open_fd) *open;
    __typeof__(sf_command) *command;
    __typeof__(sf_writef_double) *write;
    __typeof__(sf_strerror) *problem;
    __typeof__(sf_close) *close;
};

/* Sets the channels and the frames, and tells whether each channel lies in one piece. */
static bool measure(const struct value *wave, struct sound *sound, bool *planar,
                    struct error *error)
{
    if (!value_is_real(wave) ||
        !(dtype_is_float(wave->dtype) || dtype_in(wave->dtype, TYPE(I16) | TYPE(I32))))
        return error_fail(error, ERROR_USAGE,
                          "sound is made of floats, int16 or int32, and this is %s",
                          label_value(wave).text);
    int64_t sizes[2] = { 1, 1 };
    int count = 0;
    for (int i = 0; i < wave->shape.rank; i++)
        if (wave->shape.dims[i] != 1 && count++ < 2)
            sizes[count - 1] = wave->shape.dims[i];
    int64_t channels = min_i64(sizes[0], sizes[1]);
    if (count > 2 || !wave->count || channels > MOST_CHANNELS)
        return error_fail(
            error, ERROR_USAGE,
            "%s is no waveform, which has an axis of time and at most one of up to %d channels",
            label_value(wave).text, MOST_CHANNELS);
    *planar = sizes[0] < sizes[1];
    sound->channels = (int)channels;
    sound->frames = wave->count / channels;
    sound->bits = dtype_is_float(wave->dtype) ? 0 : dtype_table[wave->dtype].bits;
    return true;
}

static bool write_frames(const struct encoder *call, SNDFILE *file, const struct value *wave,
                         const struct sound *sound, bool planar)
{
    double block[BLOCK_SAMPLES];
    int64_t channels = sound->channels, step = BLOCK_SAMPLES / channels;
    for (int64_t first = 0; first < sound->frames; first += step) {
        int64_t frames = min_i64(step, sound->frames - first);
        for (int64_t i = 0; i < frames * channels; i++)
            block[i] = tensor_f64(wave, planar ? i % channels * sound->frames + first + i / channels
                                               : first * channels + i);
        if (call->write(file, block, frames) != frames)
            return false;
    }
    return true;
}

bool sound_write(const char *path, const struct value *wave, struct sound *sound,
                 struct error *error)
{
    struct encoder call;
    const struct library_function functions[] = {
        { "sf_open_fd", &call.open, false },        { "sf_command", &call.command, false },
        { "sf_writef_double", &call.write, false }, { "sf_strerror", &call.problem, false },
        { "sf_close", &call.close, false },
    };
    struct output output;
    bool planar;
    if (!measure(wave, sound, &planar, error) ||
        !library_load(&sound_library, functions, COUNT_OF(functions), error) ||
        !output_open(&output, path, error))
        return false;
    int encoding = !sound->bits        ? SF_FORMAT_FLOAT
                   : sound->bits == 16 ? SF_FORMAT_PCM_16
                                       : SF_FORMAT_PCM_32;
    SF_INFO info = { .samplerate = (int)sound->rate,
                     .channels = sound->channels,
                     .format = SF_FORMAT_WAV | encoding };
    SNDFILE *file = call.open(fileno(output.stream), SFM_WRITE, &info, SF_FALSE);
    if (file) {
        call.command(file, SFC_SET_NORM_DOUBLE, NULL, SF_FALSE);    /* integers stay as they are */
        call.command(file, SFC_SET_ADD_PEAK_CHUNK, NULL, SF_FALSE); /* it holds the time of day */
    }
    bool ok = (file && write_frames(&call, file, wave, sound, planar)) ||
              error_fail(error, ERROR_FILE, "cannot write %s: %s", path, call.problem(file));
    if (file && call.close(file) != SF_ERR_NO_ERROR && ok)
        ok = error_fail(error, ERROR_FILE, "cannot finish %s", path);
    return output_close(&output, ok, error);
}
