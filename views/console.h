/* The strip at the bottom of the screen, with the prompt and what commands have printed. */
#ifndef VIEWS_CONSOLE_H
#define VIEWS_CONSOLE_H

#include "views/shared/screen_state.h"

void console_add(struct screen *screen, const char *styled);
void console_echo(struct screen *screen, const char *line);
int console_height(const struct screen *screen);
void console_draw(struct screen *screen, struct rect rect);

#endif
