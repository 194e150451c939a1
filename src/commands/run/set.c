/* Commands that change a tensor in memory. */
#include <string.h>

#include "engine/formats/format.h"
#include "engine/model/select.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"

static const struct value *take_file_or_value(struct invocation *invocation,
                                              const struct edge *edge)
{
    const char *path = find_path(invocation, invocation->arguments);
    if (!path || !format_of(path))
        return path ? take_value(invocation) : NULL;
    struct error *error = invocation->error;
    const struct archive *archive = archive_open(path, invocation->arena, error);
    for (size_t i = 0; archive && i < archive->count; i++)
        if (archive->count == 1 || strcmp(archive->names[i], edge->name) == 0)
            return value_lend(invocation->arena,
                              archive->get(archive, i,
                                           &invocation->debugger->runtime->facts->of[edge->id],
                                           &invocation->debugger->pool, error),
                              error);
    if (archive)
        error_set(error, ERROR_USAGE, "%s has no array \"%s\"", path, edge->name);
    return NULL;
}

/* The type of a tensor whose own is not known, as after an unknown operator: its readers' other
 * inputs tell, and failing that what is typed in is float32. */
static enum dtype likely_type(const struct facts *facts, const struct edge *edge,
                              const struct value *value)
{
    for (int i = 0; i < edge->reader_count; i++) {
        const struct node *reader = edge->readers[i];
        const struct op_def *def = facts->program->ops[reader->id].def;
        for (int j = 0; def && def->same_type && j < reader->input_count; j++)
            if (reader->inputs[j] && (!j || input_in(j, def->same_type)) &&
                facts->of[reader->inputs[j]->id].dtype)
                return facts->of[reader->inputs[j]->id].dtype;
    }
    return value->dtype == DTYPE_F64 ? DTYPE_F32 : value->dtype;
}

/* The whole new value: in the tensor's type, and spread over its shape where it is smaller. */
static struct value *new_value(struct invocation *invocation, const struct edge *edge,
                               const char *slice, const struct value *given)
{
    struct debugger *debugger = invocation->debugger;
    const struct facts *facts = debugger->runtime->facts;
    const struct fact *fact = &facts->of[edge->id];
    struct error *error = invocation->error;
    if (given->kind != VALUE_TENSOR && !slice)
        return value_retain(given);

    bool spreads =
        slice || given->shape.rank < fact->rank || (given->count == 1 && !given->shape.rank);
    struct value *old = spreads ? debugger_value(debugger, edge, error) : NULL;
    if (old) {
        struct viewpoint viewpoint = debugger_viewpoint(debugger);
        struct expr_names names = viewpoint_names(&viewpoint);
        struct value *value =
            expr_assign(old, slice ? slice : "[...]", given, &names, &debugger->machine, error);
        value_release(old);
        return value;
    }
    if (spreads && (slice || fact->rank > 0))
        return NULL;
    struct value *value = tensor_convert(
        &debugger->pool, given, fact->dtype ? fact->dtype : likely_type(facts, edge, given), error);
    struct draft draft;
    if (value)
        fact_from_value(draft_init(&draft), value);
    if (value && !fact_compatible(&draft.fact, fact))
        text_printf(&invocation->notes, "\"%s\" was %s, and is now %s\n", edge->name,
                    label_fact(fact).text, label_value(value).text);
    return value;
}

/* A replay that fails on the new value has still set it. */
static bool override(struct invocation *invocation, const struct edge *edge,
                     const struct value *value)
{
    bool ok = debugger_override(invocation->debugger, edge, value, invocation->error);
    if (!ok && invocation->error->node)
        reply_stop(invocation, false);
    return ok;
}

static bool set_command(struct invocation *invocation)
{
    const char *target = take_assigned(invocation);
    if (!target)
        return fail_usage(invocation);
    const char *after_name = target[0] == '`' ? strchr(target + 1, '`') : target;
    bool whole =
        !after_name || select_has_edge(invocation->model, invocation->model->graph, target);
    const char *slice = whole ? NULL : strchr(after_name, '[');
    const char *name =
        slice ? arena_string(invocation->arena, target, (size_t)(slice - target)) : target;
    if (!name)
        return error_no_memory(invocation->error);
    const struct edge *edge = find_edge(invocation, name);
    const struct value *given = edge ? take_file_or_value(invocation, edge) : NULL;
    const struct value *value =
        given ? value_lend(invocation->arena, new_value(invocation, edge, slice, given),
                           invocation->error)
              : NULL;
    if (!value || !override(invocation, edge, value))
        return false;

    struct draft draft;
    fact_from_value(draft_init(&draft), value);
    reply_tensor(invocation->reply, "tensor", edge->name, &draft.fact, TENSOR_LAYOUT);
    reply_layout(invocation->reply, "set {tensor}");
    return true;
}

static bool unset_command(struct invocation *invocation)
{
    const struct store *store = &invocation->debugger->runtime->store;
    const struct edge *edge =
        *invocation->arguments ? find_edge(invocation, invocation->arguments) : NULL;
    if (*invocation->arguments && !edge)
        return false;
    struct reply *list = reply_list(invocation->reply, "unset");
    bool any = false;
    for (size_t i = 0; i < store->overrides.count;) {
        const struct edge *set = store->overrides.items[i++].edge;
        if (edge && set != edge)
            continue;
        reply_string(list, NULL, set->name);
        if (!override(invocation, set, NULL))
            return false;
        any = true;
        i = 0;
    }
    reply_layout(invocation->reply, "{?unset {unset}?}");
    return any || !edge ||
           error_fail(invocation->error, ERROR_USAGE, "\"%s\" has not been set", edge->name);
}

const struct command set_commands[] = {
    { .name = "set",
      .usage = "TENSOR[SLICE] = EXPR|FILE",
      .summary = "change a tensor in memory",
      .help = "Changes an activation or a weight in memory, or supplies an unknown operator's "
              "output. What depends on "
              "it is computed again. Inside a loop it holds for that iteration only. It holds "
              "until unset.",
      .example = "set logits[0,7] = 0",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS | COMPLETE_FILES,
      .handler = set_command },
    { .name = "unset",
      .usage = "[TENSOR]",
      .summary = "undo set",
      .help = "Gives the tensor, or all that were set, the model's own value again.",
      .example = "unset",
      .completes = COMPLETE_TENSORS,
      .handler = unset_command },
    { 0 },
};
