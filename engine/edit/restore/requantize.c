#include "engine/edit/restore/requantize.h"

#include <math.h>

#include "engine/model/weights.h"

static void round_channels(struct value *weight, int axis, float highest, float *peaks)
{
    int64_t channels = weight->shape.dims[axis],
            inner = shape_product(&weight->shape, axis + 1, weight->shape.rank);
    float *x = weight->data;
    for (int64_t i = 0; i < weight->count; i++)
        peaks[i / inner % channels] = fmaxf(peaks[i / inner % channels], fabsf(x[i]));
    for (int64_t i = 0; i < weight->count; i++) {
        float scale = peaks[i / inner % channels] / highest;
        x[i] = scale > 0 ? rintf(x[i] / scale) * scale : 0;
    }
}

static struct value *converted(struct edit *edit, const struct value *value, enum dtype dtype)
{
    return value ? value_lend(&edit->scratch, tensor_convert(NULL, value, dtype, edit->error),
                              edit->error)
                 : NULL;
}

const char *requantize_per_channel(struct edit *edit, const struct quantized_node *node)
{
    const struct stored_tensor *stored = edge_weight(node->per_tensor_weight);
    struct value *loaded = edit_failed(edit) ? NULL : stored_load(stored, NULL, edit->error);
    struct value *wide = loaded ? tensor_convert(NULL, loaded, DTYPE_F32, edit->error) : NULL;
    float *peaks = ARENA_NEW(&edit->scratch, float, stored->shape.dims[node->channel_axis]);
    const struct dtype_info *codes = &dtype_table[node->weight_type];
    if (wide && peaks)
        round_channels(wide, node->channel_axis,
                       floorf((float)(codes->highest - codes->lowest) / 2), peaks);
    struct value *rounded = wide ? tensor_convert(NULL, wide, stored->dtype, edit->error) : NULL;
    const char *name =
        edit_add_constant(edit, edit->model->graph,
                          edit_new_name(edit, "%s", node->per_tensor_weight->name), rounded);
    value_release(loaded);
    value_release(wide);
    value_release(rounded);
    return name;
}

static const struct value *scalar_of(const struct coding *coding, const struct edge *edge)
{
    const struct value *value = edge ? coding->facts->of[edge->id].value : NULL;
    return value && value->count == 1 ? value : NULL;
}

/* The place of an input after which a node may take a zero point, or -1. */
static int place_of(const struct node *node, const struct edge *scale, int from)
{
    for (int i = from; i < node->input_count; i++)
        if (node->inputs[i] == scale)
            return i;
    return -1;
}

struct value_range requantize_present_range(const struct coding *coding, const struct edge *codes)
{
    const struct edge_coding *own = &coding->of[codes->id];
    const struct value *scale = scalar_of(coding, own->scale),
                       *zero = scalar_of(coding, own->zero_point);
    enum dtype dtype = coding->facts->of[codes->id].dtype;
    bool is_own = scale && (zero || !own->zero_point) && dtype_in(dtype, TYPES_INTEGER);
    for (int i = 0; is_own && i < own->scale->reader_count; i++) {
        const struct node *reader = own->scale->readers[i];
        is_own = !coding_converts(coding, reader) || !coding->of[reader->inputs[0]->id].is_fixed;
    }
    const struct node *maker = own->head->producer;
    if (!is_own || (maker && maker->input_count && maker->inputs[0] &&
                    coding->of[maker->inputs[0]->id].is_fixed && coding->of[own->head->id].scale))
        return (struct value_range){ 0 }; /* the second is a lookup in a table of codes */
    double offset = zero ? tensor_f64(zero, 0) : 0, step = tensor_f64(scale, 0);
    return (struct value_range){ (dtype_table[dtype].lowest - offset) * step,
                                 (dtype_table[dtype].highest - offset) * step };
}

static void set_scalar(struct edit *edit, const struct node *node, int index, double number)
{
    const struct value *old = edit->facts->of[node->inputs[index]->id].value;
    if (!old || old->count != 1 || edit_failed(edit))
        return;
    struct value *wide =
        value_lend(&edit->scratch, tensor_from(NULL, DTYPE_F64, &old->shape, &number, edit->error),
                   edit->error);
    const struct value *value = converted(edit, wide, old->dtype);
    if (value)
        edit_set_constant_input(edit, node, index, value);
}

/* An operator that computes on codes takes its bias in units of its input's scale. */
static void rescale_bias(struct edit *edit, const struct node *node, double factor)
{
    for (int i = 0; i < node->input_count; i++) {
        if (!node->inputs[i] || edit->facts->of[node->inputs[i]->id].dtype != DTYPE_I32)
            continue;
        struct value *bias = converted(edit, edit_constant_value(edit, node->inputs[i]), DTYPE_F64);
        for (int64_t j = 0; bias && j < bias->count; j++)
            ((double *)bias->data)[j] = rint(((double *)bias->data)[j] * factor);
        if ((bias = converted(edit, bias, DTYPE_I32)))
            edit_set_constant_input(edit, node, i, bias);
    }
}

/* Codes that are centred on 0, or have no zero point, stay so. */
static void set_range(struct edit *edit, const struct coding *coding, const struct edge *codes,
                      struct value_range range)
{
    const struct edge_coding *own = &coding->of[codes->id];
    const struct dtype_info *type = &dtype_table[edit->facts->of[codes->id].dtype];
    double low = fmin(range.low, 0), high = fmax(range.high, 0);
    double zero = own->zero_point ? tensor_f64(scalar_of(coding, own->zero_point), 0) : 0;
    bool keeps_zero = !own->zero_point || (zero == 0 && type->lowest < 0);
    double step = keeps_zero ? fmax(type->lowest < 0 ? -low : 0, high) / type->highest
                             : (high - low) / (type->highest - type->lowest);
    for (int i = 0; step > 0 && i < own->scale->reader_count; i++) {
        const struct node *reader = own->scale->readers[i];
        for (int at = place_of(reader, own->scale, 0); at >= 0;
             at = place_of(reader, own->scale, at + 1)) {
            set_scalar(edit, reader, at, step);
            if (!keeps_zero && at + 1 < reader->input_count && reader->inputs[at + 1])
                set_scalar(edit, reader, at + 1, type->lowest + rint(-low / step));
            if (at == 1 && program_has(edit->facts->program, reader, TRAIT_QUANTIZED))
                rescale_bias(edit, reader, tensor_f64(scalar_of(coding, own->scale), 0) / step);
        }
    }
}

struct model *requantize_ranges(const struct coding *coding, const struct value_range *ranges,
                                struct error *error)
{
    struct edit edit;
    if (!edit_begin(&edit, coding->facts, error))
        return NULL;
    bool *done = ARENA_NEW(&edit.scratch, bool, edit.model->edges.count);
    for (size_t i = 0; i < edit.model->edges.count && !edit_failed(&edit); i++) {
        const struct edge *codes = edit.model->edges.items[i], *scale = coding->of[i].scale;
        struct value_range present = requantize_present_range(coding, codes);
        if (present.low < present.high && !done[scale->id] &&
            ranges[scale->id].low < ranges[scale->id].high) {
            set_range(&edit, coding, codes, ranges[scale->id]);
            done[scale->id] = true;
        }
    }
    return edit_finish(&edit);
}

struct model *requantize_exposing_codes(const struct coding *coding, struct error *error)
{
    struct edit edit;
    if (!edit_begin(&edit, coding->facts, error))
        return NULL;
    for (size_t i = 0; i < edit.model->edges.count && !edit_failed(&edit); i++) {
        const struct edge *codes = edit.model->edges.items[i];
        const struct edge_coding *own = &coding->of[i];
        if (!own->scale || !codes->producer || coding_converts(coding, codes->producer))
            continue;
        const char *real = edit_new_name(&edit, "%s_dequantized", codes->name),
                   *again = edit_new_name(&edit, "%s_again", codes->name);
        const char *inputs[] = { codes->name, own->scale->name,
                                 own->zero_point ? own->zero_point->name : NULL };
        size_t count = own->zero_point ? 3 : 2;
        edit_redirect(&edit, codes, again);
        edit_add_node(&edit, spot_once_made(codes), "DequantizeLinear", real, inputs, count);
        inputs[0] = real;
        edit_add_node(&edit, spot_once_made(codes), "QuantizeLinear", again, inputs, count);
    }
    return edit_finish_as_is(&edit);
}
