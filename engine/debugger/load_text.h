/* Gives a model a text as its token ids, and the masks and positions that go with them. */
#ifndef ENGINE_DEBUGGER_LOAD_TEXT_H
#define ENGINE_DEBUGGER_LOAD_TEXT_H

#include "engine/debugger/debugger.h"

/* The ids go into `edge`, or where that is NULL into the input that is named like them. `tokenizer`
 * is the path of a tokenizer.json, or NULL for the one that the model has. */
bool debugger_load_text(struct debugger *debugger, const struct edge *edge, const char *text,
                        const char *tokenizer, struct text *notes, struct error *error);

#endif
