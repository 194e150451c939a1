#include "engine/analysis/diff/passes.h"

#include <inttypes.h>

#include "engine/exec/feeds.h"
#include "engine/kernels/gpu/gpu.h"

bool passes_are_fed(const struct runtime *runtime)
{
    for (int i = 0; i < runtime->model->graph->input_count; i++)
        if (runtime->inputs.items[i].feed)
            return true;
    return false;
}

int64_t passes_wanted(const struct debugger *debugger, const struct other_request *request)
{
    return !passes_are_fed(debugger->runtime) ? 1
           : request->passes                  ? request->passes
                                              : debugger->cursor.passes;
}

/* One of our feeds, with the other side's values for our names. */
struct translation {
    struct other_side *side;
    struct other_run *run;       /* whose graph run it is; NULL where that is ours */
    struct viewpoint viewpoint;  /* for the names that are no tensors, such as $pass */
    const struct edge *computed; /* the last result of a node that was read */
};

static const struct edge *edge_named(const struct translation *translation, const char *name)
{
    return graph_find(translation->side->debugger->runtime->model->graph, name);
}

static bool has_name(void *context, const char *name)
{
    const struct translation *translation = context;
    struct expr_names names = viewpoint_names(&translation->viewpoint);
    return edge_named(translation, name) || names.has(names.context, name);
}

static struct value *get_name(void *context, const char *name, struct error *error)
{
    struct translation *translation = context;
    struct other_side *side = translation->side;
    struct runtime *ours = side->debugger->runtime;
    struct graph_run *graph_run = translation->viewpoint.graph_run;
    struct expr_names names = viewpoint_names(&translation->viewpoint);
    const struct edge *edge = edge_named(translation, name);
    if (!edge)
        return names.get(names.context, name, error);
    if (!side->names[edge->id] && edge->weight)
        return store_weight(&ours->store, edge, error);
    if (!side->names[edge->id]) {
        error_set(error, ERROR_USAGE, "\"%s\" has no match", name);
        return NULL;
    }
    translation->computed = edge->producer ? edge : translation->computed;
    if (!translation->run)
        return side->kind->fetch(side, graph_run, edge, error);
    return fetch_value(translation->run->runtime, graph_run,
                       other_run_match(translation->run, edge), error);
}

static struct value *evaluate(struct translation *translation, const struct edge *input,
                              struct error *error)
{
    struct runtime *ours = translation->side->debugger->runtime;
    return expr_evaluate(ours->inputs.items[input->index].feed,
                         &(struct expr_names){ has_name, get_name, translation }, ours->machine,
                         error);
}

/* The place of the integers that our input had in a pass after the first, or NULL for no memory. */
static struct value **taught(struct other_run *run, int64_t pass, const struct edge *input)
{
    size_t at = (size_t)((pass - 1) * input->graph->input_count + input->index);
    while (run->taught.count <= at)
        if (!VECTOR_PUSH(&run->taught, (struct value *)NULL))
            return NULL;
    return &run->taught.items[at];
}

static struct value *next_input(struct other_run *run, struct graph_run *finished,
                                const struct graph_run *ours, const struct edge *input,
                                struct error *error)
{
    struct value **kept = taught(run, finished->iteration + 1, input);
    if (!kept) {
        (void)error_no_memory(error);
        return NULL;
    }
    const struct value *our_value = ours ? ours->arguments[input->index] : NULL;
    if (our_value && !dtype_is_float(our_value->dtype)) {
        value_release(*kept);
        if (!(*kept = value_on_host(run->runtime->machine->pool, our_value, error)))
            return NULL;
    }
    struct translation translation = {
        &run->side, run, { .runtime = run->runtime, .graph_run = finished }, NULL
    };
    struct value *value = *kept ? value_retain(*kept) : evaluate(&translation, input, error);
    struct text conversions = { 0 };
    struct value *fitted = value ? inputs_fit(&run->runtime->inputs, other_run_match(run, input),
                                              value, &conversions, error)
                                 : NULL;
    text_free(&conversions);
    value_release(value);
    if (!fitted && error->kind != ERROR_INTERRUPT)
        error_prefix(error, "the feed of \"%s\" after pass %" PRId64 ": ", input->name,
                     finished->iteration);
    return fitted;
}

struct graph_run *passes_next(struct other_run *run, struct graph_run *finished,
                              const struct graph_run *ours, struct error *error)
{
    const struct runtime *runtime = run->side.debugger->runtime;
    const struct graph *graph = runtime->model->graph;
    struct graph_run *next = runtime_pass(run->runtime, finished->iteration + 1);
    bool ok = next || error_no_memory(error);
    for (int i = 0; ok && i < graph->input_count; i++) {
        const struct edge *match = other_run_match(run, graph->inputs[i]);
        if (runtime->inputs.items[i].feed && match && match->kind == EDGE_INPUT &&
            !match->graph->owner && !next->arguments[match->index])
            ok = (next->arguments[match->index] =
                      next_input(run, finished, ours, graph->inputs[i], error)) != NULL;
    }
    if (ok)
        return next;
    graph_run_release(next);
    return NULL;
}

static const struct edge *token_input(const struct runtime *runtime)
{
    const struct graph *graph = runtime->model->graph;
    for (int i = 0; i < graph->input_count; i++)
        if (runtime->inputs.items[i].feed && text_ends_with(graph->inputs[i]->name, "input_ids"))
            return graph->inputs[i];
    return NULL;
}

/* Tokens are left out where the other side lacks what they are chosen from. */
bool passes_compare_tokens(struct other_side *side, struct graph_run *finished, struct diff *diff,
                           struct error *error)
{
    struct runtime *runtime = side->debugger->runtime;
    const struct edge *input = token_input(runtime);
    if (!input || diff->token.differs)
        return true;
    struct translation translation = {
        side, NULL, { .runtime = runtime, .graph_run = finished }, NULL
    };
    struct value *ours = feeds_evaluate(runtime, finished, input, error);
    struct value *other = ours ? evaluate(&translation, input, error) : NULL;
    bool ok = other || !error_is_circumstance(error);
    bool fits = other && value_is_real(ours) && value_is_real(other) && ours->count == other->count;
    diff->has_tokens = fits && (diff->has_tokens || !finished->iteration);
    for (int64_t i = 0; diff->has_tokens && i < ours->count && !diff->token.differs; i++)
        diff->token = (struct diff_token){ .differs = tensor_i64(ours, i) != tensor_i64(other, i),
                                           .pass = finished->iteration,
                                           .ours = tensor_i64(ours, i),
                                           .other = tensor_i64(other, i),
                                           .scores = translation.computed };
    value_release(ours);
    value_release(other);
    if (ok)
        error_clear(error);
    return ok;
}
