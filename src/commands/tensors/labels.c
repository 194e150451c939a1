/* The command that names a classifier's classes. */
#include <inttypes.h>

#include "src/commands/arguments.h"

/* Whether some axis of some output has this length, or may have. */
static bool fits_an_output(const struct runtime *runtime, int64_t count)
{
    const struct graph *graph = runtime->model->graph;
    for (int i = 0; i < graph->output_count; i++) {
        const struct fact *fact = &runtime->facts->of[graph->outputs[i]->id];
        for (int axis = 0; axis < fact->rank; axis++)
            if (dim_known(fact->dims[axis]) ? fact->dims[axis].size == count
                                            : axis == fact->rank - 1)
                return true;
        if (fact->rank == RANK_UNKNOWN)
            return true;
    }
    return !graph->output_count;
}

static bool labels_command(struct invocation *invocation)
{
    enum { MOST_SHOWN = 3 };
    struct glossary *glossary = &invocation->debugger->glossary;
    const struct runtime *runtime = invocation->debugger->runtime;
    if (*invocation->arguments) {
        const char *path = find_path(invocation, invocation->arguments);
        if (!path || !glossary_read_labels(glossary, invocation->model, path, invocation->error))
            return false;
    } else if (!glossary_find_labels(glossary, invocation->model, invocation->error)) {
        return false;
    }
    const struct labels *labels = &glossary->labels;
    if (labels->count && !fits_an_output(runtime, labels->count)) {
        const struct edge *output = invocation->model->graph->outputs[0];
        text_printf(&invocation->notes,
                    "warning: no output has an axis of %" PRId64 " (\"%s\" is %s), and labels "
                    "show only along one that has\n",
                    labels->count, output->name, label_fact(&runtime->facts->of[output->id]).text);
    }
    struct reply *reply = invocation->reply;
    reply_string(reply, "source", glossary->labels_source.name);
    reply_int(reply, "count", labels->count);
    struct reply *all = reply_list(reply, "labels"), *shown = reply_list(reply, "_first");
    for (int64_t i = 0; i < labels->count; i++) {
        reply_string(all, NULL, labels->names[i]);
        if (i < MOST_SHOWN)
            reply_printf(shown, NULL, "\"%s\"", labels->names[i] ? labels->names[i] : "");
        else if (i == MOST_SHOWN)
            reply_string(shown, NULL, "...");
    }
    reply_layout(reply, labels->count ? "{count:+label} from {source}: {_first}"
                                      : "the model has no labels in it or beside it; `labels FILE` "
                                        "reads some");
    return true;
}

const struct command labels_commands[] = {
    { .name = "labels",
      .usage = "[FILE]",
      .release = 1,
      .summary = "name the model's classes",
      .help = "Reads class names, which `top` and the end of a run then show. FILE has a name on "
              "each line, or is Hugging Face's config.json, or a JSON list or dictionary. Unless "
              "one is given, names come from the model's metadata (names, id2label, labels, "
              "classes, class_names or PaddleOCR's character), from labels.txt, classes.txt, "
              "imagenet_classes.txt, "
              "synset.txt or labels.json beside it, or from config.json there or one folder up. "
              "Alone, it shows those in use.",
      .example = "labels",
      .completes = COMPLETE_FILES,
      .handler = labels_command },
    { 0 },
};
