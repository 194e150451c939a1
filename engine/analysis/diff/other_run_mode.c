/* Our own model as the other side, on another device or in another precision. */

#include "engine/analysis/diff/passes.h"
#include "engine/analysis/diff/rounding.h"
#include "engine/exec/precision.h"

static bool is_name(const char *name)
{
    return device_is_name(name) || precision_from_name(name, &(enum dtype){ 0 });
}

static bool open_run_mode(struct other_side *side, const struct other_request *request,
                          const struct name_map *map, struct text *notes, struct error *error)
{
    (void)map;
    struct other_run *run = (struct other_run *)side;
    struct runtime *runtime = run->runtime = side->debugger->runtime;
    struct run_mode chosen = *timeline_latest(&runtime->timeline);
    const char *except = request->except;
    if (device_is_name(request->name)) {
        chosen.device = devices_find(side->debugger->settings.devices, request->name, notes, error);
        except = chosen.except;
    } else {
        precision_from_name(request->name, &chosen.precision);
    }
    side->passes = passes_wanted(side->debugger, request);
    side->run_mode = &run->run_mode;
    for (size_t i = 0; i < runtime->model->edges.count; i++)
        side->names[i] = runtime->model->edges.items[i]->name;
    return chosen.device && runtime_allow_precision(runtime, chosen.precision, error) &&
           run_mode_init(&run->run_mode, runtime->model, chosen.device, chosen.precision, except,
                         error);
}

/* The own error was the experiment: one node had the same inputs, and only its run mode changed. */
static bool explain(struct other_side *side, struct diff *diff, struct arena *arena,
                    struct text *notes, struct error *error)
{
    const struct run_mode *ours = timeline_latest(&side->debugger->runtime->timeline);
    const struct run_mode *other = side->run_mode;
    if (diff->verdict != VERDICT_DIFFERS)
        return true;
    enum dtype here = run_mode_precision(ours, diff->first);
    enum dtype there = run_mode_precision(other, diff->first);
    if (ours->device == other->device) {
        diff->cause.kind = CAUSE_PRECISION;
        diff->cause.message =
            arena_printf(arena, "from the same inputs, it gives one result in %s and another in %s",
                         here ? precision_name(here) : "its own types",
                         there ? precision_name(there) : "its own types");
    } else if (!rounding_explain(side, diff, arena, notes, error)) {
        return false;
    } else if (!diff->cause.kind) {
        diff->cause.kind = CAUSE_KERNEL;
        diff->cause.message = arena_printf(
            arena, "from the same inputs, its kernel on %s gives another result", side->name);
    }
    return diff->cause.message || error_no_memory(error);
}

const struct other_kind other_run_mode_kind = {
    .size = sizeof(struct other_run),
    .is_name = is_name,
    .open = open_run_mode,
    .covers = other_run_covers,
    .follow = other_run_follow,
    .fetch = other_run_fetch,
    .close = other_run_close,
    .explain = explain,
    .reclaim = other_run_reclaim,
};
