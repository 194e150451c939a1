/* Commands that give the model many inputs, one at a time. */

#include <inttypes.h>

#include "engine/debugger/load_inputs.h"
#include "engine/debugger/samples.h"
#include "engine/formats/arrays/sets.h"
#include "src/commands/arguments.h"
#include "src/commands/run/image_options.h"
#include "src/commands/run/input.h"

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

static bool samples_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    if (!*invocation->arguments && !any_option_given(invocation))
        return samples_expect(debugger, invocation->error) && describe(invocation);
    const struct image_options *options;
    const char *path = find_path(invocation, invocation->arguments);
    return path && read_image_options(invocation, path, true, &options) &&
           samples_open(debugger, path, options, &invocation->notes, invocation->error) &&
           describe(invocation);
}

static bool sample_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    int64_t index;
    if (!samples_expect(debugger, invocation->error))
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
      .usage = "[FOLDER|FILE]",
      .options = OPTIONS(IMAGE_OPTIONS),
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
