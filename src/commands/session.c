#include "src/commands/session.h"

#include <stdlib.h>
#include <string.h>

#include "engine/ops/ignored.h"
#include "engine/report/style.h"
#include "src/commands/arguments.h"

void session_init(struct session *session, struct settings settings)
{
    *session = (struct session){ .devices.budget = settings.gpu_memory, .chosen_code = -1 };
    session->devices.child =
        (struct child){ .python = settings.python, .cancel = &session->debugger.cancel };
    settings.devices = &session->devices;
    debugger_init(&session->debugger, settings);
}

void session_destroy(struct session *session)
{
    for (size_t i = 0; i < session->displays.count; i++)
        free(session->displays.items[i].expression);
    free(session->displays.items);
    free(session->repeated);
    scripts_destroy(&session->scripts);
    log_close(&session->log);
    free(session->log.path);
    debugger_destroy(&session->debugger);
    devices_close(&session->devices);
}

static void raise_code(struct session *session, enum exit_code code)
{
    session->code = code > session->code ? code : session->code;
}

static void note_made_up(struct invocation *invocation)
{
    enum { MOST_NAMED = 3 };
    const struct inputs *inputs = &invocation->debugger->runtime->inputs;
    const struct graph *graph = inputs->model->graph;
    struct text *notes = &invocation->notes;
    int count = 0;
    for (int i = 0; i < graph->input_count && !invocation->session->said_made_up; i++) {
        const struct input *input = &inputs->items[i];
        if (!input->value || input->source || input->filling != FILL_LEGAL || input_is_empty(input))
            continue;
        if (count++ < MOST_NAMED)
            text_printf(notes, "%s%s %s",
                        count > 1 ? ", " : "made up, since not given: ", graph->inputs[i]->name,
                        label_value(input->value).text);
    }
    if (count > MOST_NAMED)
        text_printf(notes, " and %d more", count - MOST_NAMED);
    if (count)
        text_add(notes, " (see `info inputs`)\n");
    invocation->session->said_made_up |= count > 0;
}

static void note_varying(struct invocation *invocation)
{
    struct runtime *runtime = invocation->debugger->runtime;
    if (!runtime || !runtime->may_have_varied)
        return;
    runtime->may_have_varied = false;
    text_add(&invocation->notes, "another runtime computed values on demand for this, and it does "
                                 "not promise the same bits twice\n");
}

/* With every `run`, and else with the first command that computes. */
static void note_ignored(struct invocation *invocation)
{
    if (!invocation->session->said_ignored || strcmp(invocation->command->name, "run") == 0)
        program_note_ignored(invocation->debugger->runtime->program, &invocation->notes);
    invocation->session->said_ignored = true;
}

static void note_other_side(struct invocation *invocation)
{
    const struct runtime *runtime = invocation->debugger->runtime;
    if (runtime && runtime->other && runtime->other->remark) {
        text_printf(&invocation->notes, "%s\n", runtime->other->remark);
        runtime->other->remark = NULL;
    }
}

static bool dispatch(struct invocation *invocation, char *word)
{
    struct error *error = invocation->error;
    char *format = word;
    if (word[0] != '/')
        strsep(&format, "/");
    invocation->format = format && format != word ? format : "";
    invocation->command = command_find(word, error);
    reply_string(invocation->reply, "command",
                 invocation->command ? invocation->command->name : word);
    reply_bool(invocation->reply, "ok", false);
    if (!invocation->command)
        return false;

    unsigned flags = invocation->command->flags;
    if (*invocation->format && !(flags & COMMAND_FORMAT))
        return error_fail(error, ERROR_USAGE, "%s takes no /%s", invocation->command->name,
                          invocation->format);
    if (!invocation->model && !(flags & COMMAND_NO_MODEL))
        return error_fail(error, ERROR_USAGE, "no model is open; `open MODEL` opens one");
    /* The screen works between commands, and may have lost the GPU too. */
    debugger_recover(invocation->debugger, &invocation->notes);
    bool ok = options_take(invocation) && invocation->command->handler(invocation);
    debugger_recover(invocation->debugger, &invocation->notes);
    note_other_side(invocation);
    if (flags & COMMAND_COMPUTES) {
        note_ignored(invocation);
        note_made_up(invocation);
    }
    note_varying(invocation);
    return ok;
}

static void add_notes(struct reply *reply, const struct text *notes)
{
    struct reply *list = notes->length ? reply_list(reply, "notes") : NULL;
    for (const char *line = text_string(notes); *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        reply_printf(list, NULL, "%.*s", (int)length, line);
        line += length;
    }
}

/* As in gdb: a breakpoint's commands end where one moves the run, and `silent` hides the stop. */
static bool follow_stop(struct invocation *invocation)
{
    struct scripts *scripts = &invocation->session->scripts;
    const struct script *script = scripts_current(scripts);
    if (script && !script->path) {
        if (*script->rest)
            text_add(&invocation->notes,
                     "the breakpoint's further commands were left out, since the run has moved\n");
        scripts_drop_current(scripts);
    }
    const struct text *due = &invocation->debugger->breakpoints.due;
    if (due->failed)
        return error_no_memory(invocation->error);
    if (invocation->debugger->breakpoints.silent)
        reply_layout(invocation->reply, "");
    return !due->length || scripts_add_lines(scripts, text_string(due), invocation->error);
}

/* Settles which commands follow this one. */
static bool follow_up(struct invocation *invocation, bool ok)
{
    struct session *session = invocation->session;
    struct error *error = invocation->error;
    ok = ok && (!reply_get(invocation->reply, "stop") || follow_stop(invocation));
    text_free(&session->debugger.breakpoints.due);
    session->debugger.breakpoints.silent = false;
    const struct script *script = scripts_current(&session->scripts);
    if (!ok && script && script->path)
        error_prefix(error, "%s:%d: ", script->path, script->line);
    if (session->quitting || (!ok && (!session->keep_going || error->kind == ERROR_INTERRUPT)))
        scripts_drop_all(&session->scripts);
    if (scripts_have_more(&session->scripts))
        reply_bool(invocation->reply, "more", true);
    else if (!session->pipes)
        session->debugger.cancel = false;
    return ok;
}

static struct reply *conclude(struct invocation *invocation, bool ok)
{
    struct session *session = invocation->session;
    struct reply *reply = invocation->reply;
    const struct error *error = invocation->error;
    ok = follow_up(invocation, ok);
    add_notes(reply, &invocation->notes);
    text_free(&invocation->notes);
    if (!ok)
        reply_string(reply, "error", error->message);
    session->interrupted = !ok && error->kind == ERROR_INTERRUPT;

    raise_code(session, invocation->code);
    if (!ok)
        raise_code(session, error->node && error->kind != ERROR_USAGE ? EXIT_NODE : EXIT_USAGE);
    if (!reply_failed(reply)) {
        ((struct reply *)reply_get(reply, "ok"))->integer = ok;
        return reply;
    }
    reply_free(reply);
    scripts_drop_all(&session->scripts);
    raise_code(session, EXIT_USAGE);
    reply = reply_new();
    reply_string(reply, "command", invocation->command ? invocation->command->name : "");
    reply_bool(reply, "ok", false);
    reply_string(reply, "error", "out of memory");
    return reply;
}

typedef bool action(struct invocation *invocation, char *word);

static struct reply *run_words(struct session *session, action *act, const char *word,
                               size_t word_length, const char *arguments, size_t length)
{
    struct error error;
    error_clear(&error);
    const struct runtime *runtime = session->debugger.runtime;
    struct invocation invocation = { .session = session,
                                     .debugger = &session->debugger,
                                     .model = runtime ? runtime->model : NULL,
                                     .reply = reply_new(),
                                     .error = &error };
    char *name = NULL;
    if (invocation.reply) {
        invocation.arena = reply_arena(invocation.reply);
        name = arena_string(invocation.arena, word, word_length);
        invocation.arguments = arena_string(invocation.arena, arguments, length);
    }
    return conclude(&invocation, name && invocation.arguments ? act(&invocation, name)
                                                              : error_no_memory(&error));
}

/* ! and | are commands that need no blank after them. */
static size_t word_length(const char *line)
{
    return *line == '!' || *line == '|' ? 1 : strcspn(line, BLANKS);
}

static const struct command *command_of(const char *line)
{
    return command_find(label_printf("%.*s", (int)word_length(line), line).text,
                        &(struct error){ 0 });
}

static bool is_command(const char *line, const char *name)
{
    const struct command *command = command_of(line);
    return command && strcmp(command->name, name) == 0;
}

static bool is_recorded(const struct session *session, const char *line)
{
    const struct recording *recording = &session->scripts.recording;
    return recording->on && recording->depth == session->scripts.stack.count &&
           (session->typed || !recording->typed) &&
           (recording->nesting || !is_command(line, "end"));
}

static bool record(struct invocation *invocation, char *name)
{
    struct recording *recording = &invocation->session->scripts.recording;
    const char *line = invocation->arguments;
    reply_string(invocation->reply, "command", name);
    reply_bool(invocation->reply, "ok", false);
    /* What follows a line break, perhaps inside a name, would later be run as a command. */
    if (strpbrk(line, "\r\n"))
        return error_fail(invocation->error, ERROR_USAGE,
                          "a breakpoint's command cannot hold a line break");
    size_t before = recording->lines.length;
    text_printf(&recording->lines, "%s\n", line);
    if (recording->lines.failed) { /* the lines so far stay, and this one may be typed again */
        recording->lines.failed = false;
        text_truncate(&recording->lines, before);
        return error_no_memory(invocation->error);
    }
    recording->nesting += is_command(line, "commands") - is_command(line, "end");
    reply_string(invocation->reply, "recorded", line);
    reply_layout(invocation->reply, "");
    return true;
}

/* Ctrl-C ends a script also where its commands are too brief to notice it. */
static bool give_up(struct invocation *invocation, char *word)
{
    const struct command *command = command_of(word);
    reply_string(invocation->reply, "command", command ? command->name : word);
    reply_bool(invocation->reply, "ok", false);
    return error_interrupted(invocation->error);
}

static struct reply *run_line(struct session *session, const char *line, action *act)
{
    line += strspn(line, BLANKS);
    size_t length = script_code_length(line), word = word_length(line);
    if (!length)
        return NULL;
    const struct command *command = command_of(line);
    if (command && command->flags & COMMAND_VERBATIM)
        length = strlen(line);
    if (act == dispatch && is_recorded(session, line))
        return run_words(session, record, "commands", strlen("commands"), line, length);
    size_t start = (size_t)min_i64((int64_t)(word + strspn(line + word, BLANKS)), (int64_t)length);
    struct reply *reply = run_words(session, act, line, word, line + start, length - start);
    if (!session->pipes)
        log_exchange(&session->log, line, reply, session->viewport.columns);
    return reply;
}

static struct reply *run_next(struct session *session)
{
    const char *next = scripts_next(&session->scripts);
    char *line = next ? strdup(next) : NULL; /* since it may end its own script */
    if (next && !line)
        raise_code(session, EXIT_USAGE);
    struct reply *reply =
        line ? run_line(session, line, session->debugger.cancel ? give_up : dispatch) : NULL;
    reply_string(reply, "_line", line);
    free(line);
    return reply;
}

static struct reply *run_given(struct session *session, const char *line, bool typed)
{
    scripts_drop_all(&session->scripts);
    if (!session->pipes)
        session->typed = typed;
    return run_line(session, line, dispatch);
}

struct reply *session_run(struct session *session, const char *line)
{
    return line ? run_given(session, line, false) : run_next(session);
}

struct reply *session_run_command(struct session *session, const char *command,
                                  const char *arguments)
{
    return run_words(session, dispatch, command, strlen(command), arguments, strlen(arguments));
}

struct reply *session_run_typed(struct session *session, const char *line)
{
    session->quit_grace -= session->quit_grace > 0;
    if (!line[strspn(line, BLANKS)])
        return session->repeated ? run_given(session, session->repeated, true) : NULL;
    struct reply *reply = run_given(session, line, true);
    const struct command *command =
        reply_is_ok(reply) ? command_find(reply_get(reply, "command")->string, &(struct error){ 0 })
                           : NULL;
    free(session->repeated);
    session->repeated = command && (command->flags & COMMAND_REPEATS) ? strdup(line) : NULL;
    return reply;
}

static void add_message(struct text *out, enum style style, const char *label,
                        const struct reply *message)
{
    if (!message || message->kind != REPLY_STRING)
        return;
    style_add(out, style);
    text_add(out, label);
    style_add(out, STYLE_PLAIN);
    for (const char *line = message->string; line;) {
        size_t length = strcspn(line, "\n");
        text_add_visible(out, line, length);
        text_add(out, "\n");
        line = line[length] ? line + length + 1 : NULL;
    }
}

void session_messages(const struct reply *reply, struct text *out)
{
    const struct reply *notes = reply_get(reply, "notes");
    for (const struct reply *note = notes ? notes->first : NULL; note; note = note->next)
        add_message(out, STYLE_WARNING,
                    text_starts_with(note->string, "warning: ") ? "" : "note: ", note);
    add_message(out, STYLE_ERROR, "error: ", reply_get(reply, "error"));
}

bool reply_is_ok(const struct reply *reply)
{
    const struct reply *ok = reply_get(reply, "ok");
    return ok && ok->integer;
}

bool reply_has_more(const struct reply *reply)
{
    return reply_get(reply, "more") != NULL;
}
