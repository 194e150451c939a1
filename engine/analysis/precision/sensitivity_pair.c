#include "engine/analysis/precision/sensitivity_pair.h"

#include "engine/analysis/pairing/pairing.h"
#include "engine/debugger/samples.h"
#include "engine/formats/arrays/sets.h"
#include "engine/model/write/match.h"

/* The debugger knows nothing of our stores. */
static bool reclaim(void *owner)
{
    struct model_pair *pair = owner;
    struct runtime *runtimes[] = { pair->twin, pair->trial, pair->base, pair->quantized };
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i] && store_drop_history(&runtimes[i]->store))
            return true;
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i] && store_drop_weight(&runtimes[i]->store))
            return true;
    return pair->reclaim_before(pair->owner_before);
}

struct runtime *pair_new_runtime(const struct model_pair *pair, struct model *model,
                                 struct error *error)
{
    const struct runtime *open = pair->debugger->runtime;
    struct runtime *runtime =
        model ? runtime_new(model, open->machine, pair->debugger->settings.seed, error) : NULL;
    if (runtime) {
        runtime->tick = open->tick;
        runtime->tick_context = open->tick_context;
    }
    return runtime;
}

const struct node *pair_open_node(const struct model_pair *pair, int index)
{
    const struct quantized_node *node = &pair->plan.nodes[index];
    return pair->open_is_quantized ? node->node : node->float_node;
}

static bool set_input(struct runtime *runtime, const struct edge *edge, const struct value *value,
                      struct error *error)
{
    struct text conversions = { 0 };
    struct value *fitted = inputs_fit(&runtime->inputs, edge, value, &conversions, error);
    bool ok = fitted && inputs_set(&runtime->inputs, edge, fitted, "", FILL_LEGAL, error);
    if (!ok)
        error_prefix(error, "in %s, ", runtime->model->path);
    text_free(&conversions);
    value_release(fitted);
    return ok;
}

bool pair_feed(struct model_pair *pair, int64_t sample, struct error *error)
{
    struct debugger *debugger = pair->debugger;
    if (pair->by_sample && debugger->runtime->inputs.sample != sample &&
        !samples_load_quietly(debugger, sample, error))
        return false;
    struct runtime *open = debugger->runtime;
    struct runtime *own = pair->open_is_quantized ? pair->quantized : pair->twin,
                   *other = pair->open_is_quantized ? pair->twin : pair->quantized;
    bool ok = true;
    for (int i = 0; ok && i < open->model->graph->input_count; i++) {
        const struct edge *edge = open->model->graph->inputs[i],
                          *match = pair->other_ports[edge->id];
        struct value *value = fetch_value(open, debugger->cursor.first, edge, error);
        ok = value && set_input(own, edge, value, error) &&
             (!match || set_input(other, match, value, error));
        pair->made_up |= !open->inputs.items[i].source && value && value->count;
        value_release(value);
    }
    return ok;
}

static int64_t count_quantization(const struct runtime *runtime)
{
    int64_t count = 0;
    for (size_t i = 0; i < runtime->model->nodes.count; i++)
        count += op_has(runtime->program->ops[i].def, TRAITS_OF_QUANTIZATION);
    return count;
}

static bool open_models(struct model_pair *pair, const char *path, struct error *error)
{
    const struct model *open = pair->debugger->runtime->model;
    if (!(pair->quantized = pair_new_runtime(pair, model_retain(open), error)) ||
        !(pair->twin = pair_new_runtime(pair, model_open(path, error), error)))
        return false;
    struct runtime *own = pair->quantized, *other = pair->twin;
    int64_t here = count_quantization(own), there = count_quantization(other);
    if (here == there)
        return error_fail(error, ERROR_USAGE,
                          "%s; this takes a float model and its quantised twin, and `diff` "
                          "compares any two",
                          here ? "both models are quantised" : "neither model is quantised");
    pair->open_is_quantized = here > there;
    pair->quantized = here > there ? own : other;
    pair->twin = here > there ? other : own;
    struct pairing ports;
    if (!pairing_init(&ports, open, other->model, &pair->arena, error))
        return false;
    pair->other_ports = ports.edges;
    for (int i = 0; i < other->model->graph->input_count; i++) {
        bool matched = false;
        for (int j = 0; j < open->graph->input_count; j++)
            matched |= ports.edges[open->graph->inputs[j]->id] == other->model->graph->inputs[i];
        if (!matched)
            return error_fail(error, ERROR_USAGE,
                              "%s is no twin of this model, which lacks its input \"%s\"", path,
                              other->model->graph->inputs[i]->name);
    }
    return true;
}

/* A classifier makes one choice for each input, so its KL rests on a few of its logits, and is
 * mostly chance. Its SQNR rests on all of them. */
static enum scores scores_to_judge(const struct model_pair *pair, const struct edge *output)
{
    const struct fact *fact = &pair->twin->facts->of[output->id];
    enum scores scores = metrics_scores_of(pair->twin->facts, output);
    bool classifies = scores == SCORES_LOGITS && fact->rank >= 0 && fact->rank <= 2;
    if (pair->metric == METRIC_SQNR || (pair->metric == METRIC_FITTING && classifies) ||
        (fact->rank > 0 && dim_is(fact->dims[fact->rank - 1], 1)))
        return SCORES_NONE;
    return scores;
}

/* Only outputs with scores count for KL, and only those with floats for the SQNR, if any has. */
static bool choose_outputs(struct model_pair *pair, const struct pairing *ports,
                           struct error *error)
{
    const struct graph *graph = pair->quantized->model->graph;
    if (!(pair->outputs = ARENA_NEW(&pair->arena, struct judged_output, graph->output_count)))
        return error_no_memory(error);
    enum { ANY, FLOATS, SCORES };
    int best = ANY;
    for (int i = 0; i < graph->output_count; i++) {
        const struct edge *twin = ports->edges[graph->outputs[i]->id];
        if (!twin)
            continue;
        const struct fact *fact = &pair->twin->facts->of[twin->id];
        enum scores scores = scores_to_judge(pair, twin);
        int kind = scores ? SCORES : !fact->dtype || dtype_is_float(fact->dtype) ? FLOATS : ANY;
        pair->output_count = kind > best ? 0 : pair->output_count;
        best = kind > best ? kind : best;
        if (kind == best)
            pair->outputs[pair->output_count++] = (struct judged_output){ i, twin, scores };
    }
    if (!pair->output_count)
        return error_fail(error, ERROR_USAGE, "the two models have no output in common");
    if (pair->metric == METRIC_KL && best != SCORES)
        return error_fail(error, ERROR_USAGE,
                          "no output holds logits or probabilities, as kl needs");
    pair->metric = best == SCORES ? METRIC_KL : METRIC_SQNR;
    return true;
}

static bool begin_plan(struct model_pair *pair, struct restore_plan *plan,
                       const struct pairing *ports, struct error *error)
{
    if (!restore_plan_init(plan, pair->quantized->facts, pair->twin->facts, &pair->arena))
        return error_no_memory(error);
    const struct model *model = pair->quantized->model;
    for (size_t i = 0; i < model->edges.count; i++)
        if (ports->edges[i])
            restore_plan_match(plan, model->edges.items[i], ports->edges[i]);
    return true;
}

static bool copy_inputs(struct runtime *to, struct runtime *from, struct error *error)
{
    bool ok = true;
    for (int i = 0; ok && i < to->model->graph->input_count; i++)
        ok = !from->inputs.items[i].value ||
             set_input(to, to->model->graph->inputs[i], from->inputs.items[i].value, error);
    return ok;
}

/* As `diff` pairs them. From the end, so that a node's match has what was folded into it. */
static bool match_by_pairing(struct model_pair *pair, struct restore_plan *plan,
                             struct error *error)
{
    const struct model *twin = pair->twin->model;
    struct runtime *exposed = pair->trial =
        pair_new_runtime(pair, requantize_exposing_codes(&plan->quantized, error), error);
    struct pairing pairing;
    struct model_match back;
    struct coding coding;
    bool ok = exposed && copy_inputs(exposed, pair->quantized, error) &&
              pairing_init(&pairing, twin, exposed->model, &pair->arena, error) &&
              pairing_complete(&pairing, pair->twin, exposed, error) &&
              ((model_match(&back, exposed->model, pair->quantized->model, &pair->arena) &&
                coding_init(&coding, exposed->facts, &pair->arena)) ||
               error_no_memory(error));
    for (size_t i = ok ? twin->edges.count : 0; i--;) {
        const struct edge *match =
            pairing.edges[i] ? model_match_edge(&back, coding_source(&coding, pairing.edges[i]))
                             : NULL;
        if (match)
            restore_plan_match(plan, match, twin->edges.items[i]);
    }
    runtime_free(exposed);
    pair->trial = NULL;
    return ok;
}

/* Names are trusted where they account for every node, as they do after the usual quantisers.
 * Unlike values, they also hold where the quantised model computes nonsense. */
static bool make_plan(struct model_pair *pair, const struct pairing *ports, struct error *error)
{
    struct restore_plan paired;
    if (!begin_plan(pair, &pair->plan, ports, error))
        return false;
    restore_plan_match_names(&pair->plan);
    if (!restore_plan_complete(&pair->plan, &pair->arena))
        return error_no_memory(error);
    if (!pair->plan.unmatched_count && !pair->plan.widened_count)
        return true;
    if (!begin_plan(pair, &paired, ports, error) || !match_by_pairing(pair, &paired, error))
        return false;
    if (!restore_plan_complete(&paired, &pair->arena))
        return error_no_memory(error);
    if (paired.count - paired.widened_count > pair->plan.count - pair->plan.widened_count)
        pair->plan = paired;
    return true;
}

static bool check_plan(const struct model_pair *pair, struct text *notes, struct error *error)
{
    const struct restore_plan *plan = &pair->plan;
    if (!plan->count)
        return error_fail(error, ERROR_USAGE, "no quantised node of %s has a match in %s",
                          pair->quantized->model->path, pair->twin->model->path);
    if (plan->unmatched_count)
        text_printf(notes, "left out, with no match in %s: %s%s\n", pair->twin->model->path,
                    label_node(plan->unmatched[0]).text,
                    plan->unmatched_count > 1
                        ? label_printf(" and %d more", plan->unmatched_count - 1).text
                        : "");
    if (pair->debugger->runtime->store.overrides.count)
        text_add(notes, "values that were `set` do not count here\n");
    return true;
}

bool pair_open(struct model_pair *pair, struct debugger *debugger,
               const struct pair_request *request, struct text *notes, struct error *error)
{
    *pair = (struct model_pair){ .debugger = debugger,
                                 .metric = request->metric,
                                 .sample_count = 1,
                                 .sample_before = debugger->runtime->inputs.sample,
                                 .reclaim_before = debugger->pool.reclaim,
                                 .owner_before = debugger->pool.owner };
    debugger->pool.reclaim = reclaim;
    debugger->pool.owner = pair;
    if (request->by_sample && !samples_expect(debugger, error))
        return false;
    pair->by_sample = request->by_sample;
    pair->sample_count = pair->by_sample ? debugger->samples->count : 1;
    struct pairing ports;
    return open_models(pair, request->other, error) &&
           pairing_init(&ports, pair->quantized->model, pair->twin->model, &pair->arena, error) &&
           choose_outputs(pair, &ports, error) && pair_feed(pair, 0, error) &&
           make_plan(pair, &ports, error) && check_plan(pair, notes, error);
}

void pair_close(struct model_pair *pair)
{
    struct debugger *debugger = pair->debugger;
    debugger->pool.reclaim = pair->reclaim_before;
    debugger->pool.owner = pair->owner_before;
    if (pair->references)
        values_release(pair->references, (size_t)(pair->sample_count * pair->output_count));
    runtime_free(pair->base);
    runtime_free(pair->quantized);
    runtime_free(pair->twin);
    arena_free(&pair->arena);
    if (pair->by_sample && pair->sample_before >= 0 &&
        pair->sample_before != debugger->runtime->inputs.sample)
        (void)samples_load_quietly(debugger, pair->sample_before, &(struct error){ 0 });
    debugger_end_progress(debugger);
}
