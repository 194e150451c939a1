#include "views/terminal/line_editor.h"

#include <errno.h>
#include <poll.h>
#include <readline/history.h>
#include <readline/readline.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HISTORY_LINES = 1000, ESCAPE = 27, CONTROL_X = 24 };

/* readline's callbacks take no context. */
static struct line_editor *open_editor;

/* readline takes the matches over, one at a time. */
static char *next_match(const char *word, int state)
{
    struct completions *matches = &open_editor->matches;
    if (!state) {
        char *before = strndup(rl_line_buffer, (size_t)rl_point - strlen(word));
        completions_free(matches);
        if (before)
            open_editor->host->complete(open_editor->facts, before, word, matches);
        free(before);
    }
    return matches->list.count ? matches->list.items[--matches->list.count] : NULL;
}

static char **complete(const char *word, int start, int end)
{
    (void)start, (void)end;
    rl_attempted_completion_over = 1;
    char **matches = rl_completion_matches(word, next_match);
    if (matches && !matches[1] && text_ends_with(matches[0], "/"))
        rl_completion_suppress_append = rl_completion_suppress_quote = 1;
    return matches;
}

static void keep_matches(char **matches, int count, int longest)
{
    (void)longest;
    for (int i = 1; i <= count; i++)
        completions_add(&open_editor->matches, matches[i]);
}

/* Each line is appended at once, so that sessions side by side lose none. */
static void remember(const char *line)
{
    const char *path = open_editor->host->history_path;
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);
    if (!line[strspn(line, " \t")] || (last && strcmp(last->line, line) == 0))
        return;
    add_history(line);
    if (path && append_history(1, path) == ENOENT)
        write_history(path);
}

static void take_line(char *line)
{
    if (line)
        remember(line);
    free(open_editor->line);
    open_editor->line = line;
    open_editor->finished = true;
    if (!open_editor->sink)
        rl_callback_handler_remove(); /* or it would prompt before the command has run */
}

static int has_input(void)
{
    return *open_editor->input != '\0';
}

/* A command that asks the screen for a further key, and cannot wait for one, is given Esc. In
 * callback mode readline 8.2 crashes on a Ctrl-X sequence inside a search, so there that key ends
 * the search. */
static int take_input(FILE *stream)
{
    int byte = !open_editor->sink ? rl_getc(stream)
               : has_input()      ? (unsigned char)*open_editor->input++
                                  : ESCAPE;
    return byte == CONTROL_X && RL_ISSTATE(RL_STATE_ISEARCH) ? '\n' : byte;
}

static void do_nothing(void)
{
}

static void leave_terminal_to_screen(void)
{
    rl_prep_term_function = NULL;
    rl_deprep_term_function = NULL;
    rl_input_available_hook = has_input;
    rl_redisplay_function = do_nothing;
    rl_completion_display_matches_hook = keep_matches;
    rl_catch_sigwinch = 0;
    rl_callback_handler_install(PROMPT, take_line);
    rl_variable_bind("show-all-if-ambiguous", "on");
    rl_variable_bind("enable-bracketed-paste", "off");
}

bool line_editor_open(struct line_editor *editor, const struct host *host, FILE *output)
{
    *editor = (struct line_editor){ .host = host, .input = "" };
    if (!output && !(editor->sink = fopen("/dev/null", "r+e")))
        return false;
    open_editor = editor;
    rl_readline_name = "onnxview";
    rl_instream = output ? stdin : editor->sink;
    rl_outstream = output ? output : editor->sink;
    rl_change_environment = 0;
    rl_catch_signals = 0;
    rl_getc_function = take_input;
    rl_attempted_completion_function = complete;
    rl_completer_word_break_characters = " \t([,=`";
    rl_completer_quote_characters = "`";
    rl_bind_keyseq("\\e[3~", rl_delete);
    if (!output)
        leave_terminal_to_screen();
    using_history();
    stifle_history(HISTORY_LINES);
    if (host->history_path) {
        history_truncate_file(host->history_path, HISTORY_LINES);
        read_history(host->history_path);
        using_history();
    }
    return true;
}

void line_editor_close(struct line_editor *editor)
{
    if (editor->sink) {
        rl_callback_handler_remove();
        fclose(editor->sink);
    }
    completions_free(&editor->matches);
    free(editor->line);
    open_editor = NULL;
}

static char *finished_line(struct line_editor *editor)
{
    char *line = editor->line;
    editor->line = NULL;
    editor->finished = false;
    return line;
}

void line_editor_reset(struct line_editor *editor, const char *text)
{
    completions_free(&editor->matches);
    if (RL_ISSTATE(RL_STATE_ISEARCH) && editor->sink)
        free(line_editor_feed(editor, "\a"));
    rl_free_line_state();
    rl_callback_sigcleanup();
    rl_replace_line(text, 1);
    rl_point = rl_end;
    using_history();
}

char *line_editor_read(struct line_editor *editor, atomic_bool *interrupted)
{
    /* The signal is let in only while waiting, so that none is missed. */
    sigset_t held, usual;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    pthread_sigmask(SIG_BLOCK, &held, &usual);
    rl_callback_handler_install(PROMPT, take_line);
    while (!editor->finished) {
        struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
        int ready = *interrupted ? 0 : ppoll(&input, 1, NULL, &usual);
        if (atomic_exchange(interrupted, false)) {
            line_editor_reset(editor, "");
            fputs("^C\n", rl_outstream); /* first, since readline leaves with a carriage return */
            rl_callback_handler_remove();
            rl_callback_handler_install(PROMPT, take_line);
        } else if (ready > 0) {
            rl_callback_read_char();
        } else if (errno != EINTR) {
            take_line(NULL);
        }
    }
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    return finished_line(editor);
}

char *line_editor_feed(struct line_editor *editor, const char *key)
{
    completions_free(&editor->matches);
    for (editor->input = key; has_input();)
        rl_callback_read_char();
    editor->input = "";
    return finished_line(editor);
}

struct line_state line_editor_state(void)
{
    return (struct line_state){ rl_display_prompt, rl_line_buffer, rl_point };
}
