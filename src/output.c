#include "src/output.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "engine/report/style.h"

static bool takes_colour(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(refusal && *refusal) && terminal &&
           strcmp(terminal, "dumb") != 0;
}

static void put_colour(FILE *stream, int base, int colour)
{
    if (colour < 8)
        fprintf(stream, ";%d", base + colour);
    else if (colour != COLOUR_DEFAULT)
        fprintf(stream, ";%d;5;%d", base + 8, colour);
}

static void put_paint(FILE *stream, enum style style)
{
    fputs("\033[0", stream);
    put_colour(stream, 30, style_ink(style));
    put_colour(stream, 40, style_paper(style));
    fputc('m', stream);
}

void output_styled(FILE *stream, const struct text *styled)
{
    static const char *const codes[STYLE_COUNT] = {
        [STYLE_PLAIN] = "",   [STYLE_DIM] = ";2",      [STYLE_BOLD] = ";1",
        [STYLE_OP] = ";36",   [STYLE_TYPE] = ";35",    [STYLE_TIME] = ";32",
        [STYLE_GOOD] = ";32", [STYLE_WARNING] = ";33", [STYLE_ERROR] = ";1;31",
    };
    bool colour = takes_colour(stream);
    enum style style = STYLE_PLAIN, shown = STYLE_PLAIN;
    for (const char *at = text_string(styled), *end = at + styled->length; at < end;) {
        size_t length = style_next_run(&at, end, &style);
        if (colour && style != shown && style >= STYLE_PAINTED)
            put_paint(stream, shown = style);
        else if (colour && style != shown)
            fprintf(stream, "\033[0%sm", codes[shown = style]);
        fwrite(at, 1, length, stream);
        at += length;
    }
    if (shown != STYLE_PLAIN)
        fputs("\033[0m", stream);
}

static void output_messages(const struct reply *reply)
{
    struct text messages = { 0 };
    session_messages(reply, &messages);
    output_styled(stderr, &messages);
    text_free(&messages);
}

void output_progress(int64_t done, int64_t due, const char *noun)
{
    static const char full[] = "####################";
    enum { BAR = sizeof full - 1, WIDEST = 60 };
    if (due)
        fprintf(stderr, "\r[%-*.*s] %" PRId64 " of %s", BAR,
                (int)((double)done / (double)due * BAR), full, done, label_plural(due, noun).text);
    else
        fprintf(stderr, "\r%*s\r", WIDEST, "");
}

struct viewport output_viewport(void)
{
    struct winsize size;
    struct viewport viewport = { .columns = 100, .lines = 40 };
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row)
        viewport = (struct viewport){ .columns = size.ws_col, .lines = size.ws_row };
    const char *terminal = getenv("TERM");
    if (terminal && takes_colour(stdout))
        viewport.colours = strstr(terminal, "256") || getenv("COLORTERM") ? 256 : 8;
    return viewport;
}

static bool print_text(const struct reply *reply)
{
    struct text text = { 0 };
    reply_text(reply, output_viewport().columns, &text);
    bool complete = !text.failed;
    if (complete)
        output_styled(stdout, &text);
    text_free(&text);
    return complete;
}

static bool write_reply(const struct reply *reply, bool json)
{
    if (reply_is_ok(reply))
        output_messages(reply);
    bool complete = json ? reply_json_print(reply, stdout) : print_text(reply);
    bool written = complete && fflush(stdout) == 0 && !ferror(stdout);
    if (!written)
        fprintf(stderr, "error: cannot write the reply: %s\n", strerror(complete ? errno : ENOMEM));
    if (!reply_is_ok(reply))
        output_messages(reply);
    return written;
}

/* Ctrl-C waits for the reply's end: it would fail a write to a slow reader, and tear a line. */
bool output_reply(const struct reply *reply, bool json)
{
    sigset_t held, usual;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    pthread_sigmask(SIG_BLOCK, &held, &usual);
    bool written = write_reply(reply, json);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return written;
}

bool output_replies(struct session *session, struct reply *reply, bool json, bool *ok)
{
    for (;; reply = session_run(session, NULL)) {
        bool written = !reply || output_reply(reply, json), more = reply_has_more(reply);
        *ok = !reply || reply_is_ok(reply);
        reply_free(reply);
        if (!written || !more)
            return written;
    }
}
