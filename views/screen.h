/* The full screen. */
#ifndef VIEWS_SCREEN_H
#define VIEWS_SCREEN_H

#include "views/terminal/host.h"

/* Shows the host's open model until the user quits. The console starts with the styled text `said`,
 * and `first` holds commands to run. Meanwhile the debugger belongs to a thread of the screen's.
 * False where the screen could not start. */
bool screen_run(const struct host *host, const char *said, const struct completions *first,
                bool mouse, struct error *error);

#endif
