/* Reading a command's arguments. Each `take` consumes from `invocation->arguments`, and those that
 * can fail set its error. */
#ifndef SRC_COMMANDS_ARGUMENTS_H
#define SRC_COMMANDS_ARGUMENTS_H

#include "src/commands/options.h"

/* Fails with the command's usage. */
bool fail_usage(struct invocation *invocation);
bool expect_no_more(struct invocation *invocation);

/* Where the word that starts at `word` ends, and where the next starts. */
char *word_end(char *word);
char *next_word(char *word);

/* Cuts off the quotes around a word, if it has any. */
char *without_quotes(char *word);

/* The first or the last word, or NULL. Quotes group and are removed; backticks group and stay. */
char *take_word(struct invocation *invocation);
char *take_last_word(struct invocation *invocation);

/* Whether the next word is `keyword`, which is then consumed. */
bool take_keyword(struct invocation *invocation, const char *keyword);

/* All that follows the last " keyword " outside quotes, which is cut off; or NULL. */
char *take_clause(struct invocation *invocation, const char *keyword);

/* All before the first = outside backticks and brackets, which is consumed with it; or NULL. */
char *take_assigned(struct invocation *invocation);

/* An optional number of at least 1; `*count` stays as it is where none follows. */
bool take_count(struct invocation *invocation, int64_t *count);

/* All the rest, as one node or one expression. The value lives as long as the reply. */
const struct node *take_node(struct invocation *invocation);
const struct value *take_value(struct invocation *invocation);
const struct value *take_value_in_place(struct invocation *invocation); /* perhaps on a GPU */

/* All the rest: nothing, or `except` and nodes or patterns, which become a line each. */
bool take_exceptions(struct invocation *invocation, const char **lines);

/* A tensor by the name that the user typed, as seen from where the run stands. */
const struct edge *find_edge(struct invocation *invocation, const char *name);

/* The same for an input of the model. */
const struct edge *find_input(struct invocation *invocation, const char *name);

/* A file's name as typed: without quotes around it, and with ~ expanded. */
const char *find_path(struct invocation *invocation, const char *text);

/* The same, but it fails for the model and its weights, which must never be written over. */
const char *find_output_path(struct invocation *invocation, const char *text);

#endif
