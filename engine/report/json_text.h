/* Strings and numbers as JSON, for replies and for files. */
#ifndef ENGINE_REPORT_JSON_TEXT_H
#define ENGINE_REPORT_JSON_TEXT_H

#include "engine/tensor/value.h"

/* What is not UTF-8 becomes U+FFFD. */
void json_text_string(struct text *out, const char *bytes, size_t length);

/* With every digit that `dtype` needs. What is not finite is "nan", "inf" or "-inf". */
void json_text_real(struct text *out, double x, enum dtype dtype);

/* A complex number is a list of its two parts. */
void json_text_element(struct text *out, const struct value *tensor, int64_t index);

/* The items in each list for this axis: none where they would be over a million empty lists. */
int64_t json_text_items(const struct value *tensor, int axis);

/* An object, whose keys are strings also where the map has integers. */
void json_text_map(struct text *out, const struct value *map);

#endif
