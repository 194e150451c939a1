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

static bool never_runs(const struct facts *facts, const struct node *node, struct arena *arena)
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
        problem->kind == ERROR_SHORT_DATA || never_runs(facts, node, findings->arena))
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
    if (op->problem || !(op->def->flags & OP_LENIENT) || never_runs(facts, node, findings->arena))
        return;
    const struct fact **inputs = ARENA_NEW(findings->arena, const struct fact *, node->input_count);
    for (int i = 0; inputs && i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? &facts->of[node->inputs[i]->id] : NULL;
    struct finding *finding = inputs ? check_leniency(op, inputs, true, findings) : NULL;
    if (finding && in_branch(facts, node))
        finding->severity = SEVERITY_WARNING;
}

/* A formula in the inputs' own axes that says exactly how large something is. Minima and maxima
 * come from broadcasts and slices, which equal a simpler name for all sizes that the model is meant
 * for. */
static bool is_plain(struct dim dim)
{
    return dim_text(dim) && !strstr(dim_text(dim), "min(") && !strstr(dim_text(dim), "max(");
}

/* For all sizes of 1 or more. */
static bool always_differ(struct arena *arena, struct dim a, struct dim b)
{
    return dim_same(dim_max(arena, a, dim_add(arena, b, dim_of(1))), a) ||
           dim_same(dim_max(arena, b, dim_add(arena, a, dim_of(1))), b);
}

/* `sizes` holds what each axis name has stood for so far. Returns the reason, or "". */
static struct label judge_axis(struct dim declared, const struct dim *inferred, struct table *sizes,
                               struct arena *arena)
{
    const char *name = dim_name(declared);
    if (dim_known(declared) &&
        (dim_known(*inferred) ? declared.size != inferred->size : is_plain(*inferred)))
        return label_printf("%s", dim_known(*inferred) ? "is another number" : "is dynamic");
    if (!name || !(dim_known(*inferred) || is_plain(*inferred)))
        return label_printf("%s", "");
    const struct dim *earlier = table_get(sizes, name);
    if (!earlier)
        arena->failed |= !table_put(sizes, name, inferred);
    if (earlier && dim_known(*earlier) == dim_known(*inferred) &&
        always_differ(arena, *earlier, *inferred))
        return label_printf("gives the name %s to a second size", name);
    return label_printf("%s", "");
}

/* ERROR_TYPE or ERROR_SHAPE, with the message, where the declaration is wrong. */
static bool declaration_holds(const struct edge *edge, const struct fact *inferred,
                              struct table *sizes, struct arena *arena, struct error *error)
{
    const struct fact *declared = edge->declared;
    bool holds =
        declared->kind == VALUE_OPTIONAL && declared->item_kind == inferred->kind && !edge->weight;
    if (declared->dtype && inferred->dtype &&
        (declared->dtype != inferred->dtype || (declared->kind != inferred->kind && !holds)))
        return error_fail(error, ERROR_TYPE, "\"%s\" is declared as %s, and is %s", edge->name,
                          label_fact(declared).text, label_fact(inferred).text);
    if (declared->rank == RANK_UNKNOWN || inferred->rank == RANK_UNKNOWN)
        return true;
    struct label reason =
        label_printf("%s", declared->rank != inferred->rank ? "the ranks differ" : "");
    for (int i = 0; i < declared->rank && !reason.text[0]; i++) {
        struct label fault = judge_axis(declared->dims[i], &inferred->dims[i], sizes, arena);
        if (fault.text[0])
            reason = label_printf("axis %d %s", i, fault.text);
    }
    return !reason.text[0] ||
           error_fail(error, ERROR_SHAPE, "\"%s\" is declared as %s, and is %s: %s", edge->name,
                      label_fact(declared).text, label_fact(inferred).text, reason.text);
}

/* ONNX Runtime holds a weight to its declaration as an input, and to no other. To it, a Constant is
 * a weight. */
static void report_declaration(const struct program *program, const struct edge *edge,
                               const struct error *error, struct findings *findings)
{
    enum finding_code code = FINDING_DECLARED_SHAPE;
    const char *effect = "A runtime that trusts the declaration may go wrong";
    bool is_weight = edge->weight || program_has(program, edge->producer, TRAIT_CONSTANT);
    if (error->kind == ERROR_TYPE && is_weight && !edge->listed_as_input && !edge->is_output) {
        code = FINDING_NONSTANDARD;
        effect = "ONNX Runtime goes by the weight itself, and onnx.checker refuses the model";
    } else if (error->kind == ERROR_TYPE || edge->listed_as_input) {
        code = error->kind == ERROR_TYPE ? FINDING_TYPE_MISMATCH : FINDING_INVALID_GRAPH;
        if (!edge->graph->owner && (is_weight ? edge->listed_as_input : edge->producer != NULL))
            effect = "ONNX Runtime refuses such a model";
    }
    findings_add(findings, code, edge->producer, edge, "%s. %s", error->message, effect);
}

static void check_negative_sizes(const struct model *model, struct findings *findings)
{
    struct table seen = { 0 };
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        const struct fact *declared = edge->declared;
        int axis = 0;
        while (declared && axis < declared->rank && declared->dims[axis].size >= 0)
            axis++;
        if (declared && axis < declared->rank)
            findings_add_once(findings, &seen, "", FINDING_NEGATIVE_DIMENSION, edge->producer, edge,
                              "axis %d of \"%s\" is declared as %d. ONNX gives a dynamic axis a "
                              "name or nothing, and some tools take the number as it stands",
                              axis, edge->name, (int)declared->dims[axis].size);
    }
    table_free(&seen);
}

/* A stale declaration is repeated on all that follows, so each run of them is one finding. */
static void check_declarations(const struct facts *facts, struct findings *findings)
{
    const struct model *model = facts->program->model;
    /* By edge id, for types and for shapes: one more than the number of the finding upstream. */
    size_t *upstream[] = { ARENA_NEW(findings->arena, size_t, model->edges.count),
                           ARENA_NEW(findings->arena, size_t, model->edges.count) };
    struct table sizes = { 0 };
    for (size_t i = 0; upstream[0] && upstream[1] && i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        const struct node *node = edge->producer;
        for (int j = 0; node && j < node->input_count; j++)
            for (int kind = 0; kind < 2 && node->inputs[j] && !node->inputs[j]->weight; kind++)
                if (!upstream[kind][i])
                    upstream[kind][i] = upstream[kind][node->inputs[j]->id];
        if (!edge->declared || (node && never_runs(facts, node, findings->arena)))
            continue;
        /* In a subgraph, names have meanings of their own. */
        struct table none = { 0 };
        struct error error;
        bool holds = declaration_holds(edge, &facts->of[i], edge->graph->owner ? &none : &sizes,
                                       findings->arena, &error);
        table_free(&none);
        size_t *told = holds ? NULL : &upstream[error.kind == ERROR_SHAPE][i];
        if (told && *told) {
            findings_add_other(findings, &findings->items[*told - 1], node, edge);
        } else if (told) {
            report_declaration(facts->program, edge, &error, findings);
            *told = findings->count;
        }
    }
    table_free(&sizes);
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
    check_negative_sizes(model, findings);
    check_declarations(facts, findings);
}
