/* Valid models that an export has most likely spoilt: layers that still train, and shared biases.
 */
#include <string.h>

#include "engine/analysis/check/check.h"
#include "engine/base/random.h"
#include "engine/schema/schema.h"

enum { DROPOUT_RATIO = 1, DROPOUT_TRAINING_MODE = 2, BIAS = 2 };

static int64_t int_attribute(const struct node *node, const char *name)
{
    const struct attribute *attribute = node_attribute(node, name);
    return attribute && attribute->kind == ATTRIBUTE_INT ? attribute->ints[0] : 0;
}

/* The input's one number where it is a constant, and else `fallback`. */
static double constant_input(const struct facts *facts, const struct node *node, int input,
                             double fallback)
{
    const struct edge *edge = input < node->input_count ? node->inputs[input] : NULL;
    const struct value *value = edge ? facts->of[edge->id].value : NULL;
    return value && value_is_real(value) && value->count == 1 ? tensor_f64(value, 0) : fallback;
}

/* Where an input of the model decides, training is the user's choice. */
static bool dropout_trains(const struct facts *facts, const struct node *node)
{
    if (schema_opset(node) < 7)
        return !int_attribute(node, "is_test");
    return constant_input(facts, node, DROPOUT_TRAINING_MODE, 0) != 0 &&
           constant_input(facts, node, DROPOUT_RATIO, 0.5) != 0;
}

static bool norm_trains(const struct node *node)
{
    bool makes_statistics = false;
    for (int i = 1; i < node->output_count; i++)
        makes_statistics |= node->outputs[i] != NULL;
    return makes_statistics || int_attribute(node, "training_mode");
}

void check_training(const struct facts *facts, struct findings *findings)
{
    const struct program *program = facts->program;
    for (const struct op *op = program->ops; op < program->ops + program->model->nodes.count;
         op++) {
        const struct node *node = op->node;
        const char *effect = NULL;
        if (op->problem)
            continue;
        if (op_has(op->def, TRAIT_PASSES_ON) && (op->def->flags & OP_RANDOM) &&
            dropout_trains(facts, node))
            effect = "it drops elements at random, so no two runs agree";
        else if (op_has(op->def, TRAIT_BATCH_NORM) && norm_trains(node))
            effect = "it normalises by each batch's own statistics, and not by the learnt ones";
        if (effect)
            findings_add(findings, FINDING_TRAINING_MODE, node, node->outputs[0],
                         "it is in training mode: %s. Put the model in evaluation mode before "
                         "exporting it",
                         effect);
    }
}

/* A node that adds a bias to what it has made with a weight. */
struct layer {
    const struct node *node;
    const struct edge *weight, *bias;
};

static const struct stored_tensor *stored_of(const struct program *program, const struct edge *edge)
{
    const struct node *node = edge->producer;
    if (program_has(program, node, TRAIT_CONSTANT) && node->attribute_count &&
        node->attributes[0].kind == ATTRIBUTE_TENSOR)
        return node->attributes[0].tensor;
    return edge->weight;
}

/* The weight or constant that an input is, also through the Identity by which exporters share one.
 */
static const struct edge *constant_behind(const struct program *program, const struct node *node,
                                          int input)
{
    const struct edge *edge = input < node->input_count ? node->inputs[input] : NULL;
    while (edge && program_has(program, edge->producer, TRAIT_PASSES_ON) &&
           edge->producer->input_count && edge->producer->id < node->id) {
        node = edge->producer;
        edge = node->inputs[0];
    }
    const struct stored_tensor *stored = edge ? stored_of(program, edge) : NULL;
    return stored && !stored->problem ? edge : NULL;
}

static struct layer layer_at(const struct program *program, const struct node *node)
{
    const struct schema_port *port = schema_input(schema_of(node), BIAS);
    if (port && (strcmp(port->name, "B") == 0 || strcmp(port->name, "bias") == 0 ||
                 program_has(program, node, TRAIT_MATRIX_PRODUCT)))
        return (struct layer){ node, constant_behind(program, node, 1),
                               constant_behind(program, node, BIAS) };
    for (int i = 0; i < 2 && program_has(program, node, TRAIT_ADDS) && node->input_count == 2;
         i++) {
        const struct node *product = node->inputs[i] ? node->inputs[i]->producer : NULL;
        const struct edge *bias = constant_behind(program, node, 1 - i);
        if (bias && stored_of(program, bias)->shape.rank == 1 &&
            program_has(program, product, TRAIT_MATRIX_PRODUCT))
            return (struct layer){ node, constant_behind(program, product, 1), bias };
    }
    return (struct layer){ 0 };
}

/* What the elements of a constant come to. */
struct digest {
    bool is_known, all_alike;
    uint64_t sum; /* of their hashes: an exporter may write one weight twice, or transposed */
};

static bool find_digest(struct runtime *runtime, const struct edge *edge, struct digest *digest,
                        struct error *error)
{
    if (digest->is_known)
        return true;
    struct value *value = edge->weight
                              ? store_weight(&runtime->store, edge, error)
                              : stored_load(stored_of(runtime->program, edge), NULL, error);
    *digest = (struct digest){ .is_known = true, .all_alike = true };
    if (!value)
        return error->kind != ERROR_MEMORY;
    size_t size = dtype_size(value->dtype);
    for (int64_t i = 0; value_is_real(value) && i < value->count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, tensor_at(value, i), size);
        digest->sum += random_mix(0, bits);
        digest->all_alike = digest->all_alike && tensor_f64(value, i) == tensor_f64(value, 0);
    }
    value_release(value);
    return true;
}

bool check_shared_biases(struct runtime *runtime, struct findings *findings, struct error *error)
{
    const struct model *model = runtime->model;
    struct layer *firsts = ARENA_NEW(findings->arena, struct layer, model->edges.count);
    struct digest *digests = ARENA_NEW(findings->arena, struct digest, model->edges.count);
    if (!firsts || !digests)
        return error_no_memory(error);
    for (size_t i = 0; i < model->nodes.count; i++) {
        struct layer layer = layer_at(runtime->program, model->nodes.items[i]);
        if (!layer.weight || !layer.bias)
            continue;
        struct layer *first = &firsts[layer.bias->id];
        *first = first->node ? *first : layer;
        if (first->weight == layer.weight)
            continue;
        struct digest *bias = &digests[layer.bias->id], *ours = &digests[layer.weight->id],
                      *theirs = &digests[first->weight->id];
        if (!find_digest(runtime, layer.bias, bias, error))
            return false;
        if (bias->all_alike)
            continue;
        if (!find_digest(runtime, layer.weight, ours, error) ||
            !find_digest(runtime, first->weight, theirs, error))
            return false;
        if (ours->sum != theirs->sum)
            findings_add(findings, FINDING_SHARED_WEIGHT, layer.node, layer.bias,
                         "it shares the trained bias \"%s\" with %s, though their weights \"%s\" "
                         "and \"%s\" differ. The exporter may have taken two biases for one",
                         layer.bias->name, label_node(first->node).text, layer.weight->name,
                         first->weight->name);
    }
    return true;
}
