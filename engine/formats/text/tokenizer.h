/* Turns token ids into text, by the vocabulary and the decoder of a tokenizer.json. */
#ifndef ENGINE_FORMATS_TEXT_TOKENIZER_H
#define ENGINE_FORMATS_TEXT_TOKENIZER_H

#include "engine/base/memory.h"
#include "engine/base/text.h"

struct tokenizer;

/* From the file's text. It lives in `arena`; NULL on failure. */
const struct tokenizer *tokenizer_parse(const char *text, struct arena *arena, struct error *error);

/* The highest id, plus 1. */
int64_t tokenizer_size(const struct tokenizer *tokenizer);

/* The text of these ids, as the tokenizers package decodes it: special tokens and unknown ids are
 * left out, and bytes that form no character become U+FFFD. */
void tokenizer_decode(const struct tokenizer *tokenizer, const int64_t *ids, size_t count,
                      struct text *out);

/* One token as it reads in the middle of a text, with its leading space. A special token is spelt
 * out, and a part of a character stays as its bytes. Nothing for an unknown id. */
void tokenizer_add_token(const struct tokenizer *tokenizer, int64_t id, struct text *out);

#endif
