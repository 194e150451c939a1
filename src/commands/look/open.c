/* Opening a model. */
#include "src/commands/look/open.h"

#include <string.h>

#include "engine/debugger/load_inputs.h"
#include "engine/formats/arrays/npy.h"
#include "engine/ops/registry.h"
#include "src/commands/arguments.h"

static const unsigned char demo_model[] = {
#include "generated/digits.onnx.inc"
};

static const unsigned char demo_input[] = {
#include "generated/digit.npy.inc"
};

static void note_new_opsets(struct invocation *invocation, const struct model *model)
{
    for (int i = 0; i < model->opset_count; i++) {
        const struct opset *opset = &model->opsets[i];
        int newest = registry_newest_opset(opset->domain);
        if (newest && opset->version > newest)
            text_printf(&invocation->notes,
                        "warning: opset %d of %s is newer than onnxview knows; its operators run "
                        "as in opset %d\n",
                        opset->version, domain_name(opset->domain), newest);
    }
}

static void note_high_ranks(struct invocation *invocation, const Onnx__GraphProto *graph)
{
    for (size_t i = 0; i < graph->n_input; i++) {
        const Onnx__TypeProto *type = graph->input[i]->type;
        const Onnx__TensorShapeProto *shape =
            type && type->tensor_type ? type->tensor_type->shape : NULL;
        if (shape && shape->n_dim > MAX_RANK)
            text_printf(&invocation->notes,
                        "warning: input %zu declares %zu axes, and the limit is %d; its shape is "
                        "ignored\n",
                        i, shape->n_dim, MAX_RANK);
    }
}

static bool adopt(struct invocation *invocation, struct model *model, bool keep)
{
    if (!model ||
        !debugger_open(invocation->debugger, model, keep, &invocation->notes, invocation->error))
        return false;
    invocation->session->said_ignored = false;
    invocation->session->said_made_up = false;
    invocation->session->is_demo = false;
    note_new_opsets(invocation, model);
    note_high_ranks(invocation, model->proto->graph);
    reply_string(invocation->reply, "path", model->path);
    reply_int(invocation->reply, "nodes", model->graph->node_count);
    reply_int(invocation->reply, "parameters", model_parameters(model));
    reply_layout(invocation->reply,
                 "{@bold}{path}{@}: {nodes:+node}, {parameters:count} parameters");
    return true;
}

static bool read_demo_input(struct npy_source *source, void *bytes, size_t length,
                            struct error *error)
{
    (void)error;
    memcpy(bytes, demo_input + source->position, length);
    return true;
}

static bool open_demo(struct invocation *invocation)
{
    struct error *error = invocation->error;
    if (!adopt(invocation, model_open_bytes("digits.onnx", demo_model, sizeof demo_model, error),
               false))
        return false;
    invocation->session->is_demo = true;
    struct npy_source source = { .read = read_demo_input, .size = sizeof demo_input };
    const struct value *digit = value_lend(
        invocation->arena, npy_decode(&source, &invocation->debugger->pool, error), error);
    return digit && debugger_give_input(invocation->debugger, NULL, digit, "a sample 7",
                                        &invocation->notes, error);
}

/* Consumes --discard, at either end. A file's name may hold dashes, so it is no ordinary option. */
static bool may_leave_edits(struct invocation *invocation)
{
    bool discards =
        take_keyword(invocation, "--discard") ||
        (text_ends_with(invocation->arguments, " --discard") && take_last_word(invocation));
    int64_t unsaved = (int64_t)edit_history_unsaved(&invocation->debugger->edits);
    return discards || !unsaved ||
           error_fail(invocation->error, ERROR_USAGE,
                      "that would lose %s; `save FILE` first, or add --discard",
                      label_plural(unsaved, "unsaved edit").text);
}

static bool open_command(struct invocation *invocation)
{
    if (!may_leave_edits(invocation))
        return false;
    if (!*invocation->arguments)
        return fail_usage(invocation);
    if (strcmp(invocation->arguments, DEMO_ARGUMENT) == 0)
        return open_demo(invocation);
    const char *path = find_path(invocation, invocation->arguments);
    return path && adopt(invocation, model_open(path, invocation->error), false);
}

static bool reload_command(struct invocation *invocation)
{
    if (invocation->session->is_demo)
        return error_fail(invocation->error, ERROR_USAGE,
                          "the demo is built in, and has no file to read again");
    return may_leave_edits(invocation) && expect_no_more(invocation) &&
           adopt(invocation, model_open(invocation->model->path, invocation->error), true);
}

const struct command open_commands[] = {
    { .name = "open",
      .usage = "MODEL|--demo [--discard]",
      .summary = "open another model",
      .help = "Opens a model in place of the present one. Only its graph is read; weights are read "
              "when they are needed. Unsaved edits are given up only with --discard.",
      .example = "open --demo",
      .flags = COMMAND_NO_MODEL,
      .completes = COMPLETE_FILES,
      .handler = open_command },
    { .name = "reload",
      .usage = "[--discard]",
      .summary = "read the model's file again",
      .help = "Reads the model again after a new export. Inputs, fixed axes and breakpoints stay "
              "where they still apply. Unsaved edits are given up only with --discard.",
      .example = "reload",
      .handler = reload_command },
    { 0 },
};
