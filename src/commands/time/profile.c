/* Commands that measure time. */
#include <string.h>

#include "engine/analysis/profile/runtime_profile.h"
#include "engine/analysis/profile/trace.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"
#include "src/commands/runtime_options.h"
#include "src/commands/time/profile_report.h"

enum { MOST_RUNS = 100000 };

struct request {
    int64_t runs;
    enum grouping grouping;
    const char *import, *csv;
    const struct backend_kind *runtime;
};

static bool take_runs(struct invocation *invocation, int64_t *runs)
{
    return take_count(invocation, runs) &&
           (*runs <= MOST_RUNS ||
            error_fail(invocation->error, ERROR_USAGE, "%s takes %d runs at most",
                       invocation->command->name, MOST_RUNS));
}

static const struct backend_kind *take_runtime(struct invocation *invocation)
{
    char *word = invocation->arguments;
    const struct backend_kind *kind =
        backend_find(label_printf("%.*s", (int)(word_end(word) - word), word).text);
    if (kind)
        take_word(invocation);
    return kind;
}

/* Its words may come in any order. */
static bool take_request(struct invocation *invocation, struct request *request)
{
    const char *csv = option_text(invocation, "--csv");
    if (csv && !(request->csv = find_output_path(invocation, csv)))
        return false;
    for (const char *before = NULL; before != invocation->arguments;) {
        before = invocation->arguments;
        if (!request->runtime && !request->import)
            request->runtime = take_runtime(invocation);
        if (!request->runs && !take_runs(invocation, &request->runs))
            return false;
        if (!request->import && !request->runtime && take_keyword(invocation, "import")) {
            const char *file = take_word(invocation);
            if (!file)
                return fail_usage(invocation);
            if (!(request->import = find_path(invocation, file)))
                return false;
        }
        if (request->grouping == BY_NODE)
            request->grouping = take_keyword(invocation, "op")      ? BY_OP
                                : take_keyword(invocation, "scope") ? BY_SCOPE
                                                                    : BY_NODE;
    }
    if (request->runtime && !request->runtime->profiles)
        return error_fail(invocation->error, ERROR_USAGE,
                          "%s gives no times for its kernels; `profile ort` does",
                          request->runtime->title);
    return expect_no_more(invocation) &&
           (request->runtime || expect_no_runtime_options(invocation));
}

static bool profile_command(struct invocation *invocation)
{
    struct request request = { 0 };
    if (!take_request(invocation, &request))
        return false;
    struct error *error = invocation->error;
    struct ort_profile other = { 0 };
    struct profile ours;
    struct imported imported = { 0 };
    struct backend backend;
    struct label version;
    struct debugger *debugger = invocation->debugger;
    struct arena *arena = invocation->arena;
    bool ok = (!request.import || ort_profile_read(&other, request.import, error)) &&
              (!request.runtime || open_runtime(invocation, request.runtime, &backend, &version)) &&
              profile_measure(debugger, (int)request.runs, arena, &ours, error) &&
              (!request.import ||
               runtime_profile_import(debugger->runtime, &ours, &other, arena, &imported, error)) &&
              (!request.runtime || runtime_profile_measure(debugger, &backend, &ours, &other, arena,
                                                           &imported, &invocation->notes, error)) &&
              reply_profile(invocation, &ours, request.import || request.runtime ? &imported : NULL,
                            request.grouping) &&
              (!request.csv || profile_write_csv(invocation->reply, request.csv, error));
    if (ok && other.runs.count == 1)
        text_add(&invocation->notes,
                 "onnxruntime's profile has only one run, so its times include warming up\n");
    if (ok && imported.launches_only)
        text_add(&invocation->notes,
                 "the profile has no Kernel events, so on the GPU its times are only those of "
                 "launching each node, and say nothing of its work; they need an onnxruntime that "
                 "was built with GPU profiling\n");
    if (ok && request.runtime)
        reply_string(invocation->reply, "version", version.text);
    ort_profile_free(&other);
    return ok;
}

static bool bench_command(struct invocation *invocation)
{
    /* A number that stands alone is a tensor's name. */
    int64_t runs = 0;
    char *name = invocation->arguments, *blank = strrchr(name, ' ');
    if (blank && text_to_int(blank + 1, &(int64_t){ 0 })) {
        invocation->arguments = blank + 1;
        if (!take_runs(invocation, &runs))
            return false;
        while (blank >= name && *blank == ' ')
            *blank-- = '\0';
        invocation->arguments = name;
    }
    const struct node *node = take_node(invocation);
    struct bench bench;
    if (!node || !profile_bench(invocation->debugger, node, (int)runs, invocation->arena, &bench,
                                invocation->error))
        return false;

    struct reply *reply = invocation->reply;
    double median = bench.sum.millis;
    reply_node(reply, "node", node, NODE_LAYOUT);
    reply_device(reply, &bench.sum);
    reply_bool(reply, "_on_cpu", device_is_cpu(bench.sum.device));
    reply_string(reply, "_fallback", fallback_reason(bench.sum.fallback));
    reply_int(reply, "runs", bench.runs);
    reply_int(reply, "threads", invocation->debugger->machine.threads);
    reply_real(reply, "min_ms", bench.least);
    reply_real(reply, "median_ms", median);
    reply_real(reply, "max_ms", bench.most);
    reply_real(reply, "spread",
               median > 0 ? (bench.upper_quartile - bench.lower_quartile) / median : 0);
    reply_speed(reply, &bench.sum, reply_roofline(invocation));
    reply_layout(reply, "{node}, {runs:+run} on {device}{?{_on_cpu:flag} with "
                        "{threads:+thread}?}{?: {_fallback}?}\n"
                        "  minimum {@time}{min_ms:ms}{@}   median {@time}{median_ms:ms}{@}   "
                        "maximum {max_ms:ms}   spread {spread:percent}{?   copies {_copy_ms:ms}?}\n"
                        "{?  {?{_gflops} GFLOP/s   ?}{_gb_per_s} GB/s{?   {bound}-bound, at "
                        "{_of_ceiling} of that ceiling?}\n?}" ROOFLINE_LAYOUT);
    return true;
}

static bool trace_command(struct invocation *invocation)
{
    if (!*invocation->arguments)
        return fail_usage(invocation);
    const char *path = find_output_path(invocation, invocation->arguments);
    struct trace_summary summary;
    if (!path || !trace_write(invocation->debugger, path, &summary, invocation->error))
        return false;
    struct reply *reply = invocation->reply;
    reply_string(reply, "path", path);
    reply_real(reply, "total_ms", summary.millis);
    reply_int(reply, "events", summary.events);
    reply_int(reply, "left_out", summary.left_out);
    reply_bool(reply, "_is_cut", summary.left_out > 0);
    reply_layout(
        reply, "Wrote {path}: {events:+event} over {total_ms:ms}, for Perfetto or chrome://tracing"
               "{?{_is_cut:flag}\nLate iterations of long loops are one event, without their "
               "{left_out:+node}?}");
    return true;
}

const struct command profile_commands[] = {
    { .name = "profile",
      .usage = "[ort|import FILE] [RUNS] [op|scope]",
      .options = OPTIONS({ "--csv", "FILE" }, RUNTIME_OPTIONS),
      .summary = "time every node",
      .help =
          "Warms up, runs RUNS passes of its own, and shows the median time of each node, "
          "operator or scope, with its speed as a share of what this machine can compute or copy. "
          "With ort, it also times onnxruntime, shows which of our nodes became each of its "
          "kernels, and says what was fused, what ran in float32 and what fell back to the CPU. "
          "With import, a profile that onnxruntime wrote stands beside ours. "
          "--csv also writes every row to a file. The run stays where it is.",
      .example = "profile 5 op",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_FILES,
      .words = "op scope import ort",
      .view = "Profile",
      .handler = profile_command },
    { .name = "bench",
      .usage = "NODE [RUNS]",
      .summary = "time one node alone",
      .help = "Warms up and runs the node RUNS times on its real inputs, with its subgraphs. "
              "The spread is the range of the middle half of the times, as a share of the median. "
              "The run stays where it is.",
      .example = "bench #0 100",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_NODES,
      .handler = bench_command },
    { .name = "trace",
      .usage = "FILE",
      .summary = "save a pass as a timeline",
      .help =
          "Warms up and writes one pass of its own as Chrome trace JSON, which Perfetto opens. "
          "A loop's iterations after the first 100 become one event. The run stays where it is.",
      .example = "trace pass.json",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_FILES,
      .handler = trace_command },
    { 0 },
};
