#include "src/commands/loss_parts.h"

#include <math.h>
#include <string.h>

#include "src/commands/arguments.h"

static const char *const metric_names[] = { [METRIC_KL] = "kl", [METRIC_SQNR] = "sqnr_db" };

bool read_pair_request(struct invocation *invocation, const char *other,
                       struct pair_request *request)
{
    const char *metric = option_text(invocation, "--metric");
    *request = (struct pair_request){ .by_sample = option_given(invocation, "--all") };
    for (enum loss_metric known = METRIC_KL; metric && known <= METRIC_SQNR; known++)
        request->metric = strcmp(metric, metric_names[known]) == 0 ? known : request->metric;
    if (metric && request->metric == METRIC_FITTING)
        return error_fail(invocation->error, ERROR_USAGE,
                          "--metric takes kl or sqnr_db, not \"%s\"", metric);
    return (request->other = find_path(invocation, other)) != NULL;
}

void reply_basis(struct reply *reply, const struct model_pair *pair)
{
    reply_string(reply, "metric", metric_names[pair->metric]);
    reply_int(reply, "samples", pair->sample_count);
    reply_bool(reply, "made_up", pair->made_up);
    if (pair->made_up)
        reply_string(reply, "_made_up",
                     "this rests on made-up inputs, and says little of real ones. Real inputs are "
                     "needed: give them with `input`, or with `samples` and --all");
}

void reply_figure(struct reply *parent, const char *key, double figure)
{
    if (isfinite(figure))
        reply_real(parent, key, figure);
    else
        reply_null(parent, key);
}

struct label label_loss(const struct model_pair *pair, double loss)
{
    return pair->metric == METRIC_KL ? label_printf("KL %.3g", loss)
                                     : label_printf("%.1f dB", loss);
}

struct label label_gain(const struct model_pair *pair, double gain)
{
    return !isfinite(gain)             ? label_printf("%s", isnan(gain) ? "" : "fails")
           : pair->metric == METRIC_KL ? label_printf("%.3g", gain)
                                       : label_printf("%+.2f dB", gain);
}

struct label label_growth(int64_t bytes)
{
    return label_printf("%s%s", bytes < 0 ? "-" : "+", label_bytes(fabs((double)bytes)).text);
}

struct label label_samples(const struct model_pair *pair)
{
    return pair->by_sample
               ? label_printf(", over %s", label_plural(pair->sample_count, "sample").text)
               : label_printf("%s", "");
}
