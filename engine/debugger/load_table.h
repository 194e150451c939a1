/* Shares the columns of a CSV file out among a model's inputs. */
#ifndef ENGINE_DEBUGGER_LOAD_TABLE_H
#define ENGINE_DEBUGGER_LOAD_TABLE_H

#include "engine/model/model.h"

struct table_request {
    const char *path;
    const struct edge *const *inputs; /* at least one */
    int input_count;
    struct pool *pool;
    struct arena *arena; /* holds the values */
    struct text *notes;
    struct error *error;
};

/* Several inputs take a column each, by the header's names or else in order. A single input takes
 * the column of its name, or else all. `values` gets one per input. Where the columns are clearly
 * not meant for several inputs, it gets none, and `*whole` is the table as one matrix. */
bool table_load(const struct table_request *request, const struct value **values,
                const struct value **whole);

#endif
