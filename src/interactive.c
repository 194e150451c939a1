#include "src/interactive.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/formats/file.h"
#include "src/batch.h"
#include "src/commands/command.h"
#include "src/completion.h"
#include "src/output.h"
#include "views/screen.h"
#include "views/terminal/line_editor.h"

/* Our folder under one of the XDG base directories, or NULL. */
static const char *own_folder(struct arena *arena, const char *variable, const char *usual)
{
    const char *base = getenv(variable), *home = getenv("HOME");
    if (base && base[0] == '/')
        return arena_printf(arena, "%s/onnxview", base);
    return home && *home ? arena_printf(arena, "%s/%s/onnxview", home, usual) : NULL;
}

static const char *history_path(struct arena *arena)
{
    const char *folder = own_folder(arena, "XDG_STATE_HOME", ".local/state");
    return folder && folder_make(folder, &(struct error){ 0 }) ? path_join(arena, folder, "history")
                                                               : NULL;
}

static bool gather_first_commands(struct completions *lines, const struct options *options,
                                  struct arena *arena)
{
    const char *folder = own_folder(arena, "XDG_CONFIG_HOME", ".config");
    const char *path = folder ? path_join(arena, folder, "init") : NULL;
    FILE *stream = path ? fopen(path, "re") : NULL;
    char *line = NULL;
    bool ok = true;
    for (size_t capacity = 0; ok && stream && getline(&line, &capacity, stream) >= 0;) {
        line[strcspn(line, "\r\n")] = '\0';
        ok = !*line || *line == '#' || completions_add(lines, line);
    }
    free(line);
    if (stream)
        fclose(stream);
    for (size_t i = 0; ok && i < options->actions.count; i++)
        if (options->actions.items[i].kind == ACTION_COMMAND)
            ok = completions_add(lines, options->actions.items[i].text);
    return ok;
}

/* Tells the screen what the command table says of a reply's command. */
static void add_routing(struct reply *reply, const struct session *session)
{
    const struct reply *name = reply ? reply_get(reply, "command") : NULL;
    const struct command *command = name ? command_find(name->string, &(struct error){ 0 }) : NULL;
    if (command && command->view) {
        reply_string(reply, "_view", command->view);
        reply_bool(reply, "_computes", command->flags & COMMAND_COMPUTES);
    }
    if (session->quitting)
        reply_bool(reply, "_quit", true);
}

static struct reply *run_for_screen(void *context, const char *line, bool typed,
                                    struct viewport viewport, struct text *said)
{
    struct session *session = context;
    session->viewport = viewport;
    struct reply *reply = typed ? session_run_typed(session, line) : session_run(session, line);
    if (reply_is_ok(reply))
        session_messages(reply, said);
    if (reply)
        reply_text(reply, viewport.columns, said);
    if (!reply_is_ok(reply))
        session_messages(reply, said);
    add_routing(reply, session);
    return reply;
}

static bool describe_command(size_t index, struct host_command *described)
{
    for (const struct command_group *group = command_groups; group->title; group++) {
        for (const struct command *command = group->commands; command->name; command++) {
            if (!index--) {
                *described = (struct host_command){ group->title, command->name, command->alias,
                                                    command->summary, command->key };
                return true;
            }
        }
    }
    return false;
}

/* False where the reply could not be written. */
static bool answer(struct session *session, const char *line, bool typed, bool json)
{
    session->viewport = output_viewport();
    struct reply *reply = typed ? session_run_typed(session, line) : session_run(session, line);
    return output_replies(session, reply, json, &(bool){ false });
}

static bool run_prompt(struct session *session, const struct host *host,
                       const struct completions *first, bool json)
{
    /* Standard output holds nothing but replies where a program may be reading it. */
    FILE *output = json || !isatty(STDOUT_FILENO) ? stderr : stdout;
    struct line_editor editor;
    if (!line_editor_open(&editor, host, output))
        return false;
    fputs("`help` lists the commands; Tab completes, and Enter repeats a step.\n", output);
    bool ok = true;
    for (size_t i = 0; ok && !session->quitting && i < first->list.count; i++)
        ok = answer(session, first->list.items[i], false, json);
    while (ok && !session->quitting) {
        editor.facts = session->debugger.runtime ? session->debugger.runtime->facts : NULL;
        char *line = line_editor_read(&editor, &session->debugger.cancel);
        if (!line && !edit_history_unsaved(&session->debugger.edits))
            break;
        ok = answer(session, line ? line : "quit", true, json);
        free(line);
    }
    line_editor_close(&editor);
    return ok;
}

static bool wants_screen(const struct options *options)
{
    const char *terminal = getenv("TERM");
    return !options->plain && !options->json && isatty(STDOUT_FILENO) && terminal && *terminal &&
           strcmp(terminal, "dumb") != 0;
}

enum exit_code interactive_run(struct session *session, const struct options *options)
{
    struct arena arena = { 0 };
    struct completions first = { 0 };
    struct text said = { 0 };
    struct host host = { .debugger = &session->debugger,
                         .context = session,
                         .run = run_for_screen,
                         .complete = completion_find,
                         .command = describe_command,
                         .history_path = history_path(&arena) };
    bool ok =
        batch_set_up(session, options, &said) && gather_first_commands(&first, options, &arena);
    struct error error;
    bool on_screen = ok && wants_screen(options);
    if (on_screen && !screen_run(&host, text_string(&said), &first, options->mouse, &error)) {
        fprintf(stderr, "note: %s; here is the plain prompt\n", error.message);
        on_screen = false;
    }
    if (!on_screen) {
        output_styled(stderr, &said);
        ok = ok && run_prompt(session, &host, &first, options->json);
    }
    text_free(&said);
    completions_free(&first);
    arena_free(&arena);
    return ok ? EXIT_FINE : EXIT_USAGE;
}
