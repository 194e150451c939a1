/* The figures in `diff`'s reply: each tensor's errors, and those of the outputs. */
#include <stdlib.h>

#include "engine/report/value_text.h"
#include "src/commands/diagnose/diff_parts.h"
#include "src/commands/parts.h"

enum { MOST_SHOWN = 5, MOST_RANKED = 20 };

#define ROW_LAYOUT \
    "  {node}{?{_spans:flag} {@dim}and unpaired " \
    "nodes{@}?}\v{_own}\v{_whole}\v{_own_sqnr}\v{_sqnr}"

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

static void add_row(struct reply *list, const struct diff_row *row)
{
    struct reply *object = reply_object(list, NULL, ROW_LAYOUT);
    reply_node(object, "node", row->edge->producer, NODE_COLUMNS);
    reply_string(object, "tensor", row->edge->name);
    reply_string(object, "other_tensor", row->other_name);
    add_measure(object, "max_abs", row->total.max_abs);
    add_measure(object, "own_max_abs", row->own.max_abs);
    add_measure(object, "cosine", row->total.cosine);
    add_measure(object, "sqnr_db", row->total.sqnr_db);
    add_measure(object, "own_sqnr_db", row->own.sqnr_db);
    reply_bool(object, "over", row->over);
    reply_bool(object, "alone", row->alone);
    reply_bool(object, "_spans", !row->alone);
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

/* The text shows the ranking where loss is to be expected, and else the nodes that differ. */
bool reply_rows(struct invocation *invocation, const struct diff *diff)
{
    const struct facts *facts = invocation->debugger->runtime->facts;
    struct reply *reply = invocation->reply;
    struct reply *rows = reply_list(reply, "rows"), *ranking = reply_list(reply, "ranking");
    struct reply *shown = reply_list(reply, "_shown");
    const struct diff_row **ranked =
        ARENA_NEW(invocation->arena, const struct diff_row *, diff->rows.count);
    if (!ranked)
        return error_no_memory(invocation->error);
    bool lossy = diff->quantized || diff->narrowed;
    size_t count = 0, faulty = 0;
    for (size_t i = 0; i < diff->rows.count; i++) {
        const struct diff_row *row = &diff->rows.items[i];
        add_row(rows, row);
        if (loss_rank(row) < INFINITY && facts_edge_varies(facts, row->edge))
            ranked[count++] = row;
        if (!lossy && (row->own.over_at || (row->over && row->edge->producer == diff->first)) &&
            faulty++ < MOST_SHOWN)
            add_row(shown, row);
    }
    qsort(ranked, count, sizeof(struct diff_row *), most_loss_first);
    for (size_t i = 0; i < count && i < MOST_RANKED; i++) {
        add_row(ranking, ranked[i]);
        if (lossy && diff->first && i < MOST_SHOWN)
            add_row(shown, ranked[i]);
    }
    reply_string(reply, "_title",
                 lossy                              ? "largest own errors"
                 : diff->verdict == VERDICT_DIFFERS ? "differs"
                                                    : "amplifies rounding");
    if (faulty > MOST_SHOWN)
        reply_int(reply, "_more", (int64_t)faulty - MOST_SHOWN);
    return true;
}

/* Logits come first, and then the output that differs most. */
static bool matters_more(const struct metrics *a, const struct metrics *b)
{
    if (!a->pairs || !b->pairs)
        return a->pairs;
    if (!isfinite(metrics_max_abs(a)) || !isfinite(metrics_max_abs(b)))
        return isfinite(metrics_max_abs(b)) || (a->choices && !b->choices);
    if (!a->choices != !b->choices && (a->choices ? a : b)->max_abs > 0)
        return a->choices;
    return metrics_sqnr_db(a) < metrics_sqnr_db(b);
}

static struct label label_share(double share)
{
    return label_printf("%g%%", floor(1e4 * share) / 100);
}

static void add_output_line(struct reply *reply, const struct diff_output *output, int64_t count)
{
    const struct metrics *metrics = &output->metrics;
    double apart = metrics_max_abs(metrics), sqnr_db = metrics_sqnr_db(metrics);
    struct reply *line = reply_object(
        reply, "_output",
        apart == 0 && !output->over ? "the outputs are the same\n"
        : isnan(apart)              ? "the output {name} has another shape or type\n"
        : apart == 0                ? "the output {name} differs\n"
                                    : "the output {name} differs by up to {apart}{?, at {sqnr}?}"
                                      "{?, the most of {count}?}{?; KL {kl}?}{?, top-1 agrees in {top1}?}\n");
    reply_string(line, "name", output->edge->name);
    reply_string(line, "apart", label_error(apart).text);
    reply_string(line, "sqnr", isfinite(sqnr_db) ? label_decibels(sqnr_db).text : NULL);
    if (metrics->choices) {
        reply_string(line, "kl", label_error(metrics_kl(metrics)).text);
        reply_printf(line, "top1", "%lld of %lld", (long long)metrics->same_choices,
                     (long long)metrics->choices);
    } else if (count > 1) {
        reply_int(line, "count", count);
    }
}

void reply_outputs(struct reply *reply, const struct diff *diff)
{
    struct reply *list = reply_list(reply, "outputs");
    const struct diff_output *shown = NULL;
    int64_t compared = 0;
    for (int i = 0; i < diff->output_count; i++) {
        const struct diff_output *output = &diff->outputs[i];
        const struct metrics *metrics = &output->metrics;
        struct reply *object = reply_object(list, NULL, "");
        double sqnr_db = metrics_sqnr_db(metrics);
        reply_string(object, "tensor", output->edge->name);
        add_measure(object, "max_abs", metrics_max_abs(metrics));
        add_measure(object, "cosine", metrics_cosine(metrics));
        add_measure(object, "sqnr_db", isfinite(sqnr_db) ? sqnr_db : NAN);
        if (metrics->choices) {
            add_measure(object, "top1", metrics_top1(metrics));
            add_measure(object, "kl", metrics_kl(metrics));
        }
        reply_bool(object, "compared", metrics->pairs > 0);
        reply_bool(object, "over", output->over);
        compared += metrics->pairs > 0;
        if (!shown || (output->over != shown->over && !metrics->choices && !shown->metrics.choices
                           ? output->over
                           : matters_more(metrics, &shown->metrics)))
            shown = output;
    }
    if (compared)
        add_output_line(reply, shown, compared);
}

void reply_samples(struct reply *reply, const struct diff *diff)
{
    const struct top_one *top = &diff->top_one;
    reply_int(reply, "samples", diff->samples);
    reply_int(reply, "samples_over", diff->samples_over);
    reply_int(reply, "_sample", diff->guilty_sample);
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
    reply_string(object, "_share", label_share(share).text);
}

/* To two digits, and never down. */
static double rounded_up(double x)
{
    double unit = x > 0 ? pow(10, floor(log10(x)) - 1) : 1;
    return x > 0 ? strtod(label_printf("%.2g", (floor(x / unit) + 1) * unit).text, NULL) : 0;
}

void reply_passing(struct reply *reply, const struct diff *diff)
{
    struct tolerance passing = diff->passing;
    if (isinf(passing.atol) || isinf(passing.of_peak) || !diff->rows.count) {
        reply_null(reply, "passing_tolerance");
        return;
    }
    passing.atol = passing.atol > diff->asked.atol ? rounded_up(passing.atol) : passing.atol;
    passing.of_peak = rounded_up(passing.of_peak);
    struct reply *object = reply_object(
        reply, "passing_tolerance", "{?--rtol {_rtol} ?}{?--atol {_atol} ?}--of-peak {of_peak}");
    reply_real(object, "rtol", passing.rtol);
    reply_real(object, "atol", passing.atol);
    reply_real(object, "of_peak", passing.of_peak);
    reply_string(object, "_rtol", passing.rtol != 1e-3 ? label_real(passing.rtol, 9).text : NULL);
    reply_string(object, "_atol", passing.atol != 1e-7 ? label_real(passing.atol, 9).text : NULL);
}
