#include "engine/analysis/edits/apply.h"

#include "engine/analysis/check/check.h"
#include "engine/edit/edit.h"
#include "engine/model/reach.h"
#include "engine/model/write/match.h"

static bool is_refused(const struct finding *finding)
{
    return finding->severity == SEVERITY_ERROR || finding->code == FINDING_UNSORTED ||
           finding->code == FINDING_DUPLICATE_NODE_NAME ||
           finding->code == FINDING_SHADOWED_VALUE || finding->code == FINDING_NONSTANDARD;
}

static bool find_faults(const struct model *model, struct findings *findings, struct error *error)
{
    struct facts *facts = edit_infer(model, error);
    if (!facts)
        return false;
    check_statically(facts, findings);
    facts_release(facts);
    findings_sort(findings);
    return !findings->arena->failed || error_no_memory(error);
}

/* The faults of the old model. */
struct old_faults {
    struct model_match to_old;
    uint64_t *codes; /* by node id, as a mask */
    uint64_t codes_anywhere;
    bool *spoilt; /* by edge id: it follows from a node with an error, which may have hidden more */
};

_Static_assert(FINDING_CODE_COUNT <= 64, "a mask has a bit for each code");

static void note_fault(struct old_faults *faults, const struct finding *finding,
                       const struct node *node)
{
    faults->codes_anywhere |= UINT64_C(1) << finding->code;
    if (!node)
        return;
    faults->codes[node->id] |= UINT64_C(1) << finding->code;
    for (int i = 0; finding->severity == SEVERITY_ERROR && i < node->output_count; i++)
        if (node->outputs[i])
            faults->spoilt[node->outputs[i]->id] = true;
}

static bool was_there(const struct old_faults *faults, const struct finding *finding)
{
    const struct node *was = finding->node ? faults->to_old.nodes[finding->node->id] : NULL;
    if (!finding->node || finding->severity != SEVERITY_ERROR)
        return faults->codes_anywhere >> finding->code & 1;
    if (!was || faults->codes[was->id] >> finding->code & 1)
        return was != NULL;
    return node_unchanged(was, finding->node) &&
           (faults->codes[was->id] || reach_touches(was, faults->spoilt));
}

static bool refuse(const struct finding *finding, struct error *error)
{
    return error_fail(error, ERROR_USAGE,
                      "nothing was changed, since the model would be invalid: "
                      "[%s] %s%s%s",
                      finding_code_name(finding->code),
                      finding->node ? label_node(finding->node).text : "",
                      finding->node ? ": " : "", finding->message);
}

bool edit_admit(const struct model *old, const struct model *model, struct error *error)
{
    struct arena arena = { 0 };
    struct findings before = { .arena = &arena }, after = { .arena = &arena };
    struct old_faults faults = { .codes = ARENA_NEW(&arena, uint64_t, old->nodes.count),
                                 .spoilt = ARENA_NEW(&arena, bool, old->edges.count) };
    bool ok = ((model_match(&faults.to_old, model, old, &arena) && !arena.failed) ||
               error_no_memory(error)) &&
              find_faults(old, &before, error) && find_faults(model, &after, error);
    for (size_t i = 0; ok && i < before.count; i++) {
        const struct finding *finding = &before.items[i];
        if (!is_refused(finding))
            continue;
        note_fault(&faults, finding, finding->node);
        for (const struct finding_place *place = finding->others ? finding->others->first : NULL;
             place; place = place->next)
            note_fault(&faults, finding, place->node);
    }
    if (ok)
        reach_forward(old->graph, faults.spoilt);
    for (size_t i = 0; ok && i < after.count; i++)
        if (is_refused(&after.items[i]) && !was_there(&faults, &after.items[i]))
            ok = refuse(&after.items[i], error);
    arena_free(&arena);
    return ok;
}

bool edit_count_changes(const struct model *old, const struct model *model,
                        struct node_changes *changes)
{
    struct arena arena = { 0 };
    struct model_match to_old;
    bool ok = model_match(&to_old, model, old, &arena);
    *changes = (struct node_changes){ .removed = (int64_t)old->nodes.count };
    for (size_t i = 0; ok && i < model->nodes.count; i++) {
        const struct node *was = to_old.nodes[i];
        changes->added += !was;
        changes->removed -= was != NULL;
        changes->changed += was && !node_unchanged(was, model->nodes.items[i]);
    }
    arena_free(&arena);
    return ok;
}

bool edit_apply(struct debugger *debugger, const struct edit_request *request,
                struct edit_outcome *outcome, struct text *notes, struct error *error)
{
    const struct model *old = debugger->runtime->model;
    struct model *model = request->model;
    if (edit_admit(old, model, error) &&
        edit_prove(debugger, old, model, request->expectation, NULL, &outcome->proof, error) &&
        (edit_count_changes(old, model, &outcome->nodes) || error_no_memory(error)))
        return debugger_push_edit(debugger, model, request->command, request->summary, notes,
                                  error);
    model_close(model);
    return false;
}
