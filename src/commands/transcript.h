/* What commands say, as plain text for a log or a pipe. */
#ifndef SRC_COMMANDS_TRANSCRIPT_H
#define SRC_COMMANDS_TRANSCRIPT_H

#include "engine/report/reply.h"

/* Zero-initialised is off. */
struct log {
    char *path;   /* the latest that was named, or NULL */
    FILE *stream; /* NULL while it is off */
};

/* A reply's own text, without styles. */
void transcript_add_reply(struct text *out, const struct reply *reply, int width);

/* Appends the line, and all that was said in reply. A log that cannot be written is switched off,
 * with a note in the reply. */
void log_exchange(struct log *log, const char *line, struct reply *reply, int width);
void log_close(struct log *log);

#endif
