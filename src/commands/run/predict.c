/* The commands predict and predict-proba. */
#include "engine/analysis/cases/predict.h"
#include "src/commands/arguments.h"

static bool predict(struct invocation *invocation, bool probabilities)
{
    struct predict_request request = { find_path(invocation, invocation->arguments),
                                       probabilities };
    if (!request.path)
        return false;
    struct predict_result result;
    bool ok = predict_run(invocation->debugger, request, invocation->arena, &invocation->notes,
                          &result, invocation->error);
    if (result.read_file)
        invocation->session->said_made_up = false;
    if (!ok)
        return false;
    if (result.classes)
        reply_value(invocation->reply, "classes", result.classes, 0);
    reply_value(invocation->reply, "values", result.values, 'a');
    reply_layout(invocation->reply,
                 result.classes ? "{@dim}classes{@} {classes}\n{values}" : "{values}");
    return true;
}

static bool predict_command(struct invocation *invocation)
{
    return predict(invocation, false);
}

static bool predict_proba_command(struct invocation *invocation)
{
    return predict(invocation, true);
}

const struct command predict_commands[] = {
    { .name = "predict",
      .usage = "[FILE]",
      .summary = "show labels or regression values",
      .help = "Shows the first output with one row per sample, as scikit-learn's predict does; a "
              "single target is flattened. FILE is any tensor file, and becomes the input. A CSV "
              "file's columns go by their header where the model has an input per column. A model "
              "with a fixed batch axis gets the rows in chunks.",
      .example = "predict",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_FILES,
      .handler = predict_command },
    { .name = "predict-proba",
      .usage = "[FILE]",
      .summary = "show a classifier's probabilities",
      .help = "Shows a classifier's second output with one row per sample and one column per "
              "class, with or without ZipMap. A classifier's first output is integers or strings; "
              "for any other model it is an error. FILE is as for predict.",
      .example = "predict-proba rows.csv",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_FILES,
      .handler = predict_proba_command },
    { 0 },
};
