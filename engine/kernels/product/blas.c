#include "engine/kernels/product/blas.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "engine/base/clock.h"
#include "engine/base/library.h"

enum { THREAD_SPACE = 129 << 20 }; /* what it maps for each thread that calls it */

/* What we use of cblas.h, which each distribution keeps in another place. The CBLAS standard fixes
 * these numbers and the arguments below. */
enum { CBLAS_ROW_MAJOR = 101, CBLAS_NOT_TRANSPOSED = 111, CBLAS_TRANSPOSED = 112 };

/* The answers of openblas_get_parallel. */
enum { OPENBLAS_SEQUENTIAL, OPENBLAS_THREAD, OPENBLAS_OPENMP };

struct blas {
    void (*sgemm)(int order, int a_form, int b_form, int m, int n, int k, float alpha,
                  const float *a, int a_stride, const float *b, int b_stride, float beta, float *c,
                  int c_stride);
    void (*dgemm)(int order, int a_form, int b_form, int m, int n, int k, double alpha,
                  const double *a, int a_stride, const double *b, int b_stride, double beta,
                  double *c, int c_stride);
    char *(*config)(void), *(*core)(void);
    void *(*take_buffer)(int), (*give_buffer)(void *); /* either may be NULL */
    int threading;                   /* OPENBLAS_SEQUENTIAL, OPENBLAS_THREAD or OPENBLAS_OPENMP */
    int threads;                     /* for which it has memory */
    void (*set_openmp_threads)(int); /* of the OpenMP that it was built with, or NULL */
    pthread_mutex_t lock;
};

/* OpenBLAS retries a failed allocation for ever, so we try first. */
static bool check_space(int threads, struct error *error)
{
    size_t size = (size_t)threads * THREAD_SPACE;
    void *space = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        return error_fail(error, ERROR_MEMORY,
                          "OpenBLAS needs %s of address space for %s, and cannot have it "
                          "(see --threads and ulimit -v)",
                          label_bytes((double)size).text, label_plural(threads, "thread").text);
    munmap(space, size);
    return true;
}

static struct blas *load(struct error *error)
{
    /* Its own threads would start while it loads, and spin. It stays loaded for other machines. */
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    static const struct library openblas = {
        "libopenblas.so.0", "matrix products need OpenBLAS (Debian: libopenblas0)"
    };
    struct blas found = { 0 };
    int (*threading)(void);
    void (*set_threads)(int);
    const struct library_function functions[] = {
        { "cblas_sgemm", &found.sgemm, false },
        { "cblas_dgemm", &found.dgemm, false },
        { "openblas_get_config", &found.config, false },
        { "openblas_get_corename", &found.core, false },
        { "openblas_get_parallel", &threading, false },
        { "openblas_set_num_threads", &set_threads, false },
        { "omp_set_num_threads", &found.set_openmp_threads, true },
        { "blas_memory_alloc", &found.take_buffer, true },
        { "blas_memory_free", &found.give_buffer, true },
    };
    if (!library_load(&openblas, functions, COUNT_OF(functions), error))
        return NULL;
    struct blas *blas = malloc(sizeof *blas);
    if (!blas) {
        (void)error_no_memory(error);
        return NULL;
    }
    set_threads(1);
    found.threading = threading();
    *blas = found;
    pthread_mutex_init(&blas->lock, NULL);
    return blas;
}

/* Has it map its buffers now, while the space that we checked is still free. It keeps them. */
static void claim_space(const struct blas *blas, int threads)
{
    void *buffers[48]; /* its table has room for at least this many */
    int count =
        blas->take_buffer && blas->give_buffer ? (int)min_i64(threads, COUNT_OF(buffers)) : 0;
    for (int i = 0; i < count; i++)
        buffers[i] = blas->take_buffer(0);
    for (int i = 0; i < count; i++)
        if (buffers[i])
            blas->give_buffer(buffers[i]);
}

static void blas_close(struct blas *blas)
{
    pthread_mutex_destroy(&blas->lock);
    free(blas);
}

/* A first product faults in its code, and the part of its buffer that a tile is packed into. */
static void rehearse(struct blas *blas)
{
    enum { SIDE = 128 };
    double *matrices = calloc((size_t)2 * SIDE * SIDE, sizeof *matrices);
    for (int wide = 0; matrices && wide < 2; wide++)
        blas_multiply(blas,
                      &(struct gemm){ .dtype = wide ? DTYPE_F64 : DTYPE_F32,
                                      .m = SIDE,
                                      .n = SIDE,
                                      .k = SIDE,
                                      .a = { .data = matrices, .stride = SIDE },
                                      .b = { .data = matrices, .stride = SIDE, .transposed = true },
                                      .c = matrices + SIDE * SIDE,
                                      .c_stride = SIDE,
                                      .alpha = 1 });
    free(matrices);
}

static bool set_up(struct machine *machine, struct error *error)
{
    /* A build for OpenMP maps a buffer as it loads. */
    if (!machine->blas && !(check_space(2, error) && (machine->blas = load(error))))
        return false;
    struct blas *blas = machine->blas;
    machine->close_blas = blas_close;
    if (!check_space(machine->threads - blas->threads, error))
        return false;
    claim_space(blas, machine->threads);
    blas->threads = machine->threads;
    rehearse(blas);
    return true;
}

bool blas_open(struct machine *machine, struct error *error)
{
    if (machine->blas && machine->blas->threads >= machine->threads)
        return true;
    double start = clock_millis();
    bool ok = set_up(machine, error);
    machine_note_setup(machine, clock_millis() - start);
    return ok;
}

struct label blas_describe(const struct blas *blas)
{
    const char *config = blas->config(), *version = config + strcspn(config, " ");
    version += *version != '\0';
    return label_printf("OpenBLAS %.*s %s", (int)strcspn(version, " "), version, blas->core());
}

bool blas_takes(const struct gemm *gemm)
{
    /* With an alpha of 0 it reads neither matrix, and so would miss a NaN. */
    return dtype_is_float(gemm->dtype) && gemm->alpha != 0 && gemm->k <= INT_MAX &&
           gemm->a.stride <= INT_MAX && gemm->b.stride <= INT_MAX && gemm->c_stride <= INT_MAX;
}

static void multiply(const struct blas *blas, const struct gemm *g)
{
    int a = g->a.transposed ? CBLAS_TRANSPOSED : CBLAS_NOT_TRANSPOSED;
    int b = g->b.transposed ? CBLAS_TRANSPOSED : CBLAS_NOT_TRANSPOSED;
    if (g->dtype == DTYPE_F32)
        blas->sgemm(CBLAS_ROW_MAJOR, a, b, (int)g->m, (int)g->n, (int)g->k, (float)g->alpha,
                    g->a.data, (int)g->a.stride, g->b.data, (int)g->b.stride, (float)g->beta, g->c,
                    (int)g->c_stride);
    else
        blas->dgemm(CBLAS_ROW_MAJOR, a, b, (int)g->m, (int)g->n, (int)g->k, g->alpha, g->a.data,
                    (int)g->a.stride, g->b.data, (int)g->b.stride, g->beta, g->c, (int)g->c_stride);
}

void blas_multiply(struct blas *blas, const struct gemm *gemm)
{
    /* A build for OpenMP starts as many threads as OpenMP would give the calling one. */
    if (blas->threading == OPENBLAS_OPENMP && blas->set_openmp_threads)
        blas->set_openmp_threads(1);
    /* A sequential one may have been built without locks. */
    if (blas->threading == OPENBLAS_SEQUENTIAL)
        pthread_mutex_lock(&blas->lock);
    multiply(blas, gemm);
    if (blas->threading == OPENBLAS_SEQUENTIAL)
        pthread_mutex_unlock(&blas->lock);
}
