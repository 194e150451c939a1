#include "engine/analysis/diff/model_cause.h"

#include <stdlib.h>
#include <string.h>

#include "engine/analysis/diff/rounding.h"
#include "engine/analysis/diff/span.h"
#include "engine/analysis/pairing/pairing_graph.h"

enum { MOST_TRIED_ALONE = 16, MOST_NAMED = 4 };

/* Something that a suspect's match has otherwise, and that the suspect can be given. */
struct candidate {
    const struct node *node, *match;
    const struct edge *edge; /* a constant input, or NULL for the attributes */
    struct value *value;     /* the other side's, of that input */
    const char *message;
};

struct search {
    struct other_run *run;
    struct diff *diff;
    struct trial trial;
    VECTOR(struct candidate) candidates;
    size_t begin, end; /* those that are being tried */
    struct arena *arena, scratch;
};

static bool list_their_nodes(struct search *search, struct error *error)
{
    const struct other_run *run = search->run;
    struct diff *diff = search->diff;
    const struct edge *match = run->pairing.edges[diff->tensor->id];
    bool *known = ARENA_NEW(&search->scratch, bool, run->runtime->model->edges.count);
    if (!known)
        return error_no_memory(error);
    for (const struct diff_row *row = diff->rows.items; row->edge != diff->tensor; row++)
        known[run->pairing.edges[row->edge->id]->id] = true;
    if (known[match->id]) /* the other side does nothing in their place */
        return true;
    for (size_t i = 0; i < diff->rows.count; i++)
        known[run->pairing.edges[diff->rows.items[i].edge->id]->id] = true;
    return span_find(&diff->other_suspects, run->runtime->facts, match, known, false,
                     search->arena) ||
           error_no_memory(error);
}

/* Adds the other side's constant, unless it is the same as ours. */
static bool add_weight(struct search *search, const struct node *node, const struct node *match,
                       const struct edge *edge, const struct edge *theirs, struct error *error)
{
    struct other_run *run = search->run;
    struct arena *scratch = &search->scratch;
    struct graph_run *graph_run = search->trial.graph_run;
    struct value *ours =
        value_lend(scratch, fetch_value(search->trial.runtime, graph_run, edge, error), error);
    struct value *other =
        ours ? value_lend(scratch, other_run_fetch_own(run, graph_run, node->graph, theirs, error),
                          error)
             : NULL;
    struct changes changes = { .arena = search->arena };
    bool ok = other && changes_add_weight(&changes, node, match, edge, ours, other, error);
    if (ok && changes.list.count && value_is_real(ours) && value_is_real(other) &&
        dtype_is_float(ours->dtype) && dtype_is_float(other->dtype))
        ok = (other = value_lend(
                  scratch, tensor_convert(&run->side.debugger->pool, other, ours->dtype, error),
                  error)) != NULL;
    if (ok && changes.list.count)
        ok =
            VECTOR_PUSH(&search->candidates, (struct candidate){ node, match, edge, other,
                                                                 changes.list.items[0].message }) ||
            error_no_memory(error);
    free(changes.list.items);
    return ok;
}

static bool add_attributes(struct search *search, const struct node *node, const struct node *match,
                           struct error *error)
{
    const struct changes *changes = &search->diff->changes;
    const char *message = NULL;
    for (size_t i = 0; i < changes->list.count; i++) {
        const struct difference *change = &changes->list.items[i];
        if (change->kind == DIFFERENCE_ATTRIBUTE && change->node == node)
            message = arena_printf(search->arena, "%s%s%s", message ? message : "the attribute ",
                                   message ? ", and " : "", change->message);
    }
    if (!message && node->opset != match->opset)
        message = arena_printf(search->arena, "the opset is %d here and %d there", node->opset,
                               match->opset);
    return (!search->arena->failed &&
            (!message || VECTOR_PUSH(&search->candidates,
                                     (struct candidate){ node, match, NULL, NULL, message }))) ||
           error_no_memory(error);
}

static bool list_candidates(struct search *search, struct error *error)
{
    const struct other_run *run = search->run;
    const struct facts *ours = search->trial.runtime->facts;
    bool ok = true;
    for (size_t i = 0; ok && i < search->trial.nodes.count; i++) {
        const struct node *node = search->trial.nodes.items[i],
                          *match = run->pairing.nodes[node->id];
        if (!match || !node_same_operator(node, match))
            continue;
        for (int j = 0; ok && j < node->input_count && j < match->input_count; j++)
            if (node->inputs[j] && match->inputs[j] && !facts_edge_varies(ours, node->inputs[j]) &&
                !facts_edge_varies(run->runtime->facts, match->inputs[j]))
                ok = add_weight(search, node, match, node->inputs[j], match->inputs[j], error);
        if (ok && node->input_count == match->input_count &&
            node->output_count == match->output_count)
            ok = add_attributes(search, node, match, error);
    }
    return ok;
}

/* Where their nodes have fused ours, any of their weights that has its shape may stand for ours.
 * None is added if one of those is the same. */
static bool add_fused_weights(struct search *search, const struct node *node,
                              const struct edge *edge, struct error *error)
{
    const struct node_list *theirs = &search->diff->other_suspects;
    size_t before = search->candidates.count;
    struct shape ours, other;
    if (!fact_shape(&search->trial.runtime->facts->of[edge->id], &ours))
        return true;
    for (size_t i = 0; i < theirs->count; i++) {
        const struct node *match = theirs->items[i];
        for (int j = 0; j < match->input_count; j++) {
            const struct edge *weight = match->inputs[j];
            size_t count = search->candidates.count;
            if (!weight || !weight->weight ||
                !fact_shape(&search->run->runtime->facts->of[weight->id], &other) ||
                !shape_equal(&ours, &other))
                continue;
            if (!add_weight(search, node, match, edge, weight, error))
                return false;
            if (search->candidates.count == count) {
                search->candidates.count = before;
                return true;
            }
        }
    }
    return true;
}

static bool list_fused_candidates(struct search *search, struct error *error)
{
    bool ok = true;
    search->candidates.count = 0;
    for (size_t i = 0; i < search->trial.nodes.count; i++) {
        const struct node *node = search->trial.nodes.items[i];
        const struct node *match = search->run->pairing.nodes[node->id];
        for (int j = 0; ok && j < node->input_count && search->candidates.count < MOST_TRIED_ALONE;
             j++)
            if (node->inputs[j] && node->inputs[j]->weight &&
                !(match && node_same_operator(node, match)))
                ok = add_fused_weights(search, node, node->inputs[j], error);
    }
    return ok;
}

static bool run_with_theirs(const struct variation *variation, const struct trial *trial,
                            const struct node *node, struct value **operands,
                            struct value **outputs, struct arena *arena, struct error *error)
{
    const struct search *search = variation->context;
    const struct node *match = NULL;
    for (size_t i = search->begin; i < search->end; i++) {
        const struct candidate *candidate = &search->candidates.items[i];
        for (int j = 0; candidate->node == node && candidate->edge && j < node->input_count; j++)
            operands[j] = node->inputs[j] == candidate->edge ? candidate->value : operands[j];
        match = candidate->node == node && !candidate->edge ? candidate->match : match;
    }
    return match ? replay_node_on(search->run->runtime, trial->graph_run, match,
                                  &search->run->run_mode, operands, outputs, arena, error)
                 : trial_run_node(trial, node, operands, outputs, arena, error);
}

static void set_cause(struct search *search, const struct text *text)
{
    search->diff->cause = (struct cause){
        .kind = CAUSE_MODEL,
        .message = text->failed ? NULL : arena_string(search->arena, text->bytes, text->length)
    };
}

/* Sets the cause where those candidates together give the other side's result. */
static bool try_candidates(struct search *search, size_t begin, size_t end, struct error *error)
{
    struct comparison comparison;
    search->begin = begin;
    search->end = end;
    if (!trial_compare(&search->trial,
                       &(struct variation){ .run = run_with_theirs, .context = search },
                       &comparison, error))
        return false;
    if (!comparison.agrees)
        return true;
    struct text text = { 0 };
    for (size_t i = begin; i < end && i < begin + MOST_NAMED; i++) {
        const struct candidate *candidate = &search->candidates.items[i];
        if (search->trial.nodes.count > 1)
            text_printf(&text, "in %s, ", label_node(candidate->node).text);
        text_printf(&text, "%s; ", candidate->message);
    }
    if (end - begin > MOST_NAMED)
        text_printf(&text, "and %zu more; ", end - begin - MOST_NAMED);
    text_add(&text, "with the other side's, we get its result");
    set_cause(search, &text);
    text_free(&text);
    return true;
}

static bool try_each_alone(struct search *search, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; i < search->candidates.count && i < MOST_TRIED_ALONE; i++)
        ok = ok && (search->diff->cause.kind || try_candidates(search, i, i + 1, error));
    return ok;
}

static void add_operators(struct text *text, const struct node_list *nodes)
{
    for (size_t i = 0; i < nodes->count && i < MOST_NAMED; i++)
        text_printf(text, "%s%s", i ? ", " : "", nodes->items[i]->op);
    if (nodes->count > MOST_NAMED)
        text_printf(text, " and %zu more", nodes->count - MOST_NAMED);
    text_add(text, nodes->count ? "" : "nothing");
}

/* Adds the first input that a suspect and its match take from different tensors. */
static bool add_rewiring(struct text *text, const struct search *search, const struct node *node)
{
    const struct other_run *run = search->run;
    const struct facts *theirs = run->runtime->facts;
    const struct node *match = run->pairing.nodes[node->id];
    for (int i = 0; match && i < node->input_count && i < match->input_count; i++) {
        const struct edge *ours = node->inputs[i], *other = match->inputs[i];
        const struct edge *expected = ours ? run->pairing.edges[ours->id] : NULL;
        if (expected && other && facts_edge_varies(theirs, other) &&
            pairing_graph_source(theirs, expected) != pairing_graph_source(theirs, other)) {
            text_printf(text, "input %d of %s is \"%s\" there, where the match of ours is \"%s\"",
                        i, label_node(node).text, other->name, expected->name);
            return true;
        }
    }
    return false;
}

/* Both sides ran on the same kernels from the same inputs, so only their nodes are left to blame.
 */
static void blame_the_build(struct search *search)
{
    const struct node_list *ours = &search->diff->suspects, *theirs = &search->diff->other_suspects;
    bool alike = ours->count == theirs->count, rewired = false;
    struct text text = { 0 };
    for (size_t i = 0; alike && i < ours->count; i++)
        alike = node_same_operator(ours->items[i], theirs->items[i]);
    for (size_t i = 0; alike && !rewired && i < ours->count; i++)
        rewired = add_rewiring(&text, search, ours->items[i]);
    if (!alike) {
        text_add(&text, "we have ");
        add_operators(&text, ours);
        text_add(&text, " where the other side has ");
        add_operators(&text, theirs);
    } else if (!rewired) {
        text_add(&text, "the other side's nodes have other inputs or subgraphs");
    }
    text_add(&text, "; from the same values and on the same kernels, the results differ");
    set_cause(search, &text);
    text_free(&text);
}

static bool find_cause(struct search *search, struct error *error)
{
    struct diff *diff = search->diff;
    struct runtime *runtime = search->run->side.debugger->runtime;
    const struct run_mode *ours = timeline_latest(&runtime->timeline);
    if (!trial_open(&search->trial, &search->run->side, diff, &search->scratch, error) ||
        !list_candidates(search, error))
        return false;
    size_t count = search->candidates.count;
    if (!try_each_alone(search, error) ||
        (count > 1 && !diff->cause.kind && !try_candidates(search, 0, count, error)) ||
        (!diff->cause.kind &&
         !(list_fused_candidates(search, error) && try_each_alone(search, error))))
        return false;
    if (diff->narrowed && !diff->cause.kind &&
        !rounding_find_cause(&search->trial, &diff->cause, error))
        return false;

    /* What the user has set, and a precision of theirs, hold on our side alone. */
    if (!diff->cause.kind && !ours->precision && !runtime->store.overrides.count &&
        ours->device == search->run->run_mode.device)
        blame_the_build(search);
    return !diff->cause.kind || diff->cause.message || error_no_memory(error);
}

bool model_cause_explain(struct other_side *side, struct diff *diff, struct arena *arena,
                         struct text *notes, struct error *error)
{
    struct search search = { .run = (struct other_run *)side, .diff = diff, .arena = arena };
    bool ok = diff->verdict != VERDICT_DIFFERS ||
              (list_their_nodes(&search, error) && find_cause(&search, error));
    free(search.candidates.items);
    arena_free(&search.scratch);
    return ok || trial_lacked_room(error, notes);
}
