/* Comparing the run with another, node by node. */
#include <string.h>

#include "engine/analysis/diff/diff_samples.h"
#include "engine/analysis/diff/passes.h"
#include "engine/analysis/runtime/diff_runtime.h"
#include "src/commands/arguments.h"
#include "src/commands/diagnose/diff_reply.h"
#include "src/commands/runtime_options.h"

enum { MOST_NAMED = 5 };

static bool fail_unpaired(struct invocation *invocation, const struct diff *diff)
{
    const struct unmatched *unmatched = &diff->unmatched;
    error_set(invocation->error, ERROR_USAGE, "nothing in %s could be paired with a node's result",
              diff->other);
    for (size_t i = 0; i < unmatched->other_count && i <= MOST_NAMED; i++)
        error_append(invocation->error, "%s%s", i ? ", " : "; it has ",
                     i < MOST_NAMED ? unmatched->other[i] : "...");
    if (path_exists(diff->other))
        error_append(invocation->error, "; --map FILE takes lines of OURS = OTHER");
    return false;
}

static bool read_passes(struct invocation *invocation, struct other_request *request)
{
    if (!option_count(invocation, "--passes", &request->passes))
        return false;
    return request->passes <= 1 || passes_are_fed(invocation->debugger->runtime) ||
           error_fail(invocation->error, ERROR_USAGE,
                      "no input is fed, so every pass would be the same (see `help feed`)");
}

static bool read_request(struct invocation *invocation, struct other_request *request)
{
    const char *name = take_word(invocation);
    *request = (struct other_request){ .by_sample = option_given(invocation, "--all") };
    return (name || fail_usage(invocation)) && (request->name = find_path(invocation, name)) &&
           option_path(invocation, "--map", &request->map) && read_passes(invocation, request) &&
           take_exceptions(invocation, &request->except);
}

#define FELL_BACK \
    "some nodes have no kernel on the GPU, and ran on the CPU on both sides; `profile` on that " \
    "device names them\n"

static bool diff_once(struct invocation *invocation, const struct other_request *request,
                      struct tolerance tolerance, struct diff *diff)
{
    struct other_side *side =
        other_open(invocation->debugger, request, &invocation->notes, invocation->error);
    if (!side)
        return false;
    const struct device *device =
        device_is_name(request->name) ? side->run_mode->device : &cpu_device;
    int64_t before = device_describe(device).fell_back;
    bool ok = diff_run(diff, side, tolerance, true, invocation->arena, &invocation->notes,
                       invocation->error);
    if (device_describe(device).fell_back > before &&
        !strstr(text_string(&invocation->notes), FELL_BACK))
        text_add(&invocation->notes, FELL_BACK);
    return ok;
}

static bool diff_all(struct invocation *invocation, const struct other_request *request,
                     struct tolerance tolerance, struct diff *diff)
{
    return diff_samples(diff, invocation->debugger, request, tolerance, invocation->arena,
                        &invocation->notes, invocation->error);
}

static bool diff_with_runtime(struct invocation *invocation, const struct backend_kind *kind,
                              const struct other_request *request, struct tolerance tolerance)
{
    struct backend backend;
    struct label version;
    struct diff diff = { 0 };
    if (request->map || request->except)
        return error_fail(invocation->error, ERROR_USAGE,
                          "a runtime takes no --map and no `except`");
    bool ok = open_runtime(invocation, kind, &backend, &version) &&
              diff_runtime(&diff, invocation->debugger, &backend, request, tolerance,
                           invocation->arena, &invocation->notes, invocation->error) &&
              reply_diff(invocation, &diff);
    if (ok) {
        reply_string(invocation->reply, "version", version.text);
        text_printf(&invocation->notes, "this is %s %s\n", kind->title, version.text);
    }
    diff_free(&diff);
    return ok;
}

static bool diff_command(struct invocation *invocation)
{
    struct tolerance tolerance;
    struct other_request request;
    if (!option_tolerance(invocation, &tolerance) || !read_request(invocation, &request))
        return false;
    const struct backend_kind *runtime = find_runtime(request.name);
    if (runtime)
        return diff_with_runtime(invocation, runtime, &request, tolerance);
    struct diff diff = { 0 };
    bool ok =
        expect_no_runtime_options(invocation) &&
        (request.by_sample ? diff_all : diff_once)(invocation, &request, tolerance, &diff) &&
        (diff.rows.count || diff.verdict != VERDICT_AGREES ? reply_diff(invocation, &diff)
                                                           : fail_unpaired(invocation, &diff));
    diff_free(&diff);
    return ok;
}

const struct command diff_commands[] = {
    { .name = "diff",
      .usage = "OTHER",
      .options = OPTIONS(TOLERANCE_OPTIONS, { "--map", "FILE" }, { "--passes", "N" },
                         { "--all", NULL }, RUNTIME_OPTIONS),
      .summary = "find the node at which another run diverges from ours",
      .help = "Runs the model beside OTHER, gives a verdict, and leaves the run where the two "
              "diverge. OTHER is a runtime, another model, a device, a precision (perhaps with "
              "`except PATTERN`), or saved tensors (.npz, a folder of .npy or .pb, or "
              "Polygraphy's .json).\n"
              "A runtime is ort, openvino or reference, in the Python that --python names. If it "
              "is wrong, fails or crashes, the reply has the nodes, the cause and a cure that "
              "was tried.\n"
              "A node's own error is what remains when both sides give it the same inputs, and "
              "its total error includes what it inherits. The tolerances are as for `test`. The "
              "file of --map pairs tensors, with lines of OURS = OTHER. Afterwards $other:TENSOR "
              "is the other side's value.\n"
              "Where inputs are fed, it compares --passes N, or as many as the last run had, and "
              "names the first token that differs. With --all, it ranks the nodes over all "
              "samples, gives the top-1 agreement and loads the guilty sample. Saved tensors "
              "then need a set for each pass or sample.",
      .example = "diff f64",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_FILES,
      .words = "cpu cuda ort openvino reference native f64 f16 bf16 except",
      .view = "Diff",
      .handler = diff_command },
    { 0 },
};
