/* Einsum, as a chain of batched matrix products from left to right. */
#include <string.h>

#include "engine/kernels/product/gemm.h"
#include "engine/ops/placement.h"
#include "engine/ops/run.h"

/* A label is a letter, in ASCII's order, or one of the axes that "..." stands for. */
enum { LETTERS = 52, LABELS = LETTERS + MAX_RANK, ELLIPSIS = LABELS };

struct term {
    int count;
    bool has_ellipsis;
    uint8_t labels[LABELS];
};

struct einsum {
    const char *equation;
    struct term *inputs, output;
};

static bool term_has(const struct term *term, int label)
{
    return memchr(term->labels, label, (size_t)term->count) != NULL;
}

static int letter_label(char c)
{
    if (c >= 'A' && c <= 'Z')
        return c - 'A';
    return c >= 'a' && c <= 'z' ? c - 'a' + 26 : -1;
}

static struct label label_name(int label)
{
    if (label >= LETTERS)
        return label_printf("an axis of \"...\"");
    return label_printf("the index %c", label < 26 ? 'A' + label : 'a' + label - 26);
}

/* Reads up to the first character that cannot go on with the term. */
static const char *read_term(const char *text, struct term *term)
{
    for (; term->count <= MAX_RANK; text++) {
        if (letter_label(*text) >= 0) {
            term->labels[term->count++] = (uint8_t)letter_label(*text);
        } else if (text_starts_with(text, "...") && !term->has_ellipsis) {
            term->labels[term->count++] = ELLIPSIS;
            term->has_ellipsis = true;
            text += 2;
        } else if (*text != ' ') {
            break;
        }
    }
    return text + strspn(text, " ");
}

static bool settle_output(struct op_parse *parse, bool implicit)
{
    struct einsum *op = parse->params;
    struct term *output = &op->output;
    int64_t uses[ELLIPSIS + 1] = { 0 };
    for (int i = 0; i < parse->node->input_count; i++)
        for (int j = 0; j < op->inputs[i].count; j++)
            uses[op->inputs[i].labels[j]]++;
    if (implicit) {
        *output = (struct term){ 1, true, { ELLIPSIS } };
        for (int label = 0; label < LETTERS; label++)
            if (uses[label] == 1)
                output->labels[output->count++] = (uint8_t)label;
    }
    for (int i = 0; i < output->count; i++) {
        int label = output->labels[i];
        if (label != ELLIPSIS && !uses[label])
            return op_fail(parse, ERROR_ATTRIBUTE,
                           "%s is in the output of \"%s\", and must be there once and in an input",
                           label_name(label).text, op->equation);
        uses[label] = 0;
    }
    return true;
}

static bool einsum_parse(struct op_parse *parse)
{
    struct einsum *op = parse->params;
    int count = parse->node->input_count;
    if (!attr_require(parse, "equation"))
        return false;
    const char *text = op->equation = attr_string(parse, "equation", "");
    op->inputs = ARENA_NEW(parse->arena, struct term, count);
    if (!op->inputs)
        return error_no_memory(parse->error);
    int64_t terms = 1;
    for (const char *c = text; *c; c++)
        terms += *c == ',';
    if (terms != count)
        return op_fail(parse, ERROR_ATTRIBUTE, "the equation \"%s\" has %s, and the node has %s",
                       text, label_plural(terms, "input").text, label_plural(count, "input").text);
    text = read_term(text, &op->inputs[0]);
    for (int i = 1; i < count && *text == ','; i++)
        text = read_term(text + 1, &op->inputs[i]);
    bool implicit = !text_starts_with(text, "->");
    if (!implicit)
        text = read_term(text + 2, &op->output);
    if (*text)
        return op_fail(parse, ERROR_ATTRIBUTE, "the equation \"%s\" cannot be read from \"%s\" on",
                       op->equation, text);
    return settle_output(parse, implicit);
}

static int letter_count(const struct term *term)
{
    return term->count - term->has_ellipsis;
}

/* A label per axis. The axes of "..." line up from the right, as in broadcasting. */
static struct term spelt_out(const struct term *term, int rank)
{
    struct term axes = { 0 };
    for (int i = 0; i < term->count; i++) {
        if (term->labels[i] != ELLIPSIS)
            axes.labels[axes.count++] = term->labels[i];
        else
            for (int left = rank - letter_count(term); left > 0; left--)
                axes.labels[axes.count++] = (uint8_t)(LABELS - left);
    }
    return axes;
}

static bool meet_input(struct op_infer *infer, int input, struct dim *sizes)
{
    const struct term *term = &((const struct einsum *)infer->params)->inputs[input];
    const struct fact *in = infer->in[input];
    int letters = letter_count(term);
    if (!infer_expect_rank(infer, input, letters, term->has_ellipsis ? MAX_RANK : letters))
        return false;
    struct term axes = spelt_out(term, in->rank);
    for (int i = 0; i < axes.count; i++) {
        int label = axes.labels[i];
        struct dim known = sizes[label], own = in->rank < 0 ? dim_unknown() : in->dims[i];
        for (int j = 0; j < i && in->rank >= 0; j++)
            if (axes.labels[j] == label && dim_differ(in->dims[j], own))
                return op_fail(infer, ERROR_SHAPE, "%s has the sizes %s and %s in input %d",
                               label_name(label).text, label_dim(in->dims[j]).text,
                               label_dim(own).text, input);
        if (!dim_broadcast(infer->arena, known, own, &sizes[label]))
            return op_fail(infer, ERROR_SHAPE, "%s has the size %s in input %d, and %s before it",
                           label_name(label).text, label_dim(own).text, input,
                           label_dim(known).text);
    }
    return true;
}

/* `spread` is the number of axes that "..." stands for, or -1 where that is unknown. */
static bool find_sizes(struct op_infer *infer, struct dim *sizes, int *spread)
{
    const struct einsum *op = infer->params;
    for (int label = 0; label < LABELS; label++)
        sizes[label] = dim_of(1);
    *spread = 0;
    for (int i = 0; i < infer->in_count; i++) {
        int rank = infer->in[i]->rank;
        if (!meet_input(infer, i, sizes))
            return false;
        if (op->inputs[i].has_ellipsis && *spread >= 0)
            *spread = rank < 0 ? -1 : (int)max_i64(*spread, rank - letter_count(&op->inputs[i]));
    }
    return true;
}

static bool einsum_infer(struct op_infer *infer)
{
    const struct term *output = &((const struct einsum *)infer->params)->output;
    struct dim sizes[LABELS];
    int spread;
    if (!find_sizes(infer, sizes, &spread))
        return false;
    if (output->has_ellipsis && spread < 0)
        return true;
    int rank = letter_count(output) + (output->has_ellipsis ? spread : 0);
    if (!infer_set_rank(infer, infer->out[0], rank))
        return false;
    struct term axes = spelt_out(output, rank);
    for (int i = 0; i < rank; i++)
        infer->out[0]->dims[i] = sizes[axes.labels[i]];
    return true;
}

/* Each product takes a multiply-add for every combination of the labels that are still in use. */
static double einsum_cost(const struct op_infer *infer)
{
    const struct einsum *op = infer->params;
    int64_t sizes[LABELS] = { 0 };
    double total = 0;
    int first[LABELS] = { 0 }, last[LABELS] = { 0 };
    for (int i = 0; i < infer->in_count; i++) {
        struct term axes = spelt_out(&op->inputs[i], infer->in[i]->rank);
        for (int j = 0; j < axes.count; j++) {
            int label = axes.labels[j];
            if (infer->in[i]->dims[j].size == 0)
                return 0;
            first[label] = sizes[label] > 1 ? first[label] : i;
            sizes[label] = max_i64(sizes[label], infer->in[i]->dims[j].size);
            last[label] = i;
        }
    }
    struct term output = spelt_out(&op->output, infer->out[0]->rank);
    for (int i = infer->in_count > 1; i < infer->in_count; i++) {
        double step = 1;
        for (int label = 0; label < LABELS; label++)
            if (sizes[label] > 1 && first[label] <= i &&
                (last[label] >= i || term_has(&output, label)))
                step *= (double)sizes[label];
        total += step;
    }
    return total;
}

static void einsum_describe(const struct op_infer *infer, struct text *text)
{
    text_add(text, ((const struct einsum *)infer->params)->equation);
}

/* Elements by label. The stride is 0 for a label that it lacks, or has only at the size 1. */
struct operand {
    void *data;
    int64_t strides[LABELS];
};

struct contraction {
    struct op_run *run;
    enum dtype dtype;
    int64_t sizes[LABELS];
    int needed_until[LABELS]; /* the last input that has the label; the output counts as one more */
};

/* A repeated label walks the diagonal. */
static struct operand operand_of(const struct term *term, const struct shape *shape, void *data)
{
    struct operand operand = { .data = data };
    struct term axes = spelt_out(term, shape->rank);
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    for (int i = 0; i < shape->rank; i++)
        operand.strides[axes.labels[i]] += shape->dims[i] > 1 ? strides[i] : 0;
    return operand;
}

enum group { BATCH, ROWS, COLUMNS, DEPTH, GROUPS };

/* A dense copy whose axes are the labels of three groups; the operand itself if it is one. */
static const void *arranged(const struct contraction *c, const struct operand *operand,
                            const struct term *batch, const struct term *rows,
                            const struct term *columns)
{
    const struct term *groups[] = { batch, rows, columns };
    struct layout layout = { 0 };
    for (size_t g = 0; g < COUNT_OF(groups); g++) {
        for (int i = 0; i < groups[g]->count; i++) {
            int label = groups[g]->labels[i];
            if (layout.rank == MAX_LAYOUT_RANK) {
                error_set(c->run->error, ERROR_SHAPE, "a partial result has too many axes");
                return NULL;
            }
            layout_add(&layout, c->sizes[label], operand->strides[label]);
        }
    }
    if (layout.rank == 0 || (layout.rank == 1 && layout.strides[0] == 1))
        return operand->data;
    struct value *copy = op_tensor(c->run, c->dtype, SHAPE(layout_count(&layout)));
    if (!copy)
        return NULL;
    strided_gather(c->run->machine, copy->data, operand->data, &layout, dtype_size(c->dtype));
    return copy->data;
}

/* `a` becomes its product with `b`, summed over the labels that are marked. */
static bool contract(const struct contraction *c, struct operand *a, const struct operand *b,
                     const bool *summed)
{
    struct term groups[GROUPS] = { 0 };
    int64_t counts[GROUPS] = { 1, 1, 1, 1 };
    for (int label = 0; label < LABELS; label++) {
        bool in_a = a->strides[label], in_b = b->strides[label];
        enum group group = summed[label] ? DEPTH : !in_b ? ROWS : in_a ? BATCH : COLUMNS;
        if (in_a || in_b) {
            groups[group].labels[groups[group].count++] = (uint8_t)label;
            counts[group] *= c->sizes[label];
        }
    }
    struct value *product =
        op_tensor(c->run, c->dtype, SHAPE(counts[BATCH], counts[ROWS], counts[COLUMNS]));
    const void *left = arranged(c, a, &groups[BATCH], &groups[ROWS], &groups[DEPTH]),
               *right = arranged(c, b, &groups[BATCH], &groups[DEPTH], &groups[COLUMNS]);
    if (op_failed(c->run))
        return false;
    struct gemm gemm = gemm_dense(c->dtype, counts[ROWS], counts[COLUMNS], counts[DEPTH], left,
                                  right, product->data);
    struct layout layouts[3] = { 0 };
    layout_add(&layouts[0], counts[BATCH], gemm.m * gemm.k);
    layout_add(&layouts[1], counts[BATCH], gemm.k * gemm.n);
    layout_add(&layouts[2], counts[BATCH], gemm.m * gemm.n);
    gemm.a.batch = &layouts[0];
    gemm.b.batch = &layouts[1];
    gemm.batch = &layouts[2];

    *a = (struct operand){ .data = product->data };
    int64_t stride = 1;
    for (int group = COLUMNS; group >= BATCH; group--) {
        for (int i = groups[group].count - 1; i >= 0; i--) {
            a->strides[groups[group].labels[i]] = stride;
            stride *= c->sizes[groups[group].labels[i]];
        }
    }
    return gemm_run(c->run->machine, &gemm, c->run->error);
}

/* Multiplies `total` by input `index`, after summing that over the labels that it alone has. */
static bool take_input(const struct contraction *c, struct operand *total, int index)
{
    const struct einsum *op = c->run->params;
    struct operand next = operand_of(&op->inputs[index], &c->run->in[index]->shape,
                                     (void *)op_input_as(c->run, index, c->dtype));
    bool own[LABELS], shared[LABELS], any = false;
    for (int label = 0; label < LABELS; label++) {
        bool ends = next.strides[label] && c->needed_until[label] == index;
        any |= own[label] = ends && !total->strides[label];
        shared[label] = ends && total->strides[label];
    }
    const void *one = any ? op_placed_data(c->run, op_scalar(c->run, c->dtype, 1)) : NULL;
    if (op_failed(c->run) ||
        (any && !contract(c, &next, &(struct operand){ .data = (void *)one }, own)))
        return false;
    if (index == 0)
        *total = next;
    return index == 0 || contract(c, total, &next, shared);
}

static bool einsum_run(struct op_run *run)
{
    const struct einsum *op = run->params;
    const struct value *out = run->out[0];
    struct contraction c = { .run = run, .dtype = dtype_compute(out->dtype) };
    for (int i = 0; i < run->in_count; i++) {
        const struct shape *shape = &run->in[i]->shape;
        if (!run->in[i]->count) { /* a sum of nothing */
            strided_fill(run->machine, out->data, &(uint64_t){ 0 }, dtype_size(out->dtype),
                         out->count);
            return true;
        }
        struct term axes = spelt_out(&op->inputs[i], shape->rank);
        for (int axis = 0; axis < shape->rank; axis++) {
            if (shape->dims[axis] > 1) {
                c.sizes[axes.labels[axis]] = shape->dims[axis];
                c.needed_until[axes.labels[axis]] = i;
            }
        }
    }
    struct term axes = spelt_out(&op->output, out->shape.rank);
    for (int axis = 0; axis < axes.count; axis++)
        c.needed_until[axes.labels[axis]] = run->in_count;

    struct operand total = { 0 };
    for (int i = 0; i < run->in_count; i++)
        if (!take_input(&c, &total, i))
            return false;
    struct layout layout = { 0 };
    for (int axis = 0; axis < axes.count; axis++)
        layout_add(&layout, out->shape.dims[axis], total.strides[axes.labels[axis]]);
    void *y = op_output_as(run, 0, c.dtype);
    if (y)
        strided_gather(run->machine, y, total.data, &layout, dtype_size(c.dtype));
    return y != NULL;
}

const struct op_def einsum_ops[] = {
    { .name = "Einsum",
      .since = 12,
      .inputs = { 1, VARIADIC },
      .types = TYPES_NUMBER,
      .same_type = INPUTS_ALL,
      OP_PARAMS(struct einsum, einsum_parse),
      .infer = einsum_infer,
      .run = einsum_run,
      .cost = einsum_cost,
      .describe = einsum_describe,
      .gpu_types = GPU_FLOATS },
    { 0 },
};
