/* Powers of two are halved again and again. Any other length becomes a convolution with a chirp
 * (Bluestein's method), which two such transforms compute. */
#include "engine/kernels/array/fft.h"

#include <math.h>

static inline struct phasor times(struct phasor a, struct phasor b)
{
    return (struct phasor){ a.real * b.real - a.imaginary * b.imaginary,
                            a.real * b.imaginary + a.imaginary * b.real };
}

static inline struct phasor conjugate(struct phasor a)
{
    return (struct phasor){ a.real, -a.imaginary };
}

/* exp(-i pi top / bottom), exact at the quarter turn. */
static struct phasor rotation(int64_t top, int64_t bottom)
{
    double angle = M_PI * (double)top / (double)bottom;
    return (struct phasor){ 2 * top == bottom ? 0 : cos(angle), -sin(angle) };
}

int64_t fft_room(int64_t length)
{
    int64_t room = 1;
    while (room < length)
        room *= 2;
    return room == length ? room : 2 * room;
}

static void transform(const struct fft *fft, struct phasor *data)
{
    for (int64_t i = 0, reversed = 0; i < fft->room; i++) {
        if (i < reversed) {
            struct phasor held = data[i];
            data[i] = data[reversed];
            data[reversed] = held;
        }
        int64_t bit = fft->room / 2;
        for (; reversed & bit; bit /= 2)
            reversed ^= bit;
        reversed |= bit;
    }
    for (int64_t half = 1; half < fft->room; half *= 2) {
        for (struct phasor *even = data; even < data + fft->room; even += 2 * half) {
            for (int64_t i = 0; i < half; i++) {
                struct phasor a = even[i], b = times(even[half + i], fft->roots[half + i]);
                even[i] = (struct phasor){ a.real + b.real, a.imaginary + b.imaginary };
                even[half + i] = (struct phasor){ a.real - b.real, a.imaginary - b.imaginary };
            }
        }
    }
}

struct fft fft_prepare(int64_t length, struct phasor *tables)
{
    int64_t room = fft_room(length);
    struct fft fft = { length, room, tables, tables + room, tables + 2 * room };
    for (int64_t half = 1; half < room; half *= 2)
        for (int64_t i = 0; i < half; i++)
            fft.roots[half + i] = rotation(i, half);
    if (room == length)
        return fft;

    for (int64_t i = 0; i < room; i++)
        fft.filter[i] = (struct phasor){ 0, 0 };
    /* The square is kept modulo a full turn, or the angles of long transforms lose their digits. */
    for (int64_t i = 0, square = 0; i < length; square = (square + 2 * i + 1) % (2 * length), i++) {
        fft.chirp[i] = rotation(square, length);
        fft.filter[i] = fft.filter[(room - i) % room] =
            times(conjugate(fft.chirp[i]), (struct phasor){ 1 / (double)room, 0 });
    }
    transform(&fft, fft.filter);
    return fft;
}

void fft_forward(const struct fft *fft, struct phasor *data)
{
    if (fft->room == fft->length) {
        transform(fft, data);
        return;
    }
    for (int64_t i = 0; i < fft->room; i++)
        data[i] = i < fft->length ? times(data[i], fft->chirp[i]) : (struct phasor){ 0, 0 };
    transform(fft, data);
    for (int64_t i = 0; i < fft->room; i++)
        data[i] = conjugate(times(data[i], fft->filter[i]));
    transform(fft, data);
    for (int64_t i = 0; i < fft->length; i++)
        data[i] = times(conjugate(data[i]), fft->chirp[i]);
}
