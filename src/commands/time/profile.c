/* Commands that measure time. */
#include <string.h>

#include "engine/analysis/profile/trace.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"
#include "src/commands/time/profile_report.h"

enum { MOST_RUNS = 100000 };

struct request {
    int64_t runs;
    enum grouping grouping;
    const char *import, *csv;
};

static bool take_runs(struct invocation *invocation, int64_t *runs)
{
    return take_count(invocation, runs) &&
           (*runs <= MOST_RUNS ||
            error_fail(invocation->error, ERROR_USAGE, "%s takes %d runs at most",
                       invocation->command->name, MOST_RUNS));
}

/* Its words may come in any order. */
static bool take_request(struct invocation *invocation, struct request *request)
{
    const char *csv = option_text(invocation, "--csv");
    if (csv && !(request->csv = find_output_path(invocation, csv)))
        return false;
    for (const char *before = NULL; before != invocation->arguments;) {
        before = invocation->arguments;
        if (!request->runs && !take_runs(invocation, &request->runs))
            return false;
        if (!request->import && take_keyword(invocation, "import")) {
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
    return expect_no_more(invocation);
}

static bool profile_command(struct invocation *invocation)
{
    struct request request = { 0 };
    if (!take_request(invocation, &request))
        return false;
    struct error *error = invocation->error;
    struct ort_profile other = { 0 };
    struct profile ours;
    struct imported imported;
    bool ok =
        (!request.import || ort_profile_read(&other, request.import, error)) &&
        profile_measure(invocation->debugger, (int)request.runs, invocation->arena, &ours, error) &&
        (!request.import || imported_join(&other, invocation->debugger->runtime->program, &ours,
                                          invocation->arena, &imported, error)) &&
        reply_profile(invocation, &ours, request.import ? &imported : NULL, request.grouping) &&
        (!request.csv || profile_write_csv(invocation->reply, request.csv, error));
    if (ok && other.runs.count == 1)
        text_add(&invocation->notes,
                 "onnxruntime's profile has only one run, so its times include warming up\n");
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
      .usage = "[import FILE] [RUNS] [op|scope]",
      .options = OPTIONS({ "--csv", "FILE" }),
      .summary = "time every node",
      .help =
          "Warms up, runs RUNS passes of its own, and shows the median time of each node, "
          "operator or scope, with its speed as a share of what this machine can compute or copy. "
          "With import, a profile that onnxruntime wrote stands beside ours. "
          "--csv also writes every row to a file. The run stays where it is.",
      .example = "profile 5 op",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_FILES,
      .words = "op scope import",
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
