#include "engine/formats/media/image.h"

#include <inttypes.h>
#include <png.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

/* These need stdio.h first. */
#include <jerror.h>
#include <jpeglib.h>

#include "engine/formats/media/image_reader.h"

bool image_allocate(struct image_reader *reader, int64_t height, int64_t width)
{
    if (height < 1 || width < 1)
        return error_fail(reader->error, ERROR_FILE, "its size is %" PRId64 "x%" PRId64, width,
                          height);
    if (height > MAX_IMAGE_PIXELS / width)
        return error_fail(reader->error, ERROR_UNSUPPORTED,
                          "the image is %" PRId64 "x%" PRId64 ", and the limit is %d pixels", width,
                          height, MAX_IMAGE_PIXELS);
    reader->pixels = tensor_new(reader->pool, reader->deep ? DTYPE_U16 : DTYPE_U8,
                                SHAPE(height, width, 3), reader->error);
    return reader->pixels != NULL;
}

static void on_png_error(png_structp png, png_const_charp message)
{
    struct image_reader *reader = png_get_error_ptr(png);
    error_set(reader->error, strstr(message, "memory") ? ERROR_MEMORY : ERROR_FILE, "%s", message);
    png_longjmp(png, 1);
}

static void on_png_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void feed_png(png_structp png, png_bytep target, size_t count)
{
    struct image_reader *reader = png_get_io_ptr(png);
    if (count > reader->length - reader->position)
        png_error(png, "it ends too soon");
    memcpy(target, reader->bytes + reader->position, count);
    reader->position += count;
}

static bool read_png_rows(struct image_reader *reader, png_structp png, png_infop info)
{
    png_set_read_fn(png, reader, feed_png);
    png_read_info(png, info);
    int64_t height = png_get_image_height(png, info), width = png_get_image_width(png, info);
    png_bytep exif;
    png_uint_32 exif_length;
    reader->deep = reader->how->deep && png_get_bit_depth(png, info) == 16;
    if (!image_allocate(reader, height, width) || (png_get_eXIf_1(png, info, &exif_length, &exif) &&
                                                   !image_read_exif(reader, exif, exif_length)))
        return false;
    png_set_expand(png);
    if (reader->deep)
        png_set_swap(png);
    else
        png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (png_get_rowbytes(png, info) != (size_t)width * 3 * dtype_size(reader->pixels->dtype))
        png_error(png, "its pixels do not convert to RGB");
    for (int64_t row = 0; row < passes * height; row++)
        png_read_row(png, tensor_at(reader->pixels, row % height * width * 3), NULL);
    return true;
}

static bool guard_png(struct image_reader *reader, png_structp png, png_infop info)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    return read_png_rows(reader, png, info);
}

static bool read_png(struct image_reader *reader)
{
    png_structp png =
        png_create_read_struct(PNG_LIBPNG_VER_STRING, reader, on_png_error, on_png_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    bool ok = info ? guard_png(reader, png, info) : error_no_memory(reader->error);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

struct jpeg_reader {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr handlers;
    struct jpeg_progress_mgr progress;
    struct error *error;
    jmp_buf escape;
};

static void on_jpeg_error(j_common_ptr jpeg)
{
    struct jpeg_reader *state = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    error_set(state->error, jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? ERROR_MEMORY : ERROR_FILE,
              "%s", message);
    longjmp(state->escape, 1);
}

/* To the library, a file that is cut short is only worth a warning, and grey for the rest. */
static void on_jpeg_message(j_common_ptr jpeg, int level)
{
    if (level < 0 && jpeg->err->msg_code == JWRN_JPEG_EOF)
        on_jpeg_error(jpeg);
}

/* Each scan of a progressive file costs a pass over the image, and may take only a few bytes. */
static void limit_jpeg_scans(j_common_ptr jpeg)
{
    enum { MOST_SCANS = 500 };
    struct jpeg_reader *state = jpeg->client_data;
    if (state->jpeg.input_scan_number <= MOST_SCANS)
        return;
    error_set(state->error, ERROR_UNSUPPORTED, "the image has over %d scans", MOST_SCANS);
    longjmp(state->escape, 1);
}

static bool read_jpeg_rows(struct image_reader *reader, struct jpeg_reader *state)
{
    j_decompress_ptr jpeg = &state->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &state->progress;
    jpeg_mem_src(jpeg, reader->bytes, reader->length);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next)
        if (!image_read_exif(reader, marker->data, marker->data_length))
            return false;
    int64_t width = jpeg->image_width;
    if (!image_allocate(reader, jpeg->image_height, width))
        return false;
    bool inks = jpeg->num_components == 4;
    jpeg->out_color_space = inks ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(jpeg);
    JSAMPARRAY line =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->image_width * 4, 1);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = tensor_at(reader->pixels, jpeg->output_scanline * width * 3);
        jpeg_read_scanlines(jpeg, inks ? line : &row, 1);
        for (int64_t i = 0; inks && i < width * 3; i++) /* inks are stored inverted */
            row[i] = (JSAMPLE)((line[0][i / 3 * 4 + i % 3] * line[0][i / 3 * 4 + 3] + 127) / 255);
    }
    return true;
}

static bool guard_jpeg(struct image_reader *reader, struct jpeg_reader *state)
{
    if (setjmp(state->escape))
        return false;
    return read_jpeg_rows(reader, state);
}

static bool read_jpeg(struct image_reader *reader)
{
    struct jpeg_reader state = { .error = reader->error,
                                 .progress.progress_monitor = limit_jpeg_scans };
    state.jpeg.err = jpeg_std_error(&state.handlers);
    state.jpeg.client_data = &state;
    state.handlers.error_exit = on_jpeg_error;
    state.handlers.emit_message = on_jpeg_message;
    bool ok = guard_jpeg(reader, &state);
    jpeg_destroy_decompress(&state.jpeg);
    return ok;
}

#define FORMAT_NAMES "PNG, JPEG, WebP, TIFF, JPEG 2000, BMP or PNM"

static const struct image_format {
    const char *name;
    size_t offset;
    const char *signature;
    bool (*read)(struct image_reader *reader);
} formats[] = {
    { "PNG", 0, "\x89PNG", read_png },
    { "JPEG", 0, "\xff\xd8\xff", read_jpeg },
    { "BMP", 0, "BM", image_read_bmp },
    { "PNM", 0, "P", image_read_pnm },
    { "JPEG 2000", 4, "jP  ", image_read_jpeg2000 },
    { "JPEG 2000", 0, "\xff\x4f\xff\x51", image_read_jpeg2000 },
    { "TIFF", 0, "II*", image_read_tiff },
    { "TIFF", 0, "MM", image_read_tiff },
    { "WebP", 8, "WEBP", image_read_webp },
    { "GIF", 0, "GIF8", NULL },
};

static bool read_any(struct image_reader *reader)
{
    for (const struct image_format *format = formats; format < formats + COUNT_OF(formats);
         format++) {
        size_t length = strlen(format->signature);
        if (reader->length < format->offset + length ||
            memcmp(reader->bytes + format->offset, format->signature, length) != 0)
            continue;
        if (!format->read)
            return error_fail(reader->error, ERROR_UNSUPPORTED,
                              "%s images cannot be decoded, only " FORMAT_NAMES, format->name);
        if (format->read(reader))
            return true;
        if (reader->error->kind == ERROR_FILE)
            error_prefix(reader->error, "a damaged %s image: ", format->name);
        return false;
    }
    return error_fail(reader->error, ERROR_FILE, "not a " FORMAT_NAMES " image");
}

/* ITU-R 601 luma in 16 bits, which is how Pillow rounds it. */
static struct value *to_grey(const struct value *image, struct pool *pool, struct error *error)
{
    struct value *grey =
        tensor_new(pool, image->dtype, SHAPE(image->shape.dims[0], image->shape.dims[1], 1), error);
    for (int64_t i = 0; grey && i < grey->count; i++)
        image_set_sample(grey, i,
                         (image_sample(image, 3 * i) * 19595 +
                          image_sample(image, 3 * i + 1) * 38470 +
                          image_sample(image, 3 * i + 2) * 7471 + 0x8000) >>
                             16);
    return grey;
}

struct value *image_decode(const void *bytes, size_t length, struct image_decoding *how,
                           struct pool *pool, struct error *error)
{
    struct image_reader reader = {
        .bytes = bytes, .length = length, .how = how, .pool = pool, .error = error
    };
    struct value *image = NULL;
    if (read_any(&reader) && (!how->orientation || image_turn_upright(&reader)))
        image = how->format == PIXELS_GREY ? to_grey(reader.pixels, pool, error)
                                           : value_retain(reader.pixels);
    value_release(reader.pixels);
    for (int64_t i = 0; image && how->format == PIXELS_BGR && i < image->count; i += 3) {
        uint32_t red = image_sample(image, i);
        image_set_sample(image, i, image_sample(image, i + 2));
        image_set_sample(image, i + 2, red);
    }
    return image;
}
