#include "engine/formats/text/labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/text.h"
#include "engine/formats/text/json_document.h"

#define SPACES " \t\r\n"

enum { MOST_CLASSES = 1 << 22 };

/* The names as they are found, in any order. */
struct reader {
    VECTOR(const char *) names;
    struct arena *arena;
    struct error *error;
};

static bool put_name(struct reader *reader, int64_t number, const char *name, size_t length)
{
    if (number < 0 || number >= MOST_CLASSES)
        return error_fail(reader->error, ERROR_FILE, "a class's number must be from 0 to %d",
                          MOST_CLASSES - 1);
    while (reader->names.count <= (size_t)number)
        if (!VECTOR_PUSH(&reader->names, NULL))
            return error_no_memory(reader->error);
    return !length || (reader->names.items[number] = arena_string(reader->arena, name, length)) ||
           error_no_memory(reader->error);
}

/* A blank line is a class without a name, except at the end. */
static bool read_lines(struct reader *reader, const char *text)
{
    for (int64_t number = 0; *text; number++) {
        size_t whole = strcspn(text, "\n"), start = strspn(text, " \t\r"), end = whole;
        while (end > start && strchr(SPACES, text[end - 1]))
            end--;
        if (end > start && !put_name(reader, number, text + start, end - start))
            return false;
        text += whole + (text[whole] == '\n');
    }
    return true;
}

/* Takes a string as Python's repr writes it. */
static bool take_quoted(const char **at, struct text *name)
{
    char quote = **at;
    text_truncate(name, 0);
    if (quote != '\'' && quote != '"')
        return false;
    for (++*at; **at && **at != quote; ++*at) {
        *at += (*at)[0] == '\\' && (*at)[1] && strchr("\\'\"", (*at)[1]);
        text_add_bytes(name, *at, 1);
    }
    return **at && ++*at;
}

/* {0: 'person', 1: "hen's egg"}, as Ultralytics writes it, or ['person', 'bicycle']. */
static bool read_python(struct reader *reader, const char *at)
{
    struct text name = { 0 };
    bool keyed = *at == '{', ok = true, valid = true;
    for (int64_t number = 0; ok && valid && *at != (keyed ? '}' : ']'); number++) {
        at += 1 + strspn(at + 1, SPACES);
        if (*at == (keyed ? '}' : ']'))
            break;
        if (keyed) {
            char *end;
            number = strtoll(at, &end, 10);
            valid = end > at && *end == ':';
            at = valid ? end + 1 + strspn(end + 1, SPACES) : at;
        }
        valid = valid && take_quoted(&at, &name);
        ok = name.failed ? error_no_memory(reader->error)
                         : !valid || put_name(reader, number, text_string(&name), name.length);
        at += strspn(at, SPACES);
        valid &= *at == ',' || *at == (keyed ? '}' : ']');
    }
    text_free(&name);
    return ok && valid;
}

/* Keras saves each class as a pair of WordNet's id and the name. */
static bool put_json_name(struct reader *reader, int64_t number, const json_t *item)
{
    const char *name = json_string_value(
        json_is_array(item) ? json_array_get(item, json_array_size(item) - 1) : item);
    return name ? put_name(reader, number, name, strlen(name))
                : error_fail(reader->error, ERROR_FILE, "its class names are not all strings");
}

static bool read_json(struct reader *reader, json_t *root)
{
    static const char *const keys[] = { "id2label", "label_names", "names", "labels", "classes" };
    json_t *names = NULL, *item;
    for (size_t i = 0; !names && i < COUNT_OF(keys); i++)
        names = json_object_get(root, keys[i]);
    names = names ? names : root;
    for (size_t i = 0; i < json_array_size(names); i++)
        if (!put_json_name(reader, (int64_t)i, json_array_get(names, i)))
            return false;
    const char *key;
    json_object_foreach(names, key, item)
    {
        int64_t number;
        if (!text_to_int(key, &number))
            return error_fail(reader->error, ERROR_FILE,
                              "it has no id2label, and its key \"%s\" is no class's number", key);
        if (!put_json_name(reader, number, item))
            return false;
    }
    return true;
}

/* A first line such as [background] is a name, and no list. */
static bool is_bracketed(const char *text)
{
    return text[0] == '{' || (text[0] == '[' && !isalpha((unsigned char)text[1]));
}

bool labels_parse(struct labels *labels, const char *text, struct arena *arena, struct error *error)
{
    struct reader reader = { .arena = arena, .error = error };
    const char *start = text + strspn(text, SPACES);
    json_t *root = is_bracketed(start) ? json_document_parse(text, error) : NULL;
    /* Where it is no Python either, the complaint about its JSON stands. */
    bool ok = root                   ? read_json(&reader, root)
              : !is_bracketed(start) ? read_lines(&reader, text)
                                     : error->kind == ERROR_FILE && read_python(&reader, start);
    json_decref(root);
    if (ok && !reader.names.count)
        ok = error_fail(error, ERROR_FILE, "it holds no class names");
    const char **names =
        ok ? arena_copy(arena, reader.names.items, reader.names.count, sizeof *names) : NULL;
    free(reader.names.items);
    if (names)
        *labels = (struct labels){ (int64_t)reader.names.count, names };
    return ok && (names || error_no_memory(error));
}
