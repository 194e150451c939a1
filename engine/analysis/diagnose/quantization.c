#include "engine/analysis/diagnose/quantization.h"

#include <inttypes.h>
#include <math.h>

#include "engine/report/value_text.h"

/* Below this ratio of signal to noise, in decibels, next to nothing of a signal is left. */
#define LEAST_SQNR 3.0

struct loss {
    double signal, noise;
    double low, high; /* of the values before */
    bool survives;    /* some value that is not 0 stays so */
};

struct pair {
    const struct shape *shape;
    const float *before, *after;
    float floor, ceiling; /* beyond which clipping is meant, as where a Relu was folded away */
};

static void add_element(struct loss *loss, const struct pair *pair, int64_t offset)
{
    double x = fminf(fmaxf(pair->before[offset], pair->floor), pair->ceiling),
           y = pair->after[offset];
    if (!isfinite(x) || !isfinite(y))
        return;
    loss->low = loss->signal > 0 ? fmin(loss->low, x) : x;
    loss->high = loss->signal > 0 ? fmax(loss->high, x) : x;
    loss->signal += x * x;
    loss->noise += (x - y) * (x - y);
    loss->survives |= y != 0;
}

/* Over the positions from `begin` up to `end` on one axis, or over everything for an axis of -1. */
static struct loss measure(const struct pair *pair, int axis, int64_t begin, int64_t end)
{
    const struct shape *shape = pair->shape;
    int64_t outer = shape_product(shape, 0, axis),
            inner = shape_product(shape, axis + 1, shape->rank);
    struct loss loss = { 0 };
    for (int64_t i = 0; i < outer; i++)
        for (int64_t j = begin * inner; j < end * inner; j++)
            add_element(&loss, pair, i * (axis < 0 ? 1 : shape->dims[axis]) * inner + j);
    return loss;
}

static double sqnr(struct loss loss)
{
    return loss.noise > 0 ? 10 * log10(loss.signal / loss.noise) : INFINITY;
}

/* The node that made an edge's elements, before they were only quantised or passed on. */
static const struct node *maker(const struct program *program, const struct edge *edge)
{
    const struct node *node = edge->producer;
    while (node && node->input_count && node->inputs[0] && node->inputs[0]->producer &&
           node->inputs[0]->producer->schedule_index < node->schedule_index &&
           program_has(program, node, TRAIT_PASSES_ON | TRAIT_CASTS))
        node = node->inputs[0]->producer;
    return node;
}

/* Whether an output shows the edge's elements, with nothing computed in between. */
static bool is_shown(const struct program *program, const struct edge *edge, int depth)
{
    bool shown = edge->is_output && !edge->graph->owner;
    for (int i = 0; i < edge->reader_count && depth && !shown; i++) {
        const struct node *reader = edge->readers[i];
        const struct op_def *def = program->ops[reader->id].def;
        for (int j = 0; def && (def->moves || op_has(def, TRAIT_QUANTIZES | TRAIT_DEQUANTIZES)) &&
                        j < reader->output_count;
             j++)
            shown |= reader->outputs[j] && is_shown(program, reader->outputs[j], depth - 1);
    }
    return shown;
}

static bool report(struct node_event *event, struct findings *findings, const char *part,
                   struct loss loss, struct loss whole)
{
    const struct value *scale = event->inputs[1];
    findings_add(
        findings, FINDING_QUANTIZATION_LOSS, event->node, event->node->inputs[0],
        "%s, from %s to %s, %s at a scale of %s%s", part, label_real(loss.low, 4).text,
        label_real(loss.high, 4).text,
        loss.survives ? label_printf("keeps only %.1f dB", sqnr(loss)).text : "becomes all 0",
        label_real(statistics_of(event->run.machine, scale).max, 4).text,
        sqnr(whole) < LEAST_SQNR ? ". Calibrate it again, or leave it in float"
                                 : label_printf(", though the whole tensor has %.0f dB. Values of "
                                                "such different sizes need scales of "
                                                "their own, or to stay in float",
                                                sqnr(whole))
                                       .text)
        ->step = event->step;
    return true;
}

static bool check_parts(struct node_event *event, struct findings *findings,
                        const struct pair *pair, struct loss whole)
{
    const struct node *concat = maker(event->runtime->program, event->node->inputs[0]);
    const struct attribute *attribute = program_has(event->runtime->program, concat, TRAIT_JOINS)
                                            ? node_attribute(concat, "axis")
                                            : NULL;
    struct graph_run *own = attribute ? graph_run_of(event->graph_run, concat->graph) : NULL;
    struct value **parts =
        own ? fetch_operands(event->runtime, own, concat, event->run.arena, event->run.error)
            : NULL;
    int64_t begin = 0;
    bool found = false;
    for (int i = 0; parts && i < concat->input_count; i++) {
        int axis = axis_position(attribute->ints[0], parts[i]->shape.rank);
        if (axis >= pair->shape->rank ||
            begin + parts[i]->shape.dims[axis] > pair->shape->dims[axis])
            break;
        struct loss loss = measure(pair, axis, begin, begin + parts[i]->shape.dims[axis]);
        begin += parts[i]->shape.dims[axis];
        if (sqnr(loss) < LEAST_SQNR)
            found =
                report(event, findings,
                       label_printf("its part \"%s\"", concat->inputs[i]->name).text, loss, whole);
    }
    return found;
}

/* In an output, a run of positions on one axis that is wiped out. One small number among large ones
 * is only rounded, so it takes a few elements and a good share of the axis. */
static bool check_slices(struct node_event *event, struct findings *findings,
                         const struct pair *pair, struct loss whole)
{
    const struct shape *shape = pair->shape;
    int64_t count = shape_product(shape, 0, shape->rank);
    for (int axis = 0; axis < shape->rank; axis++) {
        for (int64_t begin = 0, end; begin < shape->dims[axis]; begin = end + 1) {
            for (end = begin;
                 end < shape->dims[axis] && !measure(pair, axis, end, end + 1).survives;)
                end++;
            struct loss loss = measure(pair, axis, begin, end);
            bool ends_axis = (begin == 0 || end == shape->dims[axis]) && shape->dims[axis] < count;
            if (ends_axis && (end - begin) * (count / shape->dims[axis]) >= 2 &&
                fmax(-loss.low, loss.high) >= 0.05)
                return report(
                    event, findings,
                    label_printf("the slice %" PRId64 ":%" PRId64 " of axis %d", begin, end, axis)
                        .text,
                    loss, whole);
        }
    }
    return false;
}

bool quantization_watch(struct node_event *event, struct findings *findings)
{
    enum { FURTHEST_OUTPUT = 6 };
    const struct node *node = event->node;
    struct op_run *run = &event->run;
    if (!op_has(event->def, TRAIT_QUANTIZES) || op_has(event->def, TRAIT_MAKES_SCALE) ||
        !event->outputs[0] || !event->outputs[0]->count ||
        !event->runtime->facts->varies[node->id] || !node_event_inputs(event))
        return false;
    const struct value *zero = node->input_count > 2 ? event->inputs[2] : NULL;
    struct attributes layout = { node->attributes, node->attribute_count };
    struct attribute *kept =
        arena_copy(run->arena, layout.items, (size_t)layout.count, sizeof *kept);
    layout = (struct attributes){ kept, 0 };
    for (int i = 0; kept && i < node->attribute_count; i++)
        if (strcmp(kept[i].name, "axis") == 0 || strcmp(kept[i].name, "block_size") == 0)
            kept[layout.count++] = kept[i];
    const struct value *after = op_convert(
        run, APPLY_WITH(run, "DequantizeLinear", layout, event->outputs[0], event->inputs[1], zero),
        DTYPE_F32);
    const struct value *before = op_convert(run, event->inputs[0], DTYPE_F32);
    if (!before || !after)
        return false;

    /* A range that starts at 0 stands for a Relu, and one that also ends at 6 or 1 for a Clip. */
    const struct dtype_info *type = &dtype_table[event->outputs[0]->dtype];
    struct pair pair = { &before->shape, before->data, after->data, -INFINITY, INFINITY };
    if ((zero ? statistics_of(run->machine, zero).max : 0) == type->lowest) {
        double top = (type->highest - type->lowest) * tensor_f64(event->inputs[1], 0);
        pair.floor = 0;
        pair.ceiling = fabs(top - 6) < 0.03 || fabs(top - 1) < 0.005 ? (float)top : INFINITY;
    }
    struct loss whole = measure(&pair, -1, 0, 1);
    /* A mask is meant to be beyond any range. */
    if (whole.low <= -1e4 && whole.high < 1e3)
        return false;
    if (sqnr(whole) < LEAST_SQNR)
        return report(event, findings, "the tensor", whole, whole);
    return check_parts(event, findings, &pair, whole) ||
           (is_shown(event->runtime->program, node->outputs[0], FURTHEST_OUTPUT) &&
            check_slices(event, findings, &pair, whole));
}
