/* Numbers and tensors as text for people. */
#ifndef ENGINE_REPORT_VALUE_TEXT_H
#define ENGINE_REPORT_VALUE_TEXT_H

#include "engine/tensor/value.h"

/* The letters that `format` may be; 0 is the usual form.
 * f fixed, e scientific, g every digit needed to read it back, x the bits, a all (no elision). */
#define VALUE_FORMATS "fegxa"

/* To `digits` significant digits; whole numbers of up to seven digits are written in full. */
struct label label_real(double x, int digits);

/* The shortest text that reads back as `x` in float64, or in float32 for narrower types. */
struct label label_exact(double x, enum dtype dtype);

void element_text(struct text *out, const struct value *tensor, int64_t index, char format);
struct label label_element(const struct value *tensor, int64_t index);

/* Styled text (style.h) in NumPy's manner, wrapped to `width`, without a final line break. */
void value_text(struct text *out, const struct value *value, char format, int width);

#endif
