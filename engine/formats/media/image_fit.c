/* Bringing a picture to an input's height and width: by stretching it, by torchvision's Resize and
 * CenterCrop, or by YOLO's letterbox. Sizes are rounded as those round them. */
#include <inttypes.h>
#include <math.h>

#include "engine/formats/media/image.h"
#include "engine/formats/media/image_input.h"

enum { LETTERBOX_GREY = 114 };

static int64_t as_side(double length)
{
    return (int64_t)fmin(fmax(length, 1), MAX_IMAGE_PIXELS);
}

/* The size of these proportions that just covers `least`. */
static struct image_size covering(struct image_size own, struct image_size least)
{
    double height = (double)own.height, width = (double)own.width;
    if ((double)least.height * width >= (double)least.width * height)
        return (struct image_size){ least.height, as_side((double)least.height * width / height) };
    return (struct image_size){ as_side((double)least.width * height / width), least.width };
}

static struct image_size within(struct image_size own, struct image_size most)
{
    double ratio =
        fmin((double)most.height / (double)own.height, (double)most.width / (double)own.width);
    return (struct image_size){ as_side(rint((double)own.height * ratio)),
                                as_side(rint((double)own.width * ratio)) };
}

static struct image_size by_sides(struct image_size own, const struct image_options *options)
{
    int64_t shortest = options->shortest_side, longest = options->longest_side;
    struct image_size size = covering(own, (struct image_size){ shortest, shortest });
    if (longest && (!shortest || max_i64(size.height, size.width) > longest))
        return within(own, (struct image_size){ longest, longest });
    return size;
}

/* A dynamic side keeps the picture's proportions. */
static int64_t stretched_side(int64_t side, int64_t other, int64_t own, int64_t own_other)
{
    if (side || !other)
        return side ? side : own;
    return as_side(round((double)own * (double)other / (double)own_other));
}

/* A fraction such as 224/232 must give 232, however it was rounded. */
static int64_t before_crop(int64_t side, double fraction)
{
    return as_side((double)side / fraction + 1e-6);
}

static struct image_size resized_size(struct image_size own, struct image_size target,
                                      const struct image_options *options)
{
    bool has_sides = options->shortest_side || options->longest_side;
    if (options->fit == FIT_LETTERBOX)
        return within(own, target);
    if (options->fit == FIT_STRETCH && (!has_sides || target.height || target.width))
        return (struct image_size){
            stretched_side(target.height, target.width, own.height, own.width),
            stretched_side(target.width, target.height, own.width, own.height)
        };
    if (options->crop_fraction > 0)
        return covering(own,
                        (struct image_size){ before_crop(target.height, options->crop_fraction),
                                             before_crop(target.width, options->crop_fraction) });
    return has_sides                     ? by_sides(own, options)
           : options->before_crop.height ? options->before_crop
                                         : own;
}

/* Where the frame starts in the picture; before it, where the picture is the smaller. */
static int64_t frame_start(int64_t own, int64_t framed, const struct image_options *options)
{
    double half = (double)(own - framed) / 2;
    return (int64_t)(options->crop_rounds_down ? floor(half) : half < 0 ? ceil(half) : rint(half));
}

/* Cuts the middle out of the picture, or puts a border around it. */
static struct value *framed(const struct value *image, struct image_size size,
                            const struct image_options *options, struct pool *pool,
                            struct error *error)
{
    const int64_t *dims = image->shape.dims;
    int64_t top = frame_start(dims[0], size.height, options);
    int64_t left = frame_start(dims[1], size.width, options);
    uint32_t border = options->fit == FIT_LETTERBOX ? LETTERBOX_GREY : 0;
    border *= image->dtype == DTYPE_U16 ? UINT16_MAX / UINT8_MAX : 1;
    struct value *frame =
        tensor_new(pool, image->dtype, SHAPE(size.height, size.width, dims[2]), error);
    for (int64_t y = top, at = 0; frame && y < top + size.height; y++) {
        for (int64_t x = left; x < left + size.width; x++) {
            bool inside = y >= 0 && y < dims[0] && x >= 0 && x < dims[1];
            for (int64_t channel = 0; channel < dims[2]; channel++)
                image_set_sample(frame, at++,
                                 inside ? image_sample(image, (y * dims[1] + x) * dims[2] + channel)
                                        : border);
        }
    }
    return frame;
}

struct value *image_fit(const struct value *image, struct image_size target,
                        const struct image_options *options, struct text *note, struct pool *pool,
                        struct error *error)
{
    struct image_size own = { image->shape.dims[0], image->shape.dims[1] };
    target.height = target.height ? target.height : options->size.height;
    target.width = target.width ? target.width : options->size.width;
    if (options->fit != FIT_STRETCH && !(target.height && target.width)) {
        error_set(error, ERROR_USAGE,
                  "a %s needs the input's height and width, which are dynamic; fix them with `dim`",
                  options->fit == FIT_CROP ? "crop" : "letterbox");
        return NULL;
    }
    struct image_size size = resized_size(own, target, options);
    struct value *resized =
        image_resize(image, size.height, size.width, options->filter, pool, error);
    if (size.height != own.height || size.width != own.width)
        text_printf(note, " resized to %" PRId64 "x%" PRId64 " (%s)", size.width, size.height,
                    image_filter_names[options->filter]);
    if (!resized || options->fit == FIT_STRETCH ||
        (size.height == target.height && size.width == target.width))
        return resized;
    text_printf(note, ", %s to %" PRId64 "x%" PRId64,
                options->fit == FIT_CROP ? "cropped" : "padded with grey", target.width,
                target.height);
    struct value *frame = framed(resized, target, options, pool, error);
    value_release(resized);
    return frame;
}
