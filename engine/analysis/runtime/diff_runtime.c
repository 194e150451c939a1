/* Runs the untouched model on both sides, for each sample and pass. The first that shows a fault is
 * handed to investigate.c. */
#include "engine/analysis/runtime/diff_runtime.h"

#include "engine/analysis/diff/passes.h"
#include "engine/analysis/runtime/investigate.h"
#include "engine/analysis/runtime/other_runtime.h"
#include "engine/base/clock.h"
#include "engine/debugger/samples.h"

struct comparer {
    struct search search;
    struct backend_session session;
    struct outcome loading; /* of that session */
    struct model *model;
    struct arena pass; /* holds what `search.whole` refers to */
    int64_t passes;
    bool stops;                  /* at the first pass that has a fault or cannot be judged */
    bool stopped, failed;        /* the latter: the comparison, and not our run */
    bool random;                 /* an output follows from random numbers */
    bool forgiven;               /* see `is_forgiven` */
    enum outcome_kind worst;     /* of the passes of this sample */
    enum outcome_kind guiltiest; /* of all samples */
    bool *borrowed;              /* by node id: the runtime has run it in our place */
    struct error ours;           /* how our run has failed, where the runtime's has too */
    bool sets_limit;
    double started;
    search_step *step; /* or NULL */
    void *context;
};

static void end_pass(struct comparer *comparer)
{
    struct search *search = &comparer->search;
    if (search->whole.outputs)
        values_release(search->whole.outputs, (size_t)search->diff->output_count);
    search->whole = (struct backend_trial){ 0 };
    search->lenient = NULL;
    comparer->forgiven = false;
    graph_run_release(search->root);
    search->root = NULL;
    arena_reset(&comparer->pass);
}

static bool expect_outputs(struct comparer *comparer)
{
    struct search *search = &comparer->search;
    const struct graph *graph = search->root->graph;
    struct arena *arena = &comparer->pass;
    struct expectation *strict = ARENA_NEW(arena, struct expectation, graph->output_count);
    struct expectation *lenient = ARENA_NEW(arena, struct expectation, graph->output_count);
    struct allowances allowances = { .runtime = search->runtime, .asked = search->diff->asked };
    bool ok = (!arena->failed || error_no_memory(search->error)) &&
              allowances_find(&allowances, search->root,
                              (struct node_list){ graph->schedule, (size_t)graph->node_count },
                              arena, search->error);
    for (int i = 0; ok && i < graph->output_count; i++) {
        const struct edge *edge = graph->outputs[i];
        struct value *value =
            piece_value(search->runtime, search->root, edge, arena, search->error);
        if (!(ok = value != NULL))
            break;
        allowances.lenient = false;
        bool judged = allowances_get(&allowances, edge, value->dtype, &strict[i].tolerance);
        allowances.lenient = true;
        allowances_get(&allowances, edge, value->dtype, &lenient[i].tolerance);
        strict[i].value = lenient[i].value = judged ? value : NULL;
        strict[i].grid = lenient[i].grid = allowances_grid(&allowances, edge);
        comparer->random |= !judged;
    }
    search->whole.expected = strict;
    search->lenient = lenient;
    return ok;
}

/* Whether an output agrees only since a step of its quantisation is allowed, or the rounding of
 * many 16-bit nodes. Either can hide one node's fault, so the tensors inside are compared too. */
static bool is_forgiven(const struct expectation *expected, const struct comparison *comparison)
{
    const struct tolerance *tolerance = &expected->tolerance;
    if (tolerance->given || !comparison->agrees)
        return false;
    return comparison->needed_of_peak > tolerance_for(DTYPE_F16).of_peak ||
           (comparison->needed_of_peak > tolerance->of_peak &&
            tolerance->atol > tolerance_for(DTYPE_F32).atol);
}

static void add_figures(struct comparer *comparer)
{
    struct search *search = &comparer->search;
    for (int i = 0; i < search->diff->output_count; i++) {
        const struct expectation *expected = &search->whole.expected[i];
        const struct edge *edge = search->diff->outputs[i].edge;
        if (!expected->value)
            continue;
        struct comparison comparison = expectation_compare(expected, search->whole.outputs[i]);
        diff_add_output(search->diff, search->runtime->facts, edge, expected->value,
                        search->whole.outputs[i], !comparison.agrees);
        comparer->forgiven |= is_forgiven(expected, &comparison);
    }
}

/* A hang is to be told from slowness without a wait of minutes at every trial. Other providers may
 * compile for that long. */
static void set_time_limit(const struct comparer *comparer)
{
    enum { LEAST_SECONDS = 30, TIMES_OURS = 50 };
    if (comparer->sets_limit)
        comparer->search.backend->child->seconds =
            LEAST_SECONDS + ceil(TIMES_OURS * (clock_millis() - comparer->started) / 1e3);
}

/* With `judged`, our run has come to the end of the pass. */
static bool try_pass(struct comparer *comparer, struct graph_run *root, bool judged)
{
    struct search *search = &comparer->search;
    struct error *error = search->error;
    end_pass(comparer);
    search->root = graph_run_retain(root);
    search->whole = (struct backend_trial){
        .model = comparer->model,
        .inputs = other_runtime_inputs(search->runtime, root, &comparer->pass, error),
        .outputs = ARENA_NEW(&comparer->pass, struct value *, root->graph->output_count)
    };
    if (!search->whole.inputs || !(search->whole.outputs || error_no_memory(error)) ||
        (judged && !expect_outputs(comparer)))
        return false;
    if (!comparer->session.backend && !comparer->loading.kind) {
        set_time_limit(comparer);
        if (!backend_trial_load(&comparer->session, search->backend, comparer->model,
                                &comparer->loading, error))
            return false;
    }
    search->outcome = comparer->loading;
    if (!search->outcome.kind &&
        !backend_trial_feed(&comparer->session, &search->whole, &search->outcome, error))
        return false;
    if (search->outcome.kind >= OUTCOME_CRASHES)
        backend_close(&comparer->session);
    if (search->outcome.kind == OUTCOME_UNTRIED)
        return error_fail(error, ERROR_USAGE, "%s", search->outcome.message);
    comparer->worst =
        search->outcome.kind > comparer->worst ? search->outcome.kind : comparer->worst;
    if (judged && search->outcome.kind <= OUTCOME_WRONG)
        add_figures(comparer);
    return true;
}

static bool watch(void *context, const struct completion *completion, struct error *error)
{
    struct comparer *comparer = context;
    const struct node *node = completion->node;
    if (node->graph->owner || node->schedule_index + 1 < node->graph->node_count)
        return true;
    comparer->failed = !try_pass(comparer, completion->graph_run, true);
    comparer->stopped = !comparer->failed && comparer->search.outcome.kind &&
                        (comparer->stops || comparer->search.outcome.kind > OUTCOME_WRONG) &&
                        completion->graph_run->iteration + 1 < comparer->passes;
    return !comparer->failed && (!comparer->stopped || error_interrupted(error));
}

/* Has the runtime run a node that we cannot, alone and unoptimised, and goes on from its results.
 */
static bool borrow(struct comparer *comparer, const struct node *node, bool *done)
{
    struct search *search = &comparer->search;
    struct graph_run *root = search->debugger->cursor.frames.items[0].graph_run;
    struct backend plain = *search->backend;
    struct piece piece;
    struct outcome outcome = { .kind = OUTCOME_UNTRIED };
    struct piece_request request = { .runtime = search->runtime,
                                     .graph_run = root,
                                     .nodes = { &node, 1 },
                                     .runs = true,
                                     .unjudged = true };
    plain.options.optimize = plain.kind->has_optimizers ? "off" : NULL;
    bool ok = piece_make(&piece, &request, search->error)
                  ? backend_trial_run(&plain, &piece.trial, &outcome, search->error)
                  : !error_is_circumstance(search->error);
    *done = ok && !outcome.kind;
    comparer->borrowed[node->id] |= *done;
    for (int i = 0; ok && *done && i < piece.trial.model->graph->output_count; i++)
        ok = debugger_override(search->debugger, piece.edges[i], piece.trial.outputs[i],
                               search->error);
    piece_free(&piece);
    return ok;
}

/* The run then stands at its start. */
static bool give_back(struct comparer *comparer, struct error *error)
{
    struct debugger *debugger = comparer->search.debugger;
    const struct graph *graph = debugger->runtime->model->graph;
    bool ok = true;
    for (int i = 0; i < graph->edge_count; i++) {
        const struct edge *edge = graph->edges[i];
        if (edge->producer && comparer->borrowed[edge->producer->id]) {
            store_override(&debugger->runtime->store, NULL, edge, NULL);
            ok = false;
        }
    }
    for (int i = 0; i < graph->node_count; i++)
        comparer->borrowed[graph->nodes[i].id] = false;
    return ok || debugger_restart(debugger, NULL, error);
}

/* Where neither side can run a node, `comparer->ours` says how we failed. */
static bool go_past_failure(struct comparer *comparer, bool tells, bool *goes_on)
{
    struct search *search = &comparer->search;
    struct debugger *debugger = search->debugger;
    struct error ours = *search->error;
    const struct node *node =
        ours.node ? node_within(ours.node, search->runtime->model->graph) : NULL;
    *goes_on = false;
    if (node && comparer->passes == 1 && !comparer->borrowed[node->id] &&
        !borrow(comparer, node, goes_on))
        return false;
    if (*goes_on) {
        if (tells)
            text_printf(
                search->notes,
                "onnxview cannot run %s, so at such nodes it goes on from the runtime's own "
                "unoptimised result, which is not checked\n",
                label_node(ours.node).text);
        return true;
    }
    if (!try_pass(comparer, debugger->cursor.frames.items[0].graph_run, false))
        return false;
    comparer->ours = *search->error = ours;
    if (search->outcome.kind)
        return true;
    text_printf(search->notes, "%s runs the model, but there is nothing to compare it with\n",
                search->backend->kind->title);
    return false;
}

static bool compare_sample(struct comparer *comparer)
{
    struct search *search = &comparer->search;
    struct debugger *debugger = search->debugger;
    struct move move = {
        .kind = MOVE_CONTINUE, .unstoppable = true, .watch = watch, .context = comparer
    };
    end_pass(comparer);
    comparer->worst = OUTCOME_AGREES;
    comparer->stopped = false;
    error_clear(&comparer->ours);
    if (!give_back(comparer, search->error) ||
        !debugger_restart(debugger, &(struct run_goal){ .passes = comparer->passes },
                          search->error))
        return false;
    for (bool goes_on = true, tells = comparer->stops; goes_on; tells = false) {
        bool moved = debugger_move(debugger, &move, search->error);
        search->diff->ran += debugger->stop.ran;
        if (!moved && (comparer->failed || comparer->stopped))
            debugger->stop =
                (struct stop){ .reason = STOP_STEP, .node = debugger->cursor.last.node };
        if (moved || comparer->stopped)
            return search->root || try_pass(comparer, debugger->cursor.first, true);
        if (comparer->failed || error_is_circumstance(search->error) ||
            !go_past_failure(comparer, tells, &goes_on))
            return false;
    }
    return true;
}

static bool survey_sample(void *context, bool *stop, struct error *error)
{
    (void)stop, (void)error;
    struct comparer *comparer = context;
    struct diff *diff = comparer->search.diff;
    if (!compare_sample(comparer))
        return false;
    diff->samples_over += comparer->worst != OUTCOME_AGREES;
    if (comparer->worst > comparer->guiltiest) {
        comparer->guiltiest = comparer->worst;
        diff->guilty_sample = comparer->search.runtime->inputs.sample;
    }
    end_pass(comparer);
    return true;
}

/* The figures are those of all samples, so the guilty one's second run must not count. */
static bool compare_all(struct comparer *comparer)
{
    struct search *search = &comparer->search;
    struct diff *diff = search->diff;
    struct sweep sweep = { .visit = survey_sample, .context = comparer };
    if (!samples_visit(search->debugger, &sweep, search->error) ||
        !samples_load_quietly(search->debugger, diff->guilty_sample, search->error))
        return false;
    diff->samples = sweep.visited;
    struct diff all = *diff;
    all.outputs =
        arena_copy(search->arena, diff->outputs, (size_t)diff->output_count, sizeof *diff->outputs);
    comparer->stops = true;
    bool ok = (all.outputs || error_no_memory(search->error)) && compare_sample(comparer);
    if (ok)
        *diff = all;
    return ok;
}

static bool add_output_rows(struct diff *diff)
{
    for (int i = 0; i < diff->output_count; i++) {
        const struct diff_output *output = &diff->outputs[i];
        struct diff_row row = DIFF_ROW(output->edge, output->edge->name);
        row.total = (struct diff_error){ metrics_max_abs(&output->metrics),
                                         metrics_cosine(&output->metrics),
                                         metrics_sqnr_db(&output->metrics), 0, NULL };
        row.total.sqnr_db = isfinite(row.total.sqnr_db) ? row.total.sqnr_db : NAN;
        row.over = output->over;
        row.alone = false;
        if (output->metrics.pairs && output->edge->producer && !VECTOR_PUSH(&diff->rows, row))
            return false;
    }
    return true;
}

struct arrival {
    const struct node *node;
    struct position wanted;
    bool arrived;
};

static bool watch_for_arrival(void *context, const struct completion *completion,
                              struct error *error)
{
    struct arrival *arrival = context;
    struct position at;
    if (completion->node != arrival->node)
        return true;
    position_at(&at, completion->graph_run, 0);
    arrival->arrived = position_compare(&at, &arrival->wanted) == 0;
    return !arrival->arrived || error_interrupted(error);
}

/* Where our run cannot come to the node, it stays where it has failed. */
static bool stand_at_first(struct comparer *comparer, struct arrival *arrival)
{
    struct search *search = &comparer->search;
    struct debugger *debugger = search->debugger;
    struct move move = {
        .kind = MOVE_CONTINUE, .unstoppable = true, .watch = watch_for_arrival, .context = arrival
    };
    if (!debugger_restart(debugger, &(struct run_goal){ .passes = comparer->passes },
                          search->error))
        return false;
    if (!debugger_move(debugger, &move, search->error) && !arrival->arrived)
        return !error_is_circumstance(search->error);
    search->diff->stands_at_first = arrival->arrived && search->diff->verdict != VERDICT_FAILS;
    return debugger_seek(debugger, debugger->cursor.steps, search->error);
}

static bool conclude(struct comparer *comparer, struct arrival *arrival)
{
    struct search *search = &comparer->search;
    struct diff *diff = search->diff;
    struct graph_run *where = NULL;
    backend_close(&comparer->session);
    if (comparer->step)
        return comparer->step(comparer->context, search);
    if (!add_output_rows(diff))
        return error_no_memory(search->error);
    if (comparer->random && search->outcome.kind <= OUTCOME_WRONG)
        text_add(search->notes, "an output follows from random numbers, so each node after them is "
                                "judged on the runtime's own draws\n");
    if ((search->outcome.kind || comparer->random || comparer->forgiven) &&
        !investigate(search, comparer->ours.kind ? &comparer->ours : NULL, &where))
        return false;
    diff->pass = search->root->iteration;
    if (where && diff->first) {
        const struct graph_run *loop = graph_run_loop(where);
        diff->iteration = loop && search->outcome.loaded ? loop->iteration : -1;
        arrival->node = diff->first;
        position_at(&arrival->wanted, where, 0);
    }
    return true;
}

static bool add_runtime_notes(struct search *search)
{
    json_t *lines = backend_call(search->backend, "notes", json_object(), search->error);
    for (size_t i = 0; i < json_array_size(lines); i++)
        text_printf(search->notes, "%s\n", json_string_value(json_array_get(lines, i)));
    json_decref(lines);
    return lines != NULL;
}

static bool open_model(struct comparer *comparer)
{
    struct search *search = &comparer->search;
    struct graph_run *last = runtime_pass(search->runtime, comparer->passes - 1);
    bool ok = (last || error_no_memory(search->error)) &&
              (comparer->model = piece_whole_model(search->runtime, last, search->error));
    graph_run_release(last);
    for (size_t i = 0; ok && i < search->runtime->store.overrides.count; i++) {
        const struct override *override = &search->runtime->store.overrides.items[i];
        if (override->edge->kind != EDGE_INPUT && comparer->passes > 1 &&
            (override->pass || override->once))
            return error_fail(search->error, ERROR_USAGE,
                              "\"%s\" is set for some passes only, which a runtime cannot follow",
                              override->edge->name);
    }
    return ok;
}

static bool compare(struct diff *diff, struct debugger *debugger, const struct backend *backend,
                    const struct other_request *request, struct tolerance tolerance,
                    search_step *step, void *context, struct arena *arena, struct text *notes,
                    struct error *error)
{
    struct runtime *runtime = debugger->runtime;
    if (!diff_init(diff, runtime->model, request->name, tolerance, arena, error))
        return false;
    struct comparer comparer = { .search = { .debugger = debugger,
                                             .runtime = runtime,
                                             .backend = backend,
                                             .diff = diff,
                                             .arena = arena,
                                             .notes = notes,
                                             .error = error },
                                 .passes = diff->passes = passes_wanted(debugger, request),
                                 .stops = !request->by_sample,
                                 .borrowed = ARENA_NEW(arena, bool, runtime->model->nodes.count),
                                 .sets_limit = backend->child->seconds <= 0 &&
                                               !backend->options.provider && backend->kind->fuses,
                                 .started = clock_millis(),
                                 .step = step,
                                 .context = context };
    if (!comparer.borrowed)
        return error_no_memory(error);
    diff->passing.atol = INFINITY;
    runtime_set_other(runtime, NULL);
    struct arrival arrival = { 0 };
    struct error later;
    bool ok = add_runtime_notes(&comparer.search) && open_model(&comparer) &&
              (request->by_sample ? compare_all(&comparer) : compare_sample(&comparer)) &&
              conclude(&comparer, &arrival);
    debugger_end_progress(debugger);
    backend_close(&comparer.session);
    end_pass(&comparer);
    arena_free(&comparer.pass);
    model_close(comparer.model);
    ok = give_back(&comparer, ok ? error : &later) && ok &&
         (!arrival.node || stand_at_first(&comparer, &arrival)) &&
         other_runtime_open(debugger, backend, comparer.passes, error);
    if (ok && diff->verdict == VERDICT_FAILS && comparer.ours.kind)
        debugger->stop = (struct stop){ .reason = STOP_STEP, .node = debugger->cursor.last.node };
    debugger->stop.ran = diff->ran;
    return ok;
}

bool diff_runtime(struct diff *diff, struct debugger *debugger, const struct backend *backend,
                  const struct other_request *request, struct tolerance tolerance,
                  struct arena *arena, struct text *notes, struct error *error)
{
    return compare(diff, debugger, backend, request, tolerance, NULL, NULL, arena, notes, error);
}

bool diff_runtime_then(const struct search *start, struct tolerance tolerance, search_step *step,
                       void *context)
{
    struct other_request request = { .name = start->backend->kind->name };
    return compare(start->diff, start->debugger, start->backend, &request, tolerance, step, context,
                   start->arena, start->notes, start->error);
}
