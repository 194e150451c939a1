#include "engine/debugger/samples.h"

#include <inttypes.h>

#include "engine/debugger/load_inputs.h"
#include "engine/formats/arrays/sets.h"

static bool set_image_options(struct sets *sets, const struct image_options *options,
                              struct error *error)
{
    for (int64_t i = 0; sets->entries && i < sets->count; i++)
        if (image_is_format(format_of(sets->entries[i])))
            return (sets->image = arena_copy(&sets->arena, options, 1, sizeof *options)) ||
                   error_no_memory(error);
    return error_fail(error, ERROR_USAGE, "only pictures take options, and %s holds none",
                      sets->path);
}

bool samples_open(struct debugger *debugger, const char *path, const struct image_options *options,
                  struct text *notes, struct error *error)
{
    struct sets *before = debugger->samples, *sets = sets_open(path, &debugger->pool, error);
    if (!sets)
        return false;
    debugger->samples = sets;
    bool ok = (!options || set_image_options(sets, options, error)) &&
              debugger_load_sample(debugger, 0, notes, error);
    debugger->samples = ok ? sets : before;
    sets_free(ok ? before : sets);
    return ok;
}

bool samples_expect(const struct debugger *debugger, struct error *error)
{
    return debugger->samples ||
           error_fail(error, ERROR_USAGE,
                      "there are no samples; `samples FOLDER` or `samples FILE` gives them");
}

bool samples_load_quietly(struct debugger *debugger, int64_t index, struct error *error)
{
    struct text notes = { 0 };
    bool ok = debugger_load_sample(debugger, index, &notes, error);
    text_free(&notes);
    return ok;
}

bool samples_visit(struct debugger *debugger, struct sweep *sweep, struct error *error)
{
    sweep->visited = 0;
    if (!samples_expect(debugger, error))
        return false;
    int64_t count = debugger->samples->count;
    if (sweep->first >= count)
        return error_fail(error, ERROR_USAGE, "the last sample is loaded");
    bool ok = true, stop = false;
    for (int64_t index = sweep->first; ok && !stop && index < count; index++) {
        debugger_progress(debugger, index, count, "sample");
        sweep->visited++;
        ok = samples_load_quietly(debugger, index, error) &&
             sweep->visit(sweep->context, &stop, error);
        if (!ok)
            error_prefix(error, "in sample %" PRId64 ", ", index);
    }
    debugger_end_progress(debugger);
    return ok;
}

struct runs {
    struct debugger *debugger;
    const struct run_goal *goal;
    int64_t ran;
    double millis;
};

static bool run_sample(void *context, bool *stop, struct error *error)
{
    struct runs *runs = context;
    struct debugger *debugger = runs->debugger;
    if (!debugger_restart(debugger, runs->goal, error))
        return false;
    bool ok = debugger_move(debugger, &(struct move){ .kind = MOVE_CONTINUE }, error);
    debugger->stop.ran = runs->ran += debugger->stop.ran;
    debugger->stop.millis = runs->millis += debugger->stop.millis;
    *stop = debugger->stop.reason != STOP_DONE;
    return ok;
}

bool samples_run(struct debugger *debugger, int64_t first, const struct run_goal *goal,
                 int64_t *visited, struct error *error)
{
    struct runs runs = { .debugger = debugger, .goal = goal };
    struct sweep sweep = { .first = first, .visit = run_sample, .context = &runs };
    bool ok = samples_visit(debugger, &sweep, error);
    *visited = sweep.visited;
    return ok;
}
