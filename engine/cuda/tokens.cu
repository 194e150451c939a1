/* What a decoder does to its new tokens before attention: turning them by their positions, and
 * adding them to its cache. */
#include "engine/cuda/elements.cuh"
#include "engine/cuda/walk.cuh"

extern "C" {
#include "engine/kernels/gpu/attention_jobs.h"
}

/* A thread takes one pair, or beyond the pairs two neighbours that are only copied. */
template <class T, class I>
static __global__ void turn_pairs(const rotation_job job, I count, divisor_of<I> slots,
                                  divisor_of<I> heads, divisor_of<I> length)
{
    I row = own_item<I>();
    if (row >= count)
        return;
    const I slot = slots.peel(row), size = (I)job.size, pairs = (I)job.pairs;
    const T *source = (const T *)job.source + row * size;
    T *target = (T *)job.target + row * size;
    if (slot >= pairs) {
        target[2 * slot] = source[2 * slot];
        if (2 * slot + 1 < size)
            target[2 * slot + 1] = source[2 * slot + 1];
        return;
    }
    I place = job.merged ? 0 : length.peel(row);
    I token = job.merged ? heads.quotient(row) : heads.quotient(row) * length.value + place;
    int64_t angle = (job.positions ? job.positions[token] : token) * pairs + slot;
    float cosine = widen(((const T *)job.cosines)[angle]);
    float sine = widen(((const T *)job.sines)[angle]);
    I first = job.interleaved ? 2 * slot : slot, second = first + (job.interleaved ? 1 : pairs);
    float a = widen(source[first]), b = widen(source[second]);
    target[first] = narrow<T>(cosine * a - sine * b);
    target[second] = narrow<T>(sine * a + cosine * b);
}

void run_rotation(task &work, const rotation_job &job)
{
    int64_t rows = job.batch * job.heads * job.length, slots = ceil_divide(job.size, 2);
    with_float_type(work, job.dtype, [&](auto type) {
        with_index(work, (double)rows * (double)job.size, [&](auto index) {
            using I = decltype(index);
            launch_over(work, turn_pairs<decltype(type), I>, rows * slots, job, (I)(rows * slots),
                        slots, job.heads, job.length);
        });
    });
}

/* A thread moves V bytes, of which a row has `units` times as many. */
template <int V, class I>
static __global__ void splice_rows(const __grid_constant__ splice_job job, I count,
                                   divisor_of<I> units, divisor_of<I> rows, divisor_of<I> heads)
{
    using unit = pack<uint8_t, V>;
    const I index = own_item<I>();
    if (index >= count)
        return;
    I head = index, column = units.peel(head), row = rows.peel(head); /* `head` of all entries */
    const row_span *spans = job.spans + heads.quotient(head) * SPLICED_SOURCES;
    const unit *source = nullptr;
#pragma unroll
    for (int i = 0; i < SPLICED_SOURCES; i++) {
        I place = row - (I)spans[i].to;
        if (place >= 0 && place < (I)spans[i].count)
            source =
                (const unit *)job.sources[i] +
                ((head * (I)job.source_rows[i] + (I)spans[i].from + place) * units.value + column);
    }
    unit moved = {};
    if (source)
        moved = *source;
    ((unit *)job.target)[index] = moved;
}

void run_splice(task &work, const splice_job &job)
{
    bool packed = is_aligned(job.target) && job.bytes % PACK_BYTES == 0;
    int64_t most_rows = job.rows;
    for (int i = 0; i < SPLICED_SOURCES; i++) {
        packed &= is_aligned(job.sources[i]);
        most_rows = max_i64(most_rows, job.source_rows[i]);
    }
    with_width<uint8_t>(packed, [&](auto width) {
        constexpr int V = decltype(width)::value;
        int64_t units = job.bytes / V, across = job.batch * job.heads * units;
        with_index(work, (double)across * (double)most_rows, [&](auto index) {
            using I = decltype(index);
            launch_over(work, splice_rows<V, I>, across * job.rows, job, (I)(across * job.rows),
                        units, job.rows, job.heads);
        });
    });
}
