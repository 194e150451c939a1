/* Reading the replies that views are made from, and naming the nodes in them. */
#ifndef VIEWS_SHARED_REPLY_FIELDS_H
#define VIEWS_SHARED_REPLY_FIELDS_H

#include "views/shared/screen_state.h"

/* `object` may be NULL. What is missing is NULL, ""
 * or NaN. */
const struct reply *field_first(const struct reply *object, const char *key);
const char *field_text(const struct reply *object, const char *key);
double field_number(const struct reply *object, const char *key);
/* The other side's time in a row of `profile`: on the GPU, where it ran there. */
double field_imported_millis(const struct reply *row);

bool field_is_true(const struct reply *object, const char *key);
const struct node *field_node(const struct screen *screen, const struct reply *object,
                              const char *key);

/* The node that an object with an "id" stands for, or NULL. */
const struct node *node_of_reply(const struct screen *screen, const struct reply *object);

/* A row's "node" and "tensor". */
struct target field_target(const struct screen *screen, const struct reply *object);

/* A node's id for a sheet, which sorts by position. */
struct field field_of_node(struct sheet *sheet, const struct node *node);

/* Its name, or else that of its first output. */
const char *node_title(const struct node *node);
const struct edge *node_first_output(const struct node *node);

#endif
