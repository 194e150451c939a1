/* Commands that give the model many inputs, one at a time. */
#include "src/commands/run/samples.h"

#include <inttypes.h>

#include "engine/base/clock.h"
#include "engine/debugger/load_inputs.h"
#include "engine/formats/arrays/sets.h"
#include "src/commands/arguments.h"
#include "src/commands/run/image_options.h"
#include "src/commands/run/input.h"

enum { PROGRESS_MILLIS = 100 };

static bool expect_samples(struct invocation *invocation)
{
    return invocation->debugger->samples ||
           error_fail(invocation->error, ERROR_USAGE,
                      "there are no samples; `samples FOLDER` or `samples FILE` gives them");
}

bool samples_load_quietly(struct invocation *invocation, int64_t index)
{
    struct runtime *runtime = invocation->debugger->runtime;
    struct counterpart *counterpart = runtime->counterpart;
    struct text notes = { 0 };
    runtime->counterpart = NULL;
    bool ok = debugger_load_sample(invocation->debugger, index, &notes, invocation->error);
    runtime->counterpart = counterpart;
    text_free(&notes);
    return ok;
}

/* A front end that follows the ticks draws its own. */
static void show_progress(const struct invocation *invocation)
{
    const struct debugger *debugger = invocation->debugger;
    if (invocation->session->show_progress && !debugger->tick)
        invocation->session->show_progress(debugger->samples_done, debugger->samples_due);
}

bool samples_visit(struct invocation *invocation, int64_t first,
                   bool (*visit)(struct invocation *invocation, void *context, bool *stop),
                   void *context)
{
    struct debugger *debugger = invocation->debugger;
    if (!expect_samples(invocation))
        return false;
    if (first >= debugger->samples->count)
        return error_fail(invocation->error, ERROR_USAGE, "the last sample is loaded");
    runtime_set_counterpart(debugger->runtime, NULL);
    bool ok = true, stop = false;
    double shown_at = clock_millis();
    int64_t index = first;
    debugger->samples_due = debugger->samples->count;
    for (; ok && !stop && index < debugger->samples->count; index++) {
        debugger->samples_done = index;
        if (clock_millis() > shown_at + PROGRESS_MILLIS) {
            show_progress(invocation);
            shown_at = clock_millis();
        }
        ok = samples_load_quietly(invocation, index) && visit(invocation, context, &stop);
        if (!ok)
            error_prefix(invocation->error, "in sample %" PRId64 ", ", index);
    }
    debugger->samples_due = 0;
    show_progress(invocation);
    reply_int(invocation->reply, "samples", index - first);
    return ok;
}

static bool describe(struct invocation *invocation)
{
    const struct debugger *debugger = invocation->debugger;
    int64_t sample = debugger->runtime->inputs.sample;
    invocation->session->said_made_up = false;
    reply_string(invocation->reply, "path", debugger->samples->path);
    reply_int(invocation->reply, "samples", debugger->samples->count);
    if (sample >= 0)
        reply_int(invocation->reply, "sample", sample);
    else
        reply_null(invocation->reply, "sample");
    list_inputs(invocation);
    reply_layout(invocation->reply, "{@bold}{samples:+sample}{@} in {path}{?; sample {sample} is "
                                    "loaded?}\n{inputs:lines}");
    return true;
}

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

static bool samples_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    if (!*invocation->arguments)
        return expect_samples(invocation) && describe(invocation);
    const struct image_options *options;
    if (!take_image_options(invocation, true, &options))
        return false;
    const char *path = find_path(invocation, invocation->arguments);
    struct sets *before = debugger->samples;
    struct sets *sets = path ? sets_open(path, &debugger->pool, invocation->error) : NULL;
    if (!sets)
        return false;
    debugger->samples = sets;
    bool ok = (!options || set_image_options(sets, options, invocation->error)) &&
              debugger_load_sample(debugger, 0, &invocation->notes, invocation->error);
    debugger->samples = ok ? sets : before;
    sets_free(ok ? before : sets);
    return ok && describe(invocation);
}

static bool sample_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    int64_t index;
    if (!expect_samples(invocation))
        return false;
    if (!*invocation->arguments)
        return describe(invocation);
    if (!text_to_int(invocation->arguments, &index) || index < 0 ||
        index >= debugger->samples->count)
        return error_fail(invocation->error, ERROR_USAGE,
                          "there is no sample %s; they go from 0 to %" PRId64,
                          invocation->arguments, debugger->samples->count - 1);
    return debugger_load_sample(debugger, index, &invocation->notes, invocation->error) &&
           describe(invocation);
}

const struct command samples_commands[] = {
    { .name = "samples",
      .usage = "[FOLDER|FILE] [OPTION...]",
      .summary = "give the model many inputs",
      .help = "Each file or sub-folder of FOLDER is one sample, in natural order. In a .npy or "
              ".npz FILE the first axis counts the samples, and in Polygraphy's .json the "
              "iterations do. The first is loaded. `run`, `diagnose` and `diff` go through them "
              "with --all, holding one at a time, and stop with the guilty one loaded. A folder of "
              "pictures takes the options of `input`.",
      .example = "samples images.npy",
      .completes = COMPLETE_FILES,
      .handler = samples_command },
    { .name = "sample",
      .usage = "[N]",
      .summary = "load one of the samples",
      .help = "Loads sample N, counted from 0, and restarts the run. $sample is its number.",
      .example = "sample 0",
      .handler = sample_command },
    { 0 },
};
