#include "engine/kernels/array/map.h"

#include <stdalign.h>

#include "engine/kernels/array/strided.h"
#include "engine/kernels/gpu/gpu.h"

enum {
    BLOCK_BYTES = 4096, /* all blocks together stay in the first-level cache */
    TILE = 16384,
    LONG_ROW = 256, /* elements that repay a call of the loop */
};

struct block {
    alignas(64) char bytes[BLOCK_BYTES];
};

struct job {
    const struct map *map;
    struct value *out;
    int64_t block; /* elements */
    int64_t row;   /* no block crosses a multiple of this */
    struct layout layouts[MAP_MAX_INPUTS];
};

/* `count` elements of an input from `begin` on, dense and in the loop's type. */
static const void *read_input(const struct job *job, int i, int64_t begin, int64_t count,
                              struct block *block)
{
    const struct value *input = job->map->inputs[i];
    const struct layout *layout = &job->layouts[i];
    enum dtype dtype = job->map->input_types[i];
    int last = layout->rank - 1;
    bool dense = last < 0 || (layout->strides[last] == 1 &&
                              (!last || begin % layout->dims[last] + count <= layout->dims[last]));
    struct block gathered;
    const void *source;
    if (dense) {
        source = tensor_at(input, last ? layout_offset(layout, begin) : begin);
    } else {
        struct block *target = dtype == input->dtype ? block : &gathered;
        strided_read(target, input->data, layout, dtype_size(input->dtype), begin, count);
        source = target;
    }
    if (dtype != input->dtype)
        convert(dtype, block, input->dtype, source, count);
    return dense && dtype == input->dtype ? source : block;
}

static void map_tile(void *context, int64_t begin, int64_t end, int thread)
{
    (void)thread;
    const struct job *job = context;
    const struct map *map = job->map;
    struct block blocks[MAP_MAX_INPUTS], result;
    const void *inputs[MAP_MAX_INPUTS];
    for (int i = 0; i < map->input_count; i++)
        if (map->inputs[i]->count == 1)
            inputs[i] = read_input(job, i, begin, min_i64(job->block, end - begin), &blocks[i]);
    for (int64_t at = begin, count; at < end; at += count) {
        int64_t row_end = at - at % job->row + job->row;
        count = min_i64(job->block, min_i64(row_end, end) - at);
        for (int i = 0; i < map->input_count; i++)
            if (map->inputs[i]->count > 1)
                inputs[i] = read_input(job, i, at, count, &blocks[i]);

        void *target = tensor_at(job->out, at);
        bool direct = map->result_type == job->out->dtype;
        map->loop(direct ? target : &result, inputs, count, map->params);
        if (!direct)
            convert(job->out->dtype, target, map->result_type, &result, count);
    }
}

/* A single element on the host goes with the job, and needs no copy of its own. */
static void map_on_gpu(const struct machine *machine, const struct map *map, struct value *out)
{
    if (map->meaning.kind == MAP_CPU_ONLY) {
        offload_decline(machine);
        return;
    }
    struct value *placed[MAP_JOB_INPUTS] = { 0 };
    struct map_job job = { .meaning = map->meaning,
                           .compute = map->input_types[map->input_count - 1],
                           .input_count = map->input_count,
                           .target = out->data,
                           .dtype = out->dtype,
                           .shape = &out->shape };
    for (int i = 0; i < map->input_count; i++) {
        const struct value *input = map->inputs[i];
        job.inputs[i] = (struct map_operand){ .dtype = input->dtype, .shape = &input->shape };
        if (input->count == 1 && !value_is_remote(input))
            convert(map->input_types[i], &job.inputs[i].element, input->dtype, input->data, 1);
        else if ((placed[i] = offload_tensor(machine, input)))
            job.inputs[i].data = placed[i]->data;
    }
    offload_run(machine, JOB_map, &job);
    values_release(placed, MAP_JOB_INPUTS);
}

/* Tiles of nearly equal length. A short one at the end would cost more to hand to another core, and
 * to fetch back for the next node, than to compute. */
static int64_t even_tile(int64_t count)
{
    enum { UNIT = 64 };
    return max_i64(1, ceil_divide(count, UNIT * max_i64(1, count / TILE))) * UNIT;
}

void map_run(const struct machine *machine, const struct map *map, struct value *out)
{
    if (machine->offload) {
        map_on_gpu(machine, map, out);
        return;
    }
    struct job job;
    job.map = map;
    job.out = out;
    job.row = out->count;
    int64_t widest = (int64_t)dtype_size(map->result_type);
    for (int i = 0; i < map->input_count; i++) {
        job.layouts[i] = layout_broadcast(&map->inputs[i]->shape, &out->shape);
        /* A row that repeats, such as a bias, is read in place by blocks that end with it. */
        int last = job.layouts[i].rank - 1;
        if (last > 0 && job.layouts[i].strides[last] == 1 && job.layouts[i].dims[last] >= LONG_ROW)
            job.row = min_i64(job.row, job.layouts[i].dims[last]);
        widest = max_i64(widest, (int64_t)dtype_size(map->inputs[i]->dtype));
        widest = max_i64(widest, (int64_t)dtype_size(map->input_types[i]));
    }
    job.block = BLOCK_BYTES / widest;
    parallel_for(machine, out->count, even_tile(out->count), map_tile, &job);
}

static void convert_tile(void *context, int64_t begin, int64_t end, int thread)
{
    enum { BLOCK = 512 };
    (void)thread;
    const struct convert_job *job = context;
    for (int64_t at = begin, count; at < end; at += count) {
        void *target = (char *)job->target + (size_t)at * dtype_size(job->to);
        const void *source = (const char *)job->source + (size_t)at * dtype_size(job->from);
        count = job->most == 0 ? end - at : min_i64(BLOCK, end - at);
        if (job->most == 0) {
            convert(job->to, target, job->from, source, count);
            continue;
        }
        double block[BLOCK];
        convert(DTYPE_F64, block, job->from, source, count);
        for (int64_t i = 0; i < count; i++)
            block[i] = magnitude_within(block[i], job->least, job->most);
        convert(job->to, target, DTYPE_F64, block, count);
    }
}

static void convert_within(const struct machine *machine, struct value *out, const struct value *in,
                           double least, double most)
{
    struct convert_job job = {
        out->data, in->data, out->dtype, in->dtype, out->count, least, most
    };
    if (!machine->offload) {
        parallel_for(machine, out->count, even_tile(out->count), convert_tile, &job);
        return;
    }
    struct value *placed = offload_tensor(machine, in);
    job.source = placed ? placed->data : NULL;
    offload_run(machine, JOB_convert, &job);
    value_release(placed);
}

void map_convert(const struct machine *machine, struct value *out, const struct value *in)
{
    convert_within(machine, out, in, 0, 0);
}

void map_convert_clamped(const struct machine *machine, struct value *out, const struct value *in)
{
    convert_within(machine, out, in, out->dtype == DTYPE_F16 ? 0x1p-24 : 0x1p-133,
                   dtype_table[out->dtype].highest);
}
