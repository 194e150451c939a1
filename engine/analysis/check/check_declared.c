/* Holds the types and shapes that the file declares to those that are inferred. */
#include <string.h>

#include "engine/analysis/check/check.h"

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

/* Fails with ERROR_TYPE or ERROR_SHAPE where the declaration is wrong. */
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

/* To ONNX Runtime, a Constant is one too. */
static bool is_weight(const struct program *program, const struct edge *edge)
{
    return edge->weight || program_has(program, edge->producer, TRAIT_CONSTANT);
}

/* ONNX Runtime holds a weight to its declaration as an input, and to no other. */
static void report_declaration(const struct program *program, const struct edge *edge,
                               const struct error *error, struct findings *findings)
{
    enum finding_code code = FINDING_DECLARED_SHAPE;
    const char *effect = "A runtime that trusts the declaration may go wrong";
    bool stored = is_weight(program, edge);
    if (error->kind == ERROR_TYPE && stored && !edge->listed_as_input && !edge->is_output) {
        code = FINDING_NONSTANDARD;
        effect = "ONNX Runtime goes by the weight itself, and onnx.checker refuses the model";
    } else if (error->kind == ERROR_TYPE || edge->listed_as_input) {
        code = error->kind == ERROR_TYPE ? FINDING_TYPE_MISMATCH : FINDING_INVALID_GRAPH;
        if (!edge->graph->owner && (stored ? edge->listed_as_input : edge->producer != NULL))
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
void check_declarations(const struct facts *facts, struct findings *findings)
{
    const struct model *model = facts->program->model;
    check_negative_sizes(model, findings);
    /* By edge id, for types and for shapes: one more than the number of the finding upstream. */
    size_t *upstream[] = { ARENA_NEW(findings->arena, size_t, model->edges.count),
                           ARENA_NEW(findings->arena, size_t, model->edges.count) };
    struct table sizes = { 0 };
    for (size_t i = 0; upstream[0] && upstream[1] && i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        const struct node *node = edge->producer;
        for (int j = 0; node && j < node->input_count; j++) {
            const struct edge *input = node->inputs[j];
            for (int kind = 0; input && !is_weight(facts->program, input) && kind < 2; kind++)
                if (!upstream[kind][i])
                    upstream[kind][i] = upstream[kind][input->id];
        }
        if (!edge->declared || (node && check_never_runs(facts, node, findings->arena)))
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
