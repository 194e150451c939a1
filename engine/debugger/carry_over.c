#include "engine/debugger/carry_over.h"

#include "engine/exec/feeds.h"

struct carrier {
    const struct runtime *old;
    struct runtime *runtime;
    struct text *notes;
    struct error error;
    bool out_of_memory; /* something still applied, and could not be carried */
};

static void note_dropped(struct carrier *carrier, const char *what)
{
    carrier->out_of_memory |= carrier->error.kind == ERROR_MEMORY;
    if (!carrier->out_of_memory)
        text_printf(carrier->notes, "%s was dropped: %s\n", what, carrier->error.message);
}

static void carry_inputs(struct carrier *carrier)
{
    const struct runtime *old = carrier->old;
    struct runtime *runtime = carrier->runtime;
    struct error *error = &carrier->error;
    for (size_t i = 0; i < old->inputs.axes.count; i++) {
        const struct fixed_axis *axis = &old->inputs.axes.items[i];
        if (!inputs_fix_axis(&runtime->inputs, axis->name, axis->size, error))
            note_dropped(carrier, "a fixed axis");
    }
    for (int i = 0; i < old->model->graph->input_count; i++) {
        const struct input *input = &old->inputs.items[i];
        if (!input->source && input->filling == FILL_LEGAL)
            continue;
        const struct edge *edge =
            inputs_find(runtime->model, old->model->graph->inputs[i]->name, error);
        if (edge && edge->kind != EDGE_INPUT)
            continue;
        struct value *value =
            edge && input->source
                ? inputs_fit(&runtime->inputs, edge, input->value, carrier->notes, error)
                : NULL;
        if (!edge || (input->source && !value) ||
            !inputs_set(&runtime->inputs, edge, value, input->source, input->filling, error))
            note_dropped(carrier, "an input");
        else if ((runtime->inputs.items[edge->index].of_sample = input->of_sample))
            runtime->inputs.sample = old->inputs.sample;
        value_release(value);
    }
}

static void carry_feeds(struct carrier *carrier)
{
    const struct runtime *old = carrier->old;
    struct runtime *runtime = carrier->runtime;
    struct error *error = &carrier->error;
    for (int i = 0; i < old->model->graph->input_count; i++) {
        const char *feed = old->inputs.items[i].feed;
        const struct edge *edge =
            feed ? inputs_find(runtime->model, old->model->graph->inputs[i]->name, error) : NULL;
        if (feed && !(edge && feeds_set(runtime, edge, feed, error)))
            note_dropped(carrier, "a feed");
    }
}

static void carry_breakpoints(struct carrier *carrier, const struct breakpoints *old,
                              struct breakpoints *kept)
{
    for (size_t i = 0; i < old->list.count; i++) {
        const struct breakpoint *breakpoint = &old->list.items[i];
        kept->last_number = breakpoint->number - 1;
        if (!breakpoints_add_like(kept, carrier->runtime, breakpoint, breakpoint->where,
                                  &carrier->error))
            note_dropped(carrier, label_printf("breakpoint %d", breakpoint->number).text);
    }
    kept->last_number = old->last_number;
}

static void carry_run_mode(struct carrier *carrier)
{
    const struct run_mode *old = timeline_latest(&carrier->old->timeline);
    if (!runtime_change(carrier->runtime, NULL, old->device, old->precision, old->except,
                        &carrier->error))
        note_dropped(carrier, "the precision");
}

bool carry_over(const struct debugger *debugger, struct runtime *runtime,
                struct breakpoints *breakpoints, struct text *notes, struct error *error)
{
    struct carrier carrier = { .old = debugger->runtime, .runtime = runtime, .notes = notes };
    carry_run_mode(&carrier);
    carry_inputs(&carrier);
    carry_feeds(&carrier);
    carry_breakpoints(&carrier, &debugger->breakpoints, breakpoints);
    if (debugger->runtime->store.overrides.count)
        text_add(notes, "the values that were set were dropped\n");
    return !carrier.out_of_memory || error_no_memory(error);
}
