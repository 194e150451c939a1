/* Shape rules that fail or are lenient, and constants that pin a dynamic axis. */
#include <string.h>

#include "engine/analysis/check/check.h"
#include "engine/infer/trail.h"
#include "engine/ops/execute.h"

/* A branch may hold what is wrong for the shapes that lead to the other one. */
static bool in_branch(const struct facts *facts, const struct node *node)
{
    for (const struct graph *graph = node->graph; graph->owner; graph = graph->owner->graph)
        if (program_has(facts->program, graph->owner, TRAIT_BRANCHES))
            return true;
    return false;
}

bool check_never_runs(const struct facts *facts, const struct node *node, struct arena *arena)
{
    for (const struct graph *graph = node->graph; graph->owner; graph = graph->owner->graph) {
        const struct node *owner = graph->owner;
        if (!program_has(facts->program, owner, TRAIT_BRANCHES) || !owner->input_count ||
            !owner->inputs[0])
            continue;
        const struct fact *condition = &facts->of[owner->inputs[0]->id];
        struct dim truth = dim_is(fact_count(arena, condition), 1)
                               ? fact_element(arena, condition, 0)
                               : dim_unknown();
        if (dim_known(truth) && (truth.size != 0) != (strcmp(graph->attribute, "then_branch") == 0))
            return true;
    }
    return false;
}

static void check_rule(const struct facts *facts, const struct node *node,
                       struct findings *findings)
{
    enum { MOST_OPERANDS = 8 };
    const struct problem *problem = facts->problems[node->id];
    if (!problem || problem->kind == ERROR_UNSUPPORTED || problem->kind == ERROR_MISSING_DATA ||
        problem->kind == ERROR_SHORT_DATA || check_never_runs(facts, node, findings->arena))
        return;
    struct text operands = { 0 };
    for (int i = 0; i < node->input_count && i < MOST_OPERANDS; i++) {
        const struct edge *edge = node->inputs[i];
        if (!edge)
            continue;
        text_printf(&operands, "\n    %s  %s", edge->name, label_fact(&facts->of[edge->id]).text);
        if (edge->producer)
            text_printf(&operands, "  from %s %s", label_node_id(edge->producer).text,
                        edge->producer->op);
    }
    if (node->input_count > MOST_OPERANDS)
        text_printf(&operands, "\n    and %d more", node->input_count - MOST_OPERANDS);
    struct finding *finding = findings_add(findings, finding_code_for(problem->kind), node, NULL,
                                           "%s%s", problem->message, text_string(&operands));
    if (problem->kind == ERROR_SHAPE && in_branch(facts, node))
        finding->severity = SEVERITY_WARNING;
    text_free(&operands);
}

struct finding *check_leniency(const struct op *op, const struct fact *const *inputs, bool foreseen,
                               struct findings *findings)
{
    struct arena arena = { 0 };
    struct error error;
    struct leniency leniency = { 0 };
    struct op_infer infer = { .arena = &arena, .error = &error, .leniency = &leniency };
    bool passes = op_infer(op, &infer, inputs);
    findings->arena->failed |= arena.failed;
    arena_free(&arena);
    if (!passes || !leniency.reason.text[0])
        return NULL;
    bool is_fatal = foreseen && leniency.only_unforeseen;
    return findings_add(findings, is_fatal ? FINDING_SHAPE_MISMATCH : FINDING_NONSTANDARD, op->node,
                        NULL, "%s. The specification does not allow that; %s", leniency.reason.text,
                        is_fatal
                            ? "ONNX Runtime runs it only where it cannot tell the shapes at load"
                            : "it runs as in ONNX Runtime, and other runtimes may differ");
}

static void check_lenient_rule(const struct facts *facts, const struct op *op,
                               struct findings *findings)
{
    const struct node *node = op->node;
    if (op->problem || !(op->def->flags & OP_LENIENT) ||
        check_never_runs(facts, node, findings->arena))
        return;
    const struct fact **inputs = ARENA_NEW(findings->arena, const struct fact *, node->input_count);
    for (int i = 0; inputs && i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? &facts->of[node->inputs[i]->id] : NULL;
    struct finding *finding = inputs ? check_leniency(op, inputs, true, findings) : NULL;
    if (finding && in_branch(facts, node))
        finding->severity = SEVERITY_WARNING;
}

static void report_baked(const struct facts *facts, const struct node *node,
                         const struct edge *data, int axis, const char *how,
                         struct findings *findings)
{
    struct text trail = { 0 };
    trail_describe(facts, data, axis, &trail);
    findings_add(findings, FINDING_BAKED_DIMENSION, node, data,
                 "%s, though \"%s\" is %s, with axis %d %s. Tracing has probably frozen a size",
                 how, data->name, label_fact(&facts->of[data->id]).text, axis, text_string(&trail));
    text_free(&trail);
}

/* A -1 can take up a dynamic size and still be pinned, by the weight that it is then multiplied
 * with. */
static bool feeds_fixed_product(const struct facts *facts, const struct edge *edge)
{
    const struct fact *fact = &facts->of[edge->id];
    for (int i = 0;
         fact->rank > 0 && dim_text(fact->dims[fact->rank - 1]) && i < edge->reader_count; i++) {
        const struct node *reader = edge->readers[i];
        const struct attribute *turned = node_attribute(reader, "transA");
        if (program_has(facts->program, reader, TRAIT_MATRIX_PRODUCT) && reader->input_count > 1 &&
            reader->inputs[0] == edge && reader->inputs[1] && reader->inputs[1]->weight &&
            !(turned && turned->kind == ATTRIBUTE_INT && turned->ints[0]))
            return true;
    }
    return false;
}

static void check_reshape(const struct facts *facts, const struct node *node,
                          struct findings *findings)
{
    struct arena *arena = findings->arena;
    const struct value *target =
        node->input_count > 1 ? facts->of[node->inputs[1]->id].value : NULL;
    const struct fact *in = &facts->of[node->inputs[0]->id],
                      *out = &facts->of[node->outputs[0]->id];
    if (!target || target->dtype != DTYPE_I64 || !dim_text(fact_count(arena, in)))
        return;
    bool pins = dim_text(fact_count(arena, out)) || dim_known(fact_count(arena, out));
    pins &= !dim_same(fact_count(arena, in), fact_count(arena, out)) ||
            feeds_fixed_product(facts, node->outputs[0]);
    for (int axis = 0; pins && axis < in->rank; axis++) {
        if (dim_known(in->dims[axis]) || (axis < target->count && tensor_i64(target, axis) == 0))
            continue;
        report_baked(facts, node, node->inputs[0], axis,
                     label_printf("its target is the constant %s",
                                  label_ints(target->data, target->count).text)
                         .text,
                     findings);
        return;
    }
}

/* An input's own axis that meets a constant's number, in a broadcast or a concatenation. */
static void check_meeting(const struct facts *facts, const struct node *node,
                          struct findings *findings)
{
    const struct fact *out = &facts->of[node->outputs[0]->id];
    const struct attribute *joined = node_attribute(node, "axis");
    for (int i = 0; i < node->input_count; i++) {
        const struct fact *in = node->inputs[i] ? &facts->of[node->inputs[i]->id] : NULL;
        for (int axis = 0; in && axis < in->rank && in->rank <= out->rank; axis++) {
            int own = axis + out->rank - in->rank;
            struct dim size = out->dims[own];
            const struct origin *start = trail_start(facts, node->outputs[0], own);
            if (!dim_name(in->dims[axis]) || !dim_text(in->dims[axis]) || !dim_known(size) ||
                !start || facts_edge_varies(facts, start->edge) ||
                (joined && joined->kind == ATTRIBUTE_INT &&
                 (joined->ints[0] == own || joined->ints[0] == own - out->rank)))
                continue;
            report_baked(facts, node, node->inputs[i], axis,
                         label_printf("the constant \"%s\" holds it to %s", start->edge->name,
                                      label_dim(size).text)
                             .text,
                         findings);
            return;
        }
    }
}

static void check_baked(const struct facts *facts, struct findings *findings)
{
    const struct model *model = facts->program->model;
    for (size_t i = 0; i < model->nodes.count; i++) {
        const struct node *node = model->nodes.items[i];
        const struct op_def *def = facts->program->ops[i].def;
        if (!def || facts->problems[i] || !node->output_count || !node->outputs[0] ||
            node->is_call || in_branch(facts, node))
            continue;
        if (op_has(def, TRAIT_RESHAPES))
            check_reshape(facts, node, findings);
        else if (def->symbolic || op_has(def, TRAIT_JOINS))
            check_meeting(facts, node, findings);
    }
}

void check_shapes(const struct facts *facts, struct findings *findings)
{
    const struct model *model = facts->program->model;
    for (size_t i = 0; i < model->nodes.count; i++) {
        check_rule(facts, model->nodes.items[i], findings);
        check_lenient_rule(facts, &facts->program->ops[i], findings);
    }
    check_baked(facts, findings);
}
