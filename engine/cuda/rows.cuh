/* Rows that a team holds in its registers, so that it reads them once however often it goes over
 * them.
 *
 * A row that is too long for one team is cut into pieces, and takes three launches: a team sums up
 * each piece, a team merges each row's summaries, and a team reads each piece again and writes it.
 */
#ifndef ENGINE_CUDA_ROWS_CUH
#define ENGINE_CUDA_ROWS_CUH

#include "engine/cuda/elements.cuh"
#include "engine/cuda/team.cuh"
#include "engine/cuda/walk.cuh"

enum row_stage { WHOLE_ROW, SUMMARISE_PIECE, WRITE_PIECE };

/* How many loads of V elements a thread holds. */
template <int V> constexpr int HELD = V == 1 ? 8 : 4;

struct row_plan {
    int64_t rows, size;
    divisor pieces; /* of a row */
    int piece_size;
    unsigned team;

    __device__ int length_of(int64_t piece) const
    {
        return (int)min_i64(size - piece * piece_size, piece_size);
    }
};

template <int V> static row_plan plan_rows(int64_t rows, int64_t size)
{
    int64_t team = max_i64(ceil_divide(size, V * HELD<V> * WARP), 1) * WARP;
    team = team > LARGEST_TEAM ? BLOCK : team;
    int piece_size = (int)team * V * HELD<V>;
    return { rows, size, ceil_divide(size, piece_size), piece_size, (unsigned)team };
}

/* This thread's share of its team's piece. */
template <class T, int V> struct held_piece {
    float x[HELD<V>][V];
    int64_t row, start; /* where it starts in its row */
    int length;

    /* Fails for a team beyond the last piece. */
    __device__ bool load(const row_plan &plan, const void *source, bool whole)
    {
        row = own_row();
        int64_t piece = whole ? 0 : plan.pieces.peel(row);
        if (row >= plan.rows)
            return false;
        start = piece * plan.piece_size;
        length = plan.length_of(piece);
        const T *first = (const T *)source + (row * plan.size + start);
        each_pack([&](float(&own)[V], int at) { load_pack(own, first + at); });
        return true;
    }

    __device__ void store(const row_plan &plan, void *target)
    {
        T *first = (T *)target + (row * plan.size + start);
        each_pack([&](float(&own)[V], int at) { store_pack(first + at, own); });
    }

    template <class Use> __device__ void each_pack(Use use)
    {
#pragma unroll
        for (int i = 0; i < HELD<V>; i++) {
            int at = (int)(threadIdx.x + i * blockDim.x) * V;
            if (at < length)
                use(x[i], at);
        }
    }

    template <class Use> __device__ void each(Use use)
    {
        each_pack([&](float(&own)[V], int) {
#pragma unroll
            for (int i = 0; i < V; i++)
                use(own[i]);
        });
    }
};

/* `summaries` has one for each piece. `merge` leaves a row's own in the place of its first piece's.
 */
template <class Job, class Summary> using row_kernel = void (*)(Job, row_plan, Summary *);

template <class Job, class Summary>
void launch_rows(task &work, const Job &job, const row_plan &plan, row_kernel<Job, Summary> whole,
                 row_kernel<Job, Summary> summarise, row_kernel<Job, Summary> merge,
                 row_kernel<Job, Summary> write)
{
    int64_t pieces = plan.rows * plan.pieces.value;
    if (pieces == plan.rows) {
        unsigned teams = plan.team == WARP ? BLOCK / WARP : 1;
        launch(work, whole, ceil_divide(pieces, teams), dim3(plan.team, teams), job, plan, nullptr);
        return;
    }
    Summary *summaries = (Summary *)work.scratch((size_t)pieces * sizeof(Summary));
    launch(work, summarise, pieces, dim3(plan.team), job, plan, summaries);
    launch(work, merge, plan.rows, dim3(BLOCK), job, plan, summaries);
    launch(work, write, pieces, dim3(plan.team), job, plan, summaries);
}

#endif
