#include "engine/kernels/product/gemm.h"

#include "engine/kernels/gpu/gpu.h"
#include "engine/kernels/product/blas.h"
#include "engine/kernels/product/cut.h"
#include "engine/kernels/product/gemv.h"
#include "engine/kernels/product/sgemm.h"

enum method { BY_ROWS, BY_BLAS, BY_SGEMM };

enum {
    SMALL_PRODUCT = 512, /* multiply-adds that repay no packing */
    GATHER_DEPTH = 256,  /* rows of B that are made at once */
    STREAMED_ROWS = 6,   /* of A, up to which the time goes on reading B */
};

/* C is cut into tiles, each of which one thread takes through the whole depth in steps. */
struct plan {
    const struct machine *machine;
    struct gemm gemm;
    enum method method;
    struct cut rows, columns;
    int64_t depth; /* of a step */

    char *scratch; /* for each thread, a step's B as it is gathered */
    int64_t block_stride;
    size_t gathered_size;
};

static void fill_with_bias(const struct gemm *tile)
{
    size_t size = dtype_size(tile->dtype);
    struct layout repeated = { 0 };
    layout_add(&repeated, tile->n, 0);
    for (int64_t i = 0; i < tile->m; i++)
        strided_read((char *)tile->c + i * tile->c_stride * (int64_t)size,
                     matrix_element(&tile->bias, size, 0, i, 0), &repeated, size, 0, tile->n);
}

static void multiply_step(const struct plan *plan, struct gemm *step)
{
    if (step->bias.data) {
        fill_with_bias(step);
        step->beta = 1;
    }
    if (plan->method == BY_BLAS)
        blas_multiply(plan->machine->blas, step);
    else
        gemv_multiply(step);
}

static void multiply_tile(const struct plan *plan, int64_t tile, char *scratch)
{
    const struct gemm *whole = &plan->gemm;
    int64_t down = tile % plan->rows.parts, across = tile / plan->rows.parts % plan->columns.parts,
            batch = tile / plan->rows.parts / plan->columns.parts;
    int64_t row = cut_at(&plan->rows, down), column = cut_at(&plan->columns, across), done = 0;
    size_t size = dtype_size(whole->dtype);
    struct gemm step = *whole;
    step.m = cut_at(&plan->rows, down + 1) - row;
    step.n = cut_at(&plan->columns, across + 1) - column;
    struct matrix c = { whole->c, whole->c_stride, false, whole->batch };
    step.c = (void *)matrix_element(&c, size, batch, row, column);
    if (whole->bias.data)
        step.bias = (struct matrix){ .data = matrix_element(&whole->bias, size, batch, row, 0),
                                     .stride = whole->bias.stride };
    do {
        step.k = min_i64(plan->depth, whole->k - done);
        step.a.data = step.k ? matrix_element(&whole->a, size, batch, row, done) : whole->a.data;
        if (step.k && whole->gather) {
            struct gemm_block block = { batch,
                                        done,
                                        step.k,
                                        column,
                                        step.n,
                                        scratch,
                                        whole->b.transposed ? step.k : plan->block_stride };
            whole->gather(whole->context, &block);
            step.b = (struct matrix){ scratch, block.stride, whole->b.transposed, NULL };
        } else if (step.k) {
            step.b.data = matrix_element(&whole->b, size, batch, done, column);
        }
        multiply_step(plan, &step);
        step.beta = 1;
        step.bias.data = NULL;
        done += step.k;
    } while (done < whole->k && !machine_cancelled(plan->machine));
}

static void multiply_tiles(void *context, int64_t begin, int64_t end, int thread)
{
    const struct plan *plan = context;
    size_t size = plan->gathered_size;
    for (int64_t tile = begin; tile < end; tile++)
        multiply_tile(plan, tile, size ? plan->scratch + (size_t)thread * size : NULL);
}

/* A matrix times a column is that column, as a row, times the transposed matrix. */
static void turn_column_into_row(struct gemm *gemm)
{
    struct matrix a = gemm->a;
    gemm->a = gemm->b;
    gemm->a.transposed = !gemm->a.transposed;
    gemm->b = a;
    gemm->b_tensor = NULL;
    gemm->b.transposed = !a.transposed;
    gemm->n = gemm->m;
    gemm->m = 1;
}

/* One row against a transposed B is a dot product with each stored row, which needs no packing. */
static enum method choose_method(const struct gemm *g)
{
    if ((g->m == 1 && g->b.transposed) ||
        (double)g->m * (double)g->n * (double)g->k <= SMALL_PRODUCT)
        return BY_ROWS;
    if (sgemm_takes(g))
        return BY_SGEMM;
    return g->m > 1 && blas_takes(g) ? BY_BLAS : BY_ROWS;
}

static void choose_tiles(struct plan *plan)
{
    const struct gemm *g = &plan->gemm;
    /* With few rows the time goes on reading B, which is fastest along its rows. */
    bool streamed = g->m <= STREAMED_ROWS && !g->b.transposed && !g->gather;
    int64_t depth = g->gather ? GATHER_DEPTH : 4096;
    if (plan->method == BY_BLAS) {
        plan->rows = cut_into(g->m, 256, 8);
        plan->columns = cut_into(g->n, g->gather ? 192 : 384, 16);
    } else {
        plan->rows = cut_into(g->m, 16, 1);
        plan->columns = cut_into(g->n, streamed ? GEMV_COLUMNS - 32 : 128, 16);
        depth = g->m > 1 ? GATHER_DEPTH : depth;
    }
    plan->depth = cut_depth(g->k, depth);
}

/* Cuts further until every thread has as many tiles as the others. In our own loops only the depth
 * of a step orders the sums, so this changes no bit; a BLAS makes no such promise. */
static void share_among_threads(struct plan *plan, int64_t batches, int64_t threads)
{
    const struct gemm *g = &plan->gemm;
    for (;;) {
        int64_t tiles = batches * plan->rows.parts * plan->columns.parts;
        double work = (double)batches * (double)g->m * (double)g->n * (double)g->k;
        if (tiles % threads == 0 || tiles >= 16 * threads || work < (double)(tiles + 1) * TILE_WORK)
            return;
        if (g->n / (plan->columns.parts + 1) >= 64)
            plan->columns.parts++;
        else if (g->m / (plan->rows.parts + 1) >= 12)
            plan->rows.parts++;
        else
            return;
    }
}

struct gemm gemm_dense(enum dtype dtype, int64_t m, int64_t n, int64_t k, const void *a,
                       const void *b, void *c)
{
    return (struct gemm){ .dtype = dtype,
                          .m = m,
                          .n = n,
                          .k = k,
                          .a = { .data = a, .stride = k },
                          .b = { .data = b, .stride = n },
                          .c = c,
                          .c_stride = n,
                          .alpha = 1 };
}

bool gemm_run(struct machine *machine, const struct gemm *gemm, struct error *error)
{
    int64_t batches = gemm->batch ? layout_count(gemm->batch) : 1;
    if (!batches || !gemm->m || !gemm->n)
        return true;
    if (machine->offload)
        return offload_run(machine, JOB_gemm, gemm);
    struct plan plan = { .machine = machine, .gemm = *gemm };
    if (gemm->n == 1 && gemm->c_stride == 1 && !gemm->gather && !gemm->bias.data)
        turn_column_into_row(&plan.gemm);
    plan.method = choose_method(&plan.gemm);
    if (plan.method == BY_SGEMM)
        return sgemm_run(machine, &plan.gemm, error);
    choose_tiles(&plan);
    if (plan.method != BY_BLAS)
        share_among_threads(&plan, batches, machine->threads);
    else if (!blas_open(machine, error))
        return false;

    /* Rows an odd number of cache lines apart spread over the whole cache. */
    plan.block_stride = cut_longest(&plan.columns) | 16;
    size_t block_size = (size_t)(plan.depth * plan.block_stride) * dtype_size(gemm->dtype);
    plan.gathered_size = gemm->gather ? block_size : 0;

    int64_t tiles = batches * plan.rows.parts * plan.columns.parts;
    int64_t work = gemm->m * gemm->n / (tiles / batches) * clamp_i64(gemm->k, 1, TILE_WORK),
            together = max_i64(1, TILE_WORK / work);
    struct machine team = *machine;
    team.threads = tiles > together ? machine->threads : 1;
    size_t size = plan.gathered_size * (size_t)team.threads;
    struct buffer *scratch = size ? buffer_new(machine->pool, size, error) : NULL;
    if (size && !scratch)
        return false;
    plan.scratch = scratch ? scratch->data : NULL;
    parallel_for(&team, tiles, together, multiply_tiles, &plan);
    buffer_release(scratch);
    return true;
}
