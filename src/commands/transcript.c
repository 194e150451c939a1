#include "src/commands/transcript.h"

#include <errno.h>
#include <string.h>

#include "engine/report/style.h"
#include "src/commands/session.h"

/* Frees `styled`. */
static void add_plain(struct text *out, struct text *styled)
{
    enum style style = STYLE_PLAIN;
    for (const char *at = text_string(styled), *end = at + styled->length; at < end;) {
        size_t length = style_next_run(&at, end, &style);
        text_add_bytes(out, at, length);
        at += length;
    }
    out->failed |= styled->failed;
    text_free(styled);
}

void transcript_add_reply(struct text *out, const struct reply *reply, int width)
{
    struct text styled = { 0 };
    reply_text(reply, width, &styled);
    add_plain(out, &styled);
}

void log_close(struct log *log)
{
    if (log->stream)
        fclose(log->stream);
    log->stream = NULL;
}

void log_exchange(struct log *log, const char *line, struct reply *reply, int width)
{
    if (!log->stream || !reply)
        return;
    struct text entry = { 0 }, messages = { 0 };
    text_add(&entry, "(onnxview) ");
    text_add_visible(&entry, line, strlen(line));
    text_add(&entry, "\n");
    transcript_add_reply(&entry, reply, width);
    session_messages(reply, &messages);
    add_plain(&entry, &messages);
    if (entry.failed || fputs(text_string(&entry), log->stream) < 0 || fflush(log->stream) != 0) {
        const char *cause = strerror(entry.failed ? ENOMEM : errno);
        struct reply *notes = (struct reply *)reply_get(reply, "notes");
        reply_printf(notes ? notes : reply_list(reply, "notes"), NULL,
                     "warning: logging is off, since %s cannot be written: %s", log->path, cause);
        log_close(log);
    }
    text_free(&entry);
}
