/* Jansson parses ONNX Runtime's own layout one event at a time, so a file may be huge or cut short.
 * Version 1.26 does not escape names, which no JSON parser can take, so those are cut out first. A
 * file that some other program has laid out again is parsed whole. */
#include "engine/formats/text/ort_profile.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/base/table.h"
#include "engine/base/text.h"
#include "engine/formats/file.h"

#define EVENT_START "\n{\"cat\" : \""
#define NAME_START "\"ph\" : \"X\",\"name\" :\""
#define NAME_END "\",\"args\" : {"
#define PARENT_START "\"parent_name\" : \""
#define NODE_SUFFIX "_kernel_time"

struct reader {
    struct ort_profile *profile;
    struct table latest; /* by a node's literal name: the index of its latest event */
    bool unescaped;      /* some name is no JSON string, so this version escapes none */
};

/* Any event. Its strings are borrowed, and "" where it has none. */
struct fields {
    const char *category, *name, *literal_name, *op, *provider, *parent;
    double thread, start, duration;
    bool reads_float32;
};

static char *without_suffix(struct arena *arena, const char *name)
{
    return arena_string(
        arena, name, strlen(name) - (text_ends_with(name, NODE_SUFFIX) ? strlen(NODE_SUFFIX) : 0));
}

static bool add_node(struct reader *reader, const struct fields *fields)
{
    struct ort_profile *profile = reader->profile;
    struct arena *arena = &profile->arena;
    struct ort_event event = { .name = without_suffix(arena, fields->name),
                               .literal_name = without_suffix(arena, fields->literal_name),
                               .op = arena_string(arena, fields->op, strlen(fields->op)),
                               .provider =
                                   arena_string(arena, fields->provider, strlen(fields->provider)),
                               .reads_float32 = fields->reads_float32,
                               .thread = (int64_t)fmin(fabs(fields->thread), 1e18),
                               .run = profile->runs.count,
                               .start = fields->start,
                               .duration = fields->duration };
    size_t *index = arena_copy(arena, &profile->events.count, 1, sizeof *index);
    return !arena->failed && VECTOR_PUSH(&profile->events, event) &&
           table_put(&reader->latest, event.literal_name, index);
}

/* A GPU's kernels follow the node that launched them in the file, whenever they ran. */
static bool add_kernel(struct reader *reader, const struct fields *fields)
{
    struct ort_profile *profile = reader->profile;
    const char *name = without_suffix(&profile->arena, fields->parent);
    const size_t *index = name ? table_get(&reader->latest, name) : NULL;
    if (index) {
        profile->events.items[*index].gpu += fields->duration;
        profile->has_gpu = true;
    }
    return name != NULL;
}

/* False means no memory. */
static bool add_event(struct reader *reader, const struct fields *fields)
{
    if (!(fields->duration >= 0 && fields->duration < 1e18))
        return true;
    if (strcmp(fields->category, "Node") == 0 && text_ends_with(fields->name, NODE_SUFFIX))
        return add_node(reader, fields);
    if (strcmp(fields->category, "Kernel") == 0)
        return add_kernel(reader, fields);
    return strcmp(fields->name, "model_run") != 0 ||
           VECTOR_PUSH(&reader->profile->runs, fields->duration);
}

static const char *string_in(const json_t *object, const char *key)
{
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static struct fields fields_of(const json_t *event)
{
    const json_t *arguments = json_object_get(event, "args");
    const json_t *first_input = json_array_get(json_object_get(arguments, "input_type_shape"), 0);
    return (struct fields){ .category = string_in(event, "cat"),
                            .name = string_in(event, "name"),
                            .literal_name = string_in(event, "name"),
                            .op = string_in(arguments, "op_name"),
                            .provider = string_in(arguments, "provider"),
                            .parent = string_in(arguments, "parent_name"),
                            .reads_float32 = json_object_get(first_input, "float") != NULL,
                            .thread = json_number_value(json_object_get(event, "tid")),
                            .start = json_number_value(json_object_get(event, "ts")),
                            .duration = json_number_value(json_object_get(event, "dur")) };
}

/* Gives the string that follows `before` and runs up to `after` or the event's end, and leaves
 * blanks in its place. "" where there is none, and NULL means no memory. */
static const char *cut_string(char *text, const char *before, const char *after,
                              struct arena *arena)
{
    char *start = strstr(text, before);
    if (!start)
        return "";
    start += strlen(before);
    const char *end = strstr(start, after);
    if (!end && !(end = strstr(start, "\"}}")))
        return "";
    const char *string = arena_string(arena, start, (size_t)(end - start));
    memset(start, ' ', (size_t)(end - start));
    return string;
}

/* `text` starts with one event, and is overwritten. */
static bool scan_event(struct reader *reader, char *text, struct arena *scratch)
{
    const char *name = cut_string(text, NAME_START, NAME_END, scratch),
               *parent = cut_string(text, PARENT_START, "\",\"", scratch),
               *quoted = name ? arena_printf(scratch, "\"%s\"", name) : NULL;
    if (!quoted || !parent)
        return false;
    json_t *event = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_DISABLE_EOF_CHECK, NULL),
           *decoded = json_loads(quoted, JSON_DECODE_ANY, NULL);
    struct fields fields = fields_of(event);
    fields.name = decoded ? json_string_value(decoded) : name;
    fields.literal_name = name;
    fields.parent = parent;
    reader->unescaped |= !decoded;
    bool ok = !event || add_event(reader, &fields);
    json_decref(event);
    json_decref(decoded);
    return ok;
}

static bool scan_events(struct reader *reader, char *text, size_t length, struct error *error)
{
    struct arena scratch = { 0 };
    size_t landmark = strlen(EVENT_START);
    bool ok = true;
    for (char *event = memmem(text, length, EVENT_START, landmark), *next; ok && event;
         event = next) {
        event++; /* past the line's end */
        next = memmem(event, length - (size_t)(event - text), EVENT_START, landmark);
        if (next)
            *next = '\0';
        ok = scan_event(reader, event, &scratch);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    struct ort_event *events = reader->profile->events.items;
    for (size_t i = 0; reader->unescaped && i < reader->profile->events.count; i++)
        events[i].name = events[i].literal_name;
    return ok || error_no_memory(error);
}

static bool parse_events(struct reader *reader, const char *text, size_t length)
{
    json_t *root = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *events = json_is_object(root) ? json_object_get(root, "traceEvents") : root;
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(events); i++) {
        struct fields fields = fields_of(json_array_get(events, i));
        ok = add_event(reader, &fields);
    }
    json_decref(root);
    return ok;
}

bool ort_profile_read(struct ort_profile *profile, const char *path, struct error *error)
{
    struct file file;
    if (!file_open(&file, path, error))
        return false;
    size_t length = (size_t)file.seen.st_size;
    char *text = calloc(length + 1, 1);
    bool ok = text ? file_read(&file, 0, text, length, error) : error_no_memory(error);
    file_close(&file);

    struct reader reader = { .profile = profile };
    if (ok && strstr(text, EVENT_START) && strstr(text, NAME_START))
        ok = scan_events(&reader, text, length, error);
    else if (ok)
        ok = parse_events(&reader, text, length) || error_no_memory(error);
    table_free(&reader.latest);
    free(text);
    if (ok && (!profile->events.count || profile->events.items[0].run == profile->runs.count))
        return error_fail(error, ERROR_FILE,
                          "%s holds no whole run of a model, as a profile from onnxruntime would",
                          path);
    return ok;
}

void ort_profile_free(struct ort_profile *profile)
{
    free(profile->events.items);
    free(profile->runs.items);
    arena_free(&profile->arena);
}
