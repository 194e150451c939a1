#include "src/batch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/output.h"

static bool give_up(struct session *session)
{
    session->code = session->code > EXIT_USAGE ? session->code : EXIT_USAGE;
    return false;
}

static bool apply_setting(struct session *session, const char *command, const char *arguments,
                          struct text *said)
{
    struct reply *reply = session_run_command(session, command, arguments);
    bool ok = reply_is_ok(reply);
    session_messages(reply, said);
    reply_free(reply);
    return ok;
}

bool batch_set_up(struct session *session, const struct options *options, struct text *said)
{
    bool ok = !options->model || apply_setting(session, "open", options->model, said);
    for (size_t i = 0; ok && i < options->actions.count; i++)
        if (options->actions.items[i].kind == ACTION_SETTING)
            ok = apply_setting(session, options->actions.items[i].command,
                               options->actions.items[i].text, said);
    return ok;
}

static bool run_line(struct session *session, const struct options *options, const char *line)
{
    bool ok;
    if (!output_replies(session, session_run(session, line), options->json, &ok))
        return give_up(session);
    return !session->quitting && (ok || options->keep_going);
}

/* A line ends with LF, CR or both. Nothing is read beyond a CR, since a pipe may hold no more until
 * the line is answered: the LF of a pair makes an empty line, which does nothing. */
static bool read_line(FILE *stream, struct text *line)
{
    text_truncate(line, 0);
    int c;
    while ((c = getc(stream)) != EOF && c != '\n' && c != '\r')
        text_add_bytes(line, &(char){ (char)c }, 1);
    return !line->failed && !ferror(stream) && (c != EOF || line->length);
}

bool batch_run_stream(struct session *session, const struct options *options, FILE *stream)
{
    struct text line = { 0 };
    bool going = true;
    for (bool first = true; going && read_line(stream, &line); first = false) {
        const char *command = text_string(&line);
        going = run_line(session, options,
                         command + (first && text_starts_with(command, "\xef\xbb\xbf") ? 3 : 0));
    }
    if (going && (ferror(stream) || line.failed)) {
        session->interrupted = errno == EINTR;
        if (!session->interrupted)
            fprintf(stderr, "error: cannot read commands: %s\n", strerror(errno));
        going = give_up(session);
    }
    text_free(&line);
    return going;
}

static bool run_script(struct session *session, const struct options *options, const char *path)
{
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    if (!stream) {
        fprintf(stderr, "error: cannot open %s: %s\n", path, strerror(errno));
        return give_up(session);
    }
    bool going = batch_run_stream(session, options, stream);
    if (stream != stdin)
        fclose(stream);
    return going;
}

bool batch_run_actions(struct session *session, const struct options *options)
{
    bool going = true;
    for (size_t i = 0; going && i < options->actions.count; i++) {
        const struct action *action = &options->actions.items[i];
        if (action->kind == ACTION_COMMAND)
            going = run_line(session, options, action->text);
        else if (action->kind == ACTION_SCRIPT)
            going = run_script(session, options, action->text);
    }
    return going;
}

void batch_finish(struct session *session)
{
    int64_t unsaved = (int64_t)edit_history_unsaved(&session->debugger.edits);
    if (unsaved)
        fprintf(stderr, "note: the script ended with %s; `save FILE` writes the model\n",
                label_plural(unsaved, "unsaved edit").text);
    if (!session->scripts.recording.on || session->interrupted)
        return;
    fputs("error: `commands` has no `end`, so the lines after it were not run\n", stderr);
    give_up(session);
}
