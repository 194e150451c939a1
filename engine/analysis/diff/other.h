/* The other side of a `diff`: our model on another device or in another precision, another model,
 * or saved tensors.
 *
 * It is the runtime's counterpart, which owns it. Its values count against our memory budget. */
#ifndef ENGINE_ANALYSIS_DIFF_OTHER_H
#define ENGINE_ANALYSIS_DIFF_OTHER_H

#include "engine/analysis/diff/modules.h"
#include "engine/analysis/diff/pairing.h"
#include "engine/debugger/debugger.h"
#include "engine/formats/arrays/sets.h"

enum other_kind { OTHER_RUN_MODE, OTHER_MODEL, OTHER_SAVED };

struct other {
    struct counterpart counterpart;
    enum other_kind kind;
    struct debugger *debugger;
    struct arena arena;
    const char *name;
    const char **names; /* by our edge id: that of its partner, or NULL */
    int64_t passes;     /* over 1 only where a set of tensors was saved for each */

    bool skips_weights; /* they are not compared, as where another run will do that */

    /* Of a side that runs. */
    struct runtime *runtime; /* ours, or the other model's */
    struct run_mode run_mode;
    struct pairing pairing; /* of another model */
    struct cursor cursor;   /* follows ours; it has no frames until it is needed */
    uint64_t revision;      /* the debugger's, when the cursor began */

    /* Of saved tensors. */
    const struct archive *archive;
    size_t *members;                    /* by our edge id: its partner's index */
    bool *used;                         /* by that index */
    const struct module_call **modules; /* by our edge id, where PyTorch's were saved; or NULL */

    /* Where there is a set for each pass or sample, `archive` is the first, and names them all. */
    struct sets *sets;
    int64_t first_set; /* that of the first pass */
    int64_t open_index;
    const struct archive *open_set; /* or NULL */
    struct arena open_arena;
};

struct other_request {
    const char *name;   /* a device, a precision or a path */
    const char *except; /* of a precision, or NULL */
    const char *map;    /* the path of a file of name pairs, or NULL */
    bool by_sample;     /* saved tensors have a set for each of the debugger's samples */
};

/* Saved tensors give the inputs that the user has not, and a line in `notes` says so. */
struct other *other_open(struct debugger *debugger, const struct other_request *request,
                         struct text *notes, struct error *error);

/* To be called once another sample has been loaded. The pairs stay as they are. */
bool other_follow_sample(struct other *other, struct text *notes, struct error *error);

/* Sets `*value` to a reference to the partner of our edge, or to NULL where there is none at that
 * place. The calls must come in the order of the run. */
bool other_value(struct other *other, struct graph_run *graph_run, const struct edge *edge,
                 struct value **value, struct error *error);

/* The same for an input of the partner of our node. */
bool other_input(struct other *other, struct graph_run *graph_run, const struct node *node,
                 int index, struct value **value, struct error *error);

/* For other.c, from other_saved.c. `map` gives their names by ours. */
struct name_map;
bool other_open_saved(struct other *other, const struct name_map *map, bool by_sample,
                      struct text *notes, struct error *error);
bool other_take_inputs(struct other *other, struct text *notes, struct error *error);
struct value *other_saved_value(struct other *other, const struct edge *edge, int64_t pass,
                                struct error *error);

#endif
