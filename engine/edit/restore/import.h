/* Copies nodes of the float twin into an edit, with the constants that they read. Weights stay in
 * the twin's file until the model is saved.
 *
 * As elsewhere in an edit, a name is NULL after a failure. */
#ifndef ENGINE_EDIT_RESTORE_IMPORT_H
#define ENGINE_EDIT_RESTORE_IMPORT_H

#include "engine/edit/edit.h"
#include "engine/edit/restore/codes.h"

/* The name of what the edited model has for a tensor of the twin, or NULL to have it imported. */
typedef const char *import_find(void *context, const struct edge *edge);

struct importer {
    struct edit *edit;
    const struct coding *twin;
    import_find *find;
    void *context;

    const struct node *replaced, *main;
    struct imported_edge *edges; /* by the twin's edge id */
};

void import_init(struct importer *importer, struct edit *edit, const struct coding *twin,
                 import_find *find, void *context);

/* Starts on the nodes that take the place of `replaced`, of which `main` may take its name. They
 * share only constants with those that were imported before. */
void import_begin(struct importer *importer, const struct node *replaced, const struct node *main);

/* Chooses the name of a result that is still to be imported. */
void import_name(struct importer *importer, const struct edge *edge, const char *name);

/* Imports what makes the edge, back to the tensors that `find` knows, and gives its name. */
const char *import_result(struct importer *importer, const struct edge *edge);

/* Imports a node with one output whose other inputs are constants, to read `input` first. */
const char *import_applied(struct importer *importer, const struct node *node, struct spot spot,
                           const char *input);

#endif
