/* Replies on standard output and standard error, outside the full screen. */
#ifndef SRC_OUTPUT_H
#define SRC_OUTPUT_H

#include <stdio.h>

#include "src/commands/session.h"

/* Styled text: in colour on a terminal, unless NO_COLOR is set or the terminal is dumb. */
void output_styled(FILE *stream, const struct text *styled);

/* Of standard output, as it is now. */
struct viewport output_viewport(void);

/* Its notes and error on standard error, and itself as text or as a line of JSON. False where it
 * could not be written. */
bool output_reply(const struct reply *reply, bool json);

/* Takes the reply, which may be NULL, and writes it and those of the commands that follow from it.
 * `*ok` tells whether the last was carried out. False where one could not be written. */
bool output_replies(struct session *session, struct reply *reply, bool json, bool *ok);

/* Draws a bar over the last on standard error, or wipes it where nothing is due. */
void output_progress(int64_t done, int64_t due, const char *noun);

#endif
