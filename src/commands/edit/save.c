/* Writing the model to a file. */

#include "engine/model/write/save.h"

#include "engine/edit/edit.h"
#include "src/commands/edit/edit.h"

/* A file holds one value for a weight, whatever the pass, the iteration and the call. */
static bool can_be_saved(const struct edit *edit, const struct override *override)
{
    return edge_is_constant(edit->facts, override->edge) && !override->once &&
           override->value->kind == VALUE_TENSOR &&
           edit_body(edit, override->edge->graph)->uses == 1 &&
           (override->edge->weight || !override->edge->graph->owner);
}

/* A reference to the open model, with the values that were set for its weights. */
static struct model *with_set_weights(struct invocation *invocation, struct reply *names)
{
    const struct store *store = &invocation->debugger->runtime->store;
    if (!store->overrides.count)
        return model_retain(invocation->model);
    const struct facts *facts = edit_facts(invocation);
    struct edit edit;
    if (!facts || !edit_begin(&edit, facts, invocation->error))
        return NULL;
    bool *done = ARENA_NEW(&edit.scratch, bool, edit.model->edges.count);
    for (size_t i = store->overrides.count; done && i-- > 0;) {
        const struct override *override = &store->overrides.items[i];
        if (done[override->edge->id])
            continue;
        if ((done[override->edge->id] = can_be_saved(&edit, override))) {
            edit_replace_constant(&edit, override->edge, override->value);
            reply_string(names, NULL, override->edge->name);
        } else {
            text_printf(&invocation->notes,
                        "the value that was set for \"%s\" is not saved, since only a weight that "
                        "is set for the whole run can be\n",
                        override->edge->name);
        }
    }
    struct model *model = edit_finish(&edit);
    if (!model || edit_admit(invocation->model, model, invocation->error))
        return model;
    error_prefix(invocation->error, "with the weights that were set, ");
    model_close(model);
    return NULL;
}

static bool save_command(struct invocation *invocation)
{
    if (!*invocation->arguments)
        return fail_usage(invocation);
    struct edit_history *history = &invocation->debugger->edits;
    struct reply *reply = invocation->reply;
    struct save_request request = { .path = find_output_path(invocation, invocation->arguments),
                                    .most_inline = LARGEST_MESSAGE,
                                    .keeps_external = true,
                                    .pool = &invocation->debugger->pool };
    struct saved_model saved;
    struct model *model =
        request.path ? with_set_weights(invocation, reply_list(reply, "set")) : NULL;
    bool ok = model && model_save(model, &request, &saved, invocation->error);
    model_close(model);
    if (!ok)
        return false;
    history->saved = history->list.count;
    reply_string(reply, "path", request.path);
    reply_int(reply, "bytes", saved.bytes + saved.data_bytes);
    reply_bool(reply, "external_data", saved.data_bytes > 0);
    reply_int(reply, "edits", (int64_t)history->saved);
    if (history->saved)
        reply_int(reply, "_edits", (int64_t)history->saved);
    reply_layout(reply, "wrote {path}{?{external_data:flag} and {path}.data?}, {bytes:bytes}"
                        "{?, with {_edits:+edit}?}{?, with the values set for {set}?}");
    return true;
}

const struct command save_commands[] = {
    { .name = "save",
      .release = 1,
      .usage = "FILE",
      .summary = "write the model to a file",
      .help = "Writes the model with its edits, the weights that were `set`, and all else that its "
              "file held. Weights that were external data, or all of them in a model of over 2 GB, "
              "go to FILE.data. The files appear whole or not at all, and never over the open "
              "model or its weights.",
      .example = "save copy.onnx",
      .completes = COMPLETE_FILES,
      .handler = save_command },
    { 0 },
};
