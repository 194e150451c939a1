/* The discrete Fourier transform of any length, in O(n log n). */
#ifndef ENGINE_KERNELS_ARRAY_FFT_H
#define ENGINE_KERNELS_ARRAY_FFT_H

#include <stdint.h>

struct phasor {
    double real, imaginary;
};

struct fft {
    int64_t length;
    int64_t room; /* that the data needs: a power of two, and `length` where that is one */
    struct phasor *roots, *chirp, *filter;
};

/* For a length from 1 to 2^58. The tables take three times this many phasors. */
int64_t fft_room(int64_t length);
struct fft fft_prepare(int64_t length, struct phasor *tables);

/* In place and unscaled. Threads may share `fft`. */
void fft_forward(const struct fft *fft, struct phasor *data);

#endif
