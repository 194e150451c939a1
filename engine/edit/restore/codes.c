#include "engine/edit/restore/codes.h"

bool dtype_holds_codes(enum dtype dtype)
{
    return dtype_in(dtype, TYPES_INTEGER | TYPES_MINIFLOAT) && dtype_size(dtype) <= 2;
}

static enum dtype type_of(const struct coding *coding, const struct edge *edge)
{
    return edge ? coding->facts->of[edge->id].dtype : DTYPE_UNKNOWN;
}

static const struct edge *input_at(const struct node *node, int index)
{
    return index < node->input_count ? node->inputs[index] : NULL;
}

static const struct edge *output_at(const struct node *node, int index)
{
    return index < node->output_count ? node->outputs[index] : NULL;
}

bool coding_converts(const struct coding *coding, const struct node *node)
{
    return program_has(coding->facts->program, node, TRAIT_QUANTIZES | TRAIT_DEQUANTIZES) &&
           input_at(node, 0) && output_at(node, 0);
}

const struct edge *coding_source(const struct coding *coding, const struct edge *edge)
{
    while (!edge->index && coding_converts(coding, edge->producer)) {
        const struct edge *before = edge->producer->inputs[0];
        if (before->producer && before->graph == edge->graph &&
            before->producer->schedule_index >= edge->producer->schedule_index)
            break; /* a cycle */
        edge = before;
    }
    return edge;
}

/* The scale of its codes, or of the first node that quantises it; or NULL. */
static const struct edge *scale_around(const struct coding *coding, const struct edge *edge)
{
    const struct edge *scale = coding->of[edge->id].scale;
    for (int i = 0; !scale && i < edge->reader_count; i++)
        if (coding_converts(coding, edge->readers[i]) && edge->readers[i]->inputs[0] == edge)
            scale = coding->of[edge->readers[i]->outputs[0]->id].scale;
    return scale;
}

bool coding_is_calibrated(const struct coding *coding, const struct edge *edge)
{
    const struct edge *scale = scale_around(coding, edge);
    return scale && coding->of[scale->id].is_fixed;
}

enum dtype coding_real_type(const struct coding *coding, const struct edge *edge)
{
    const struct edge *scale = coding->of[edge->id].scale;
    return type_of(coding, scale ? scale : edge);
}

static void find_fixed(struct coding *coding, const struct node *node)
{
    const struct op_def *def = coding->facts->program->ops[node->id].def;
    bool fixed = def && !node->subgraph_count && !(def->flags & OP_RANDOM);
    bool dequantized = op_has(def, TRAIT_DEQUANTIZES | TRAIT_QUANTIZED);
    for (int i = 0; i < node->input_count; i++) {
        fixed &= !node->inputs[i] || coding->of[node->inputs[i]->id].is_fixed;
        dequantized |= node->inputs[i] && coding->of[node->inputs[i]->id].is_dequantized;
    }
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i])
            continue;
        coding->of[node->outputs[i]->id].is_fixed = fixed;
        coding->of[node->outputs[i]->id].is_dequantized = fixed && dequantized;
    }
}

static void set_scale(struct coding *coding, const struct edge *edge, const struct edge *scale,
                      const struct edge *zero_point)
{
    struct edge_coding *own = edge ? &coding->of[edge->id] : NULL;
    if (own && !own->is_fixed && !own->scale && dtype_holds_codes(type_of(coding, edge)) &&
        dtype_is_float(type_of(coding, scale))) {
        own->scale = scale;
        own->zero_point = zero_point;
    }
}

/* An operator that reads codes takes their scale and zero point as its next two inputs. */
static void find_scales(struct coding *coding, const struct node *node)
{
    const struct op_def *def = coding->facts->program->ops[node->id].def;
    if (op_has(def, TRAIT_QUANTIZES) && op_has(def, TRAIT_MAKES_SCALE))
        set_scale(coding, output_at(node, 0), output_at(node, 1), output_at(node, 2));
    else if (op_has(def, TRAIT_QUANTIZES))
        set_scale(coding, output_at(node, 0), input_at(node, 1), input_at(node, 2));
    for (int i = 0; op_has(def, TRAIT_DEQUANTIZES | TRAIT_QUANTIZED) && i < node->input_count;
         i++) {
        const struct edge *zero_point = input_at(node, i + 2);
        if (!zero_point || type_of(coding, zero_point) == type_of(coding, node->inputs[i]))
            set_scale(coding, node->inputs[i], input_at(node, i + 1), zero_point);
    }
}

/* Whether its outputs hold elements of its first input, and of no other. */
static bool passes_elements_on(const struct coding *coding, const struct node *node)
{
    const struct op_def *def = coding->facts->program->ops[node->id].def;
    return def && input_at(node, 0) && output_at(node, 0) && !op_has(def, TRAIT_JOINS) &&
           (input_in(0, def->moves) ||
            op_has(def, TRAIT_PASSES_ON | TRAIT_PICKS_EXTREMES | TRAIT_RESHAPES));
}

static void copy_scale(struct coding *coding, const struct edge *to, const struct edge *from)
{
    if (from)
        set_scale(coding, to, coding->of[from->id].scale, coding->of[from->id].zero_point);
}

static void pass_scale_forward(struct coding *coding, const struct node *node)
{
    for (int i = 0; passes_elements_on(coding, node) && i < node->output_count; i++)
        copy_scale(coding, node->outputs[i], node->inputs[0]);
}

static void pass_scale_backward(struct coding *coding, const struct node *node)
{
    for (int i = 0; passes_elements_on(coding, node) && i < node->output_count; i++)
        copy_scale(coding, node->inputs[0], node->outputs[i]);
}

static bool same_scale(const struct coding *coding, const struct edge *a, const struct edge *b)
{
    if (!a || !b || a == b)
        return a && b;
    const struct value *x = coding->facts->of[a->id].value, *y = coding->facts->of[b->id].value;
    return x && y && x->count == 1 && y->count == 1 && tensor_f64(x, 0) == tensor_f64(y, 0);
}

static void find_heads(struct coding *coding, const struct node *node)
{
    if (coding_converts(coding, node))
        coding->of[node->outputs[0]->id].head = coding->of[node->inputs[0]->id].head;
    if (!passes_elements_on(coding, node))
        return;
    const struct edge *scale = scale_around(coding, coding_source(coding, node->inputs[0]));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && same_scale(coding, scale, scale_around(coding, node->outputs[i])))
            coding->of[node->outputs[i]->id].head = coding->of[node->inputs[0]->id].head;
}

typedef void node_visit(struct coding *coding, const struct node *node);

/* A graph comes before those inside it, which may read its edges. */
static void visit_nodes(struct coding *coding, node_visit *visit, bool backward)
{
    const struct model *model = coding->facts->program->model;
    for (size_t i = 0; i < model->graphs.count; i++) {
        const struct graph *graph = model->graphs.items[i];
        for (int j = 0; j < graph->node_count; j++)
            visit(coding, graph->schedule[backward ? graph->node_count - 1 - j : j]);
    }
}

bool coding_init(struct coding *coding, const struct facts *facts, struct arena *arena)
{
    const struct model *model = facts->program->model;
    *coding = (struct coding){ facts, ARENA_NEW(arena, struct edge_coding, model->edges.count) };
    if (!coding->of)
        return false;
    for (size_t i = 0; i < model->edges.count; i++)
        coding->of[i] = (struct edge_coding){ .is_fixed = model->edges.items[i]->weight != NULL,
                                              .head = model->edges.items[i] };
    visit_nodes(coding, find_fixed, false);
    visit_nodes(coding, find_scales, false);
    visit_nodes(coding, pass_scale_backward, true);
    visit_nodes(coding, pass_scale_forward, false);
    visit_nodes(coding, find_heads, false);
    return true;
}
