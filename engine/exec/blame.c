/* The report on a node that failed:
 *
 *     #2 Concat "/neck/Concat": inputs differ on axis 2
 *         up    f32[1,1,6,4]    from x axis 2 (H = 5), 3 after #0 Conv, 6 after #1 Resize
 *         x     f32[1,1,5,4]
 *                       ^
 */
#include <string.h>

#include "engine/exec/runtime.h"
#include "engine/infer/trail.h"
#include "engine/kernels/gpu/gpu.h"
#include "engine/report/value_text.h"

enum { MOST_OPERANDS = 8, WIDEST_NAME = 40, MOST_ELEMENTS = 8, GAP = 4 };

struct report {
    const struct node *node;
    struct value *const *operands;
    const struct facts *facts; /* for the real inputs; NULL where no axis is at issue */
    int axis;
    int name_width, type_width;
    int caret; /* its column, or 0 */
    struct text text;
};

/* Where that axis starts in a label such as f32[1,1,6,4]. */
static int axis_column(const char *label, int axis)
{
    const char *at = strchr(label, '[');
    for (int i = 0; at && i < axis; i++)
        at = strchr(at + 1, ',');
    return at ? (int)(at - label) + 1 : 0;
}

/* A shape or a list of axes says more than its own shape does. */
static void add_elements(struct text *text, const struct value *operand)
{
    if (!value_is_real(operand) || operand->shape.rank > 1 || !operand->count ||
        operand->count > MOST_ELEMENTS || (operand->count > 4 && !dtype_is_integer(operand->dtype)))
        return;
    struct value *seen = value_on_host(NULL, operand, &(struct error){ 0 });
    if (!seen)
        return;
    text_add(text, seen->shape.rank ? "= [" : "= ");
    for (int64_t i = 0; i < seen->count; i++)
        text_printf(text, "%s%s", i ? "," : "", label_element(seen, i).text);
    text_add(text, seen->shape.rank ? "]" : "");
    value_release(seen);
}

static void add_operand(struct report *report, int index)
{
    struct text *text = &report->text;
    const struct edge *edge = report->node->inputs[index];
    const struct value *operand = report->operands[index];
    struct label type = label_value(operand);
    int name_width = utf8_width(edge->name, strlen(edge->name));
    int indent = GAP + (int)max_i64(report->name_width, name_width) + GAP;
    text_printf(text, "\n%*s%s%*s%s", GAP, "", edge->name, indent - GAP - name_width, "",
                type.text);

    size_t bare = text->length;
    text_repeat(text, " ", report->type_width - (int)strlen(type.text) + GAP);
    size_t padded = text->length;
    int rank = operand->kind == VALUE_TENSOR ? operand->shape.rank : 0;
    int axis = report->axis < 0 ? report->axis + rank : report->axis;
    if (report->facts && axis >= 0 && axis < rank) {
        const struct fact *fact = &report->facts->of[edge->id];
        if (fact->rank == rank && !dim_differ(fact->dims[axis], dim_of(operand->shape.dims[axis])))
            trail_describe(report->facts, edge, axis, text);
        report->caret = indent + axis_column(type.text, axis);
    } else {
        add_elements(text, operand);
        report->caret = 0;
    }
    if (text->length == padded)
        text_truncate(text, bare);
}

static void add_operands(struct runtime *runtime, struct report *report, const struct error *error)
{
    const struct node *node = report->node;
    int count = (int)min_i64(node->input_count, MOST_OPERANDS);
    for (int i = 0; i < count; i++) {
        if (!report->operands[i])
            continue;
        const char *name = node->inputs[i]->name;
        report->name_width =
            (int)clamp_i64(utf8_width(name, strlen(name)), report->name_width, WIDEST_NAME);
        report->type_width = (int)max_i64(report->type_width,
                                          (int64_t)strlen(label_value(report->operands[i]).text));
    }
    struct facts *facts =
        error->has_axis ? runtime_actual_facts(runtime, &(struct error){ 0 }) : NULL;
    report->facts = facts;
    for (int i = 0; i < count; i++)
        if (report->operands[i])
            add_operand(report, i);
    facts_release(facts);
    if (report->caret)
        text_printf(&report->text, "\n%*s^", report->caret, "");
    if (count < node->input_count)
        text_printf(&report->text, "\n%*sand %d more", GAP, "", node->input_count - count);
}

/* The budget refuses one tensor, and the user wants to know what the whole node takes. */
static void tell_need(struct runtime *runtime, const struct node *node, struct error *error)
{
    struct facts *facts = runtime_actual_facts(runtime, &(struct error){ 0 });
    double need = 0;
    for (int i = 0; facts && i < node->input_count; i++)
        need += facts_bytes(facts, node->inputs[i]);
    for (int i = 0; facts && i < node->output_count; i++)
        need += facts_bytes(facts, node->outputs[i]);
    double budget = (double)runtime->machine->pool->budget;
    facts_release(facts);
    if (need > budget)
        error_set(error, ERROR_MEMORY,
                  "its inputs and outputs need %s, and the memory budget is %s (see --memory)",
                  label_bytes(need).text, label_bytes(budget).text);
}

void runtime_blame(struct runtime *runtime, const struct node *node, struct value *const *operands,
                   struct error *error)
{
    if (error->node || error->kind == ERROR_INTERRUPT)
        return;
    if (error->kind == ERROR_MEMORY)
        tell_need(runtime, node, error);
    struct report report = { .node = node, .operands = operands, .axis = error->axis };
    if (operands)
        add_operands(runtime, &report, error);
    if (node->source)
        text_printf(&report.text, "\n%*sat %s%s%s", GAP, "", node->source, node->code ? ": " : "",
                    node->code ? node->code : "");
    error_prefix(error, "%s: ", label_node(node).text);
    error_append(error, "%s", text_string(&report.text));
    error->node = node;
    text_free(&report.text);
}
