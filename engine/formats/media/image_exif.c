/* Cameras store a picture as the sensor saw it, and say in its EXIF data how to turn it. */
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>

#include "engine/formats/media/image_reader.h"

/* By EXIF's number: how the stored rows and columns are walked to give the upright picture. */
static const struct turn {
    const char *name;
    bool swaps_axes, reverses_rows, reverses_columns;
} turns[] = {
    [2] = { "mirrored", false, false, true },
    [3] = { "turned by half", false, true, true },
    [4] = { "flipped", false, true, false },
    [5] = { "mirrored and turned left", true, false, false },
    [6] = { "turned right", true, true, false },
    [7] = { "mirrored and turned right", true, true, true },
    [8] = { "turned left", true, false, true },
};

const char *image_turn_name(int orientation)
{
    return turns[orientation].name;
}

/* libexif wants the header that JPEG gives the block, and that PNG and WebP leave out. */
bool image_read_exif(struct image_reader *reader, const uint8_t *block, size_t length)
{
    static const char header[] = "Exif\0";
    if (!reader->how->upright || length < sizeof header)
        return true;
    size_t skipped = memcmp(block, header, sizeof header) == 0 ? sizeof header : 0;
    size_t size = sizeof header + length - skipped;
    uint8_t *whole = malloc(size);
    ExifData *data = whole ? exif_data_new() : NULL;
    if (data) {
        memcpy(mempcpy(whole, header, sizeof header), block + skipped, length - skipped);
        exif_data_unset_option(data, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
        exif_data_load_data(data, whole, (unsigned)size);
        const ExifEntry *entry =
            exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
        int number = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                         ? exif_get_short(entry->data, exif_data_get_byte_order(data))
                         : 0;
        if (number >= 2 && number < (int)COUNT_OF(turns))
            reader->how->orientation = number;
        exif_data_unref(data);
    }
    free(whole);
    return data || error_no_memory(reader->error);
}

bool image_turn_upright(struct image_reader *reader)
{
    const struct turn *turn = &turns[reader->how->orientation];
    struct value *stored = reader->pixels;
    int64_t rows = stored->shape.dims[0], columns = stored->shape.dims[1];
    int64_t height = turn->swaps_axes ? columns : rows, width = turn->swaps_axes ? rows : columns;
    reader->pixels =
        tensor_new(reader->pool, stored->dtype, SHAPE(height, width, 3), reader->error);
    for (int64_t y = 0; reader->pixels && y < height; y++) {
        for (int64_t x = 0; x < width; x++) {
            int64_t row = turn->swaps_axes ? x : y, column = turn->swaps_axes ? y : x;
            row = turn->reverses_rows ? rows - 1 - row : row;
            column = turn->reverses_columns ? columns - 1 - column : column;
            memcpy(tensor_at(reader->pixels, (y * width + x) * 3),
                   tensor_at(stored, (row * columns + column) * 3), 3 * dtype_size(stored->dtype));
        }
    }
    value_release(stored);
    return reader->pixels != NULL;
}
