/* The parts of replies that say what results mean: class names and tokens. */
#ifndef SRC_COMMANDS_RESULTS_H
#define SRC_COMMANDS_RESULTS_H

#include "src/commands/command.h"

/* Adds "_answer", for the text alone: the likeliest classes or tokens of the first output that has
 * any and is at hand in `graph_run`. */
void reply_answer(struct reply *parent, struct debugger *debugger, struct graph_run *graph_run);

/* Adds "label" for the element at `offset`, where its place stands for a class or a token. Its text
 * is in "_label". */
void reply_label(struct reply *row, struct debugger *debugger, const struct value *tensor,
                 int64_t offset);

/* Adds "text" for the "tokens" of the reply, where the model has a tokenizer. Its text is in
 * "_text". */
void reply_generated_text(struct invocation *invocation);

#endif
