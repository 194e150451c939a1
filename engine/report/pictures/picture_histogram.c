/* Histograms with bins and a scale that suit the tensor. */
#include <math.h>
#include <stdlib.h>

#include "engine/report/pictures/picture.h"

void histogram_count(const struct machine *machine, const struct value *tensor, int bins,
                     struct histogram *histogram)
{
    enum { DWARFING = 8 };
    struct statistics statistics = statistics_of(machine, tensor);
    double low = statistics.min, high = statistics.max;
    bins = !statistics.finite ? 0 : low == high ? 1 : (int)clamp_i64(bins, 1, MOST_BINS);
    if (bins && !dtype_is_float(tensor->dtype) && fmax(-low, high) < 0x1p51) {
        double width = ceil((high - low + 1) / bins);
        bins = (int)ceil((high - low + 1) / width);
        low -= 0.5;
        high = low + bins * width;
    }
    *histogram =
        (struct histogram){ .statistics = statistics, .bins = bins, .low = low, .high = high };
    if (bins)
        statistics_histogram(machine, tensor, low, high, histogram->counts, bins);
    int64_t second = 0;
    for (int i = 0; i < bins; i++) {
        second = max_i64(second, min_i64(histogram->tallest, histogram->counts[i]));
        histogram->tallest = max_i64(histogram->tallest, histogram->counts[i]);
    }
    histogram->logarithmic = second && histogram->tallest / DWARFING > second;
}

double histogram_height(const struct histogram *histogram, int bin)
{
    double count = (double)histogram->counts[bin], tallest = (double)max_i64(histogram->tallest, 1);
    return histogram->logarithmic ? log1p(count) / log1p(tallest) : count / tallest;
}

bool histogram_draw(const struct histogram *histogram, struct picture *picture, struct error *error)
{
    enum { WIDTH = 768, HEIGHT = 384, BAR_LEVEL = 90 };
    if (!histogram->bins)
        return error_fail(error, ERROR_USAGE, "a histogram needs a finite element");
    int bar = WIDTH / histogram->bins;
    *picture = (struct picture){ .width = bar * histogram->bins, .height = HEIGHT };
    picture->pixels = calloc((size_t)picture->width * HEIGHT, sizeof *picture->pixels);
    if (!picture->pixels)
        return error_no_memory(error);
    for (int x = 0; x < picture->width; x++) {
        int height =
            x % bar == bar - 1 ? 0 : (int)ceil(HEIGHT * histogram_height(histogram, x / bar));
        for (int y = HEIGHT - height; y < HEIGHT; y++)
            picture->pixels[y * picture->width + x] = (struct pixel){ PIXEL_LEVEL, { BAR_LEVEL } };
    }
    return true;
}
