#include "src/commands/session.h"

#include <stdlib.h>
#include <string.h>

#include "engine/report/style.h"
#include "src/commands/arguments.h"

void session_init(struct session *session, struct settings settings)
{
    *session = (struct session){ .devices.budget = settings.gpu_memory };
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
        if (input->value && !input->source && input->filling == FILL_LEGAL && count++ < MOST_NAMED)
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
    if (flags & COMMAND_COMPUTES)
        note_made_up(invocation);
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

static struct reply *conclude(struct invocation *invocation, bool ok)
{
    struct session *session = invocation->session;
    struct reply *reply = invocation->reply;
    const struct error *error = invocation->error;
    add_notes(reply, &invocation->notes);
    text_free(&invocation->notes);
    if (!ok)
        reply_string(reply, "error", error->message);
    session->interrupted = !ok && error->kind == ERROR_INTERRUPT;
    session->debugger.cancel = false;

    raise_code(session, invocation->code);
    if (!ok)
        raise_code(session, error->node && error->kind != ERROR_USAGE ? EXIT_NODE : EXIT_USAGE);
    if (!reply_failed(reply)) {
        ((struct reply *)reply_get(reply, "ok"))->integer = ok;
        return reply;
    }
    reply_free(reply);
    raise_code(session, EXIT_USAGE);
    reply = reply_new();
    reply_string(reply, "command", invocation->command ? invocation->command->name : "");
    reply_bool(reply, "ok", false);
    reply_string(reply, "error", "out of memory");
    return reply;
}

static struct reply *run_words(struct session *session, const char *word, size_t word_length,
                               const char *arguments, size_t length)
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
    return conclude(&invocation, name && invocation.arguments ? dispatch(&invocation, name)
                                                              : error_no_memory(&error));
}

/* Up to a comment: a # with blanks or ends on both sides, outside quotes. #12 is a node. */
static size_t code_length(const char *line)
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

struct reply *session_run(struct session *session, const char *line)
{
    line += strspn(line, BLANKS);
    size_t length = code_length(line), word = strcspn(line, BLANKS);
    if (!length)
        return NULL;
    size_t start = (size_t)min_i64((int64_t)(word + strspn(line + word, BLANKS)), (int64_t)length);
    return run_words(session, line, word, line + start, length - start);
}

struct reply *session_run_command(struct session *session, const char *command,
                                  const char *arguments)
{
    return run_words(session, command, strlen(command), arguments, strlen(arguments));
}

struct reply *session_run_typed(struct session *session, const char *line)
{
    if (!line[strspn(line, BLANKS)])
        return session->repeated ? session_run(session, session->repeated) : NULL;
    session->typed = true;
    struct reply *reply = session_run(session, line);
    session->typed = false;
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
