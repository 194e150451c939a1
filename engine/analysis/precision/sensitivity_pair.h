/* The open model and another, of which one is quantised and the other is its float twin.
 *
 * Both run on the CPU in runtimes of their own, so the user's run is not touched. */
#ifndef ENGINE_ANALYSIS_PRECISION_SENSITIVITY_PAIR_H
#define ENGINE_ANALYSIS_PRECISION_SENSITIVITY_PAIR_H

#include "engine/analysis/metrics.h"
#include "engine/debugger/debugger.h"
#include "engine/edit/restore/requantize.h"

enum loss_metric { METRIC_FITTING, METRIC_KL, METRIC_SQNR };

struct pair_request {
    const char *other; /* a path */
    bool by_sample;
    enum loss_metric metric; /* the fitting one is KL for probabilities and tokens' logits */
};

/* An output that the loss is taken over. */
struct judged_output {
    int index; /* among the quantised model's */
    const struct edge *twin;
    enum scores scores;
};

struct model_pair {
    struct debugger *debugger;
    struct runtime *quantized, *twin;
    bool open_is_quantized;
    struct restore_plan plan;

    enum loss_metric metric;
    struct judged_output *outputs;
    int output_count;

    bool by_sample;
    int64_t sample_count, sample_before;
    bool made_up; /* some input was not given */

    /* For sensitivity_trial.c. */
    struct runtime *base, *trial;    /* or NULL */
    struct value **references;       /* the twin's outputs, by sample and output; or NULL each */
    size_t reference_bytes;          /* of those */
    struct value_range *ranges;      /* by the twin's edge id, over all samples; or NULL */
    int64_t trials_done, trials_due; /* for the progress bar; each counts once, for all samples */

    const struct edge **other_ports; /* by the open model's edge id: the other's input or output */
    bool (*reclaim_before)(void *owner);
    void *owner_before;
    struct arena arena;
};

/* It must stay where it is, and be closed also after a failure. */
bool pair_open(struct model_pair *pair, struct debugger *debugger,
               const struct pair_request *request, struct text *notes, struct error *error);

/* Loads the sample that was loaded before. */
void pair_close(struct model_pair *pair);

/* Gives both models the inputs of that sample or, without `by_sample`, the user's. */
bool pair_feed(struct model_pair *pair, int64_t sample, struct error *error);

/* For a model that was made from the pair's. It takes the model over, which may be NULL. */
struct runtime *pair_new_runtime(const struct model_pair *pair, struct model *model,
                                 struct error *error);

/* The open model's node for one of the plan's. */
const struct node *pair_open_node(const struct model_pair *pair, int index);

#endif
