#include "engine/analysis/edits/mixing.h"

#include <inttypes.h>
#include <string.h>

#include "engine/analysis/compare.h"
#include "engine/analysis/edits/dry_run.h"

enum { FIRST, SECOND, BOTH, RUN_COUNT };

struct mixer {
    struct dry_run dry_run;
    const struct fixed_axis *axis;
    struct value **inputs[RUN_COUNT];
    struct graph_run *runs[RUN_COUNT];
    struct error *error;
};

/* Where the input has the axis of that name; -1 for nowhere. */
static int place_of(const struct edge *input, const char *name)
{
    const struct fact *declared = input->declared;
    for (int i = 0; declared && declared->kind == VALUE_TENSOR && i < declared->rank; i++)
        if (dim_name(declared->dims[i]) && strcmp(dim_name(declared->dims[i]), name) == 0)
            return i;
    return -1;
}

bool axis_is_batch(const struct model *model, const char *name)
{
    bool leads = false;
    for (int i = 0; i < model->graph->input_count; i++) {
        const struct edge *input = model->graph->inputs[i];
        leads |= place_of(input, name) == 0 && input->declared->rank > 1;
    }
    return strcasestr(name, "batch") || (leads && !strcasestr(name, "seq") &&
                                         !strcasestr(name, "len") && !strcasestr(name, "time"));
}

/* Twice as long on `axis`: `rows` of it from the one, as many from the other, and so on. */
static struct value *interleave(struct pool *pool, const struct value *a, const struct value *b,
                                int axis, int64_t rows, struct error *error)
{
    struct shape shape = a->shape;
    shape.dims[axis] *= 2;
    struct value *both = tensor_new(pool, a->dtype, &shape, error);
    int64_t block = rows * shape_product(&shape, axis + 1, shape.rank);
    size_t bytes = (size_t)block * dtype_size(a->dtype);
    for (int64_t at = 0; both && at < a->count; at += block) {
        memcpy(tensor_at(both, 2 * at), tensor_at(a, at), bytes);
        memcpy(tensor_at(both, 2 * at + block), tensor_at(b, at), bytes);
    }
    if (both && !tensor_seal(both, error))
        values_release(&both, 1);
    return both;
}

static bool agree(const struct value *a, const struct value *b)
{
    return compare_values(a, b, tolerance_for(b->dtype)).agrees;
}

/* A mask is made up as all ones, whatever the seed. The second sample's then hides one place. */
static struct value *vary_mask(struct dry_run *dry_run, struct value *value, struct error *error)
{
    bool all_ones = value_is_real(value) && value->count > 1;
    for (int64_t i = 0; all_ones && i < value->count; i++)
        all_ones = tensor_f64(value, i) == 1;
    if (!all_ones)
        return value;
    struct value *mask = tensor_from(dry_run->runtime->machine->pool, value->dtype, &value->shape,
                                     value->data, error);
    if (mask)
        memset(tensor_at(mask, mask->count - 1), 0, dtype_size(mask->dtype));
    return value_lend(&dry_run->arena, mask, error);
}

/* Inputs with the axis are made up, with a seed for each sample. The others serve both. */
static bool make_sample(struct mixer *mixer, int sample)
{
    struct dry_run *dry_run = &mixer->dry_run;
    struct inputs *inputs = &dry_run->runtime->inputs;
    const struct graph *graph = inputs->model->graph;
    inputs->seed += (uint64_t)sample;
    for (int i = 0; i < graph->input_count; i++)
        if (place_of(graph->inputs[i], mixer->axis->name) >= 0)
            inputs_set(inputs, graph->inputs[i], NULL, NULL, FILL_LEGAL, mixer->error);
    for (int i = 0; i < graph->input_count; i++) {
        bool shared = sample == SECOND && place_of(graph->inputs[i], mixer->axis->name) < 0;
        struct value *value = shared ? mixer->inputs[FIRST][i]
                                     : dry_run_input(dry_run, graph->inputs[i], mixer->error);
        if (value && sample == SECOND && !shared)
            value = vary_mask(dry_run, value, mixer->error);
        if (!(mixer->inputs[sample][i] = value))
            return false;
    }
    inputs->seed -= (uint64_t)sample;
    return true;
}

static bool make_runs(struct mixer *mixer, const struct assumptions *sizes)
{
    struct dry_run *dry_run = &mixer->dry_run;
    const struct graph *graph = dry_run->runtime->model->graph;
    struct error *error = mixer->error;
    for (int run = 0; run < RUN_COUNT; run++)
        if (!(mixer->inputs[run] = ARENA_NEW(&dry_run->arena, struct value *, graph->input_count)))
            return error_no_memory(error);
    for (size_t i = 0; i < sizes->axis_count; i++)
        if (!inputs_fix_axis(&dry_run->runtime->inputs, sizes->axes[i].name, sizes->axes[i].size,
                             error))
            return false;
    if (!make_sample(mixer, FIRST) || !make_sample(mixer, SECOND))
        return false;
    for (int i = 0; i < graph->input_count; i++) {
        struct value *first = mixer->inputs[FIRST][i];
        int axis = place_of(graph->inputs[i], mixer->axis->name);
        struct value *both =
            axis < 0 ? value_retain(first)
                     : interleave(dry_run->runtime->machine->pool, first, mixer->inputs[SECOND][i],
                                  axis, first->shape.dims[axis], error);
        if (!(mixer->inputs[BOTH][i] = value_lend(&dry_run->arena, both, error)))
            return false;
    }
    for (int run = 0; run < RUN_COUNT; run++)
        if (!(mixer->runs[run] = dry_run_start(dry_run, mixer->inputs[run], error)))
            return false;
    return true;
}

/* Whether `values[BOTH]` holds just the other two. An axis may have merged with others, so each way
 * of taking turns along it is tried. */
static bool holds_both(const struct mixer *mixer, struct value *const *values, bool *holds)
{
    const struct value *first = values[FIRST], *second = values[SECOND], *both = values[BOTH];
    /* What depends on the data in its kind or shape says nothing here. */
    *holds = first->kind != VALUE_TENSOR || !shape_equal(&first->shape, &second->shape);
    if (*holds || both->shape.rank != first->shape.rank)
        return true;
    int axis = 0;
    while (axis < first->shape.rank && first->shape.dims[axis] == both->shape.dims[axis])
        axis++;
    if (axis == first->shape.rank) {
        *holds = agree(both, first) && agree(both, second);
        return true;
    }
    int64_t length = first->shape.dims[axis];
    for (int64_t rows = length; rows > 0 && !*holds && both->count == 2 * first->count; rows--) {
        if (length % rows)
            continue;
        struct value *expected = interleave(mixer->dry_run.runtime->machine->pool, first, second,
                                            axis, rows, mixer->error);
        if (!expected)
            return false;
        *holds = agree(both, expected);
        value_release(expected);
    }
    return true;
}

static bool find_node(struct mixer *mixer, struct mixing *mixing)
{
    struct runtime *runtime = mixer->dry_run.runtime;
    const struct graph *graph = runtime->model->graph;
    bool ok = true, holds = true;
    for (int i = 0; ok && holds && i < graph->node_count; i++) {
        const struct node *node = graph->schedule[i];
        for (int j = 0; ok && holds && runtime->facts->varies[node->id] && j < node->output_count;
             j++) {
            struct value *values[RUN_COUNT] = { 0 };
            bool made = node->outputs[j] != NULL;
            for (int run = 0; made && run < RUN_COUNT; run++)
                made = (values[run] = fetch_value(runtime, mixer->runs[run], node->outputs[j],
                                                  mixer->error)) != NULL;
            ok = made ? holds_both(mixer, values, &holds) : !error_is_circumstance(mixer->error);
            values_release(values, RUN_COUNT);
        }
        mixing->node = holds ? NULL : node;
    }
    return ok;
}

static bool compare_runs(struct mixer *mixer, struct mixing *mixing)
{
    const struct graph *graph = mixer->dry_run.runtime->model->graph;
    struct value **outputs[RUN_COUNT];
    for (int run = 0; run < RUN_COUNT; run++) {
        struct error failure;
        if (!(outputs[run] = dry_run_values(&mixer->dry_run, mixer->runs[run], graph->outputs,
                                            graph->output_count, &failure, mixer->error)))
            return false;
        if (failure.kind && run == BOTH)
            return error_fail(mixer->error, ERROR_SHAPE,
                              "nothing was changed, since the model does not run at %s = %" PRId64
                              ": %s",
                              mixer->axis->name, 2 * mixer->axis->size, failure.message);
        if (failure.kind) {
            mixing->reason =
                label_printf("%.*s", (int)strcspn(failure.message, "\n"), failure.message);
            return true;
        }
    }
    bool holds = true;
    for (int i = 0; holds && i < graph->output_count; i++) {
        struct value *values[] = { outputs[FIRST][i], outputs[SECOND][i], outputs[BOTH][i] };
        if (facts_edge_varies(mixer->dry_run.runtime->facts, graph->outputs[i]) &&
            !holds_both(mixer, values, &holds))
            return false;
    }
    mixing->result = holds ? SAMPLES_APART : SAMPLES_MIX;
    return holds || find_node(mixer, mixing);
}

bool find_mixing(struct debugger *debugger, const struct model *model,
                 const struct assumptions *sizes, struct mixing *mixing, struct error *error)
{
    struct mixer mixer = { .axis = sizes->axes, .error = error };
    *mixing = (struct mixing){ .result = SAMPLES_UNTRIED };
    bool ok = dry_run_open(&mixer.dry_run, debugger, model, error);
    if (ok && make_runs(&mixer, sizes)) {
        ok = compare_runs(&mixer, mixing);
    } else if (ok && (ok = !error_is_circumstance(error))) {
        mixing->reason = label_printf("%s", error->message);
    }
    dry_run_close(&mixer.dry_run);
    error->node = NULL;
    if (ok)
        error_clear(error);
    return ok;
}
