/* What the image decoders share. Each fills `pixels` with RGB. */
#ifndef ENGINE_FORMATS_MEDIA_IMAGE_READER_H
#define ENGINE_FORMATS_MEDIA_IMAGE_READER_H

#include "engine/formats/media/image.h"

struct image_reader {
    const uint8_t *bytes;
    size_t length, position;
    struct value *pixels; /* the caller releases it, also on failure */
    bool deep;            /* `pixels` is of u16 */
    struct image_decoding *how;
    struct pool *pool;
    struct error *error;
};

/* Checks the size and makes `pixels`. */
bool image_allocate(struct image_reader *reader, int64_t height, int64_t width);

bool image_read_bmp(struct image_reader *reader);
bool image_read_pnm(struct image_reader *reader);
bool image_read_webp(struct image_reader *reader);
bool image_read_tiff(struct image_reader *reader);
bool image_read_jpeg2000(struct image_reader *reader);

/* Takes the orientation from a file's block of EXIF data, if it is wanted. A damaged block has
 * none, so this fails only for lack of memory. */
bool image_read_exif(struct image_reader *reader, const uint8_t *block, size_t length);

/* Replaces `pixels` with the upright picture. */
bool image_turn_upright(struct image_reader *reader);

#endif
