/* The terminal under ncurses: it shows a canvas, reads keys, and is put back however we end. */
#ifndef VIEWS_TERMINAL_TERMINAL_H
#define VIEWS_TERMINAL_TERMINAL_H

#include "views/draw/canvas.h"

#define CONTROL(letter) ((letter)&31)

/* A key is a character, or one of these. */
enum {
    PRESS_TAB = '\t',
    PRESS_ENTER = '\r',
    PRESS_ESCAPE = 27,
    PRESS_BACKSPACE = 127,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_DELETE,
    PRESS_BACK_TAB,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN,
    PRESS_CLICK,
    PRESS_OTHER,
};

struct press {
    int32_t key;
    int x, y; /* of the mouse */
};

/* There is one per process. */
bool terminal_open(struct error *error);
void terminal_close(void);

/* Runs `work` with a spare stack for signals, so that even an overflow restores the terminal. */
void terminal_guard(void (*work)(void *), void *context);

void terminal_take_mouse(bool taken);

/* Blank, with the terminal's present size and colours. */
void terminal_prepare(struct canvas *canvas);
void terminal_show(const struct canvas *canvas);

/* Waits for a key, a change of size or `descriptor`. False where the terminal is gone. */
bool terminal_wait(int descriptor, int millis);

/* False where no key is waiting. It deals with Ctrl-L, Ctrl-Z and Ctrl-\ itself. */
bool terminal_read(struct press *press);

#endif
