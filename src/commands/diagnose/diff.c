/* Comparing the run with another, node by node. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/analysis/diff/diff_samples.h"
#include "engine/report/value_text.h"
#include "src/commands/arguments.h"
#include "src/commands/diagnose/diff_parts.h"
#include "src/commands/parts.h"

enum { MOST_SHOWN = 5, MOST_RANKED = 20 };

#define ROW_LAYOUT "  {node}\v{_own}\v{_whole}\v{_own_sqnr}\v{_sqnr}"
#define VERDICT \
    "{@error}diverges{@} from {other} at {first}{?, in pass {pass}?}" \
    "{?, in iteration {iteration}?}\n{?  {module}\n?}  {message}\n"
#define SAMPLES \
    "{?{samples_over} of {samples:+sample} over tolerance; sample {_sample} is " \
    "loaded\n?}{?{top1}\n?}"
#define TABLE \
    "{?{@dim}\t\t{_title}\vown error\vtotal error\vown SQNR\vtotal SQNR{@}\n{_shown:lines}?}" \
    "{?  {@dim}and {_more} more{@}\n?}"
#define OUTPUTS "{_output}"
#define BUILDS "{_changes}{_unmatched}"
#define ADVICE \
    "{?{passing_tolerance} would pass\n?}" \
    "{@dim}the run stands after that node; `print $out - $other:$out` shows the difference{@}"

static void add_measure(struct reply *row, const char *key, double x)
{
    if (isnan(x))
        reply_null(row, key);
    else
        reply_real(row, key, x);
}

static struct label label_error(double x)
{
    return isnan(x) ? label_printf("-") : label_real(x, 3);
}

static struct label label_decibels(double x)
{
    return isnan(x) ? label_printf("-") : label_printf("%.1f dB", x);
}

static void add_row(struct reply *list, const struct diff *diff, const struct diff_row *row)
{
    struct reply *object = reply_object(list, NULL, ROW_LAYOUT);
    reply_node(object, "node", row->edge->producer, NODE_COLUMNS);
    reply_string(object, "tensor", row->edge->name);
    reply_string(object, "other_tensor", diff->side->names[row->edge->id]);
    add_measure(object, "max_abs", row->total.max_abs);
    add_measure(object, "own_max_abs", row->own.max_abs);
    add_measure(object, "cosine", row->total.cosine);
    add_measure(object, "sqnr_db", row->total.sqnr_db);
    add_measure(object, "own_sqnr_db", row->own.sqnr_db);
    reply_bool(object, "over", row->over);
    reply_string(object, "_own", label_error(row->own.max_abs).text);
    reply_string(object, "_whole", label_error(row->total.max_abs).text);
    reply_string(object, "_own_sqnr", label_decibels(row->own.sqnr_db).text);
    reply_string(object, "_sqnr", label_decibels(row->total.sqnr_db).text);
}

/* A node that turns a finite number into none has lost the most. */
static double loss_rank(const struct diff_row *row)
{
    return isnan(row->own.sqnr_db) ? (row->own.over_at ? -INFINITY : INFINITY) : row->own.sqnr_db;
}

static int most_loss_first(const void *a, const void *b)
{
    const struct diff_row *x = *(const struct diff_row *const *)a;
    const struct diff_row *y = *(const struct diff_row *const *)b;
    if (loss_rank(x) != loss_rank(y))
        return loss_rank(x) < loss_rank(y) ? -1 : 1;
    return (x > y) - (x < y);
}

/* The text shows the ranking where loss is to be expected, and else the nodes at fault. */
static bool add_rows(struct invocation *invocation, const struct diff *diff)
{
    const struct facts *facts = invocation->debugger->runtime->facts;
    struct reply *reply = invocation->reply;
    struct reply *rows = reply_list(reply, "rows"), *ranking = reply_list(reply, "ranking");
    struct reply *shown = reply_list(reply, "_shown");
    const struct diff_row **ranked =
        ARENA_NEW(invocation->arena, const struct diff_row *, diff->rows.count);
    if (!ranked)
        return error_no_memory(invocation->error);
    bool lossy = diff->side->quantized || diff->narrowed;
    size_t count = 0, faulty = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        add_row(rows, diff, row);
        if (loss_rank(row) < INFINITY && facts_edge_varies(facts, row->edge))
            ranked[count++] = row;
        if (!lossy && (row->own.over_at || row == diff->first) && faulty++ < MOST_SHOWN)
            add_row(shown, diff, row);
    }
    qsort(ranked, count, sizeof(struct diff_row *), most_loss_first);
    for (size_t i = 0; i < count && i < MOST_RANKED; i++) {
        add_row(ranking, diff, ranked[i]);
        if (lossy && diff->first && i < MOST_SHOWN)
            add_row(shown, diff, ranked[i]);
    }
    reply_string(reply, "_title", lossy ? "most loss" : "at fault");
    if (faulty > MOST_SHOWN)
        reply_int(reply, "_more", (int64_t)faulty - MOST_SHOWN);
    return true;
}

static bool is_further_apart(const struct diff_error *a, const struct diff_error *b)
{
    if (!isfinite(a->max_abs) || !isfinite(b->max_abs))
        return isfinite(b->max_abs);
    return isnan(a->sqnr_db) || isnan(b->sqnr_db) ? a->max_abs > b->max_abs
                                                  : a->sqnr_db < b->sqnr_db;
}

/* One line on the model's output that differs most. */
static void add_worst_output(struct reply *reply, const struct diff *diff)
{
    const struct diff_row *worst = NULL;
    int64_t count = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        if (!row->edge->is_output || row->edge->graph->owner)
            continue;
        worst = !worst || is_further_apart(&row->total, &worst->total) ? row : worst;
        count++;
    }
    if (!worst)
        return;
    double apart = worst->total.max_abs, sqnr_db = worst->total.sqnr_db;
    struct reply *line =
        reply_object(reply, "_output",
                     apart == 0     ? "the outputs are the same\n"
                     : isnan(apart) ? "the output {name} has another shape or type\n"
                                    : "the output {name} differs by up to {apart}{?, at {sqnr}?}"
                                      "{?, the most of {count}?}\n");
    reply_string(line, "name", worst->edge->name);
    reply_string(line, "apart", label_error(apart).text);
    reply_string(line, "sqnr", isnan(sqnr_db) ? NULL : label_decibels(sqnr_db).text);
    if (count > 1)
        reply_int(line, "count", count);
}

/* To two digits, and never down. */
static double rounded_up(double x)
{
    double unit = x > 0 ? pow(10, floor(log10(x)) - 1) : 1;
    return x > 0 ? strtod(label_printf("%.2g", (floor(x / unit) + 1) * unit).text, NULL) : 0;
}

static void add_passing(struct reply *reply, const struct diff *diff, struct tolerance asked)
{
    struct tolerance passing = diff->passing;
    if (isinf(passing.atol) || isinf(passing.of_peak)) {
        reply_null(reply, "passing_tolerance");
        return;
    }
    passing.atol = passing.atol > asked.atol ? rounded_up(passing.atol) : passing.atol;
    passing.of_peak = rounded_up(passing.of_peak);
    struct reply *object = reply_object(
        reply, "passing_tolerance", "{?--rtol {_rtol} ?}{?--atol {_atol} ?}--of-peak {of_peak}");
    reply_real(object, "rtol", passing.rtol);
    reply_real(object, "atol", passing.atol);
    reply_real(object, "of_peak", passing.of_peak);
    reply_string(object, "_rtol", passing.rtol != 1e-3 ? label_real(passing.rtol, 9).text : NULL);
    reply_string(object, "_atol", passing.atol != 1e-7 ? label_real(passing.atol, 9).text : NULL);
}

static void add_module(struct reply *reply, const struct module_call *call)
{
    struct reply *object =
        reply_object(reply, "module",
                     "the result of the module {@bold}{name}{@} ({class}){?, called at {source}?}");
    reply_string(object, "name", call->path);
    reply_string(object, "class", call->type);
    reply_string(object, "source", call->source);
}

static void add_verdict(struct invocation *invocation, const struct diff *diff)
{
    struct reply *reply = invocation->reply;
    const struct diff_row *first = diff->first;
    reply_string(reply, "other", diff->side->name);
    if (diff->side->passes > 1)
        reply_int(reply, "passes", diff->side->passes);
    reply_int(reply, "compared", (int64_t)diff->rows.count);
    reply_node(reply, "first", first ? first->edge->producer : NULL,
               NODE_LAYOUT "{?  {@dim}{source}{@}?}");
    if (first) {
        const struct diff_error *error = diff->first_is_own ? &first->own : &first->total;
        reply_printf(reply, "message", "%s: %s%s", first->edge->name, error->detail,
                     diff->first_is_own ? "" : "; the node is right, and inherits that");
        if (error->iteration >= 0)
            reply_int(reply, "iteration", error->iteration);
        if (diff->side->passes > 1)
            reply_int(reply, "pass", cursor_pass(&invocation->debugger->cursor));
        if (diff->side->modules && diff->side->modules[first->edge->id])
            add_module(reply, diff->side->modules[first->edge->id]);
        invocation->code = EXIT_FOUND;
    }
    if (diff->random)
        text_printf(&invocation->notes,
                    "%s is random, so from there on only each node's own error is judged\n",
                    label_node(diff->random).text);
    if (diff->flipped && !first)
        text_printf(&invocation->notes,
                    "inherited rounding changes the integers that %s makes, so from there on only "
                    "each node's own error is judged\n",
                    label_node(diff->flipped).text);
}

static bool fail_unpaired(struct invocation *invocation, const struct other_side *side)
{
    struct unmatched unmatched;
    if (!other_list_unmatched(side, invocation->arena, &unmatched))
        return error_no_memory(invocation->error);
    error_set(invocation->error, ERROR_USAGE, "nothing in %s could be paired with a node's result",
              side->name);
    for (size_t i = 0; i < unmatched.other_count && i <= MOST_SHOWN; i++)
        error_append(invocation->error, "%s%s", i ? ", " : "; it has ",
                     i < MOST_SHOWN ? unmatched.other[i] : "...");
    if (!side->run_mode)
        error_append(invocation->error, "; --map FILE takes lines of OURS = OTHER");
    return false;
}

static bool report(struct invocation *invocation, const struct diff *diff, struct tolerance asked)
{
    if (!diff->rows.count)
        return fail_unpaired(invocation, diff->side);
    reply_stop(invocation, true);
    add_verdict(invocation, diff);
    add_worst_output(invocation->reply, diff);
    add_passing(invocation->reply, diff, asked);
    if (!add_rows(invocation, diff) || !reply_unmatched(invocation, diff))
        return false;
    reply_changes(invocation, diff);
    /* Quantisation is over tolerance from its first node on, so there the ranking is the answer. */
    reply_layout(invocation->reply,
                 !diff->first ? "{@good}agrees{@} with {other} in {compared:+tensor}{? over "
                                "{passes} passes?}\n" SAMPLES OUTPUTS BUILDS
                 : diff->side->quantized ? SAMPLES OUTPUTS TABLE BUILDS
                     "first over tolerance: {first}\n" ADVICE
                                         : SAMPLES VERDICT TABLE OUTPUTS BUILDS ADVICE);
    return true;
}

static bool read_request(struct invocation *invocation, struct other_request *request)
{
    const char *name = take_word(invocation);
    *request = (struct other_request){ .by_sample = option_given(invocation, "--all") };
    return (name || fail_usage(invocation)) && (request->name = find_path(invocation, name)) &&
           option_path(invocation, "--map", &request->map) &&
           take_exceptions(invocation, &request->except);
}

static void add_survey(struct reply *reply, const struct survey *survey)
{
    const struct top_one *top = &survey->top_one;
    reply_int(reply, "samples", survey->visited);
    reply_int(reply, "samples_over", survey->over);
    reply_int(reply, "_sample", survey->guilty);
    if (!top->count) {
        reply_null(reply, "top1");
        return;
    }
    struct reply *object =
        reply_object(reply, "top1", "top-1 of {tensor} agrees in {agreeing} of {count} ({_share})");
    double share = (double)top->agreeing / (double)top->count;
    reply_string(object, "tensor", top->edge->name);
    reply_int(object, "agreeing", top->agreeing);
    reply_int(object, "count", top->count);
    reply_real(object, "agreement", share);
    reply_printf(object, "_share", "%g%%", floor(1e4 * share) / 100);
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
    struct survey survey;
    if (!diff_samples(diff, &survey, invocation->debugger, request, tolerance, invocation->arena,
                      &invocation->notes, invocation->error))
        return false;
    add_survey(invocation->reply, &survey);
    return true;
}

static bool diff_command(struct invocation *invocation)
{
    struct tolerance tolerance;
    struct other_request request;
    if (!option_tolerance(invocation, &tolerance) || !read_request(invocation, &request))
        return false;
    struct diff diff = { 0 };
    bool ok = (request.by_sample ? diff_all : diff_once)(invocation, &request, tolerance, &diff) &&
              report(invocation, &diff, tolerance);
    diff_free(&diff);
    return ok;
}

const struct command diff_commands[] = {
    { .name = "diff",
      .usage = "OTHER",
      .options = OPTIONS(TOLERANCE_OPTIONS, { "--map", "FILE" }, { "--all", NULL }),
      .summary = "find the node at which another run diverges from ours",
      .help =
          "Runs the model beside OTHER: a device, a precision (with `except PATTERN`), another "
          "model, or saved tensors (.npz, a folder of .npy or .pb, Polygraphy's .json). Gives "
          "each node's own error, with both sides fed the same inputs, and its total error, "
          "and leaves the run at the first node over tolerance. The tolerance is as for `test`; "
          "FILE has lines of OURS = OTHER. Afterwards $other:TENSOR is the other side's value. "
          "Where inputs are fed, a folder with a file for each pass, or Polygraphy's iterations, "
          "are compared pass by pass. --all ranks the nodes over all samples, gives the top-1 "
          "agreement and loads the guilty sample; saved tensors then have a set for each.",
      .example = "diff f64",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_FILES,
      .words = "cpu cuda native f64 f16 bf16 except",
      .view = "Diff",
      .handler = diff_command },
    { 0 },
};
