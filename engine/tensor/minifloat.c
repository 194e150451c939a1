#include "engine/tensor/minifloat.h"

#include <math.h>

struct format {
    int mantissa_bits, bias;
    uint8_t sign, largest; /* the sign's bit; the code of the largest finite number */
    uint8_t nan, overflow;
    bool unsigned_zero; /* the code of -0 means NaN */
};

static const struct format formats[DTYPE_COUNT] = {
    [DTYPE_F8E4M3FN] = { 3, 7, 0x80, 0x7e, 0x7f, 0x7f, false },
    [DTYPE_F8E4M3FNUZ] = { 3, 8, 0x80, 0x7f, 0x80, 0x80, true },
    [DTYPE_F8E5M2] = { 2, 15, 0x80, 0x7b, 0x7e, 0x7c, false },
    [DTYPE_F8E5M2FNUZ] = { 2, 16, 0x80, 0x7f, 0x80, 0x80, true },
    [DTYPE_F6E2M3] = { 3, 1, 0x20, 0x1f, 0x20, 0x1f, false },
    [DTYPE_F6E3M2] = { 2, 3, 0x20, 0x1f, 0x20, 0x1f, false },
    [DTYPE_F4E2M1] = { 1, 1, 0x08, 0x07, 0x08, 0x07, false },
};

float minifloat_decode(enum dtype dtype, uint8_t code)
{
    if (dtype == DTYPE_F8E8M0)
        return code == 0xff ? NAN : ldexpf(1, code - 127);

    const struct format *format = &formats[dtype];
    int magnitude = code & (format->sign - 1), one = 1 << format->mantissa_bits;
    int exponent = magnitude / one, fraction = magnitude % one;
    float x;
    if (format->unsigned_zero && code == format->sign)
        return NAN;
    if (magnitude > format->largest)
        x = magnitude == format->overflow && format->overflow != format->nan ? INFINITY : NAN;
    else
        x = ldexpf((float)(exponent ? one + fraction : 2 * fraction),
                   exponent - format->bias - format->mantissa_bits);
    return code & format->sign ? -x : x;
}

static uint8_t power_of_two_encode(float x)
{
    if (!(x > 0) || isinf(x))
        return 0xff;
    return (uint8_t)((float_bits(x) + (isnormal(x) ? 0x400000 : 0x200000)) >> 23);
}

uint8_t minifloat_encode(enum dtype dtype, float x)
{
    if (dtype == DTYPE_F8E8M0)
        return power_of_two_encode(x);

    const struct format *format = &formats[dtype];
    uint8_t sign = signbit(x) ? format->sign : 0;
    if (isnan(x))
        return format->nan | sign;
    if (isinf(x))
        return format->overflow | sign;

    int least = 1 - format->bias;
    int exponent = x != 0 && ilogbf(x) > least ? ilogbf(x) : least;
    /* A mantissa that rounds up to the next power of two carries into the exponent. */
    int steps = (int)nearbyintf(ldexpf(fabsf(x), format->mantissa_bits - exponent));
    int code = ((exponent - least) << format->mantissa_bits) + steps;
    if (code > format->largest)
        return format->overflow | sign;
    return code == 0 && format->unsigned_zero ? 0 : (uint8_t)(code | sign);
}
