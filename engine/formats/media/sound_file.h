/* The samples of a sound file, which libsndfile decodes. */
#ifndef ENGINE_FORMATS_MEDIA_SOUND_FILE_H
#define ENGINE_FORMATS_MEDIA_SOUND_FILE_H

#include "engine/base/library.h"
#include "engine/formats/file.h"
#include "engine/tensor/value.h"

extern const struct library sound_library;

struct sound {
    int channels;
    int64_t rate, frames; /* a frame is one sample of each channel */
    int bits;             /* of a sample as an integer; 0 where the file holds floats */
    bool is_unsigned;
};

/* Fails for a file that is cut short or has no samples. */
bool sound_file_measure(const struct file *file, struct sound *sound, struct error *error);

/* The first frames as float64[frames, channels], from -1 to 1. NULL on failure. */
struct value *sound_file_read(const struct file *file, int64_t frames, struct pool *pool,
                              struct error *error);

#endif
