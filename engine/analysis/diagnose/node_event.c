#include "engine/analysis/diagnose/node_event.h"

#include "engine/kernels/array/strided.h"
#include "engine/report/value_text.h"

struct value **node_event_inputs(struct node_event *event)
{
    if (!event->inputs && !op_failed(&event->run))
        event->inputs = fetch_operands(event->runtime, event->graph_run, event->node,
                                       event->run.arena, event->run.error);
    return event->inputs;
}

bool node_event_is_elementwise(struct node_event *event, const struct value *output)
{
    struct value **inputs = event->def && event->def->symbolic ? node_event_inputs(event) : NULL;
    for (int i = 0; inputs && i < event->node->input_count; i++) {
        struct shape both;
        if (inputs[i] && (!shape_broadcast(&inputs[i]->shape, &output->shape, &both) ||
                          !shape_equal(&both, &output->shape)))
            return false;
    }
    return inputs != NULL;
}

int64_t node_event_matching_offset(const struct value *input, const struct value *output,
                                   int64_t offset)
{
    struct layout layout = layout_broadcast(&input->shape, &output->shape);
    return layout_offset(&layout, offset);
}

static struct label describe_ranges(struct node_event *event, struct value *const *inputs)
{
    struct label label = label_printf("%s of", event->node->op);
    for (int i = 0, told = 0; inputs && i < event->node->input_count; i++) {
        if (!inputs[i] || !value_is_real(inputs[i]) || !dtype_is_float(inputs[i]->dtype))
            continue;
        if (told == 3)
            return label_printf("%s and further inputs", label.text);
        struct statistics range = statistics_of(event->run.machine, inputs[i]);
        label =
            label_printf("%s%s input %d %s%s", label.text, told++ ? " and" : "", i,
                         range.finite ? label_printf("from %s to %s", label_real(range.min, 5).text,
                                                     label_real(range.max, 5).text)
                                            .text
                                      : "with nothing finite",
                         range.finite && range.inf ? " with Inf" : "");
    }
    return label;
}

struct label node_event_describe_element(struct node_event *event, const struct value *output,
                                         int64_t offset)
{
    if (!node_event_is_elementwise(event, output))
        return describe_ranges(event, node_event_inputs(event));
    const char *sign = event->def->sign;

    struct label label = { "" };
    for (int i = 0; i < event->node->input_count; i++) {
        const struct value *input = event->inputs[i];
        if (input)
            label = label_printf(
                "%s%s%s", label.text,
                !i     ? ""
                : sign ? label_printf(" %s ", sign).text
                       : ", ",
                label_element(input, node_event_matching_offset(input, output, offset)).text);
    }
    return sign ? label : label_printf("%s(%s)", event->node->op, label.text);
}

void keep_list_add(struct place_list *list, struct node_event *event)
{
    for (const struct finding_place *place = event->is_repeat ? list->first : list->last; place;
         place = place->next)
        if (place->node == event->node)
            return;
    place_list_add(event->findings->arena, list, event->node, NULL);
}

void keep_list_spell(const struct place_list *list, struct text *text)
{
    enum { MOST_SPELT = 12 };
    const struct finding_place *place = list->first;
    if (list->count > MOST_SPELT)
        text_printf(text, ". Keep in fp32 these and what follows them, %s in all: ",
                    label_plural(list->count, "node").text);
    else if (place)
        text_add(text, ". Keep in fp32: ");
    for (int i = 0; place && i < MOST_SPELT; i++, place = place->next)
        text_printf(text, "%s%s", i ? ", " : "",
                    *place->node->name ? place->node->name : label_node_id(place->node).text);
}
