/* A waveform as a WAV file, which libsndfile encodes. */
#ifndef ENGINE_FORMATS_MEDIA_SOUND_WRITE_H
#define ENGINE_FORMATS_MEDIA_SOUND_WRITE_H

#include "engine/formats/media/sound_file.h"

/* Of at most two axes above 1, the longer is time and the other the channels. Floats are written as
 * float32, so nothing is clipped. `sound` gives the rate, and is told the rest. */
bool sound_write(const char *path, const struct value *wave, struct sound *sound,
                 struct error *error);

#endif
