/* The image formats that need no library: uncompressed BMP, and PBM, PGM and PPM. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/formats/media/image_reader.h"

static bool cut_short(struct image_reader *reader)
{
    return error_fail(reader->error, ERROR_FILE, "it ends too soon");
}

/* Little-endian; what lies beyond the end reads as 0. */
static uint32_t number_at(const struct image_reader *reader, size_t offset, size_t size)
{
    uint32_t number = 0;
    if (offset + size <= reader->length)
        memcpy(&number, reader->bytes + offset, size);
    return number;
}

struct bitmap {
    int64_t width, height; /* the rows run from the bottom up, unless the height is negative */
    size_t bits, start, row_size;
    size_t palette, entry_size;
    uint32_t masks[3];
};

static bool read_bitmap_header(struct image_reader *reader, struct bitmap *bitmap)
{
    enum { OLDEST_HEADER = 12, PLAIN = 0, MASKED = 3 };
    size_t header = number_at(reader, 14, 4);
    bool old = header == OLDEST_HEADER;
    uint32_t compression = old ? PLAIN : number_at(reader, 30, 4);
    size_t bits = number_at(reader, old ? 24 : 28, 2);
    *bitmap = (struct bitmap){
        .width = (int32_t)number_at(reader, 18, old ? 2 : 4),
        .height = (int32_t)number_at(reader, old ? 20 : 22, old ? 2 : 4),
        .bits = bits,
        .start = number_at(reader, 10, 4),
        .palette = 14 + header,
        .entry_size = old ? 3 : 4,
    };
    if (bitmap->palette > reader->length)
        return cut_short(reader);
    if (bitmap->width < 1 || !bits || bits > 32 || (32 % bits && bits != 24))
        return error_fail(reader->error, ERROR_FILE, "its header is invalid");
    if (compression != PLAIN && compression != MASKED)
        return error_fail(reader->error, ERROR_UNSUPPORTED,
                          "compressed BMP images cannot be decoded");
    for (size_t i = 0; i < 3; i++)
        bitmap->masks[i] = compression == MASKED ? number_at(reader, 54 + 4 * i, 4)
                           : bits == 16          ? 0x7c00U >> 5 * i
                                                 : 0xff0000U >> 8 * i;
    bitmap->row_size = ((size_t)bitmap->width * bits + 31) / 32 * 4;
    return (bitmap->start <= reader->length &&
            (size_t)llabs(bitmap->height) <= (reader->length - bitmap->start) / bitmap->row_size) ||
           cut_short(reader);
}

bool image_read_bmp(struct image_reader *reader)
{
    struct bitmap bitmap;
    if (!read_bitmap_header(reader, &bitmap) ||
        !image_allocate(reader, llabs(bitmap.height), bitmap.width))
        return false;
    uint8_t *out = reader->pixels->data;
    for (int64_t y = 0; y < llabs(bitmap.height); y++) {
        size_t row = bitmap.start +
                     (size_t)(bitmap.height < 0 ? y : bitmap.height - 1 - y) * bitmap.row_size;
        for (size_t bit = 0; bit < (size_t)bitmap.width * bitmap.bits; bit += bitmap.bits) {
            uint32_t pixel = number_at(reader, row + bit / 8, (bitmap.bits + 7) / 8);
            if (bitmap.bits <= 8) {
                pixel = pixel >> (8 - bitmap.bits - bit % 8) & ((1U << bitmap.bits) - 1);
                pixel = number_at(reader, bitmap.palette + pixel * bitmap.entry_size, 3);
            }
            for (const uint32_t *mask = bitmap.masks; mask < bitmap.masks + 3; mask++)
                *out++ = *mask ? (uint8_t)((uint64_t)(pixel & *mask) * 255 / *mask) : 0;
        }
    }
    return true;
}

/* The next number of at most `digits` digits, after spaces and comments; -1 where there is none. */
static int64_t next_decimal(struct image_reader *reader, int digits)
{
    for (bool comment = false; reader->position < reader->length; reader->position++) {
        uint8_t byte = reader->bytes[reader->position];
        comment = byte == '#' || (comment && byte != '\n' && byte != '\r');
        if (!comment && byte > ' ')
            break;
    }
    int64_t number = -1;
    for (; digits && reader->position < reader->length; digits--, reader->position++) {
        int digit = reader->bytes[reader->position] - '0';
        if (digit < 0 || digit > 9)
            break;
        number = max_i64(number, 0) * 10 + digit;
    }
    return number;
}

/* `kind` is the digit after the P: 1 to 3 are text and 4 to 6 binary; bits, grey and colour. */
static int64_t next_sample(struct image_reader *reader, int kind, int64_t highest, int64_t x,
                           int64_t width)
{
    size_t size = highest > 255 ? 2 : 1;
    if (kind <= 3)
        return next_decimal(reader, kind == 1 ? 1 : 12);
    if (reader->position + size > reader->length)
        return -1;
    const uint8_t *bytes = reader->bytes + reader->position;
    if (kind != 4 || x % 8 == 7 || x == width - 1)
        reader->position += size;
    return kind == 4   ? bytes[0] >> (7 - x % 8) & 1
           : size == 2 ? bytes[0] << 8 | bytes[1]
                       : bytes[0];
}

bool image_read_pnm(struct image_reader *reader)
{
    int kind = (int)number_at(reader, 1, 1) - '0';
    reader->position = 2;
    int64_t width = next_decimal(reader, 12), height = next_decimal(reader, 12);
    bool bits = kind % 3 == 1, colour = kind % 3 == 0;
    int64_t highest = bits ? 1 : next_decimal(reader, 12);
    if (kind == 7)
        return error_fail(reader->error, ERROR_UNSUPPORTED, "PAM images cannot be decoded");
    if (kind < 1 || kind > 6 || highest < 1 || highest > 65535)
        return error_fail(reader->error, ERROR_FILE, "its header is invalid");
    if ((double)width * (double)height / 8 > (double)reader->length)
        return cut_short(reader);
    if (!image_allocate(reader, height, width))
        return false;
    reader->position += kind > 3;
    uint8_t *out = reader->pixels->data;
    for (int64_t i = 0; i < reader->pixels->count; i += colour ? 1 : 3) {
        int64_t sample = next_sample(reader, kind, highest, i / 3 % width, width);
        if (sample < 0)
            return cut_short(reader);
        sample = bits ? !sample : min_i64(sample, highest);
        memset(out + i, (int)lrint((double)sample / (double)highest * 255), colour ? 1 : 3);
    }
    return true;
}
