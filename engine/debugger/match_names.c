#include "engine/debugger/match_names.h"

#include <string.h>

#include "engine/exec/inputs.h"

enum { MOST_LISTED = 8 };

/* A folder in ONNX's test layout numbers its files, and has the tensors' names inside them. */
static const char **array_names(const struct name_matching *matching)
{
    const struct archive *archive = matching->archive;
    const char **names = ARENA_NEW(matching->arena, const char *, archive->count + 1);
    bool folder = path_is_folder(matching->path);
    for (size_t i = 0; names && i < archive->count; i++) {
        const char *path =
            folder ? arena_printf(matching->arena, "%s/%s.pb", matching->path, archive->names[i])
                   : NULL;
        const struct archive *file = path && path_exists(path)
                                         ? archive_open(path, matching->arena, matching->error)
                                         : archive;
        if (!file)
            return NULL;
        names[i] = file != archive && *file->names[0] ? file->names[0] : archive->names[i];
    }
    if (matching->arena->failed)
        (void)error_no_memory(matching->error);
    return matching->arena->failed ? NULL : names;
}

/* The name of the array for an input that matches; NULL for lack of memory. */
static const char *wanted_name(const struct name_matching *matching, const char *arrays,
                               const char *input)
{
    const char *star = strchr(arrays, '*');
    if (!star || !strchr(matching->inputs, '*'))
        return arrays;
    int length = (int)(strlen(input) - (strlen(matching->inputs) - 1));
    return arena_printf(matching->arena, "%.*s%.*s%s", (int)(star - arrays), arrays, length,
                        input + strcspn(matching->inputs, "*"), star + 1);
}

static bool fail_on_array(const struct name_matching *matching, const char *const *names,
                          const char *wanted)
{
    error_set(matching->error, ERROR_USAGE, "%s has no array \"%s\"", matching->path, wanted);
    for (size_t i = 0; i < matching->archive->count && i <= MOST_LISTED; i++)
        error_append(matching->error, "%s%s", i ? ", " : "; it has ",
                     i < MOST_LISTED ? names[i] : "...");
    return false;
}

/* The name of the one array that the pattern matches; or NULL. */
static const char *only_array(const struct name_matching *matching, const char *const *names)
{
    const char *found = NULL;
    for (size_t i = 0; i < matching->archive->count; i++) {
        if (!text_matches(matching->arrays, names[i]))
            continue;
        if (found) {
            error_set(matching->error, ERROR_USAGE, "\"%s\" matches both \"%s\" and \"%s\" in %s",
                      matching->arrays, found, names[i], matching->path);
            return NULL;
        }
        found = names[i];
    }
    if (!found)
        fail_on_array(matching, names, matching->arrays);
    return found;
}

static bool pair(const struct name_matching *matching, const char *const *names,
                 const struct table *by_name, struct name_matches *matches)
{
    const struct graph *graph = matching->model->graph;
    bool several = strchr(matching->inputs, '*') != NULL;
    const struct edge *only =
        several ? NULL : inputs_find(matching->model, matching->inputs, matching->error);
    const char *arrays = only ? only_array(matching, names) : several ? matching->arrays : NULL;
    const char *missing = NULL;
    int64_t missing_count = 0;
    if (!arrays)
        return false;
    for (int i = 0; i < (only ? 1 : graph->input_count); i++) {
        const struct edge *input = only ? only : graph->inputs[i];
        if (!only && !text_matches(matching->inputs, input->name))
            continue;
        const char *wanted = wanted_name(matching, arrays, input->name);
        const char *source =
            wanted ? arena_printf(matching->arena, "%s:%s", matching->path, wanted) : NULL;
        if (!source)
            return error_no_memory(matching->error);
        const char *const *name = table_get(by_name, wanted);
        if (name)
            matches->items[matches->count++] =
                (struct name_match){ input, (size_t)(name - names), source };
        else if (!missing_count++)
            missing = wanted;
    }
    if (!matches->count)
        return missing ? fail_on_array(matching, names, missing)
                       : error_fail(matching->error, ERROR_USAGE, "no input matches \"%s\"",
                                    matching->inputs);
    if (missing)
        text_printf(matching->notes,
                    "%s has no array for %s that the pattern matches, such as \"%s\"; those stay "
                    "as they are\n",
                    matching->path, label_plural(missing_count, "input").text, missing);
    return true;
}

bool match_names(const struct name_matching *matching, struct name_matches *matches)
{
    const char *const patterns[] = { matching->inputs, matching->arrays };
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (strchr(patterns[i], '*') != strrchr(patterns[i], '*'))
            return error_fail(matching->error, ERROR_USAGE,
                              "a pattern may hold one *, and \"%s\" has more", patterns[i]);
    matches->items =
        ARENA_NEW(matching->arena, struct name_match, matching->model->graph->input_count + 1);
    const char *const *names = array_names(matching);
    struct table by_name = { 0 };
    bool ok = names != NULL;
    for (size_t i = 0; ok && i < matching->archive->count; i++)
        ok = table_put(&by_name, names[i], &names[i]) || error_no_memory(matching->error);
    ok = ok && pair(matching, names, &by_name, matches);
    table_free(&by_name);
    return ok;
}
