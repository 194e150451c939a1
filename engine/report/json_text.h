/* Strings, numbers and tensors as JSON, for replies and for files. */
#ifndef ENGINE_REPORT_JSON_TEXT_H
#define ENGINE_REPORT_JSON_TEXT_H

#include <stdio.h>

#include "engine/tensor/value.h"

/* What is not UTF-8 becomes U+FFFD. */
void json_text_string(struct text *out, const char *bytes, size_t length);

/* With every digit that `dtype` needs. What is not finite is "nan", "inf" or "-inf". */
void json_text_real(struct text *out, double x, enum dtype dtype);

struct json_writer {
    struct text *text;
    FILE *stream; /* takes `text` whenever that has grown long; NULL leaves it all in `text` */
    bool line_per_row;
    const atomic_bool *cancel; /* may be NULL */
};

/* A tensor is nested lists, a complex number a list of its two parts, and a map an object, whose
 * keys are strings also where the map has integers. It stops early, and returns false, when it is
 * cancelled or the text or the stream has failed. */
bool json_write_value(const struct json_writer *writer, const struct value *value);

/* Moves the rest of the text to the stream, unless the text has failed. */
void json_flush(const struct json_writer *writer);

#endif
