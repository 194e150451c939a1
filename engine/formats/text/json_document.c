#include "engine/formats/text/json_document.h"

#include <errno.h>

json_t *json_document_parse(const char *text, struct error *error)
{
    json_error_t problem;
    errno = 0;
    json_t *root = json_loads(text, JSON_ALLOW_NUL, &problem);
    if (errno == ENOMEM || (!root && json_error_code(&problem) == json_error_out_of_memory)) {
        json_decref(root); /* Jansson drops characters that it has no memory for, and goes on */
        (void)error_no_memory(error);
        return NULL;
    }
    if (!root)
        error_set(error, ERROR_FILE, "it is not JSON: line %d: %s", problem.line, problem.text);
    return root;
}
