#include "engine/formats/media/sound_file.h"

#include <inttypes.h>
#include <sndfile.h>

const struct library sound_library = { "libsndfile.so.1",
                                       "sound files need libsndfile (Debian: libsndfile1)" };

struct decoder {
    __typeof__(sf_open_virtual) *open;
    __typeof__(sf_readf_double) *read;
    __typeof__(sf_get_chunk_iterator) *find_chunk;
    __typeof__(sf_get_chunk_size) *chunk_size;
    __typeof__(sf_strerror) *problem;
    __typeof__(sf_close) *close;

    SNDFILE *handle;
    SF_INFO info;
    const struct file *file;
    int64_t offset;
    bool read_failed; /* `error` then says why */
    struct error *error;
};

/* The library reads through these four, so that a file that changes meanwhile is noticed. */
static sf_count_t source_length(void *state)
{
    return ((struct decoder *)state)->file->seen.st_size;
}

static sf_count_t source_tell(void *state)
{
    return ((struct decoder *)state)->offset;
}

static sf_count_t source_seek(sf_count_t offset, int whence, void *state)
{
    struct decoder *decoder = state;
    int64_t base = whence == SEEK_SET   ? 0
                   : whence == SEEK_CUR ? decoder->offset
                                        : source_length(state);
    if (!checked_add(base, offset, &base) || base < 0)
        return -1;
    return decoder->offset = base;
}

static sf_count_t source_read(void *bytes, sf_count_t count, void *state)
{
    struct decoder *decoder = state;
    count = min_i64(count, source_length(state) - decoder->offset);
    if (count <= 0 || decoder->read_failed)
        return 0;
    decoder->read_failed =
        !file_read(decoder->file, decoder->offset, bytes, (size_t)count, decoder->error);
    decoder->offset += count;
    return decoder->read_failed ? 0 : count;
}

static bool decoder_open(struct decoder *decoder, const struct file *file, struct error *error)
{
    *decoder = (struct decoder){ .file = file, .error = error };
    const struct library_function functions[] = {
        { "sf_open_virtual", &decoder->open, false },
        { "sf_readf_double", &decoder->read, false },
        { "sf_get_chunk_iterator", &decoder->find_chunk, false },
        { "sf_get_chunk_size", &decoder->chunk_size, false },
        { "sf_strerror", &decoder->problem, false },
        { "sf_close", &decoder->close, false },
    };
    if (!library_load(&sound_library, functions, COUNT_OF(functions), error))
        return false;
    SF_VIRTUAL_IO source = { source_length, source_seek, source_read, NULL, source_tell };
    decoder->handle = decoder->open(&source, SFM_READ, &decoder->info, decoder);
    if (!decoder->handle && !decoder->read_failed)
        error_set(error, ERROR_FILE, "it cannot be read as sound: %s", decoder->problem(NULL));
    return decoder->handle != NULL;
}

/* Of one sample in the file; 0 for a compressed encoding. */
static int sample_bytes(int encoding)
{
    static const int bytes[] = {
        [SF_FORMAT_PCM_S8] = 1, [SF_FORMAT_PCM_U8] = 1, [SF_FORMAT_PCM_16] = 2,
        [SF_FORMAT_PCM_24] = 3, [SF_FORMAT_PCM_32] = 4, [SF_FORMAT_FLOAT] = 4,
        [SF_FORMAT_DOUBLE] = 8,
    };
    return encoding < (int)COUNT_OF(bytes) ? bytes[encoding] : 0;
}

/* What the header says, or 0. libsndfile reads a file that is cut short without complaint. */
static int64_t promised_frames(const struct decoder *decoder)
{
    int width = sample_bytes(decoder->info.format & SF_FORMAT_SUBMASK);
    if ((decoder->info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC)
        return decoder->info.frames == SF_COUNT_MAX ? 0 : decoder->info.frames;
    SF_CHUNK_INFO data = { .id = "data", .id_size = 4 };
    const SF_CHUNK_ITERATOR *chunk = width ? decoder->find_chunk(decoder->handle, &data) : NULL;
    if (!chunk || decoder->chunk_size(chunk, &data) != SF_ERR_NO_ERROR)
        return 0;
    /* ffmpeg and sox leave these sizes when they write to a pipe. */
    bool streamed = data.datalen == UINT32_MAX || data.datalen == 0x7ffff000;
    return streamed ? 0 : (int64_t)data.datalen / width / decoder->info.channels;
}

/* The frames are counted, since a compressed file's header may hold an estimate, or nothing. */
bool sound_file_measure(const struct file *file, struct sound *sound, struct error *error)
{
    struct decoder decoder;
    if (!decoder_open(&decoder, file, error))
        return false;
    int encoding = decoder.info.format & SF_FORMAT_SUBMASK, width = sample_bytes(encoding);
    bool floats = encoding == SF_FORMAT_FLOAT || encoding == SF_FORMAT_DOUBLE;
    *sound = (struct sound){ .channels = decoder.info.channels,
                             .rate = decoder.info.samplerate,
                             .bits = floats ? 0 : 8 * (width ? width : 2),
                             .is_unsigned = encoding == SF_FORMAT_PCM_U8 };
    double block[4096];
    int64_t room = (int64_t)COUNT_OF(block) / sound->channels, promised = promised_frames(&decoder);
    for (int64_t got; (got = decoder.read(decoder.handle, block, room)) > 0;)
        sound->frames += got;
    decoder.close(decoder.handle);
    if (decoder.read_failed)
        return false;
    if (sound->frames < promised)
        return error_fail(error, ERROR_FILE,
                          "it is truncated: it has %" PRId64 " of %" PRId64 " samples",
                          sound->frames, promised);
    return sound->frames || error_fail(error, ERROR_FILE, "it has no samples");
}

struct value *sound_file_read(const struct file *file, int64_t frames, struct pool *pool,
                              struct error *error)
{
    struct decoder decoder;
    if (!decoder_open(&decoder, file, error))
        return NULL;
    struct value *samples =
        tensor_new(pool, DTYPE_F64, SHAPE(frames, decoder.info.channels), error);
    if (samples && decoder.read(decoder.handle, samples->data, frames) != frames) {
        if (!decoder.read_failed)
            error_set(error, ERROR_FILE, "it is damaged: %s", decoder.problem(decoder.handle));
        values_release(&samples, 1);
    }
    decoder.close(decoder.handle);
    return samples;
}
