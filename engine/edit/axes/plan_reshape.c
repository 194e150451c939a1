/* Finds where a growing axis goes in a reshape, from the number of elements that lie inside it. */
#include "engine/edit/axes/mend.h"

static bool divides(struct arena *arena, struct dim part, struct dim whole)
{
    return dim_same(dim_multiply(arena, dim_floor_divide(arena, whole, part), part), whole);
}

struct reshape {
    const struct probe *probe;
    const struct fact *in, *out, *target; /* as traced */
    int inferred;                         /* the target's element that is -1, or -1 */
};

/* At the size 1, an axis fits on either side of a border between two of the output's, and into any
 * of size 1 there. Exporters keep it alone where they can. Otherwise they merge it with the heads
 * that follow it, or with what comes before it where only the features follow. */
static int preference(const struct reshape *reshape, int axis, int element, bool is_outermost)
{
    bool alone = dim_is(reshape->out->dims[element], reshape->probe->size);
    bool takes_heads = is_outermost && element + 1 < reshape->out->rank;
    return 1 + alone * 8 + (element == reshape->inferred) * 4 + (alone && element == axis) * 2 +
           takes_heads;
}

/* The output's axis that the input's goes into, or -1. It updates `*inner`. */
static int place_axis(const struct reshape *reshape, int axis, struct dim factor, struct dim *inner)
{
    struct arena *arena = reshape->probe->arena;
    const struct fact *in = reshape->in, *out = reshape->out;
    struct dim inside = dim_multiply(arena, *inner, fact_product(arena, in, axis + 1, in->rank)),
               with = dim_multiply(arena, inside, factor);
    int best = -1, best_preference = 0;
    for (int i = 0; i < out->rank; i++) {
        struct dim after = fact_product(arena, out, i + 1, out->rank),
                   from = dim_multiply(arena, after, out->dims[i]);
        if (!divides(arena, after, inside) || !divides(arena, with, from) ||
            preference(reshape, axis, i, dim_same(with, from)) <= best_preference)
            continue;
        best = i;
        best_preference = preference(reshape, axis, i, dim_same(with, from));
        *inner = dim_floor_divide(arena, inside, after);
    }
    return best;
}

static bool place_axes(const struct reshape *reshape, struct dim *inner, struct mend *mend)
{
    const struct probe *probe = reshape->probe;
    const struct fact *in = reshape->in, *grown = probe_grown(probe, 0);
    for (int axis = 0; axis < in->rank; axis++) {
        if (!axis_grows(in, grown, axis))
            continue;
        /* One that is no multiple of the freed axis, as a length + 1, must stay in one piece. */
        bool is_multiple =
            dim_same(dim_multiply(probe->arena, in->dims[axis], dim_of(GROWTH)), grown->dims[axis]);
        struct dim factor = is_multiple ? dim_of(probe->size) : in->dims[axis];
        struct dim own = is_multiple && !mend->size_count && !dim_is_unknown(*inner)
                             ? *inner
                             : dim_floor_divide(probe->arena, in->dims[axis], factor);
        int element = place_axis(reshape, axis, factor, &own);
        if (element < 0)
            return false;
        *inner = mend->size_count ? *inner : own;
        struct dim times = reshape->out->dims[element], over = in->dims[axis];
        if (dim_same(times, over))
            times = over = dim_of(1);
        bool known = dim_known(times) && dim_known(over);
        mend->sizes[mend->size_count++] =
            (struct computed_size){ element, axis, known ? times.size : 0, known ? over.size : 0 };
    }
    return mend->size_count > 0;
}

/* By a -1, by a 0 that copies the axis, or by a target that is computed from a shape. */
static bool follows_already(const struct reshape *reshape, int element, int axis)
{
    struct arena *arena = reshape->probe->arena;
    struct dim traced = fact_element(arena, reshape->target, element),
               grown = fact_element(arena, probe_grown(reshape->probe, 1), element);
    return element == reshape->inferred || (dim_is(traced, 0) && element == axis) ||
           !dim_same(traced, grown);
}

static bool is_computed(const struct reshape *reshape)
{
    bool any = false;
    for (int i = 0; i < reshape->out->rank; i++) {
        struct dim traced = fact_element(reshape->probe->arena, reshape->target, i),
                   grown = fact_element(reshape->probe->arena, probe_grown(reshape->probe, 1), i);
        any |= !dim_is_unknown(traced) && !dim_same(traced, grown);
    }
    return any;
}

/* The simplest mend: numbers, with a -1 for the one axis that grows. */
static bool plan_constant(const struct reshape *reshape, int element, struct mend *mend)
{
    const struct probe *probe = reshape->probe;
    bool is_constant = edge_is_constant(probe->traced_facts, probe->traced_node->inputs[1]);
    for (int i = 0; i < reshape->out->rank; i++) {
        struct dim size = reshape->out->dims[i];
        bool was_written =
            is_constant && dim_same(size, fact_element(probe->arena, reshape->target, i));
        if (i != element &&
            (!dim_known(size) || size.size < 1 || (probe->sizes_may_vary && !was_written)))
            return false;
        mend->numbers[i] = i == element ? -1 : size.size;
    }
    mend->kind = MEND_TARGET;
    return true;
}

bool plan_reshape(const struct probe *probe, struct dim *inner, struct mend *mend)
{
    const struct node *node = probe->traced_node;
    if (node->input_count < 2)
        return false;
    struct reshape reshape = { probe, probe_traced(probe, 0),
                               &probe->traced_facts->of[node->outputs[0]->id],
                               probe_traced(probe, 1), -1 };
    for (int i = 0; i < reshape.out->rank; i++)
        if (dim_is(fact_element(probe->arena, reshape.target, i), -1))
            reshape.inferred = i;
    *mend = (struct mend){
        .kind = MEND_SIZES, .node = node->id, .input = 1, .length = reshape.out->rank
    };
    if (!place_axes(&reshape, inner, mend) ||
        (is_computed(&reshape) && !probe->grown_facts->problems[probe->grown_node->id]))
        return false;

    int first = mend->sizes[0].element, count = 0;
    bool one_place = true, computable = true;
    for (int i = 0; i < mend->size_count; i++) {
        struct computed_size size = mend->sizes[i];
        one_place &= size.element == first;
        if (follows_already(&reshape, size.element, size.axis))
            continue;
        computable &= size.over > 0 && (!count || mend->sizes[count - 1].element != size.element);
        mend->sizes[count++] = size;
    }
    mend->size_count = count;
    if (!count || (one_place && plan_constant(&reshape, first, mend)) || computable)
        return count > 0;
    mend->size_count = 1;
    mend->sizes[0] = (struct computed_size){ .element = first };
    return one_place && reshape.inferred < 0;
}
