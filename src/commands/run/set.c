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
    enum dtype dtype = fact->dtype ? fact->dtype : likely_type(facts, edge, given);
    if (!expr_check_range(given, dtype, error))
        return NULL;
    struct value *value = tensor_convert(&debugger->pool, given, dtype, error);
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
                     const struct value *value, bool once)
{
    bool ok = (once ? debugger_override_once : debugger_override)(invocation->debugger, edge, value,
                                                                  invocation->error);
    if (!ok && invocation->error->node)
        reply_stop(invocation, false);
    return ok;
}

static bool set_variable(struct invocation *invocation, const char *name, const char *slice)
{
    struct debugger *debugger = invocation->debugger;
    struct error *error = invocation->error;
    if (option_given(invocation, "--once"))
        return error_fail(error, ERROR_USAGE, "--once is for the model's tensors, and %s is none",
                          name);
    const struct value *value = take_value(invocation);
    if (value && slice) {
        struct viewpoint viewpoint = debugger_viewpoint(debugger);
        struct expr_names names = viewpoint_names(&viewpoint);
        struct value *old = viewpoint_evaluate(&viewpoint, name, error);
        struct value *changed =
            old ? expr_assign(old, slice, value, &names, &debugger->machine, error) : NULL;
        value = value_lend(invocation->arena, changed, error);
        value_release(old);
    }
    if (!value || !variables_set(&debugger->variables, name, value, error))
        return false;
    struct reply *object = reply_object(invocation->reply, "variable", TENSOR_LAYOUT);
    reply_string(object, "name", name);
    reply_type_of(object, value);
    reply_layout(invocation->reply, "set {variable}");
    return true;
}

/* gdb's `set var $a = 3`. A tensor may be called var too. */
static void skip_var(struct invocation *invocation)
{
    const char *after = next_word(invocation->arguments);
    if (*after && *after != '=' && !take_keyword(invocation, "var"))
        take_keyword(invocation, "variable");
}

static bool set_command(struct invocation *invocation)
{
    if (!strchr(invocation->arguments, '=') && take_keyword(invocation, "logging")) {
        invocation->command = command_find("logging", invocation->error); /* as gdb spells it */
        return invocation->command->handler(invocation);
    }
    skip_var(invocation);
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
    struct viewpoint viewpoint = debugger_viewpoint(invocation->debugger);
    if (viewpoint_is_variable(&viewpoint, name))
        return set_variable(invocation, name, slice);
    bool once = option_given(invocation, "--once");
    int64_t pass = cursor_pass(&invocation->debugger->cursor);
    const struct edge *edge = find_edge(invocation, name);
    const struct value *given = edge ? take_file_or_value(invocation, edge) : NULL;
    const struct value *value =
        given ? value_lend(invocation->arena, new_value(invocation, edge, slice, given),
                           invocation->error)
              : NULL;
    if (!value || !override(invocation, edge, value, once))
        return false;

    struct draft draft;
    fact_from_value(draft_init(&draft), value);
    reply_tensor(invocation->reply, "tensor", edge->name, &draft.fact, TENSOR_LAYOUT);
    if (once || pass) {
        reply_int(invocation->reply, "pass", pass);
        reply_bool(invocation->reply, "once", once);
    }
    reply_layout(invocation->reply, once   ? "set {tensor} in pass {pass} only"
                                    : pass ? "set {tensor} from pass {pass} on"
                                           : "set {tensor}");
    return true;
}

static bool unset_command(struct invocation *invocation)
{
    const struct store *store = &invocation->debugger->runtime->store;
    if (variables_unset(&invocation->debugger->variables, invocation->arguments)) {
        reply_string(reply_list(invocation->reply, "unset"), NULL, invocation->arguments);
        reply_layout(invocation->reply, "unset {unset}");
        return true;
    }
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
        if (!override(invocation, set, NULL, false))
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
      .options = OPTIONS({ "--once", NULL }),
      .summary = "change a tensor in memory, or set a variable",
      .help = "Changes an input, a result or a weight in memory, or supplies an unknown "
              "operator's output. What depends on it is computed again. The value holds until "
              "`unset`, even in later runs.\n"
              "Inside a loop, it holds for that iteration only. In a run of several passes it "
              "holds from the present pass on, or with --once in that pass alone.\n"
              "A name of your own, as in `set $limit = 3`, makes a variable for expressions and "
              "conditions.",
      .example = "set logits[0,7] = 0",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS | COMPLETE_FILES,
      .handler = set_command },
    { .name = "unset",
      .usage = "[TENSOR]",
      .summary = "undo set",
      .help = "Gives the tensor, or all that were set, the model's own value again. It also "
              "removes a variable.",
      .example = "unset",
      .completes = COMPLETE_TENSORS,
      .handler = unset_command },
    { 0 },
};
