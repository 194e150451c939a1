#include "engine/analysis/runtime/investigate.h"

#include <string.h>

#include "engine/analysis/runtime/optimized_graph.h"

static struct fault fault_in(const struct search *search, struct node_list nodes)
{
    struct fault fault = { .backend = *search->backend,
                           .nodes = nodes,
                           .graph_run = search->root,
                           .outcome = search->outcome };
    if (!fault.outcome.kind)
        fault.outcome.kind = OUTCOME_WRONG;
    return fault;
}

/* Some nodes only have to be there for a rewrite to match, and come through it as they were. They
 * are no suspects, unless that would leave one node, which has not failed alone. */
static bool leave_out_bystanders(struct search *search, struct fault *fault)
{
    if (fault->nodes.count < 3 || fault->nested || !fault->outcome.loaded ||
        !fault->backend.kind->has_optimizers)
        return true;
    struct piece piece;
    struct piece_request request = { .runtime = search->runtime,
                                     .graph_run = fault->graph_run,
                                     .nodes = fault->nodes };
    struct backend_session session = { 0 };
    struct optimized_graph optimized = { 0 };
    struct program *program = NULL;
    struct node_list rewritten = {
        ARENA_NEW(search->arena, const struct node *, fault->nodes.count), 0
    };
    struct error *error = search->error;
    bool read = piece_make(&piece, &request, error) &&
                (rewritten.items || error_no_memory(error)) &&
                (program = program_new(model_retain(piece.trial.model), error)) &&
                backend_open(&session, &fault->backend, piece.trial.model,
                             json_pack("{s:s}", "saves", "graph"), error) &&
                optimized_graph_read(&optimized, &session, program, error);
    for (size_t i = 0; read && i < fault->nodes.count; i++) {
        const struct node *node = fault->nodes.items[i];
        const struct edge *result = node->output_count && node->outputs[0]
                                        ? graph_find(program->model->graph, node->outputs[0]->name)
                                        : NULL;
        if (!result || !result->producer ||
            !optimized_graph_leaves_alone(&optimized, result->producer))
            rewritten.items[rewritten.count++] = node;
    }
    if (rewritten.count > 1 && rewritten.count < fault->nodes.count) {
        text_printf(search->notes,
                    "the fault shows only beside %s more, which the optimiser leaves as it finds\n",
                    label_plural((int64_t)(fault->nodes.count - rewritten.count), "node").text);
        fault->nodes = rewritten;
    }
    struct outcome ignored;
    bool ok = read || outcome_of_failure(&fault->backend, false, &ignored, error) ||
              !error_is_circumstance(error);
    optimized_graph_free(&optimized);
    backend_close(&session);
    program_release(program);
    piece_free(&piece);
    return ok;
}

static bool accuse(struct search *search, struct fault *fault, struct graph_run **where)
{
    struct diff *diff = search->diff;
    if (diff->cause.kind == CAUSE_OPTIMIZER && !leave_out_bystanders(search, fault))
        return false;
    bool fails = search->outcome.kind > OUTCOME_WRONG;
    diff->verdict = fails ? VERDICT_FAILS : VERDICT_DIFFERS;
    diff->suspects = fault->nodes;
    diff->first = fault->nodes.count ? fault->nodes.items[fault->nodes.count - 1] : NULL;
    diff->message =
        search->outcome.kind >= OUTCOME_CRASHES
            ? arena_printf(search->arena, "while %s the model, %s",
                           search->outcome.loaded ? "running" : "loading", search->outcome.message)
        : fails ? arena_printf(search->arena, "it %s: %s", outcome_phrase(&search->outcome),
                               search->outcome.message)
                : arena_printf(search->arena, "%s", fault->outcome.message);
    *where = fault->graph_run;
    return diff->message || error_no_memory(search->error);
}

/* Whether a model of no nodes fails in the same way, as for an IR version that is too new. */
static bool fails_without_nodes(struct search *search, const struct fault *fault, bool *fails)
{
    struct piece_request request = { .runtime = search->runtime,
                                     .graph_run = search->root,
                                     .runs = fault->outcome.loaded };
    struct piece piece;
    struct outcome outcome;
    bool ok = piece_make(&piece, &request, search->error) &&
              backend_trial_run(&fault->backend, &piece.trial, &outcome, search->error);
    piece_free(&piece);
    *fails = ok && outcome_same(&outcome, &fault->outcome);
    return ok;
}

static bool holds(const struct node_list *nodes, const struct node *node)
{
    for (size_t i = 0; node && i < nodes->count; i++)
        if (node_within(node, nodes->items[i]->graph) == nodes->items[i])
            return true;
    return false;
}

static bool explain_failure(struct search *search, const struct error *ours,
                            struct graph_run **where)
{
    struct fault fault = fault_in(search, search_nodes_of(search, search->root->graph));
    bool shown = false, everywhere = false, rounding;
    if (!fault.nodes.items)
        return error_no_memory(search->error);
    if (!fault.outcome.loaded && !fails_without_nodes(search, &fault, &everywhere))
        return false;
    if (everywhere) {
        fault.nodes.count = 0;
        search->diff->cause = (struct cause){
            .kind = fault.outcome.kind >= OUTCOME_CRASHES ? CAUSE_CRASH : CAUSE_MODEL,
            .message =
                "a model with the same IR version and opset and no nodes fails in the same way"
        };
        return accuse(search, &fault, where);
    }
    /* Where our run has failed there are no values, so only loading can be tried. */
    fault.graph_run = ours ? NULL : fault.graph_run;
    if (!(ours && fault.outcome.loaded) && !locate_fault(search, &fault, &shown))
        return false;
    if (ours && (!shown || holds(&fault.nodes, ours->node))) {
        fault.nodes.count = ours->node != NULL;
        fault.nodes.items[0] = ours->node;
        return cause_of_shared_failure(search, &fault, ours) && accuse(search, &fault, where);
    }
    if (ours)
        text_printf(search->notes, "onnxview fails too, elsewhere: %.*s\n",
                    (int)strcspn(ours->message, "\n"), ours->message);
    fault.nodes.count = shown ? fault.nodes.count : 0;
    return cause_find(search, &fault, &rounding) && accuse(search, &fault, where);
}

/* Sets `*guilty` where the nodes, with up to `rings` of their neighbours, show more than rounding.
 */
static bool follow_lead(struct search *search, struct fault *fault, int rings, bool *shown,
                        bool *guilty)
{
    bool ok = locate_fault(search, fault, shown), rounding = false;
    while (ok && !*shown && rings--)
        ok = locate_widen(search, fault) && locate_fault(search, fault, shown);
    ok = ok && (!*shown || cause_find(search, fault, &rounding));
    *guilty = *shown && !rounding;
    return ok;
}

static void leave_out(struct node_list *nodes, const struct node *inside)
{
    size_t kept = 0;
    for (size_t i = 0; i < nodes->count; i++)
        if (node_within(inside, nodes->items[i]->graph) != nodes->items[i])
            nodes->items[kept++] = nodes->items[i];
    nodes->count = kept;
}

/* Without a lead. A place at which only rounding shows is cut out, and the rest is tried again. */
static bool search_everywhere(struct search *search, struct fault *fault, bool *rounds,
                              bool *guilty)
{
    struct node_list nodes = search_nodes_of(search, search->root->graph);
    bool shown = true, ok = nodes.items || error_no_memory(search->error);
    for (int round = 0; ok && shown && !*guilty && nodes.count && round < MOST_LEADS; round++) {
        *fault = fault_in(search, nodes);
        if ((ok = follow_lead(search, fault, 0, &shown, guilty)) && shown) {
            leave_out(&nodes, fault->nodes.items[fault->nodes.count - 1]);
            *rounds = true;
        }
    }
    return ok;
}

/* No node is at fault, but a setting may still bring the outputs together. */
static bool explain_drift(struct search *search, const struct scan *scan, struct graph_run **where)
{
    struct diff *diff = search->diff;
    struct fault whole = fault_in(search, (struct node_list){ 0 }),
                 plain = fault_unoptimized(&whole);
    diff->verdict = VERDICT_DRIFTS;
    diff->cause = (struct cause){ 0 };
    diff->first = scan->lead ? scan->lead->edge->producer : NULL;
    diff->message = arena_printf(search->arena, "%s",
                                 scan->lead ? scan->lead->total.detail : search->outcome.message);
    *where = search->root;
    search->lenient = search->whole.expected;
    if (!diff->message)
        return error_no_memory(search->error);
    if (!cause_of_drift(search))
        return false;
    if (diff->cause.kind)
        return true;
    if (!fault_is_optimized(&whole))
        return cure_by_remedy(search, &whole);
    if (!search_try(search, &plain, &plain.outcome))
        return false;
    bool may_help = !plain.outcome.kind || whole.backend.options.provider;
    return (!may_help || cure_by_remedy(search, &whole)) &&
           (diff->cause.kind || plain.outcome.kind ||
            cure_by_optimizers(search, &whole, &plain.outcome));
}

/* For a fault that no cut shows, and that is more than rounding. The suspects are the span in which
 * the runtime's own run showed it, or else all nodes. */
static bool accuse_uncut(struct search *search, const struct scan *scan, struct graph_run **where)
{
    struct fault whole = fault_in(search, (struct node_list){ 0 });
    bool rounding;
    if (!cause_find(search, &whole, &rounding))
        return false;
    text_add(search->notes,
             "the fault shows in the whole model only, and in no part cut out of it\n");
    whole.nodes = scan->lead_count ? scan->leads[0] : search_nodes_of(search, search->root->graph);
    return (whole.nodes.items || error_no_memory(search->error)) && accuse(search, &whole, where);
}

static bool explain_values(struct search *search, struct graph_run **where)
{
    enum { RINGS = 2 };
    struct scan scan;
    struct fault fault;
    if (!scan_run(search, &scan))
        return false;
    bool guilty = false, rounds = false, settled = scan.faithful && scan.lead_count < MOST_LEADS;
    for (size_t i = 0; !guilty && i < scan.lead_count; i++) {
        bool shown;
        fault = fault_in(search, scan.leads[i]);
        if (!follow_lead(search, &fault, RINGS, &shown, &guilty))
            return false;
        settled &= shown;
        rounds |= shown;
    }
    for (size_t i = 0; !guilty && i < scan.doubt_count; i++) {
        fault = fault_in(search, scan.doubts[i]);
        if (!follow_lead(search, &fault, 0, &(bool){ false }, &guilty))
            return false;
    }
    if (!guilty && !settled && !search_everywhere(search, &fault, &rounds, &guilty))
        return false;
    if (!guilty && !settled && !rounds) {
        fault = fault_in(search, (struct node_list){ 0 });
        if (!search_try(search, &fault, &fault.outcome))
            return false;
        if (fault.outcome.kind == OUTCOME_WRONG)
            return accuse_uncut(search, &scan, where);
    }
    if (guilty)
        return accuse(search, &fault, where);
    for (size_t i = 0; i < search->diff->rows.count; i++)
        search->diff->rows.items[i].own.over_at = 0;
    if (!scan.faithful && !rounds && search->outcome.kind)
        text_add(search->notes, "the runtime did not give the same outputs with its tensors "
                                "exposed, and no part of the model showed a fault when cut out\n");
    return !search->outcome.kind || explain_drift(search, &scan, where);
}

bool investigate(struct search *search, const struct error *ours, struct graph_run **where)
{
    *where = NULL;
    bool ok = search->outcome.kind > OUTCOME_WRONG ? explain_failure(search, ours, where)
                                                   : explain_values(search, where);
    if (ok && search->diff->cause.cure && search->debugger->edits.list.count)
        text_add(search->notes, "the cure was tried on the edited model, so load the file that "
                                "`save` writes in place of the one that it names\n");
    return ok;
}
