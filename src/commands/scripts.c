#include "src/commands/scripts.h"

#include <stdlib.h>
#include <string.h>

#include "engine/formats/text/text_file.h"

enum { DEEPEST = 64 };

size_t script_code_length(const char *line)
{
    size_t length = 0;
    for (char quote = 0; line[length]; length++) {
        char c = line[length];
        if (quote || c == '`' || c == '"')
            quote = (char)(c == quote ? 0 : quote ? quote : c);
        else if (c == '#' && (!length || (strchr(BLANKS, line[length - 1]) &&
                                          strchr(BLANKS, line[length + 1]))))
            break;
    }
    while (length && strchr(BLANKS, line[length - 1]))
        length--;
    return length;
}

void recording_end(struct recording *recording)
{
    free(recording->breakpoints.items);
    text_free(&recording->lines);
    *recording = (struct recording){ 0 };
}

struct script *scripts_current(const struct scripts *scripts)
{
    size_t count = scripts->stack.count;
    return count > scripts->floor ? &scripts->stack.items[count - 1] : NULL;
}

void scripts_drop_current(struct scripts *scripts)
{
    arena_free(&scripts->stack.items[--scripts->stack.count].arena);
    if (scripts->recording.depth > scripts->stack.count)
        recording_end(&scripts->recording);
}

void scripts_drop_all(struct scripts *scripts)
{
    while (scripts_current(scripts))
        scripts_drop_current(scripts);
}

void scripts_destroy(struct scripts *scripts)
{
    scripts_drop_all(scripts);
    recording_end(&scripts->recording);
    free(scripts->stack.items);
}

static void skip_comments(struct script *script)
{
    for (bool in_comment = false; *script->rest; script->rest++) {
        char c = *script->rest;
        if (!in_comment && c != '#' && !strchr(BLANKS, c))
            return;
        script->next_line += c == '\n';
        in_comment = c != '\n' && (in_comment || c == '#');
    }
}

/* Takes the script over, also on failure. */
static bool push(struct scripts *scripts, struct script *script, struct error *error)
{
    script->next_line = 1;
    skip_comments(script);
    bool ok = scripts->stack.count < DEEPEST
                  ? VECTOR_PUSH(&scripts->stack, *script) || error_no_memory(error)
                  : error_fail(error, ERROR_USAGE, "scripts are nested over %d deep", DEEPEST);
    if (!ok)
        arena_free(&script->arena);
    return ok;
}

static bool is_running(const struct scripts *scripts, const struct stat *file)
{
    for (size_t i = 0; i < scripts->stack.count; i++) {
        const struct script *script = &scripts->stack.items[i];
        if (script->path && script->file.st_dev == file->st_dev &&
            script->file.st_ino == file->st_ino)
            return true;
    }
    return false;
}

bool scripts_add_file(struct scripts *scripts, const char *path, struct error *error)
{
    struct script script = { 0 };
    if (stat(path, &script.file) == 0 && is_running(scripts, &script.file))
        return error_fail(error, ERROR_USAGE, "%s sources itself, which would never end", path);
    script.path = arena_string(&script.arena, path, strlen(path));
    if ((script.path || error_no_memory(error)) &&
        (script.rest = text_file_read(path, &script.arena, error)))
        return push(scripts, &script, error);
    arena_free(&script.arena);
    return false;
}

/* As in gdb, the end of a script also ends the `commands` that it began. */
static bool has_more(const struct scripts *scripts, size_t index)
{
    return *scripts->stack.items[index].rest ||
           (scripts->recording.on && scripts->recording.depth == index + 1);
}

static void drop_finished(struct scripts *scripts)
{
    while (scripts_current(scripts) && !has_more(scripts, scripts->stack.count - 1))
        scripts_drop_current(scripts);
}

bool scripts_add_lines(struct scripts *scripts, const char *lines, struct error *error)
{
    drop_finished(scripts);
    struct script script = { 0 };
    if ((script.rest = arena_string(&script.arena, lines, strlen(lines))))
        return push(scripts, &script, error);
    arena_free(&script.arena);
    return error_no_memory(error);
}

bool scripts_have_more(const struct scripts *scripts)
{
    for (size_t i = scripts->floor; i < scripts->stack.count; i++)
        if (has_more(scripts, i))
            return true;
    return false;
}

const char *scripts_next(struct scripts *scripts)
{
    drop_finished(scripts);
    struct script *script = scripts_current(scripts);
    if (!script || !*script->rest)
        return script ? "end" : NULL;
    char *line = script->rest, *end = strchrnul(line, '\n');
    script->line = script->next_line;
    script->rest = end;
    skip_comments(script);
    *end = '\0';
    return line;
}
