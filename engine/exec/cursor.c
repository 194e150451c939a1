#include "engine/exec/cursor.h"

#include <stdlib.h>
#include <string.h>

#include "engine/base/clock.h"
#include "engine/exec/feeds.h"
#include "engine/exec/precision.h"
#include "engine/exec/run_node.h"
#include "engine/ops/execute.h"

void frame_pin(struct frame *frame, int slot)
{
    if (frame->places[slot])
        return;
    frame->pins[frame->pin_count++] = slot;
    frame->places[slot] = frame->pin_count;
    graph_run_pin(frame->graph_run, slot);
}

static void frame_unpin(struct frame *frame, int slot)
{
    int place = frame->places[slot];
    if (!place)
        return;
    int moved = frame->pins[--frame->pin_count];
    frame->pins[place - 1] = moved;
    frame->places[moved] = place;
    frame->places[slot] = 0;
    graph_run_unpin(frame->graph_run, slot);
}

static void frame_unpin_all(struct frame *frame)
{
    while (frame->pin_count)
        frame_unpin(frame, frame->pins[frame->pin_count - 1]);
}

/* Takes the reference to `graph_run`, which is another of the same graph. */
static void frame_restart(struct frame *frame, struct graph_run *graph_run)
{
    frame_unpin_all(frame);
    graph_run_release(frame->graph_run);
    frame->graph_run = graph_run;
    frame->position = 0;
}

bool cursor_push(struct cursor *cursor, struct graph_run *graph_run, const struct plan *plan)
{
    size_t slots = (size_t)graph_run->graph->edge_count;
    struct frame frame = { .graph_run = graph_run, .plan = plan, .entered_at = cursor->steps };
    frame.pins = plan ? calloc(2 * slots + 1, sizeof(int)) : NULL;
    frame.places = frame.pins ? frame.pins + slots : NULL;
    if (!frame.pins || !VECTOR_PUSH(&cursor->frames, frame)) {
        free(frame.pins);
        return false;
    }
    graph_run_retain(graph_run);
    return true;
}

static void cursor_pop(struct cursor *cursor)
{
    struct frame *frame = cursor_top(cursor);
    frame_unpin_all(frame);
    graph_run_release(frame->graph_run);
    free(frame->pins);
    cursor->frames.count--;
}

bool cursor_init(struct cursor *cursor, struct runtime *runtime, struct graph_run *graph_run,
                 const struct plan *plan, struct error *error)
{
    *cursor = (struct cursor){ .runtime = runtime, .passes = 1, .horizon = INT64_MAX };
    if (!graph_run || !cursor_push(cursor, graph_run, plan))
        return error_no_memory(error);
    cursor->first = graph_run_retain(graph_run);
    return true;
}

void cursor_destroy(struct cursor *cursor)
{
    while (cursor->frames.count)
        cursor_pop(cursor);
    graph_run_release(cursor->last.graph_run);
    graph_run_release(cursor->first);
    free(cursor->frames.items);
    arena_free(&cursor->scratch);
    *cursor = (struct cursor){ 0 };
}

const struct node *cursor_next(const struct cursor *cursor)
{
    const struct frame *frame = cursor_top(cursor);
    return frame->position < frame->plan->count ? frame->plan->nodes[frame->position] : NULL;
}

bool cursor_done(const struct cursor *cursor)
{
    return cursor->frames.count == 1 && !cursor_next(cursor) &&
           (cursor->passes == 1 || cursor_pass(cursor) + 1 >= cursor->passes);
}

int frame_schedule_index(const struct cursor *cursor, const struct frame *frame)
{
    if (frame != cursor_top(cursor))
        return frame->plan->nodes[frame->position]->schedule_index;
    return frame->position ? frame->plan->nodes[frame->position - 1]->schedule_index + 1 : 0;
}

void cursor_position(const struct cursor *cursor, struct position *position)
{
    const struct frame *top = cursor_top(cursor);
    position_at(position, top->graph_run, frame_schedule_index(cursor, top));
}

bool cursor_spill(struct cursor *cursor)
{
    bool held = false;
    for (size_t i = 0; i < cursor->frames.count; i++) {
        held |= cursor->frames.items[i].pin_count > 0;
        frame_unpin_all(&cursor->frames.items[i]);
    }
    return held;
}

void cursor_set_last(struct cursor *cursor, struct completion last)
{
    graph_run_retain(last.graph_run);
    graph_run_release(cursor->last.graph_run);
    cursor->last = last;
}

/* Ends the node that the top frame stands at. `outputs` (NULL where it was passed over) are taken.
 */
static void complete(struct cursor *cursor, struct value **outputs, int64_t steps, double millis,
                     struct run_report own)
{
    struct frame *frame = cursor_top(cursor);
    struct graph_run *graph_run = frame->graph_run;
    const struct node *node = frame->plan->nodes[frame->position];
    const int *last_use = frame->plan->last_use;
    for (int i = 0; i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        if (edge && last_use[edge->slot] > frame->position)
            frame_pin(frame, edge->slot);
        if (edge && outputs) {
            graph_run_put(graph_run, edge, outputs[i]);
            graph_run->entries[edge->slot].steps = steps;
        } else if (outputs) {
            value_release(outputs[i]);
        }
    }
    for (int i = 0; i < node->need_count; i++) {
        const struct edge *edge = node->needs[i];
        if (edge->graph != node->graph || !edge->producer)
            continue;
        if (last_use[edge->slot] > frame->position)
            frame_pin(frame, edge->slot);
        else
            frame_unpin(frame, edge->slot);
    }
    frame->position++;
    frame->millis += millis;
    cursor->steps++;
    cursor_set_last(cursor, (struct completion){ node, graph_run, millis, own });
}

/* Whether the user has set every output that matters, as for an operator that we do not know. One
 * that nothing reads matters to a plan that has it as its target. */
static bool is_supplied(const struct frame *frame, const struct node *node)
{
    const struct graph_run *graph_run = frame->graph_run;
    bool any = false;
    for (int i = 0; graph_run->store->overrides.count && i < node->output_count; i++) {
        const struct edge *edge = node->outputs[i];
        bool set = edge && graph_run_override(graph_run, edge);
        if (edge && !set &&
            (edge->reader_count || edge->is_output || frame->plan->last_use[edge->slot] >= 0))
            return false;
        any |= set;
    }
    return any;
}

/* The steps by which the node can be passed over in this mode, or 0 where it has to run. */
static int64_t steps_to_pass(const struct cursor *cursor, const struct node *node,
                             bool has_subgraphs)
{
    const struct graph_run *graph_run = cursor_top(cursor)->graph_run;
    if (is_supplied(cursor_top(cursor), node) || (cursor->mode == CURSOR_SKIP && !has_subgraphs))
        return 1;
    int64_t steps = 0;
    for (int i = 0; cursor->mode != CURSOR_EXECUTE && i < node->output_count; i++) {
        const struct entry *entry =
            node->outputs[i] ? &graph_run->entries[node->outputs[i]->slot] : NULL;
        if (entry && !entry->value && cursor->mode == CURSOR_REPLAY)
            return 0;
        steps = entry ? entry->steps : steps;
    }
    return steps <= cursor->horizon - cursor->steps ? steps : 0;
}

static struct value **new_values(struct cursor *cursor, int count, struct error *error)
{
    struct value **values = ARENA_NEW(&cursor->scratch, struct value *, count);
    if (!values)
        (void)error_no_memory(error);
    return values;
}

/* The top frame takes the place of the one below it, and carries on its accounts. */
static void drop_frame_below(struct cursor *cursor)
{
    struct frame *top = cursor_top(cursor), below = top[-1];
    top->entered_at = below.entered_at;
    top->millis = below.millis;
    top[-1] = *top;
    *top = below;
    cursor_pop(cursor);
}

/* Starts the iteration that `iteration` asks for, in place of the top frame's if `again`. */
static bool begin_iteration(struct cursor *cursor, struct graph_run *around,
                            struct value *const *operands, struct op_iteration *iteration,
                            bool again)
{
    const struct graph *graph = iteration->graph;
    struct graph_run *graph_run =
        graph_run_new(&cursor->runtime->store, graph, around, iteration->completed);
    if (!graph_run)
        return false;
    for (int i = 0; i < graph->owner->input_count; i++)
        graph_run->operands[i] = value_retain(operands[i]);
    for (int i = 0; i < graph->input_count; i++)
        graph_run->arguments[i] = value_retain(iteration->arguments[i]);
    for (int i = 0; i <= graph->owner->output_count; i++)
        graph_run->state[i] = value_retain(iteration->next_state[i]);

    if (!again || cursor_top(cursor)->graph_run->graph != graph) {
        bool pushed = cursor_push(cursor, graph_run, runtime_plan(cursor->runtime, graph));
        graph_run_release(graph_run);
        if (pushed && again)
            drop_frame_below(cursor);
        return pushed;
    }
    frame_restart(cursor_top(cursor), graph_run);
    return true;
}

/* Asks an operator with subgraphs what comes next: at its start, or after the iteration `finished`.
 */
static bool next_iteration(struct cursor *cursor, const struct op *op,
                           struct value *const *operands, struct graph_run *finished,
                           struct value *const *results, struct error *error)
{
    const struct node *node = op->node;
    struct graph_run *around = finished ? finished->parent : cursor_top(cursor)->graph_run;
    int most_inputs = 0;
    for (int i = 0; i < node->subgraph_count; i++)
        most_inputs = (int)max_i64(most_inputs, node->subgraphs[i]->input_count);
    struct op_iteration iteration = {
        .completed = finished ? finished->iteration + 1 : 0,
        .results = results,
        .result_count = finished ? finished->graph->output_count : 0,
        .state = finished ? finished->state : new_values(cursor, node->output_count + 1, error),
        .facts = cursor->runtime->facts->of,
        .arguments = new_values(cursor, most_inputs, error),
        .next_state = new_values(cursor, node->output_count + 1, error),
    };
    struct value **outputs = new_values(cursor, node->output_count, error);
    if (!iteration.state || !iteration.arguments || !iteration.next_state || !outputs)
        return false;

    struct op_run run = run_node_context(cursor->runtime, around, node, &cursor->scratch, error);
    if (finished && !precision_settle_iteration(cursor->runtime, finished, &run, &iteration))
        return false;
    double start = clock_millis();
    bool ok = op_advance(op, &run, operands, &iteration, outputs);
    double millis = clock_millis() - start;
    struct run_report own = { .device = &cpu_device, .millis = millis };
    if (ok && iteration.graph) {
        ok = begin_iteration(cursor, around, operands, &iteration, finished != NULL) ||
             error_no_memory(error);
        cursor_top(cursor)->millis += ok ? millis : 0;
    } else if (ok && finished) {
        struct frame inner = *cursor_top(cursor);
        cursor_pop(cursor);
        complete(cursor, outputs, cursor->steps - inner.entered_at + 1, inner.millis + millis, own);
    } else if (ok) {
        complete(cursor, outputs, 1, millis, own);
    }
    values_release(iteration.arguments, (size_t)most_inputs);
    values_release(iteration.next_state, (size_t)node->output_count + 1);
    return ok;
}

static bool end_pass(struct cursor *cursor, struct error *error)
{
    struct graph_run *next = feeds_next_pass(cursor->runtime, cursor_top(cursor)->graph_run, error);
    if (next) {
        frame_restart(cursor_top(cursor), next);
        cursor_top(cursor)->entered_at = cursor->steps;
    }
    return next != NULL;
}

static bool end_iteration(struct cursor *cursor, struct error *error)
{
    if (cursor->frames.count == 1)
        return end_pass(cursor, error);
    struct runtime *runtime = cursor->runtime;
    struct graph_run *finished = cursor_top(cursor)->graph_run;
    const struct graph *graph = finished->graph;
    struct value **results = new_values(cursor, graph->output_count, error);
    bool ok = results != NULL;
    for (int i = 0; ok && i < graph->output_count; i++) {
        results[i] = value_lend(&cursor->scratch,
                                fetch_in_place(runtime, finished, graph->outputs[i], error), error);
        ok = results[i] != NULL;
    }
    if (ok && next_iteration(cursor, &runtime->program->ops[graph->owner->id], finished->operands,
                             finished, results, error))
        return true;
    runtime_blame(runtime, graph->owner, NULL, error);
    return false;
}

/* After a change of device or precision, a node's operands may have been computed in another way.
 */
static bool is_plain_throughout(const struct runtime *runtime, const struct graph_run *graph_run,
                                const struct run_mode *run_mode)
{
    return device_is_cpu(run_mode->device) && !run_mode->precision &&
           (graph_run->run_mode || runtime->timeline.changes.count == 1);
}

/* The input whose memory the node may write its result into, or -1. Only the store and `operands`
 * refer to it, and no later node or checkpoint wants it. Of several it is the newest, which is the
 * likeliest to be cached, and the quickest to compute again. */
static int find_spare(const struct frame *frame, const struct node *node,
                      struct value *const *operands)
{
    enum { LEAST_BYTES = 64 << 10 }; /* less gains nothing, and may as well stay for `print` */
    int spare = -1;
    for (int i = 0; i < node->input_count; i++) {
        const struct edge *edge = node->inputs[i];
        const struct value *value = operands[i];
        if (!edge || edge->graph != node->graph || !edge->producer ||
            edge->producer->subgraph_count || frame->plan->last_use[edge->slot] != frame->position)
            continue;
        const struct entry *entry = &frame->graph_run->entries[edge->slot];
        if (entry->value == value && entry->pins == (frame->places[edge->slot] != 0) &&
            value_is_real(value) && value_bytes(value) >= LEAST_BYTES && value->references == 2 &&
            value->buffer->references == 1 && !value->buffer->is_weight &&
            (spare < 0 ||
             edge->producer->schedule_index > node->inputs[spare]->producer->schedule_index))
            spare = i;
    }
    return spare;
}

static bool start_node(struct cursor *cursor, const struct node *node, struct error *error)
{
    struct runtime *runtime = cursor->runtime;
    const struct op *op = &runtime->program->ops[node->id];
    struct graph_run *graph_run = cursor_top(cursor)->graph_run;
    bool has_subgraphs = !op->problem && op->def->advance;
    int64_t passed = steps_to_pass(cursor, node, has_subgraphs);
    if (passed) {
        cursor->steps += passed - 1;
        complete(cursor, NULL, passed, 0, (struct run_report){ 0 });
        return true;
    }

    const struct run_mode *run_mode =
        timeline_run_mode(&runtime->timeline, graph_run, node->schedule_index);
    bool plain = is_plain_throughout(runtime, graph_run, run_mode);
    bool keeps = !cursor->runs_all && plain &&
                 kept_applies(&runtime->kept, &runtime->store, runtime->program, node);
    struct value **outputs = new_values(cursor, node->output_count, error);
    if (outputs && keeps && kept_take(&runtime->store, node, outputs)) {
        complete(cursor, outputs, 1, 0, (struct run_report){ .device = &cpu_device, .kept = true });
        return true;
    }

    struct value **operands =
        outputs ? fetch_operands_in_place(runtime, graph_run, node, &cursor->scratch, error) : NULL;
    struct op_run run = run_node_context(runtime, graph_run, node, &cursor->scratch, error);
    struct run_report report;
    if (operands && has_subgraphs)
        operands = precision_enter(runtime, run_mode, node, &run, operands);
    if (operands && has_subgraphs && next_iteration(cursor, op, operands, NULL, NULL, error))
        return true;
    int spare = operands && plain && cursor->overwrites
                    ? find_spare(cursor_top(cursor), node, operands)
                    : -1;
    run.spare = spare >= 0 ? operands[spare] : NULL;
    bool ran = operands && !has_subgraphs &&
               run_node(runtime, run_mode, node, &run, operands, outputs, &report);
    if (spare >= 0 && !run.spare) /* also after an interruption */
        graph_run_put(graph_run, node->inputs[spare], NULL);
    if (ran) {
        if (keeps)
            kept_put(&runtime->kept, &runtime->store, node, outputs, report.millis);
        cursor->ran_varying |= report.device->kind->may_vary;
        complete(cursor, outputs, 1, report.millis, report);
        return true;
    }
    runtime_blame(runtime, node, operands, error);
    return false;
}

bool cursor_advance(struct cursor *cursor, struct error *error)
{
    struct runtime *runtime = cursor->runtime;
    if (runtime->tick)
        runtime->tick(runtime->tick_context);
    if (machine_cancelled(runtime->machine))
        return error_interrupted(error);
    const struct node *node = cursor_next(cursor);
    bool ok = node ? start_node(cursor, node, error)
                   : cursor_done(cursor) || end_iteration(cursor, error);
    arena_reset(&cursor->scratch);
    return ok;
}

bool cursor_finish(struct cursor *cursor, struct error *error)
{
    while (!cursor_done(cursor))
        if (!cursor_advance(cursor, error))
            return false;
    return true;
}
