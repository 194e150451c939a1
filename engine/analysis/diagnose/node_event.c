#include "engine/analysis/diagnose/node_event.h"

#include "engine/kernels/array/strided.h"
#include "engine/report/value_text.h"

struct value **scene_inputs(struct scene *scene)
{
    if (!scene->inputs && !op_failed(&scene->run))
        scene->inputs = fetch_operands(scene->runtime, scene->activation, scene->node,
                                       scene->run.arena, scene->run.error);
    return scene->inputs;
}

bool scene_is_among(const struct scene *scene, const char *ops)
{
    return !scene->node->is_call && strstr(ops, label_printf(" %s ", scene->node->op).text);
}

bool scene_is_elementwise(struct scene *scene, const struct value *output)
{
    struct value **inputs = scene->def && scene->def->symbolic ? scene_inputs(scene) : NULL;
    for (int i = 0; inputs && i < scene->node->input_count; i++) {
        struct shape both;
        if (inputs[i] && (!shape_broadcast(&inputs[i]->shape, &output->shape, &both) ||
                          !shape_equal(&both, &output->shape)))
            return false;
    }
    return inputs != NULL;
}

int64_t scene_matching_offset(const struct value *input, const struct value *output, int64_t offset)
{
    struct layout layout = layout_broadcast(&input->shape, &output->shape);
    return layout_offset(&layout, offset);
}

static struct label describe_ranges(struct scene *scene, struct value *const *inputs)
{
    struct label label = label_printf("%s of", scene->node->op);
    for (int i = 0, told = 0; inputs && i < scene->node->input_count && told < 3; i++) {
        if (!inputs[i] || !value_is_real(inputs[i]) || !dtype_is_float(inputs[i]->dtype))
            continue;
        struct statistics range = statistics_of(scene->run.machine, inputs[i]);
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

struct label scene_describe_element(struct scene *scene, const struct value *output, int64_t offset)
{
    static const char *const signs[][2] = {
        { "Add", "+" }, { "Sub", "-" }, { "Mul", "*" }, { "Div", "/" }, { "Pow", "**" }
    };
    if (!scene_is_elementwise(scene, output))
        return describe_ranges(scene, scene_inputs(scene));
    const char *sign = NULL;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        sign = scene_is(scene, signs[i][0]) ? signs[i][1] : sign;

    struct label label = { "" };
    for (int i = 0; i < scene->node->input_count; i++) {
        const struct value *input = scene->inputs[i];
        if (input)
            label = label_printf(
                "%s%s%s", label.text,
                !i     ? ""
                : sign ? label_printf(" %s ", sign).text
                       : ", ",
                label_element(input, scene_matching_offset(input, output, offset)).text);
    }
    return sign ? label : label_printf("%s(%s)", scene->node->op, label.text);
}

void keep_list_add(struct keep_list *list, const struct node *node)
{
    for (int i = 0; i < list->count; i++)
        if (list->nodes[i] == node)
            return;
    if (list->count < (int)COUNT_OF(list->nodes))
        list->nodes[list->count++] = node;
    else
        list->more = true;
}

void keep_list_spell(const struct keep_list *list, struct text *text)
{
    for (int i = 0; i < list->count; i++) {
        text_add(text, i            ? ", "
                       : list->more ? ". Keep in fp32 these and what follows them: "
                                    : ". Keep in fp32: ");
        text_add(text,
                 *list->nodes[i]->name ? list->nodes[i]->name : label_node_id(list->nodes[i]).text);
    }
}
