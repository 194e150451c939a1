/* Commands that show text or hand it to a shell. The shell's command line is only ever what the
 * user wrote: nothing in it is replaced, and replies reach it as its input. */
#include <string.h>

#include "src/commands/arguments.h"
#include "src/commands/scripting/shell_process.h"

/* Adds the text as it is under `key`, and as "_shown" with its tabs spread and no last line end. */
static bool add_text(struct invocation *invocation, const char *key, const struct text *text)
{
    enum { TAB_STOP = 8 };
    struct text held = { 0 }, shown = { 0 };
    for (size_t i = 0, line_start = 0; i < text->length; i++) {
        const char *c = text->bytes[i] ? &text->bytes[i] : TEXT_HELD_NUL;
        size_t length = text->bytes[i] ? 1 : strlen(TEXT_HELD_NUL);
        text_add_bytes(&held, c, length);
        if (*c == '\t')
            text_repeat(&shown, " ", (int64_t)(TAB_STOP - (shown.length - line_start) % TAB_STOP));
        else if (*c != '\n' || i + 1 < text->length)
            text_add_bytes(&shown, c, length);
        line_start = *c == '\n' ? shown.length : line_start;
    }
    reply_string(invocation->reply, key, text_string(&held));
    reply_string(invocation->reply, "_shown", text_string(&shown));
    bool ok = !(text->failed || held.failed || shown.failed) || error_no_memory(invocation->error);
    text_free(&held);
    text_free(&shown);
    return ok;
}

static bool echo_command(struct invocation *invocation)
{
    struct text text = { 0 };
    for (const char *at = invocation->arguments; *at; at++) {
        bool escaped = *at == '\\' && at[1];
        at += escaped;
        text_add_bytes(&text, escaped && *at == 'n' ? "\n" : escaped && *at == 't' ? "\t" : at, 1);
    }
    bool ok = add_text(invocation, "text", &text);
    text_free(&text);
    reply_layout(invocation->reply, "{_shown:text}");
    return ok;
}

static bool run_in_shell(struct invocation *invocation, const char *line, const struct text *input)
{
    const struct session *session = invocation->session;
    bool on_screen = invocation->debugger->tick != NULL;
    struct shell_job job = { .line = *line ? line : NULL,
                             .input = input,
                             .access =
                                 on_screen || session->pipes ? SHELL_CAPTURED : session->shell,
                             .captures_errors = on_screen,
                             .cancel = &invocation->debugger->cancel };
    if (session->shell == SHELL_NONE)
        return error_fail(invocation->error, ERROR_USAGE, "this session has no shell");
    if (!job.line && job.access != SHELL_TERMINAL)
        return error_fail(invocation->error, ERROR_USAGE,
                          "shell needs a command, except at the prompt of --plain");
    bool ok = shell_run(&job, invocation->error) && add_text(invocation, "output", &job.output);
    if (job.cut_short)
        text_printf(&invocation->notes, "the output was cut off after %s\n",
                    label_bytes((double)job.output.length).text);
    text_free(&job.output);
    if (!ok)
        return false;
    invocation->debugger->cancel = false; /* a Ctrl-C that the command outlived was its own */
    reply_int(invocation->reply, "status", job.status);
    if (job.status)
        text_printf(&invocation->notes, "the shell ended with status %d\n", job.status);
    reply_layout(invocation->reply, "{?{_shown:text}?}");
    return true;
}

static bool shell_command(struct invocation *invocation)
{
    return run_in_shell(invocation, invocation->arguments, NULL);
}

/* Keeps a piped command's text, and passes its notes and its failure on. */
static bool take_reply(struct invocation *invocation, const struct reply *reply, struct text *said)
{
    const struct session *session = invocation->session;
    const struct reply *notes = reply_get(reply, "notes"), *failure = reply_get(reply, "error");
    if (!reply || reply_failed(reply))
        return error_no_memory(invocation->error);
    for (const struct reply *note = notes ? notes->first : NULL; note; note = note->next)
        text_printf(&invocation->notes, "%s\n", note->string);
    if (failure)
        return error_fail(invocation->error, session->interrupted ? ERROR_INTERRUPT : ERROR_USAGE,
                          "%s", failure->string);
    transcript_add_reply(said, reply, session->viewport.columns);
    return !said->failed || error_no_memory(invocation->error);
}

/* Runs the line and the commands that follow from it, apart from the scripts that wait. */
static bool gather(struct invocation *invocation, const char *line, struct text *said)
{
    struct session *session = invocation->session;
    size_t floor = session->scripts.floor;
    int colours = session->viewport.colours;
    session->scripts.floor = session->scripts.stack.count;
    session->viewport.colours = 0;
    session->pipes++;
    bool ok = true;
    for (bool more = true; ok && more; line = NULL) {
        struct reply *reply = session_run(session, line);
        ok = take_reply(invocation, reply, said);
        more = reply_has_more(reply);
        reply_free(reply);
    }
    scripts_drop_all(&session->scripts);
    session->pipes--;
    session->viewport.colours = colours;
    session->scripts.floor = floor;
    return ok;
}

/* The first | outside quotes, or NULL. After a quote that is left open there is none, so a name
 * that is cut off never starts the shell's part. */
static char *find_bar(char *line)
{
    for (char *at = line; at && *at; at = at ? at + 1 : NULL) {
        if (*at == '|')
            return at;
        if (strchr("`\"'", *at))
            at = strchr(at + 1, *at);
    }
    return NULL;
}

static bool pipe_command(struct invocation *invocation)
{
    char *line = invocation->arguments, *bar = find_bar(line);
    const char *shell = bar ? bar + 1 + strspn(bar + 1, BLANKS) : "";
    for (char *end = bar; end && (end == bar || strchr(BLANKS, *end));
         end = end > line ? end - 1 : NULL)
        *end = '\0';
    if (!*shell || !script_code_length(line))
        return fail_usage(invocation);
    struct text said = { 0 };
    bool ok = gather(invocation, line, &said) && run_in_shell(invocation, shell, &said);
    text_free(&said);
    return ok;
}

const struct command shell_commands[] = {
    { .name = "echo",
      .usage = "[TEXT]",
      .release = 1,
      .summary = "show a line of text",
      .help = "Shows TEXT as whole lines, where \\n breaks a line and \\t is a tab. It is for "
              "scripts and a breakpoint's commands.",
      .example = "echo the first block",
      .flags = COMMAND_NO_MODEL | COMMAND_VERBATIM,
      .handler = echo_command },
    { .name = "shell",
      .alias = "!",
      .usage = "[SHELL-COMMAND]",
      .release = 1,
      .summary = "run a shell command",
      .help = "Runs the rest of the line with $SHELL. A status other than 0 gives a note, and is "
              "no error. At the plain prompt the command has the terminal, and with no command "
              "the shell itself has. On the full screen and with --json it has no input, and its "
              "output, up to 16 MB, is shown when it has ended.",
      .example = "shell ls",
      .flags = COMMAND_NO_MODEL | COMMAND_VERBATIM,
      .completes = COMPLETE_SHELL,
      .handler = shell_command },
    { .name = "pipe",
      .alias = "|",
      .usage = "COMMAND | SHELL-COMMAND",
      .release = 1,
      .summary = "send a command's output to a shell command",
      .help = "Runs COMMAND, and gives its text to the shell command as input. The first | outside "
              "quotes and backticks divides the two. Where COMMAND fails, the shell is not run.",
      .example = "pipe list | grep Conv",
      .flags = COMMAND_NO_MODEL | COMMAND_VERBATIM,
      .completes = COMPLETE_PIPE,
      .handler = pipe_command },
    { 0 },
};
