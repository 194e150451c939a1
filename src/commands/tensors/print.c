/* Commands that show a tensor's numbers. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "engine/kernels/array/inspect.h"
#include "engine/ops/run.h"
#include "engine/report/value_text.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"
#include "src/commands/results.h"

/* The format may stand apart, as in `print /f x`. Names start with a slash too, and those win. */
static const char *take_format(struct invocation *invocation)
{
    char *word = invocation->arguments;
    if (*invocation->format || word[0] != '/' || word_end(word) != word + 2 || !*next_word(word))
        return invocation->format;
    struct viewpoint viewpoint = debugger_viewpoint(invocation->debugger);
    struct expr_names names = viewpoint_names(&viewpoint);
    return expr_check(word, &names, &(struct error){ 0 }) ? "" : take_word(invocation) + 1;
}

/* Large values may fill a part of the budget, so that the run is not starved. */
static bool remember(struct invocation *invocation, const struct value *value)
{
    enum { MOST_BYTES = 256 << 20, BUDGET_PARTS = 4 };
    struct debugger *debugger = invocation->debugger;
    size_t share = debugger->pool.budget / BUDGET_PARTS;
    if (!variables_remember(&debugger->variables, value, share < MOST_BYTES ? share : MOST_BYTES,
                            invocation->error))
        return false;
    reply_int(invocation->reply, "history", (int64_t)debugger->variables.history.count);
    reply_bool(invocation->reply, "_numbered", invocation->session->typed);
    return true;
}

#define NUMBER_LAYOUT "{?{_numbered:flag}{@dim}${history} ={@} ?}"

static bool print_command(struct invocation *invocation)
{
    enum { LONGEST_BESIDE = 5 };
    const char *format = take_format(invocation);
    if (*format && (format[1] || !strchr(VALUE_FORMATS, *format)))
        return error_fail(
            invocation->error, ERROR_USAGE,
            "there is no format /%s; there are /f, /e, /g (every digit), /x (bits) and /a (all)",
            format);
    const struct value *value = take_value(invocation);
    if (!value || !remember(invocation, value))
        return false;
    reply_type_of(invocation->reply, value);
    reply_value(invocation->reply, "values", value, *format);
    bool beside = value->kind == VALUE_TENSOR && value->count <= LONGEST_BESIDE &&
                  (!value->shape.rank || value->count == value->shape.dims[value->shape.rank - 1]);
    reply_layout(invocation->reply, beside ? NUMBER_LAYOUT "{@type}{_type}{@}  {values}"
                                           : NUMBER_LAYOUT "{@type}{_type}{@}\n{values}");
    return true;
}

static const struct value *expect_numbers(struct invocation *invocation, const struct value *value)
{
    if (!value || value_is_real(value))
        return value;
    error_set(invocation->error, ERROR_USAGE, "%s needs a tensor of numbers, not %s",
              invocation->command->name, label_value(value).text);
    return NULL;
}

static bool add_slices(struct invocation *invocation, const struct value *tensor,
                       const char *axis_text)
{
    enum { MOST_SLICES = 500000 };
    const struct shape *shape = &tensor->shape;
    struct machine *machine = &invocation->debugger->machine;
    int64_t axis;
    if (!text_to_int(axis_text, &axis) || axis < -shape->rank || axis >= shape->rank)
        return error_fail(invocation->error, ERROR_USAGE, "%s has no axis %s",
                          label_value(tensor).text, axis_text);
    axis = axis_position(axis, shape->rank);
    if (shape->dims[axis] > MOST_SLICES)
        return error_fail(invocation->error, ERROR_USAGE,
                          "%s has over %d slices along axis %s; choose some with a subscript",
                          label_value(tensor).text, MOST_SLICES, axis_text);
    int64_t outer = shape_product(shape, 0, (int)axis),
            inner = shape_product(shape, (int)axis + 1, shape->rank);
    struct layout layout = { 0 };
    layout_add(&layout, outer, shape->dims[axis] * inner);
    layout_add(&layout, inner, 1);

    reply_int(invocation->reply, "axis", axis);
    struct reply *list = reply_list(invocation->reply, "slices");
    bool ok = true;
    for (int64_t i = 0; ok && i < shape->dims[axis]; i++, layout.offset += inner) {
        struct value *slice =
            inspect_part(machine, tensor, &layout, SHAPE(outer, inner), invocation->error);
        struct reply *object = reply_object(list, NULL, "\v{@dim}{index}{@}\t" SUMMARY_LAYOUT);
        reply_int(object, "index", i);
        ok = slice && reply_statistics(object, machine, slice, invocation->error);
        value_release(slice);
    }
    return ok;
}

static bool stats_command(struct invocation *invocation)
{
    struct machine *machine = &invocation->debugger->machine;
    const char *axis = take_clause(invocation, "axis");
    const struct value *tensor = expect_numbers(invocation, take_value_in_place(invocation));
    if (!tensor || (axis && !add_slices(invocation, tensor, axis)))
        return false;
    reply_type_of(invocation->reply, tensor);
    if (!reply_statistics(invocation->reply, machine, tensor, invocation->error))
        return false;
    if (machine_cancelled(machine))
        return error_interrupted(invocation->error);
    reply_layout(invocation->reply, "{@type}{_type}{@}  " SUMMARY_LAYOUT "\n{slices:lines}");
    return true;
}

static void add_position(struct reply *parent, const char *key, const struct value *tensor,
                         int64_t offset)
{
    int64_t index[MAX_RANK];
    shape_unravel(&tensor->shape, offset, index);
    struct reply *list = reply_list(parent, key);
    for (int i = 0; i < tensor->shape.rank; i++)
        reply_int(list, NULL, index[i]);
}

static bool top_command(struct invocation *invocation)
{
    int64_t count = 5;
    struct label first =
        label_printf("%.*s", (int)strcspn(invocation->arguments, BLANKS), invocation->arguments);
    const char *rest = invocation->arguments + strlen(first.text);
    rest += strspn(rest, BLANKS);
    bool counted = text_to_int(first.text, &(int64_t){ 0 }) && *rest &&
                   !(strchr("+-*/<>=", *rest) && rest[1] == ' ');
    const struct value *tensor = !counted || take_count(invocation, &count)
                                     ? expect_numbers(invocation, take_value(invocation))
                                     : NULL;
    if (!tensor)
        return false;

    struct op_run run = { .machine = &invocation->debugger->machine,
                          .arena = invocation->arena,
                          .error = invocation->error };
    struct value *flat = op_view(&run, op_convert(&run, tensor, dtype_compute(tensor->dtype)),
                                 SHAPE(tensor->count)),
                 *found[2];
    if (!op_apply(&run, "TopK", NO_ATTRS,
                  VALUES(flat, OP_VECTOR(&run, min_i64(count, tensor->count))), found, 2))
        return false;
    struct reply *list = reply_list(invocation->reply, "top");
    for (int64_t i = 0; i < found[1]->count; i++) {
        int64_t offset = tensor_i64(found[1], i);
        struct reply *object = reply_object(list, NULL, "{@dim}[{index}]{@}\t{value}\t{_label}");
        add_position(object, "index", tensor, offset);
        const struct value *element =
            value_lend(run.arena, tensor_view(tensor, SHAPE_SCALAR, offset, run.error), run.error);
        if (!element)
            return false;
        reply_value(object, "value", element, 0);
        reply_label(object, invocation->debugger, tensor, offset);
    }
    reply_layout(invocation->reply, "{top:lines}");
    return true;
}

static bool where_command(struct invocation *invocation)
{
    const struct value *tensor = expect_numbers(invocation, take_value(invocation));
    struct op_run run = { .machine = &invocation->debugger->machine,
                          .arena = invocation->arena,
                          .error = invocation->error };
    if (tensor && !tensor->shape.rank)
        tensor = op_view(&run, tensor, SHAPE(1));
    const struct value *indices =
        tensor
            ? APPLY(&run, "Transpose", APPLY(&run, "NonZero", op_convert(&run, tensor, DTYPE_BOOL)))
            : NULL;
    if (!indices)
        return false;
    reply_int(invocation->reply, "count", indices->shape.dims[0]);
    reply_int(invocation->reply, "_of", tensor->count);
    reply_value(invocation->reply, "indices", indices, 0);
    reply_layout(invocation->reply, indices->count ? "{count} of {_of:+element}\n{indices}"
                                                   : "none of {_of:+element}");
    return true;
}

const struct command print_commands[] = {
    { .name = "print",
      .alias = "p",
      .usage = "[/FORMAT] EXPR",
      .summary = "show a tensor or an expression",
      .help =
          "Shows any tensor at any time: one that has not been computed, or was dropped, is "
          "computed from only the "
          "nodes that it needs, and the run does not move. FORMAT is f (fixed), e (scientific), g "
          "(every digit), "
          "x (the bits) or a (all elements, with no elision). The value is kept as $1, $2 and so "
          "on. "
          "`help expressions` has the language.",
      .example = "print image[0, 0, 12:16, 12:16] * 2",
      .flags = COMMAND_COMPUTES | COMMAND_FORMAT,
      .completes = COMPLETE_TENSORS,
      .handler = print_command },
    { .name = "stats",
      .usage = "EXPR [axis N]",
      .summary = "summarise a tensor",
      .help = "Shows the range, a small histogram, the mean and deviation of the finite values, "
              "and how many are zero, "
              "NaN or Inf. With axis, also for each slice along that axis.",
      .example = "stats block.sum axis 1",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS,
      .words = "axis",
      .handler = stats_command },
    { .name = "top",
      .usage = "[K] EXPR",
      .summary = "show the largest values",
      .help = "Shows the K largest values (5 by default) with their indices, and their class names "
              "or tokens where those are known (see `help labels`).",
      .example = "top 3 probabilities",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS,
      .handler = top_command },
    { .name = "where",
      .usage = "EXPR",
      .summary = "show the indices where it is true",
      .help = "Shows the index of each element that is true or not zero.",
      .example = "where probabilities > 0.5",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS,
      .handler = where_command },
    { 0 },
};
