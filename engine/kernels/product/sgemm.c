#include "engine/kernels/product/sgemm.h"

#include "engine/kernels/prepared.h"
#include "engine/kernels/product/cut.h"
#include "engine/kernels/product/strips.h"

enum {
    BLOCK = 64 << 10,  /* elements of B that stay in the second cache, beside the next as many */
    LEAST_WIDTH = 200, /* of a tile: about four strips, which then share each panel of A */
    MOST_WIDTH = 1024,
    FEW_ROWS = 32, /* up to which the time goes on reading B */
    READ_WORK = 8, /* multiply-adds that take as long as reading an element of B */
    LEAD = 1024,   /* elements by which fetching leads, where each is read only once */
};

/* C is cut into tiles, each of which one thread takes through the whole depth in steps. */
struct plan {
    const struct machine *machine;
    const struct gemm *gemm;
    int64_t strip, panel; /* their columns and rows */
    struct cut rows, columns;
    int64_t tiles, depth, dots;
    float *kept; /* the strips of all of B, through the whole depth; or NULL */

    /* For each thread, a step's strips, and before them its B as it is gathered. */
    float *scratch;
    int64_t gathered_size, strips_size;
};

struct step {
    int64_t batch, row, column, done;
    int64_t m, n, k; /* k is 0 after the last tile */
};

const char *sgemm_instructions(void)
{
    return wide_lanes() == 16 ? "AVX-512" : wide_lanes() ? "AVX2" : NULL;
}

bool sgemm_takes(const struct gemm *gemm)
{
    return gemm->dtype == DTYPE_F32 && gemm->k > 0 && !gemm->a.transposed && wide_lanes();
}

static struct step first_step(const struct plan *plan, int64_t tile)
{
    if (tile == plan->tiles)
        return (struct step){ 0 };
    int64_t across = tile % plan->columns.parts,
            down = tile / plan->columns.parts % plan->rows.parts;
    struct step step = { .batch = tile / plan->columns.parts / plan->rows.parts,
                         .row = cut_at(&plan->rows, down),
                         .column = cut_at(&plan->columns, across),
                         .k = plan->depth };
    step.m = cut_at(&plan->rows, down + 1) - step.row;
    step.n = cut_at(&plan->columns, across + 1) - step.column;
    return step;
}

static const float *a_of(const struct plan *plan, const struct step *step)
{
    return matrix_element(&plan->gemm->a, sizeof(float), step->batch, step->row, step->done);
}

static const float *b_of(const struct plan *plan, const struct step *step)
{
    return matrix_element(&plan->gemm->b, sizeof(float), step->batch, step->done, step->column);
}

static float *kept_of(const struct plan *plan, const struct step *step)
{
    return plan->kept + step->column * plan->gemm->k + step->done * plan->strip;
}

/* The memory from which a step takes its B. */
static struct region source_of(const struct plan *plan, const struct step *step)
{
    const struct gemm *g = plan->gemm;
    if (!step->k || g->gather)
        return (struct region){ 0 };
    if (plan->kept)
        return (struct region){ kept_of(plan, step), ceil_divide(step->n, plan->strip),
                                step->k * plan->strip, g->k * plan->strip };
    return g->b.transposed ? (struct region){ b_of(plan, step), step->n, step->k, g->b.stride }
                           : (struct region){ b_of(plan, step), step->k, step->n, g->b.stride };
}

/* A single panel needs no copy of B, but for a last strip that is not full. */
static bool reads_in_place(const struct plan *plan)
{
    return plan->gemm->m <= plan->panel && !plan->gemm->gather && !plan->gemm->b.transposed;
}

static void provide_b(const struct plan *plan, const struct step *step, float *scratch,
                      struct strip_product *product)
{
    const struct gemm *g = plan->gemm;
    product->strips = plan->kept ? kept_of(plan, step) : scratch + plan->gathered_size;
    product->strip_stride = (plan->kept ? g->k : reads_in_place(plan) ? 0 : step->k) * plan->strip;
    if (plan->kept)
        return;
    struct gemm_block block = { step->batch, step->done, step->k, step->column, step->n, NULL, 0 };
    struct matrix b = { NULL, g->b.stride, g->b.transposed, NULL };
    if (g->gather_strips) {
        block.data = product->strips;
        block.stride = plan->strip;
        g->gather_strips(g->context, &block);
        return;
    }
    if (g->gather) {
        b.data = block.data = scratch;
        b.stride = block.stride = b.transposed ? step->k : step->n;
        g->gather(g->context, &block);
    } else {
        b.data = b_of(plan, step);
    }
    if (b.transposed) {
        strips_pack(product->strips, product->strip_stride, &b, step->k, step->n);
    } else {
        product->b = b.data;
        product->b_stride = b.stride;
    }
}

static void multiply_step(const struct plan *plan, const struct step *step, const struct step *next,
                          float *scratch)
{
    const struct gemm *g = plan->gemm;
    struct matrix c = { g->c, g->c_stride, false, g->batch };
    struct strip_product product = {
        .m = step->m,
        .n = step->n,
        .k = step->k,
        .a = a_of(plan, step),
        .c = (float *)matrix_element(&c, sizeof(float), step->batch, step->row, step->column),
        .a_stride = g->a.stride,
        .bias_stride = g->bias.stride,
        .c_stride = g->c_stride,
        .alpha = (float)g->alpha,
        .beta = step->done ? 1 : (float)g->beta,
        .dots = step->column + step->n == g->n ? plan->dots : 0,
        .next_b = source_of(plan, next),
    };
    if (g->bias.data && !step->done)
        product.bias = matrix_element(&g->bias, sizeof(float), step->batch, step->row, 0);
    provide_b(plan, step, scratch, &product);
    if (next->k && g->m > plan->panel)
        product.next_a = (struct region){ a_of(plan, next), min_i64(next->m, plan->panel), next->k,
                                          g->a.stride };
    if (plan->kept && g->m <= plan->panel) { /* the strips are read from end to end */
        int64_t at = product.strips - plan->kept + LEAD,
                all = ceil_divide(g->n, plan->strip) * plan->strip * g->k,
                length = ceil_divide(step->n, plan->strip) * plan->strip * step->k;
        product.next_b = (struct region){ plan->kept + min_i64(at, all), at < all, length, 0 };
    }
    strips_multiply(&product);
}

static void multiply_tiles(void *context, int64_t begin, int64_t end, int thread)
{
    const struct plan *plan = context;
    float *scratch =
        plan->kept ? NULL : plan->scratch + thread * (plan->gathered_size + plan->strips_size);
    struct step step = first_step(plan, begin);
    for (int64_t tile = begin; tile < end && !machine_cancelled(plan->machine);) {
        struct step next = step;
        next.done += step.k;
        next.k = min_i64(plan->depth, plan->gemm->k - next.done);
        if (!next.k)
            next = first_step(plan, ++tile);
        multiply_step(plan, &step, &next, scratch);
        step = next;
    }
}

struct packing {
    const struct plan *plan;
    float *strips;
};

/* A few rows at a time, so that the strips read the same cache lines soon after one another. */
static void pack_columns(void *context, int64_t begin, int64_t end, int thread)
{
    enum { ROWS = 64 };
    (void)thread;
    const struct packing *packing = context;
    const struct gemm *g = packing->plan->gemm;
    int64_t strip = packing->plan->strip, rows = g->b.transposed ? STRIP_MOST_DEPTH : ROWS;
    for (int64_t row = 0; row < g->k; row += rows) {
        struct matrix b = g->b;
        b.data = matrix_element(&g->b, sizeof(float), 0, row, begin);
        strips_pack(packing->strips + begin * g->k + row * strip, g->k * strip, &b,
                    min_i64(rows, g->k - row), end - begin);
    }
}

static void pack_weight(const void *context, void *memory)
{
    const struct plan *plan = context;
    parallel_for(plan->machine, plan->gemm->n, 8 * plan->strip, pack_columns,
                 &(struct packing){ plan, memory });
}

static float *kept_strips(const struct plan *plan)
{
    const struct gemm *g = plan->gemm;
    if (!g->b_tensor || g->b.batch || g->gather || g->n < plan->strip)
        return NULL;
    struct preparation preparation = {
        .form = PREPARED_FORM(pack_weight, g->b_tensor, (intptr_t)g->b.data, g->k, g->n,
                              g->b.stride, g->b.transposed),
        .size = (size_t)(ceil_divide(g->n, plan->strip) * plan->strip * g->k) * sizeof(float),
        .waits = true,
        .fill = pack_weight,
        .context = plan
    };
    return (float *)prepared_get(plan->machine, g->b_tensor, &preparation);
}

/* Cuts further until every thread has as many tiles as the others. Tiles that share columns each
 * read the same B, and tiles that share rows the same A, so the larger matrix is the one to cut. */
static void share_among_threads(struct plan *plan, int64_t batches, double work)
{
    const struct gemm *g = plan->gemm;
    for (int64_t threads = plan->machine->threads;;) {
        plan->tiles = batches * plan->rows.parts * plan->columns.parts;
        if (plan->tiles % threads == 0 || plan->tiles >= 16 * threads ||
            work < (double)(plan->tiles + 1) * TILE_WORK)
            return;
        bool across = g->n / (plan->columns.parts + 1) >= plan->strip,
             down = g->m / (plan->rows.parts + 1) >= 2 * plan->panel;
        if (across && !(down && g->m / plan->rows.parts > g->n))
            plan->columns.parts++;
        else if (down)
            plan->rows.parts++;
        else
            return;
    }
}

bool sgemm_run(const struct machine *machine, const struct gemm *g, struct error *error)
{
    struct plan plan = { .machine = machine,
                         .gemm = g,
                         .strip = strip_columns(),
                         .panel = PANEL_ROWS(strip_lanes()),
                         .depth = cut_depth(g->k, STRIP_MOST_DEPTH) };
    plan.kept = kept_strips(&plan);
    if (g->may_dot && g->n % 16 <= STRIP_MOST_DOTS && g->k >= 64)
        plan.dots = g->n % 16;
    int64_t width = clamp_i64(BLOCK / plan.depth, LEAST_WIDTH, MOST_WIDTH);
    plan.rows = cut_into(g->m, 512, plan.panel);
    plan.columns = cut_into(g->n, plan.kept && g->m <= FEW_ROWS ? plan.strip : width, plan.strip);

    int64_t batches = g->batch ? layout_count(g->batch) : 1;
    double work = (double)batches * (double)max_i64(g->m, READ_WORK) * (double)g->n * (double)g->k;
    share_among_threads(&plan, batches, work);
    int64_t together = (int64_t)(TILE_WORK * (double)plan.tiles / work) + 1;
    struct machine team = *machine;
    team.threads = plan.tiles > together ? machine->threads : 1;

    plan.strips_size =
        plan.depth * (reads_in_place(&plan) ? plan.strip : cut_longest(&plan.columns));
    plan.strips_size += -plan.strips_size & 15; /* whole cache lines */
    plan.gathered_size = g->gather && !g->gather_strips ? plan.strips_size : 0;
    size_t size = (size_t)((plan.gathered_size + plan.strips_size) * team.threads) * sizeof(float);
    struct buffer *scratch = plan.kept ? NULL : buffer_new(machine->pool, size, error);
    if (!plan.kept && !scratch)
        return false;
    plan.scratch = scratch ? scratch->data : NULL;
    parallel_for(&team, plan.tiles, together, multiply_tiles, &plan);
    buffer_release(scratch);
    return true;
}
