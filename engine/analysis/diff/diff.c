#include "engine/analysis/diff/diff.h"

#include <string.h>

#include "engine/analysis/diff/differ.h"
#include "engine/analysis/diff/rounding.h"
#include "engine/analysis/diff/span.h"

enum { MOST_SPANS_NUDGED = 8 };

static struct diff_row *earliest(const struct diff *diff, bool own)
{
    struct diff_row *found = NULL;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        int64_t step = own ? row->own.over_at : row->total.over_at;
        if (step && step < least) {
            found = row;
            least = step;
        }
    }
    return found;
}

/* Leaves the run after a step, and makes that the place at which the sides diverge. */
static bool stand_at(struct differ *differ, struct sighting place, struct error *error)
{
    struct diff *diff = differ->diff;
    struct other_side *side = differ->side;
    const struct cursor *cursor = &side->debugger->cursor;
    if (!debugger_seek(side->debugger, place.step, error))
        return false;
    const struct graph_run *loop = graph_run_loop(cursor->last.graph_run);
    diff->first = place.edge->producer;
    diff->tensor = place.edge;
    diff->message = place.detail;
    diff->stands_at_first = true;
    diff->iteration = loop ? loop->iteration : -1;
    diff->pass = cursor_pass(cursor);
    diff->module = side->modules ? side->modules[place.edge->id] : NULL;
    return true;
}

/* Stands at a row whose own error is over, with its span as the suspects. Another model's constants
 * are compared as weights, so there the nodes that compute them are none. */
static bool suspect(struct differ *differ, const struct diff_row *row, struct error *error)
{
    struct diff *diff = differ->diff;
    diff->judged_by = differ->edges[row->edge->id].tolerance;
    bool *known = span_compared(diff, differ->runtime->model, differ->arena);
    return stand_at(differ, (struct sighting){ row->edge, row->own.over_at, row->own.detail },
                    error) &&
           ((known && span_find(&diff->suspects, differ->runtime->facts, row->edge, known,
                                !differ->side->kind->compare_weights, differ->arena)) ||
            error_no_memory(error));
}

/* Finds the first span whose error is more than rounding inside it could make. One node has no
 * inside, and a tolerance that the user gave is not second-guessed. */
static bool find_suspects(struct differ *differ, struct error *error)
{
    struct diff *diff = differ->diff;
    struct diff_row *row;
    for (int tries = 0; (row = earliest(diff, true)); tries++) {
        const struct node *amplifier = NULL;
        if (!suspect(differ, row, error) ||
            (diff->suspects.count > 1 && !diff->asked.given && !diff->quantized &&
             tries < MOST_SPANS_NUDGED &&
             !rounding_find_amplifier(differ->side, diff, &amplifier, error)))
            return false;
        if (!amplifier) {
            diff->verdict = VERDICT_DIFFERS;
            return true;
        }
        if (!tries) {
            differ->amplifier = amplifier;
            differ->amplified = (struct sighting){ row->edge, row->own.over_at, row->own.detail };
        }
        row->own.over_at = 0;
    }
    diff->suspects.count = 0;
    return true;
}

/* Inherited error swells and fades along a healthy run. Without a given tolerance it counts only if
 * it reaches an output, or where no output could be compared. */
static struct sighting find_drift(const struct differ *differ)
{
    const struct diff *diff = differ->diff;
    const struct diff_row *row = earliest(diff, false);
    bool has_outputs = false;
    for (int i = 0; i < diff->output_count; i++)
        has_outputs |= diff->outputs[i].metrics.pairs > 0;
    if (row && (diff->asked.given || !has_outputs))
        return (struct sighting){ row->edge, row->total.over_at, row->total.detail };
    return differ->drift;
}

static const char *explain_drift(const struct differ *differ, struct sighting place)
{
    struct arena *arena = differ->arena;
    const char *effect = place.edge == differ->drift.edge ? differ->drift_effect : NULL;
    if (place.edge == differ->undrawn.edge)
        return arena_printf(arena,
                            "it is random, and the other side has not kept its draws, so "
                            "what follows could not be tested%s%s",
                            effect ? "; " : "", effect ? effect : "");
    bool same = effect && place.detail && strcmp(effect, place.detail) == 0;
    return arena_printf(arena, "%s; the node is right, and inherits that%s%s",
                        place.detail ? place.detail : "its whole numbers differ",
                        effect && !same ? "\nthe output " : "", effect && !same ? effect : "");
}

/* In a span whose inside the other side has not kept, all that is known is that rounding suffices.
 */
static bool stand_at_amplifier(struct differ *differ, struct error *error)
{
    struct diff *diff = differ->diff;
    if (!stand_at(differ, differ->amplified, error))
        return false;
    diff->stands_at_first = diff->first == differ->amplifier;
    diff->first = differ->amplifier;
    diff->message = arena_printf(differ->arena,
                                 "%s; a change in the last bits of our own results moves it as "
                                 "far, so a smaller fault could hide in it",
                                 differ->amplified.detail);
    return diff->message || error_no_memory(error);
}

static bool judge(struct differ *differ, struct error *error)
{
    struct diff *diff = differ->diff;
    int64_t end = differ->side->debugger->cursor.steps;
    struct stop stop = differ->side->debugger->stop;
    if (!find_suspects(differ, error))
        return false;
    if (diff->verdict == VERDICT_DIFFERS)
        return true;
    struct sighting drift = find_drift(differ);
    diff->verdict = VERDICT_DRIFTS;
    if (drift.edge && differ->amplifier)
        return stand_at_amplifier(differ, error);
    if (drift.edge)
        return ((drift.detail = explain_drift(differ, drift)) || error_no_memory(error)) &&
               stand_at(differ, drift, error);
    if (differ->token.edge) { /* another token is another text, however near the logits are */
        differ->token.detail =
            "its error is within tolerance, and enough to put another token first";
        return stand_at(differ, differ->token, error);
    }

    diff->verdict = VERDICT_AGREES;
    diff->first = NULL;
    diff->message = NULL;
    diff->module = NULL;
    diff->stands_at_first = false;
    if (differ->amplifier && !debugger_seek(differ->side->debugger, end, error))
        return false;
    differ->side->debugger->stop = stop;
    return true;
}

/* What a tensor inherits counts from where the sides diverge. */
static void mark_rows(struct diff *diff)
{
    bool diverged = false;
    for (size_t i = 0; diff->first && i < diff->rows.count; i++) {
        struct diff_row *row = &diff->rows.items[i];
        diverged |= row->edge == diff->tensor;
        row->over = row->own.over_at || (row->total.over_at && (diverged || diff->asked.given ||
                                                                diff->verdict == VERDICT_DRIFTS));
    }
}

static void add_notes(const struct differ *differ)
{
    const struct diff *diff = differ->diff;
    struct text *notes = differ->notes;
    if (differ->undrawn.edge)
        text_printf(notes,
                    "%s is random, and the other side has not kept its draws: the nodes from it to "
                    "the next tensor that was kept are not tested\n",
                    label_node(differ->undrawn.edge->producer).text);
    else if (differ->random.edge)
        text_printf(notes, "%s is random, so the comparison goes on from the other side's draws\n",
                    label_node(differ->random.edge->producer).text);
    if (differ->flip.edge)
        text_printf(notes,
                    "inherited error changes the integers that %s makes, so the comparison goes on "
                    "from the other side's\n",
                    label_node(differ->flip.edge->producer).text);
    int missing = 0, first_missing = 0;
    for (int i = diff->output_count; i-- > 0;) {
        if (diff->outputs[i].edge->producer && !diff->outputs[i].metrics.pairs) {
            missing++;
            first_missing = i;
        }
    }
    if (missing && diff->rows.count && diff->verdict == VERDICT_AGREES)
        text_printf(notes,
                    "the output \"%s\"%s has no match, so what leads only to it is not tested\n",
                    diff->outputs[first_missing].edge->name,
                    missing > 1 ? label_printf(", like %d more,", missing - 1).text : "");
}

static double step_of(enum dtype precision)
{
    return dtype_table[precision ? precision : DTYPE_F32].epsilon;
}

static bool differ_init(struct differ *differ, bool with_weights, struct error *error)
{
    struct other_side *side = differ->side;
    struct runtime *runtime = differ->runtime = side->debugger->runtime;
    struct arena *arena = differ->arena;
    size_t count = runtime->model->edges.count;
    differ->own = (struct replay){ runtime, ARENA_NEW(arena, struct value *, count) };
    differ->in_step = (struct replay){ runtime, ARENA_NEW(arena, struct value *, count) };
    differ->other_is_wider =
        side->run_mode && step_of(side->run_mode->precision) <
                              step_of(timeline_latest(&runtime->timeline)->precision);
    differ->histories = ARENA_NEW(arena, struct history, count);
    differ->edges = ARENA_NEW(arena, struct edge_notes, count);
    differ->draws_inside = ARENA_NEW(arena, bool, runtime->model->nodes.count);
    if (with_weights && side->kind->compare_weights)
        differ->weighed = ARENA_NEW(arena, bool, count);
    return !arena->failed || error_no_memory(error);
}

bool diff_run(struct diff *diff, struct other_side *side, struct tolerance tolerance, bool explains,
              struct arena *arena, struct text *notes, struct error *error)
{
    struct debugger *debugger = side->debugger;
    struct differ differ = { .diff = diff, .side = side, .notes = notes, .arena = arena };
    if (!diff_init(diff, debugger->runtime->model, side->name, tolerance, arena, error) ||
        !differ_init(&differ, explains, error) ||
        (side->kind->compare_nodes && !side->kind->compare_nodes(side, &diff->changes, error)) ||
        !debugger_restart(debugger, &(struct run_goal){ .passes = side->passes }, error))
        return false;
    diff->passes = side->passes;
    diff->quantized = side->quantized;
    if (!differ_run(&differ, error)) {
        if (!error->node || (!earliest(diff, true) && !find_drift(&differ).edge))
            return false;
        text_printf(notes, "the comparison ended early: %.*s\n", (int)strcspn(error->message, "\n"),
                    error->message);
        diff->passing.atol = INFINITY;
        error_clear(error);
    }
    if (!judge(&differ, error))
        return false;
    mark_rows(diff);
    add_notes(&differ);
    debugger->stop.ran = diff->ran;
    return (other_list_unmatched(side, arena, &diff->unmatched) || error_no_memory(error)) &&
           (!explains || !side->kind->explain ||
            side->kind->explain(side, diff, arena, notes, error));
}
