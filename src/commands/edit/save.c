/* Writing the model to a file. */

#include "engine/model/write/save.h"
#include "src/commands/arguments.h"

static bool save_command(struct invocation *invocation)
{
    if (!*invocation->arguments)
        return fail_usage(invocation);
    struct save_request request = { .path = find_output_path(invocation, invocation->arguments),
                                    .most_inline = LARGEST_MESSAGE,
                                    .keeps_external = true,
                                    .pool = &invocation->debugger->pool };
    struct saved_model saved;
    if (!request.path || !model_save(invocation->model, &request, &saved, invocation->error))
        return false;
    struct reply *reply = invocation->reply;
    reply_string(reply, "path", request.path);
    reply_int(reply, "bytes", saved.bytes + saved.data_bytes);
    reply_bool(reply, "external_data", saved.data_bytes > 0);
    reply_layout(reply, "wrote {path}{?{external_data:flag} and {path}.data?}, {bytes:bytes}");
    return true;
}

const struct command save_commands[] = {
    { .name = "save",
      .release = 1,
      .usage = "FILE",
      .summary = "write the model to a file",
      .help = "Writes the model with all that its file held. Weights that were external data, or "
              "all of them in a model of over 2 GB, go to FILE.data. The files appear whole or not "
              "at all, and never over the open model or its weights.",
      .example = "save copy.onnx",
      .completes = COMPLETE_FILES,
      .handler = save_command },
    { 0 },
};
