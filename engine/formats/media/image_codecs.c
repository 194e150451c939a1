/* The image formats whose libraries are loaded on first use: WebP, TIFF and JPEG 2000. */
#include <openjpeg.h>
#include <string.h>
#include <tiffio.h>
#include <webp/decode.h>

#include "engine/base/library.h"
#include "engine/formats/media/image_reader.h"

static bool fail_to_decode(struct image_reader *reader)
{
    return error_fail(reader->error, ERROR_FILE, "its pixels cannot be decoded");
}

/* After its header, the file is a row of chunks: a name, a size, and bytes to an even length. */
static bool read_webp_exif(struct image_reader *reader)
{
    uint32_t size;
    for (size_t at = 12; at + 8 <= reader->length; at += 8 + (size_t)size + size % 2) {
        memcpy(&size, reader->bytes + at + 4, sizeof size);
        if (memcmp(reader->bytes + at, "EXIF", 4) == 0 && size <= reader->length - at - 8)
            return image_read_exif(reader, reader->bytes + at + 8, size);
    }
    return true;
}

bool image_read_webp(struct image_reader *reader)
{
    static const struct library webp = { "libwebp.so.7",
                                         "WebP images need libwebp (Debian: libwebp7)" };
    __typeof__(WebPGetFeaturesInternal) *describe;
    __typeof__(WebPDecodeRGBInto) *decode;
    const struct library_function functions[] = {
        { "WebPGetFeaturesInternal", &describe, false },
        { "WebPDecodeRGBInto", &decode, false },
    };
    WebPBitstreamFeatures features;
    if (!library_load(&webp, functions, COUNT_OF(functions), reader->error))
        return false;
    if (describe(reader->bytes, reader->length, &features, WEBP_DECODER_ABI_VERSION) !=
        VP8_STATUS_OK)
        return error_fail(reader->error, ERROR_FILE, "its header is invalid");
    if (features.has_animation)
        return error_fail(reader->error, ERROR_UNSUPPORTED,
                          "animated WebP images cannot be decoded");
    return image_allocate(reader, features.height, features.width) && read_webp_exif(reader) &&
           (decode(reader->bytes, reader->length, reader->pixels->data, value_bytes(reader->pixels),
                   features.width * 3) ||
            fail_to_decode(reader));
}

/* libtiff and OpenJPEG read the bytes as they would a file. */
static size_t take_bytes(struct image_reader *reader, void *target, size_t count)
{
    size_t left = reader->position < reader->length ? reader->length - reader->position : 0;
    count = count < left ? count : left;
    if (count)
        memcpy(target, reader->bytes + reader->position, count);
    reader->position += count;
    return count;
}

static tmsize_t tiff_read(thandle_t reader, void *target, tmsize_t count)
{
    return (tmsize_t)take_bytes(reader, target, (size_t)count);
}

static toff_t tiff_size(thandle_t reader)
{
    return ((struct image_reader *)reader)->length;
}

static toff_t tiff_seek(thandle_t state, toff_t offset, int whence)
{
    struct image_reader *reader = state;
    size_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? reader->position : reader->length;
    return reader->position = base + offset;
}

static int tiff_close(thandle_t reader)
{
    (void)reader;
    return 0;
}

struct tiff_functions {
    __typeof__(TIFFSetErrorHandler) *on_error, *on_warning;
    __typeof__(TIFFClientOpen) *open;
    __typeof__(TIFFGetField) *get;
    __typeof__(TIFFSetField) *set;
    __typeof__(TIFFReadRGBAImageOriented) *decode;
    __typeof__(TIFFClose) *close;
};

static bool read_tiff_pixels(struct image_reader *reader, const struct tiff_functions *call,
                             TIFF *tiff)
{
    uint32_t width = 0, height = 0;
    uint16_t extra_count = 0, *extras;
    call->get(tiff, TIFFTAG_IMAGEWIDTH, &width);
    call->get(tiff, TIFFTAG_IMAGELENGTH, &height);
    /* The library multiplies colours by alpha, unless it believes that they have been. */
    if (call->get(tiff, TIFFTAG_EXTRASAMPLES, &extra_count, &extras) && extra_count == 1)
        call->set(tiff, TIFFTAG_EXTRASAMPLES, 1, &(uint16_t){ EXTRASAMPLE_ASSOCALPHA });
    if (!image_allocate(reader, height, width))
        return false;
    struct value *rgba = tensor_new(reader->pool, DTYPE_U32, SHAPE(height, width), reader->error);
    bool ok = rgba && (call->decode(tiff, width, height, rgba->data, ORIENTATION_TOPLEFT, 1) ||
                       fail_to_decode(reader));
    for (int64_t i = 0; ok && i < rgba->count; i++)
        memcpy(tensor_at(reader->pixels, 3 * i), tensor_at(rgba, i), 3);
    value_release(rgba);
    return ok;
}

bool image_read_tiff(struct image_reader *reader)
{
    static const struct library libtiff = { TIFFLIB_VERSION >= 20221213
                                                ? "libtiff.so.6"
                                                : "libtiff.so.5", /* from version 4.5 */
                                            "TIFF images need libtiff (Debian: libtiff6)" };
    struct tiff_functions call;
    const struct library_function functions[] = {
        { "TIFFSetErrorHandler", &call.on_error, false },
        { "TIFFSetWarningHandler", &call.on_warning, false },
        { "TIFFClientOpen", &call.open, false },
        { "TIFFGetField", &call.get, false },
        { "TIFFSetField", &call.set, false },
        { "TIFFReadRGBAImageOriented", &call.decode, false },
        { "TIFFClose", &call.close, false },
    };
    if (!library_load(&libtiff, functions, COUNT_OF(functions), reader->error))
        return false;
    call.on_error(NULL);
    call.on_warning(NULL);
    TIFF *tiff = call.open("image", "rm", reader, tiff_read, tiff_read, tiff_seek, tiff_close,
                           tiff_size, NULL, NULL);
    if (!tiff)
        return error_fail(reader->error, ERROR_FILE, "its header is invalid");
    bool ok = read_tiff_pixels(reader, &call, tiff);
    call.close(tiff);
    return ok;
}

static OPJ_SIZE_T jpeg2000_read(void *target, OPJ_SIZE_T count, void *reader)
{
    size_t taken = take_bytes(reader, target, count);
    return taken ? taken : (OPJ_SIZE_T)-1;
}

static OPJ_OFF_T jpeg2000_skip(OPJ_OFF_T count, void *reader)
{
    ((struct image_reader *)reader)->position += (size_t)count;
    return count;
}

static OPJ_BOOL jpeg2000_seek(OPJ_OFF_T offset, void *reader)
{
    ((struct image_reader *)reader)->position = (size_t)offset;
    return OPJ_TRUE;
}

/* One or two components are grey and alpha. */
static bool copy_components(struct image_reader *reader, const opj_image_t *image)
{
    for (int channel = 0; channel < 3; channel++) {
        const opj_image_comp_t *part = &image->comps[image->numcomps < 3 ? 0 : channel];
        if (image->color_space > OPJ_CLRSPC_GRAY || part->h != reader->pixels->shape.dims[0] ||
            part->w != reader->pixels->shape.dims[1])
            return error_fail(
                reader->error, ERROR_UNSUPPORTED,
                "JPEG 2000 images can be decoded only in RGB or grey, with no subsampling");
        if (!part->data || part->prec < 1 || part->prec > 31)
            return fail_to_decode(reader);
        int64_t zero = part->sgnd ? INT64_C(1) << (part->prec - 1) : 0;
        for (int64_t i = 0; i < reader->pixels->count / 3; i++)
            image_set_sample(reader->pixels, 3 * i + channel,
                             (uint32_t)((uint64_t)(part->data[i] + zero) << 8 >> part->prec));
    }
    return true;
}

/* clang-format off */
#define OPENJPEG_FUNCTIONS(X) \
    X(create_decompress) X(set_default_decoder_parameters) X(setup_decoder) X(read_header) \
    X(decode) X(destroy_codec) X(image_destroy) X(stream_default_create) X(stream_destroy) \
    X(stream_set_read_function) X(stream_set_skip_function) X(stream_set_seek_function) \
    X(stream_set_user_data) X(stream_set_user_data_length)

struct openjpeg {
#define X(name) __typeof__(opj_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    OPENJPEG_FUNCTIONS(X)
#undef X
};
/* clang-format on */

static bool read_jpeg2000_pixels(struct image_reader *reader, const struct openjpeg *call,
                                 opj_codec_t *codec, opj_stream_t *stream)
{
    opj_dparameters_t parameters;
    opj_image_t *image = NULL;
    call->stream_set_read_function(stream, jpeg2000_read);
    call->stream_set_skip_function(stream, jpeg2000_skip);
    call->stream_set_seek_function(stream, jpeg2000_seek);
    call->stream_set_user_data(stream, reader, NULL);
    call->stream_set_user_data_length(stream, reader->length);
    call->set_default_decoder_parameters(&parameters);
    bool ok =
        (call->setup_decoder(codec, &parameters) && call->read_header(stream, codec, &image)) ||
        error_fail(reader->error, ERROR_FILE, "its header is invalid");
    ok = ok && image_allocate(reader, image->y1 - image->y0, image->x1 - image->x0) &&
         (call->decode(codec, stream, image) || fail_to_decode(reader)) &&
         copy_components(reader, image);
    call->image_destroy(image);
    return ok;
}

bool image_read_jpeg2000(struct image_reader *reader)
{
    static const struct library library = {
        "libopenjp2.so.7", "JPEG 2000 images need OpenJPEG (Debian: libopenjp2-7)"
    };
    struct openjpeg call;
#define X(name) { "opj_" #name, &call.name, false },
    const struct library_function functions[] = { OPENJPEG_FUNCTIONS(X) };
#undef X
    if (!library_load(&library, functions, COUNT_OF(functions), reader->error))
        return false;
    bool is_bare_stream = reader->bytes[0] == 0xff;
    opj_codec_t *codec = call.create_decompress(is_bare_stream ? OPJ_CODEC_J2K : OPJ_CODEC_JP2);
    opj_stream_t *stream = call.stream_default_create(OPJ_TRUE);
    bool ok = codec && stream ? read_jpeg2000_pixels(reader, &call, codec, stream)
                              : error_no_memory(reader->error);
    call.stream_destroy(stream);
    call.destroy_codec(codec);
    return ok;
}
