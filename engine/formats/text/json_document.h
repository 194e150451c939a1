/* Parsing the JSON that comes with a model, such as its configuration. */
#ifndef ENGINE_FORMATS_TEXT_JSON_DOCUMENT_H
#define ENGINE_FORMATS_TEXT_JSON_DOCUMENT_H

#include <jansson.h>

#include "engine/base/error.h"

/* The caller releases it with `json_decref`. NULL on failure. */
json_t *json_document_parse(const char *text, struct error *error);

#endif
