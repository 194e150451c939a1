#include "engine/analysis/pairing/name_map.h"

#include <jansson.h>
#include <string.h>

#include "engine/formats/text/text_file.h"
#include "engine/model/select.h"

#define BLANKS " \t\r\n"

struct reader {
    struct name_map *map;
    const struct model *model;
    struct arena *arena;
    struct error *error;
};

static bool reserve(struct reader *reader, size_t count)
{
    reader->map->pairs = ARENA_NEW(reader->arena, struct name_pair, count);
    return reader->map->pairs || error_no_memory(reader->error);
}

static bool add_pair(struct reader *reader, const char *ours, const char *other)
{
    struct name_pair *pair = &reader->map->pairs[reader->map->count++];
    pair->edge = select_edge(reader->model, reader->model->graph, ours, reader->error);
    pair->other = arena_string(reader->arena, other, strlen(other));
    return pair->edge && (pair->other || error_no_memory(reader->error));
}

static bool read_object(struct reader *reader, const char *text)
{
    json_error_t problem;
    json_t *object = json_loads(text, 0, &problem);
    if (!object)
        return error_fail(reader->error, ERROR_FILE, "line %d: %s", problem.line, problem.text);
    bool ok = reserve(reader, json_object_size(object));
    for (void *at = json_object_iter(object); ok && at; at = json_object_iter_next(object, at)) {
        const char *ours = json_object_iter_key(at);
        const char *other = json_string_value(json_object_iter_value(at));
        ok = other ? add_pair(reader, ours, other)
                   : error_fail(reader->error, ERROR_FILE, "\"%s\" needs a name", ours);
    }
    json_decref(object);
    return ok;
}

static char *trimmed(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static bool read_lines(struct reader *reader, char *text)
{
    size_t lines = 1;
    for (const char *at = text; *at; at++)
        lines += *at == '\n';
    bool ok = reserve(reader, lines);
    for (int number = 1; ok && text; number++) {
        char *line = trimmed(strsep(&text, "\n"));
        if (!*line || (line[0] == '#' && strchr(BLANKS, line[1])))
            continue;
        char *sign = strstr(line, " = ");
        sign = sign ? sign + 1 : strpbrk(line, strchr(line, '=') ? "=" : BLANKS);
        if (!sign)
            return error_fail(reader->error, ERROR_FILE, "line %d is not OURS = OTHER", number);
        *sign = '\0';
        ok = add_pair(reader, trimmed(line), trimmed(sign + 1));
    }
    return ok;
}

bool name_map_read(struct name_map *map, const struct model *model, const char *path,
                   struct arena *arena, struct error *error)
{
    struct reader reader = { map, model, arena, error };
    *map = (struct name_map){ 0 };
    char *text = text_file_read(path, arena, error);
    if (text && (text[strspn(text, BLANKS)] == '{' ? read_object(&reader, text)
                                                   : read_lines(&reader, text)))
        return true;
    if (text || !strstr(error->message, path))
        error_prefix(error, "%s: ", path);
    return false;
}
