#include "engine/analysis/edits/fix.h"

#include <string.h>

#include "engine/analysis/check/check.h"
#include "engine/edit/repairs/repairs.h"

static bool tells_sizes(const struct facts *facts, const struct node *node, const struct edge *edge)
{
    struct arena arena = { 0 };
    struct fixed_axis *traced;
    bool tells = node && edge && find_traced_sizes(facts, node, edge, &traced, &arena);
    arena_free(&arena);
    return tells;
}

/* It takes runs, and so is made here. */
static const struct repair repair_frozen_axis = { .does = "mend the constants that freeze the axis",
                                                  .applies = tells_sizes };

/* In the order of repairing: causes come before the declarations that they contradict. */
static const struct remedy {
    enum finding_code code;
    const struct repair *repair;
    const char *mentions; /* what the message must hold, where the code is too wide; or NULL */
} remedies[] = {
    { FINDING_OPSET_MISMATCH, &repair_imports, "imports no opset for" },
    { FINDING_INVALID_GRAPH, &repair_ir_version, "IR version" },
    { FINDING_NONSTANDARD, &repair_ir_version, "IR version" },
    { FINDING_IR_VERSION, &repair_ir_version, NULL },
    { FINDING_DUPLICATE_VALUE, &repair_redefinition, NULL },
    { FINDING_SHADOWED_VALUE, &repair_shadowing, NULL },
    { FINDING_UNSORTED, &repair_order, NULL },
    { FINDING_DUPLICATE_NODE_NAME, &repair_node_names, NULL },
    { FINDING_INVALID_GRAPH, &repair_outer_output, NULL },
    { FINDING_BAD_ATTRIBUTE, &repair_moved_attribute, NULL },
    { FINDING_BAD_ATTRIBUTE, &repair_output_count, "num_outputs" },
    { FINDING_BAD_ATTRIBUTE, &repair_whole_floats, NULL },
    { FINDING_TYPE_MISMATCH, &repair_cast, NULL },
    { FINDING_TYPE_MISMATCH, &repair_constant_type, NULL },
    { FINDING_TRAINING_MODE, &repair_dropout, NULL },
    { FINDING_NEGATIVE_DIMENSION, &repair_negative_sizes, NULL },
    { FINDING_BAKED_DIMENSION, &repair_frozen_axis, NULL },
    { FINDING_TYPE_MISMATCH, &repair_declaration, "is declared as" },
    { FINDING_INVALID_GRAPH, &repair_declaration, "is declared as" },
    { FINDING_INVALID_GRAPH, &repair_declaration, "no valid element type" },
    { FINDING_NONSTANDARD, &repair_declaration, "is declared as" },
    { FINDING_DECLARED_SHAPE, &repair_declaration, NULL },
};

static const struct remedy *remedy_for(const struct facts *facts, const struct finding *finding)
{
    for (const struct remedy *remedy = remedies; remedy < remedies + COUNT_OF(remedies); remedy++)
        if (remedy->code == finding->code &&
            (!remedy->mentions || strstr(finding->message, remedy->mentions)) &&
            (!remedy->repair->applies ||
             remedy->repair->applies(facts, finding->node, finding->edge)))
            return remedy;
    return NULL;
}

const char *fix_describe(const struct facts *facts, const struct finding *finding)
{
    const struct remedy *remedy = finding->message ? remedy_for(facts, finding) : NULL;
    return remedy ? remedy->repair->does : NULL;
}

struct fixer {
    struct series *series;
    const struct fix_request *request;
    struct arena arena;
    struct error *error;

    /* By remedy. Once all its findings together were refused, they are tried one at a time. */
    struct attempts {
        bool singly;
        size_t passed_over;
        const char *refusal;
    } attempts[COUNT_OF(remedies)];
};

/* The findings of one remedy that are repaired in one step. */
struct batch {
    const struct remedy *remedy;
    const struct finding **findings;
    size_t count;
};

static void choose_batch(const struct fixer *fixer, const struct findings *findings,
                         const struct remedy *const *chosen, struct batch *batch)
{
    for (size_t r = 0; !batch->count && r < COUNT_OF(remedies); r++) {
        const struct attempts *attempts = &fixer->attempts[r];
        bool singly = attempts->singly || remedies[r].repair == &repair_frozen_axis;
        batch->remedy = &remedies[r];
        for (size_t i = 0, seen = 0; i < findings->count && !(singly && batch->count); i++)
            if (chosen[i] == &remedies[r] && seen++ >= attempts->passed_over)
                batch->findings[batch->count++] = &findings->items[i];
    }
}

static bool free_traced_axes(struct fixer *fixer, const struct finding *finding)
{
    struct fixed_axis *traced;
    struct mixing mixing;
    struct freeing freeing = { .traced_count =
                                   find_traced_sizes(fixer->series->facts, finding->node,
                                                     finding->edge, &traced, &fixer->arena) };
    if (!freeing.traced_count)
        return error_no_memory(fixer->error);
    freeing.traced = traced;
    return series_free_axis(fixer->series, &freeing, true, &mixing, fixer->error);
}

static bool repeats_place(const struct batch *batch, size_t i)
{
    return i && batch->findings[i - 1]->node == batch->findings[i]->node &&
           batch->findings[i - 1]->edge == batch->findings[i]->edge;
}

static bool repair_batch(struct fixer *fixer, const struct batch *batch)
{
    const struct repair *repair = batch->remedy->repair;
    const struct facts *facts = fixer->series->facts;
    struct edit edit;
    if (repair == &repair_frozen_axis)
        return free_traced_axes(fixer, batch->findings[0]);
    if (!edit_begin(&edit, facts, fixer->error))
        return false;
    if (repair->make_all)
        repair->make_all(&edit);
    for (size_t i = 0; repair->make && i < batch->count; i++) {
        const struct finding *finding = batch->findings[i];
        if (!repeats_place(batch, i))
            repair->make(&edit, finding->node, finding->edge);
        for (const struct finding_place *place = finding->others ? finding->others->first : NULL;
             place; place = place->next)
            if (!repair->applies || repair->applies(facts, place->node, place->edge))
                repair->make(&edit, place->node, place->edge);
    }
    return series_add(fixer->series, edit_finish(&edit),
                      repair->changes_outputs ? EXPECT_ANYTHING : EXPECT_SAME, NULL, fixer->error);
}

static bool try_batch(struct fixer *fixer, const struct batch *batch)
{
    struct attempts *attempts = &fixer->attempts[batch->remedy - remedies];
    if (repair_batch(fixer, batch)) {
        for (size_t i = 0; i < batch->count; i++)
            if (!repeats_place(batch, i))
                fixer->request->fixed(fixer->request->context, batch->findings[i],
                                      batch->remedy->repair->does);
        return true;
    }
    if (error_is_circumstance(fixer->error))
        return false;
    const char *message = fixer->error->message, *lead = "nothing was changed, since ";
    attempts->passed_over += batch->count == 1;
    attempts->singly = true;
    attempts->refusal = arena_printf(
        &fixer->arena, "%s", message + (text_starts_with(message, lead) ? strlen(lead) : 0));
    return attempts->refusal || error_no_memory(fixer->error);
}

/* Checks the model so far and repairs one batch, or else reports what is left and sets `*done`. */
static bool fix_once(struct fixer *fixer, bool may_repair, bool *done)
{
    const struct fix_request *request = fixer->request;
    struct facts *facts = facts_retain(fixer->series->facts);
    const struct model *model = facts->program->model;
    struct arena arena = { 0 };
    struct findings findings = { .arena = &arena };
    check_statically(facts, &findings);
    findings_sort(&findings);
    const struct remedy **chosen = ARENA_NEW(&arena, const struct remedy *, findings.count);
    struct batch batch = { .findings = ARENA_NEW(&arena, const struct finding *, findings.count) };
    bool ok = !arena.failed || error_no_memory(fixer->error);
    for (size_t i = 0; ok && i < findings.count; i++)
        if (request->wants(request->context, model, &findings.items[i]))
            chosen[i] = remedy_for(facts, &findings.items[i]);
    if (ok && may_repair)
        choose_batch(fixer, &findings, chosen, &batch);
    *done = !batch.count;
    ok = ok && (*done || try_batch(fixer, &batch));
    for (size_t i = 0; ok && *done && i < findings.count; i++) {
        const char *refusal = chosen[i] ? fixer->attempts[chosen[i] - remedies].refusal : NULL;
        if (request->wants(request->context, model, &findings.items[i]))
            request->left(request->context, &findings.items[i],
                          refusal ? refusal
                          : chosen[i]
                              ? "its repair did not cure it"
                              : "it has no repair that is sure to keep the model's meaning");
    }
    arena_free(&arena);
    facts_release(facts);
    return ok;
}

bool fix_model(struct series *series, const struct fix_request *request, struct error *error)
{
    /* A repair may uncover the next fault, but hardly more often than there are nodes. */
    size_t most_steps = series_model(series)->nodes.count + COUNT_OF(remedies);
    struct fixer fixer = { .series = series, .request = request, .error = error };
    bool ok = true, done = false;
    while (ok && !done)
        ok = (!series->debugger->cancel || error_interrupted(error)) &&
             fix_once(&fixer, (size_t)series->steps < most_steps, &done);
    arena_free(&fixer.arena);
    if (ok)
        error_clear(error);
    return ok;
}
