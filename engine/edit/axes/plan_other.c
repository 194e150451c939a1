/* Finds a mend for any other node, mostly by trying its shape rule on changed inputs. */
#include <string.h>

#include "engine/edit/axes/mend.h"
#include "engine/ops/execute.h"
#include "engine/schema/schema.h"

enum { MOST_INPUTS = 31 }; /* that are considered */

const struct fact *probe_traced(const struct probe *probe, int input)
{
    const struct edge *edge = probe->traced_node->inputs[input];
    return edge ? &probe->traced_facts->of[edge->id] : NULL;
}

const struct fact *probe_grown(const struct probe *probe, int input)
{
    const struct edge *edge = probe->grown_node->inputs[input];
    return edge ? &probe->grown_facts->of[edge->id] : NULL;
}

static bool is_stated(struct dim dim)
{
    return dim_known(dim) || dim_text(dim);
}

bool axis_grows(const struct fact *traced, const struct fact *grown, int axis)
{
    struct dim before = fact_axis(traced, axis), after = fact_axis(grown, axis);
    return is_stated(before) && is_stated(after) && !dim_same(before, after);
}

int first_growing_axis(const struct fact *traced, const struct fact *grown)
{
    for (int axis = 0; traced && axis < traced->rank; axis++)
        if (axis_grows(traced, grown, axis))
            return axis;
    return -1;
}

static const struct fact **grown_inputs(const struct probe *probe)
{
    int count = probe->grown_node->input_count;
    const struct fact **inputs = ARENA_NEW(probe->arena, const struct fact *, count + OP_PADDING);
    for (int i = 0; inputs && i < count; i++)
        inputs[i] = probe_grown(probe, i);
    return inputs;
}

/* The first output, or NULL where the rule refuses these inputs. */
static const struct fact *try_rule(const struct probe *probe, const struct fact **inputs)
{
    struct error error = { 0 };
    struct op_infer infer = { .arena = probe->arena, .error = &error };
    const struct op *op = &probe->grown_facts->program->ops[probe->grown_node->id];
    return op_infer(op, &infer, inputs) ? infer.out[0] : NULL;
}

/* A class token, a first state or a mask, which was expanded to the batch and then folded. */
static bool plan_rows(const struct probe *probe, struct mend *mend)
{
    const struct node *node = probe->traced_node;
    if (!dim_is(probe_traced(probe, mend->data)->dims[mend->data_axis], probe->size))
        return false;
    mend->kind = MEND_ROWS;
    mend->has_rows = probe->size > 1;
    /* The data's own axis first, and then every other. */
    for (int turn = -1; turn < MAX_RANK; turn++) {
        int axis = mend->row_axis = turn < 0 ? mend->data_axis : turn;
        const struct fact **inputs = grown_inputs(probe);
        mend->row_inputs = 0;
        for (int i = 0; inputs && i < node->input_count && i < MOST_INPUTS; i++) {
            if (!inputs[i] || facts_edge_varies(probe->traced_facts, node->inputs[i]) ||
                !dim_is(fact_axis(inputs[i], axis), probe->size))
                continue;
            struct draft *draft = ARENA_NEW(probe->arena, struct draft, 1);
            if (!draft)
                return false;
            fact_copy(draft_init(draft), inputs[i]);
            draft->dims[axis] = dim_of(probe->size * GROWTH);
            inputs[i] = &draft->fact;
            mend->row_inputs |= INPUT(i);
            mend->ranks[i] = draft->fact.rank;
        }
        if (mend->row_inputs && try_rule(probe, inputs))
            return true;
    }
    return false;
}

/* A recurrent node's first states, whose shapes only a run checks. */
static bool plan_states(const struct probe *probe, struct mend *mend)
{
    const struct node *node = probe->traced_node;
    const struct attribute *layout = node_attribute(node, "layout");
    int axis = layout && layout->kind == ATTRIBUTE_INT && layout->ints[0] ? 0 : 1;
    for (int i = 0; mend->data_axis == axis && i < node->input_count && i < MOST_INPUTS; i++) {
        const struct schema_port *port = schema_input(schema_of(node), i);
        if (port && node->inputs[i] && text_starts_with(port->name, "initial_") &&
            !facts_edge_varies(probe->traced_facts, node->inputs[i]) &&
            dim_is(fact_axis(probe_grown(probe, i), axis), probe->size)) {
            mend->row_inputs |= INPUT(i);
            mend->ranks[i] = probe_grown(probe, i)->rank;
        }
    }
    mend->kind = MEND_ROWS;
    mend->row_axis = axis;
    mend->has_rows = probe->size > 1;
    return mend->row_inputs != 0;
}

static bool grows_with_size(const struct probe *probe, const struct value *sizes, struct mend *mend,
                            int element, int axis)
{
    const struct fact **inputs = grown_inputs(probe);
    struct dim wanted = probe_grown(probe, mend->data)->dims[axis];
    struct value changed = *sizes;
    struct fact fact = *probe_grown(probe, mend->input);
    if (!inputs || !dim_known(wanted))
        return false;
    for (int i = 0; i < sizes->count; i++)
        mend->numbers[i] = tensor_i64(sizes, i);
    mend->numbers[element] = wanted.size;
    changed.data = mend->numbers;
    fact.value = &changed;
    fact.elements = NULL;
    inputs[mend->input] = &fact;
    const struct fact *out = try_rule(probe, inputs);
    return out && dim_same(fact_axis(out, axis + out->rank - probe_grown(probe, mend->data)->rank),
                           wanted);
}

/* The sizes of a resize or an expansion, or the end of a slice, where they repeat the data's. */
static bool plan_sizes(const struct probe *probe, struct mend *mend)
{
    const struct node *node = probe->traced_node;
    const struct fact *data = probe_traced(probe, mend->data),
                      *out = &probe->traced_facts->of[node->outputs[0]->id];
    int axis = mend->data_axis, out_axis = axis + out->rank - data->rank;
    if (out_axis < 0 || !dim_known(data->dims[axis]) ||
        !dim_same(data->dims[axis], fact_axis(out, out_axis)))
        return false;
    mend->kind = MEND_SIZES;
    for (mend->input = 0; mend->input < node->input_count; mend->input++) {
        const struct fact *list = probe_grown(probe, mend->input);
        if (!list || !list->value || list->dtype != DTYPE_I64 || list->rank != 1 ||
            list->value->count > MAX_RANK)
            continue;
        mend->length = (int)list->value->count;
        for (int i = 0; i < mend->length; i++) {
            if (tensor_i64(list->value, i) != data->dims[axis].size ||
                !grows_with_size(probe, list->value, mend, i, axis))
                continue;
            mend->sizes[mend->size_count++] = (struct computed_size){ i, axis, 1, 1 };
            return true;
        }
    }
    return false;
}

/* PyTorch's `mask[arange(batch), positions]`, with the first of these folded into the points. */
static bool plan_indices(const struct probe *probe, struct mend *mend)
{
    const struct node *node = probe->traced_node;
    const struct attribute *batch_axes = node_attribute(node, "batch_dims");
    if (!program_has(probe->traced_facts->program, node, TRAIT_GATHERS_POINTS) || mend->data != 0 ||
        (batch_axes && batch_axes->ints[0]) ||
        facts_edge_varies(probe->traced_facts, node->inputs[1]))
        return false;
    const struct fact *points = probe_grown(probe, 1);
    if (points->rank < 2 || !dim_is(points->dims[0], probe->size) ||
        !dim_is(probe_traced(probe, 0)->dims[mend->data_axis], probe->size))
        return false;
    struct dim length = points->dims[points->rank - 1];
    mend->kind = MEND_INDICES;
    mend->input = 1;
    mend->length = (int)length.size;
    mend->ranks[1] = points->rank;
    mend->has_rows = probe->size > 1;
    return dim_known(length) && mend->data_axis < length.size;
}

bool plan_other(const struct probe *probe, struct mend *mend)
{
    const struct node *node = probe->traced_node;
    *mend = (struct mend){ .node = node->id, .data_axis = -1 };
    for (int i = 0; i < node->input_count && mend->data_axis < 0; i++) {
        mend->data = i;
        mend->data_axis = first_growing_axis(probe_traced(probe, i), probe_grown(probe, i));
    }
    if (mend->data_axis < 0)
        return false;
    if (plan_states(probe, mend))
        return true;
    if (!node->outputs[0])
        return false;
    if (probe->grown_facts->problems[probe->grown_node->id])
        return plan_sizes(probe, mend) || plan_rows(probe, mend);
    return first_growing_axis(&probe->traced_facts->of[node->outputs[0]->id],
                              &probe->grown_facts->of[probe->grown_node->outputs[0]->id]) < 0 &&
           (plan_indices(probe, mend) || plan_sizes(probe, mend));
}
