/* A command's answer: one tree of data, shown as JSON to programs and as styled text to people.
 *
 * Every builder takes the parent and a key (NULL inside a list), copies what it is given, and does
 * nothing to a NULL parent. So a handler never checks: a failed allocation shows in `reply_failed`.
 *
 * An object's text is its layout, filled in from its own fields:
 *
 *     {key}            the field; an object by its own layout, a list with ", " between its items
 *     {key:form}       the field in one of the forms below
 *     {key:+noun}      1 noun, 2 nouns
 *     {@style} {@}     a style by its name in style.h, and back to plain
 *     {? ... ?}        left out unless all its fields are there and none is null, false or empty
 *     \t and \v        start a column, aligned left or right among neighbouring lines that have any
 *
 * The forms are:
 *
 *     lines            a list, an item a line
 *     count            11.7M
 *     bytes, ms        a size or a time, in a unit that suits it
 *     percent, bar     a share of 0 to 1
 *     text             a string that keeps its line breaks
 *     raw              our own text, with styles in it
 *     flag             nothing, for use between {? and ?}
 *
 * A key that starts with _ is for the layout alone and stays out of the JSON. An object with no
 * layout is a dictionary: its keys may come from the model, and its text is "key value, ...". */
#ifndef ENGINE_REPORT_REPLY_H
#define ENGINE_REPORT_REPLY_H

#include <stdio.h>

#include "engine/tensor/fact.h"

enum reply_kind {
    REPLY_NULL,
    REPLY_BOOL,
    REPLY_INT,
    REPLY_REAL,
    REPLY_STRING,
    REPLY_VALUE,
    REPLY_LIST,
    REPLY_OBJECT,
};

struct reply {
    enum reply_kind kind;
    char format;     /* of a value: see `value_text` */
    const char *key; /* keys and layouts are not copied */
    struct reply *next;
    union {
        int64_t integer;
        double real;
        const char *string;
        const struct value *value;
        struct {
            struct reply *first, *last;
            const char *layout;
            struct arena *arena;
        };
    };
};

/* An empty object that owns all that is added below it, or NULL. */
struct reply *reply_new(void);
void reply_free(struct reply *root);
bool reply_failed(const struct reply *root);

/* Memory that lives as long as the reply, for layouts made on the spot. */
struct arena *reply_arena(const struct reply *object);

struct reply *reply_object(struct reply *parent, const char *key, const char *layout);
struct reply *reply_list(struct reply *parent, const char *key);
void reply_layout(struct reply *object, const char *layout);

void reply_null(struct reply *parent, const char *key);
void reply_bool(struct reply *parent, const char *key, bool truth);
void reply_int(struct reply *parent, const char *key, int64_t integer);
void reply_real(struct reply *parent, const char *key, double real);
void reply_string(struct reply *parent, const char *key, const char *string); /* NULL is null */
void reply_printf(struct reply *parent, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);

/* The elements: whole nested lists in JSON, and elided as NumPy does in text. */
void reply_value(struct reply *parent, const char *key, const struct value *value, char format);

/* Adds "dtype" and "shape" (and "kind" for a container), and "_type" as in f32[batch,3]. */
void reply_fact(struct reply *object, const struct fact *fact);
void reply_type_of(struct reply *object, const struct value *value);

/* NULL where there is no such field. */
const struct reply *reply_get(const struct reply *object, const char *key);

/* One line, without its end. */
void reply_json(const struct reply *reply, struct text *out);

/* The same line with its end, written in pieces so that a large tensor's text is never held whole.
 * False means no memory; a failed write shows in the stream. */
bool reply_json_print(const struct reply *reply, FILE *stream);

/* Whole lines of styled text (style.h), for `width` columns. */
void reply_text(const struct reply *reply, int width, struct text *out);

#endif
