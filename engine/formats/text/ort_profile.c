/* ONNX Runtime does not escape names, so its own layout is read by its landmarks. A file that some
 * other program has laid out again is JSON. */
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
#define NODE_SUFFIX "_kernel_time"

struct reader {
    struct ort_profile *profile;
    struct table latest; /* by a node's name: the index of its latest event */
};

/* Any event. Its strings are borrowed, and "" where it has none. */
struct fields {
    const char *category, *name, *op, *provider, *parent;
    double thread, start, duration;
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
                               .op = arena_string(arena, fields->op, strlen(fields->op)),
                               .provider =
                                   arena_string(arena, fields->provider, strlen(fields->provider)),
                               .thread = (int64_t)fmin(fabs(fields->thread), 1e18),
                               .run = profile->runs.count,
                               .start = fields->start,
                               .duration = fields->duration };
    size_t *index = arena_copy(arena, &profile->events.count, 1, sizeof *index);
    return !arena->failed && VECTOR_PUSH(&profile->events, event) &&
           table_put(&reader->latest, event.name, index);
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

static double number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    return found ? strtod(found + strlen(key), NULL) : NAN;
}

static const char *string_after(struct arena *arena, const char *text, const char *key)
{
    const char *start = strstr(text, key);
    if (!start)
        return "";
    start += strlen(key);
    const char *end = strchr(start, '"');
    while (end && !text_starts_with(end, "\",\"") && !text_starts_with(end, "\"}}"))
        end = strchr(end + 1, '"');
    return end ? arena_string(arena, start, (size_t)(end - start)) : "";
}

/* `text` is one event from its category on, and is cut up. */
static bool scan_event(struct reader *reader, char *text, struct arena *scratch)
{
    char *name = strstr(text, NAME_START),
         *arguments = name ? strstr(name + strlen(NAME_START), NAME_END) : NULL;
    if (!arguments)
        return true;
    *name = *arguments++ = '\0';
    struct fields fields = { .category = arena_string(scratch, text, strcspn(text, "\"")),
                             .name = name + strlen(NAME_START),
                             .op = string_after(scratch, arguments, "\"op_name\" : \""),
                             .provider = string_after(scratch, arguments, "\"provider\" : \""),
                             .parent = string_after(scratch, arguments, "\"parent_name\" : \""),
                             .thread = number_after(text, "\"tid\" :"),
                             .start = number_after(text, "\"ts\" :"),
                             .duration = number_after(text, "\"dur\" :") };
    return !scratch->failed && add_event(reader, &fields);
}

static bool scan_events(struct reader *reader, char *text, size_t length, struct error *error)
{
    struct arena scratch = { 0 };
    size_t landmark = strlen(EVENT_START);
    bool ok = true;
    for (char *event = memmem(text, length, EVENT_START, landmark), *next; ok && event;
         event = next) {
        event += landmark;
        next = memmem(event, length - (size_t)(event - text), EVENT_START, landmark);
        if (next)
            *next = '\0';
        ok = scan_event(reader, event, &scratch);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return ok || error_no_memory(error);
}

static const char *string_in(const json_t *object, const char *key)
{
    const char *string = json_string_value(json_object_get(object, key));
    return string ? string : "";
}

static bool parse_events(struct reader *reader, const char *text, size_t length)
{
    json_t *root = json_loadb(text, length, JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *events = json_is_object(root) ? json_object_get(root, "traceEvents") : root;
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i),
                     *arguments = json_object_get(event, "args");
        struct fields fields = { .category = string_in(event, "cat"),
                                 .name = string_in(event, "name"),
                                 .op = string_in(arguments, "op_name"),
                                 .provider = string_in(arguments, "provider"),
                                 .parent = string_in(arguments, "parent_name"),
                                 .thread = json_number_value(json_object_get(event, "tid")),
                                 .start = json_number_value(json_object_get(event, "ts")),
                                 .duration = json_number_value(json_object_get(event, "dur")) };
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
