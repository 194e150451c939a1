/* Helpers for an operator's `parse`.
 *
 * An attribute of the wrong kind sets `parse->error` and reads as absent, and the node then fails
 * whatever `parse` returns. A default that is used is recorded for `info node`. An attribute that
 * is never looked up is reported as ignored, unless ignored.c lists it as having no effect. */
#ifndef ENGINE_OPS_PARSE_H
#define ENGINE_OPS_PARSE_H

#include "engine/ops/op.h"

/* Lists are borrowed from the model. An absent one is empty and not `given`. */
struct ints {
    const int64_t *items;
    int64_t count;
    bool given;
};

struct floats {
    const float *items;
    int64_t count;
    bool given;
};

struct strings {
    const struct string *items;
    int64_t count;
    bool given;
};

bool attr_given(struct op_parse *parse, const char *name);

/* Fails where it is absent. */
bool attr_require(struct op_parse *parse, const char *name);

int64_t attr_int(struct op_parse *parse, const char *name, int64_t fallback);
bool attr_flag(struct op_parse *parse, const char *name, bool fallback);
float attr_float(struct op_parse *parse, const char *name, float fallback);
const char *attr_string(struct op_parse *parse, const char *name, const char *fallback);

/* An integer that must lie between `least` and `most`; the fallback need not. */
int64_t attr_int_in(struct op_parse *parse, const char *name, int64_t fallback, int64_t least,
                    int64_t most);

/* The position of a string among `choices`, which end with NULL. The first is the default. */
int attr_choice(struct op_parse *parse, const char *name, const char *const *choices);
#define ATTR_CHOICE(parse, name, ...) \
    attr_choice(parse, name, (const char *const[]){ __VA_ARGS__, NULL })

/* An element type by its number. */
enum dtype attr_dtype(struct op_parse *parse, const char *name, enum dtype fallback);

struct ints attr_ints(struct op_parse *parse, const char *name);
struct floats attr_floats(struct op_parse *parse, const char *name);
struct strings attr_strings(struct op_parse *parse, const char *name);

/* These give NULL where it is absent. `attr_tensor` reads the tensor now, and keeps it. */
const struct attribute *attr_find(struct op_parse *parse, const char *name,
                                  enum attribute_kind kind);
const struct value *attr_tensor(struct op_parse *parse, const char *name);
const struct graph *attr_graph(struct op_parse *parse, const char *name); /* and fails */

/* Records a default that the functions above do not know, such as "1 on each axis". */
void attr_note_default(struct op_parse *parse, const char *name, const char *text);

#endif
