/* Commands that run other commands, and the log of what they say. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "src/commands/arguments.h"

static bool source_command(struct invocation *invocation)
{
    if (!*invocation->arguments)
        return fail_usage(invocation);
    const char *path = find_path(invocation, invocation->arguments);
    if (!path || !scripts_add_file(&invocation->session->scripts, path, invocation->error))
        return false;
    reply_string(invocation->reply, "path", path);
    reply_layout(invocation->reply, "");
    return true;
}

/* Takes all the rest as the log's file, which it opens if `on`. A failure changes nothing. */
static bool choose_log(struct invocation *invocation, bool on)
{
    struct log *log = &invocation->session->log;
    const char *usual = log->path ? log->path : "onnxview.txt";
    const char *path =
        find_output_path(invocation, *invocation->arguments ? invocation->arguments : usual);
    char *copy = path ? strdup(path) : NULL;
    if (!copy)
        return path && error_no_memory(invocation->error);
    FILE *stream = on ? fopen(path, "ae") : NULL;
    if (on && !stream) {
        error_set(invocation->error, ERROR_FILE, "cannot write %s: %s", path, strerror(errno));
        free(copy);
        return false;
    }
    log_close(log);
    free(log->path);
    *log = (struct log){ copy, stream };
    return true;
}

static bool change_log(struct invocation *invocation)
{
    struct log *log = &invocation->session->log;
    bool is_switch = take_keyword(invocation, "enabled");
    if (take_keyword(invocation, "off")) {
        if (!expect_no_more(invocation))
            return false;
        log_close(log);
        return true;
    }
    if (take_keyword(invocation, "on"))
        return choose_log(invocation, true);
    bool only_names = take_keyword(invocation, "file");
    /* gdb's other settings, such as `overwrite on`, must not be taken for a file's name. */
    if (is_switch || !*invocation->arguments || (!only_names && *next_word(invocation->arguments)))
        return fail_usage(invocation);
    return choose_log(invocation, !only_names || log->stream);
}

static bool logging_command(struct invocation *invocation)
{
    const struct log *log = &invocation->session->log;
    if (*invocation->arguments && !change_log(invocation))
        return false;
    reply_bool(invocation->reply, "logging", log->stream != NULL);
    reply_string(invocation->reply, "path", log->path);
    reply_layout(invocation->reply, log->stream ? "logging to {path}" : "logging is off");
    return true;
}

const struct command source_commands[] = {
    { .name = "source",
      .usage = "FILE",
      .release = 1,
      .summary = "run the commands in a file",
      .help = "Runs each line of FILE as a command. An error ends the file, unless --keep-going "
              "was given, and is reported with its line. A file may source others, but not itself.",
      .example = "source checks.txt",
      .flags = COMMAND_NO_MODEL,
      .completes = COMPLETE_FILES,
      .handler = source_command },
    { .name = "logging",
      .usage = "[on [FILE]|off|file FILE|FILE]",
      .release = 1,
      .summary = "copy commands and replies to a file",
      .help = "Appends each command and its reply, as plain text, to FILE, or else to the file "
              "that was named last, or to onnxview.txt. `logging file FILE` only names it. gdb's "
              "`set logging enabled on` works too. Alone, it shows whether it is on.",
      .example = "logging on session.txt",
      .flags = COMMAND_NO_MODEL,
      .completes = COMPLETE_FILES,
      .words = "on off file",
      .handler = logging_command },
    { 0 },
};
