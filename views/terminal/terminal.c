#include "views/terminal/terminal.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "engine/formats/unfinished.h"

static const int fatal_signals[] = { SIGHUP,  SIGINT, SIGQUIT, SIGTERM, SIGABRT,
                                     SIGSEGV, SIGBUS, SIGFPE,  SIGILL,  SIGXCPU };

/* Global for the signal handler, and unchanged while that is installed. */
static struct {
    SCREEN *screen;
    struct termios modes;
    char farewell[256];
    struct sigaction actions[COUNT_OF(fatal_signals)];
    sigset_t mask;
} before;

/* Past curses, whose buffer is empty between frames. It is safe in a handler. */
static void send_directly(const char *sequence)
{
    ssize_t written = write(STDOUT_FILENO, sequence, strlen(sequence));
    (void)written; /* a terminal that is gone shows in the next wait */
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    unfinished_remove_all();
    send_directly(before.farewell);
    tcsetattr(STDIN_FILENO, TCSANOW, &before.modes);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i],
                  fatal_signals[i] == SIGINT ? &(struct sigaction){ .sa_handler = SIG_DFL }
                                             : &before.actions[i],
                  NULL);
    /* A fault happens again on return, and so leaves a core or a report that points at it. */
    if (info->si_code <= 0 ||
        (number != SIGSEGV && number != SIGBUS && number != SIGFPE && number != SIGILL))
        raise(number);
}

static const char *capability(const char *name)
{
    const char *string = tigetstr(name);
    return string && (intptr_t)string != -1 ? string : "";
}

/* Synchronised output: a terminal that has it shows a frame whole, however slow the line, and
 * others that speak ANSI pass over the mode. */
static const char *frame_mark(bool begins)
{
    if (!text_starts_with(capability("cup"), "\033["))
        return "";
    return begins ? "\033[?2026h" : "\033[?2026l";
}

/* ncurses is not safe in a handler, so what it would send is put together beforehand. */
static void catch_fatal_signals(void)
{
    static const char *const names[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
    struct label farewell =
        label_printf("%s%s", frame_mark(false), *capability("kmous") ? "\033[?1000;1006l" : "");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *string = capability(names[i]), *delay = strstr(string, "$<");
        farewell = label_printf("%s%.*s", farewell.text,
                                (int)(delay ? (size_t)(delay - string) : strlen(string)), string);
    }
    snprintf(before.farewell, sizeof before.farewell, "%s\r\n", farewell.text);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (before.actions[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i],
                      &(struct sigaction){ .sa_sigaction = on_fatal_signal,
                                           .sa_flags = SA_ONSTACK | SA_SIGINFO },
                      NULL);
}

void terminal_guard(void (*work)(void *), void *context)
{
    char spare[1 << 16];
    stack_t earlier;
    bool replaced =
        sigaltstack(&(stack_t){ .ss_sp = spare, .ss_size = sizeof spare }, &earlier) == 0;
    work(context);
    if (replaced)
        sigaltstack(&earlier, NULL);
}

bool terminal_open(struct error *error)
{
    enum { ESCAPE_MILLIS = 25 };
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], NULL, &before.actions[i]);
    use_tioctl(true);
    before.screen =
        tcgetattr(STDIN_FILENO, &before.modes) == 0 ? newterm(NULL, stdout, stdin) : NULL;
    if (!before.screen)
        return error_fail(error, ERROR_USAGE, "the terminal's type is unknown");
    /* Threads made from here on inherit this, so both reach only the one that waits for keys. */
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGWINCH);
    sigaddset(&held, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &held, &before.mask);
    if (!*capability("cup")) {
        terminal_close();
        return error_fail(error, ERROR_USAGE, "the terminal cannot move its cursor");
    }
    catch_fatal_signals();
    raw();
    noecho();
    nonl();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    if (!getenv("ESCDELAY"))
        set_escdelay(ESCAPE_MILLIS);
    mouseinterval(0);
    const char *refusal = getenv("NO_COLOR");
    if (has_colors() && !(refusal && *refusal) && start_color() == OK)
        use_default_colors();
    return true;
}

void terminal_close(void)
{
    endwin();
    delscreen(before.screen);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &before.actions[i], NULL);
    signal(SIGWINCH, SIG_DFL);
    signal(SIGTSTP, SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &before.mask, NULL);
}

void terminal_take_mouse(bool taken)
{
    mousemask(taken ? BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED : 0, NULL);
}

void terminal_prepare(struct canvas *canvas)
{
    /* Beyond 256, the numbers mean red, green and blue, and only the first eight are the usual. */
    canvas->colours = COLORS == 256 ? 256 : COLORS >= 8 ? 8 : 0;
    canvas_clear(canvas, COLS, LINES);
}

struct looks_of_role {
    short of_256, of_8;
    attr_t always, without_colour;
};

/* The 256 are middle tones, which read on both dark and light backgrounds. */
static const struct looks_of_role roles[STYLE_COUNT] = {
    [STYLE_PLAIN] = { -1, -1, 0, 0 },
    [STYLE_DIM] = { 244, -1, 0, A_DIM },
    [STYLE_BOLD] = { -1, -1, A_BOLD, 0 },
    [STYLE_OP] = { 32, COLOR_CYAN, A_BOLD, 0 },
    [STYLE_TYPE] = { 134, COLOR_MAGENTA, 0, 0 },
    [STYLE_TIME] = { 35, COLOR_GREEN, 0, 0 },
    [STYLE_GOOD] = { 35, COLOR_GREEN, 0, 0 },
    [STYLE_WARNING] = { 172, COLOR_YELLOW, 0, A_BOLD },
    [STYLE_ERROR] = { 196, COLOR_RED, A_BOLD, A_UNDERLINE },
};

static int pair_for(const struct cell *cell, int colours, attr_t *attributes)
{
    enum { WHITE = 231, PALE = 251, BLUE = 25, SLATE = 238, PINK = 217, MINT = 78 };
    int ink, paper = -1;
    *attributes = 0;
    if (cell->style >= STYLE_PAINTED) {
        ink = style_ink(cell->style) == COLOUR_DEFAULT ? -1 : style_ink(cell->style);
        paper = style_paper(cell->style) == COLOUR_DEFAULT ? -1 : style_paper(cell->style);
    } else {
        const struct looks_of_role *role = &roles[cell->style];
        ink = colours == 256 ? role->of_256 : colours ? role->of_8 : -1;
        *attributes = role->always | (ink < 0 && !cell->tone ? role->without_colour : 0);
    }
    if (cell->tone && colours == 256) {
        ink = cell->style == STYLE_DIM     ? PALE
              : cell->style == STYLE_ERROR ? PINK
              : cell->style == STYLE_TIME  ? MINT
                                           : WHITE;
        paper = cell->tone == TONE_BAR ? SLATE : BLUE;
    } else if (cell->tone == TONE_SELECTED && colours) {
        ink = COLOR_WHITE;
        paper = COLOR_BLUE;
    } else if (cell->tone) {
        ink = -1;
        *attributes |= A_REVERSE;
    }
    return ink < 0 && paper < 0 ? 0 : (int)max_i64(alloc_pair(ink, paper), 0);
}

void terminal_show(const struct canvas *canvas)
{
    bool unicode = style_has_unicode();
    struct cell last = { 0 };
    attr_t attributes = 0;
    int pair = 0;
    for (int i = 0; i < canvas->width * canvas->height; i++) {
        const struct cell *cell = &canvas->cells[i];
        if (!cell->character)
            continue;
        if (cell->style != last.style || cell->tone != last.tone)
            pair = pair_for(cell, canvas->colours, &attributes);
        last = *cell;
        wchar_t characters[] = { unicode ? cell->character : style_ascii(cell->character),
                                 unicode ? cell->accent : 0, 0 };
        cchar_t complex;
        setcchar(&complex, characters, attributes, 0, &pair);
        mvadd_wch(i / canvas->width, i % canvas->width, &complex);
    }
    bool shown = canvas->cursor_x >= 0;
    move(shown ? canvas->cursor_y : canvas->height - 1, shown ? canvas->cursor_x : 0);
    send_directly(frame_mark(true));
    curs_set(shown);
    refresh();
    send_directly(frame_mark(false));
}

bool terminal_wait(int descriptor, int millis)
{
    struct pollfd sources[] = { { STDIN_FILENO, POLLIN, 0 }, { descriptor, POLLIN, 0 } };
    ppoll(sources, COUNT_OF(sources), &(struct timespec){ millis / 1000, millis % 1000 * 1000000L },
          &before.mask);
    return !(sources[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}

static int32_t read_mouse(struct press *press)
{
    MEVENT event;
    if (getmouse(&event) != OK)
        return PRESS_OTHER;
    press->x = event.x;
    press->y = event.y;
    return event.bstate & BUTTON1_PRESSED   ? PRESS_CLICK
           : event.bstate & BUTTON4_PRESSED ? PRESS_WHEEL_UP
           : event.bstate & BUTTON5_PRESSED ? PRESS_WHEEL_DOWN
                                            : PRESS_OTHER;
}

static int32_t translate(wint_t code)
{
    static const struct {
        wint_t code;
        int32_t key;
    } keys[] = {
        { KEY_UP, PRESS_UP },         { KEY_DOWN, PRESS_DOWN },
        { KEY_LEFT, PRESS_LEFT },     { KEY_RIGHT, PRESS_RIGHT },
        { KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
        { KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },
        { KEY_DC, PRESS_DELETE },     { KEY_BTAB, PRESS_BACK_TAB },
        { KEY_ENTER, PRESS_ENTER },   { KEY_BACKSPACE, PRESS_BACKSPACE },
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].code == code)
            return keys[i].key;
    return PRESS_OTHER;
}

/* As the terminal would: ncurses' handler puts it back and takes it again. The signal must not stay
 * pending, since a refresh would discard it. */
static void suspend(void)
{
    sigset_t held;
    pthread_sigmask(SIG_SETMASK, &before.mask, &held);
    kill(0, SIGTSTP);
    pthread_sigmask(SIG_SETMASK, &held, NULL);
}

bool terminal_read(struct press *press)
{
    wint_t code;
    int kind = get_wch(&code);
    if (kind == ERR)
        return false;
    *press = (struct press){ .key = PRESS_OTHER };
    if (kind == KEY_CODE_YES)
        press->key = code == KEY_MOUSE ? read_mouse(press) : translate(code);
    else if (code == CONTROL('L'))
        clearok(curscr, true);
    else if (code == CONTROL('Z'))
        suspend();
    else if (code == CONTROL('\\'))
        raise(SIGQUIT);
    else if (code)
        press->key = code == '\n' ? PRESS_ENTER : code == '\b' ? PRESS_BACKSPACE : (int32_t)code;
    return true;
}
