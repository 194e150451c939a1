/* The loops of unfold_strips.c, for each WIDTH of vector. What a tap reads for a vector of
 * positions is the same in every channel, so it is worked out once for them all. */

#define INTS WIDE(ints)

/* The `wanted` lanes take the elements at their `offsets`, which rise, and the others 0. They come
 * in pieces, each from one vector of the plane. */
TARGET ALWAYS_INLINE void WIDE(copy_lanes)(const struct channels *channels, INTS offsets,
                                           unsigned wanted, INTS own_lanes)
{
    const float *plane = channels->plane;
    float *row = channels->row;
    int64_t count = channels->count, size = channels->plane_size, stride = channels->row_stride;
    int lane = wanted ? __builtin_ctz(wanted) : 0;
    int32_t start = wanted ? offsets[lane] - lane : 0;
    if (!(wanted & ~WIDE(within)(offsets - start - own_lanes, 1))) { /* all lie as they should */
        WIDE(mask) mask = WIDE(mask_of)(wanted);
        for (int64_t i = 0; i < count; i++)
            FLOATS_AT(row + i * stride) = WIDE(load)(plane + i * size + start, mask);
        return;
    }
    start -= lane;
    if (!(wanted & ~WIDE(within)(offsets - start - 2 * own_lanes, 1))) { /* every second element */
        WIDE(mask)
        mask = WIDE(mask_of)(wanted), low = WIDE(mask_of)(lane_bits(-start, size - start)),
        high = WIDE(mask_of)(lane_bits(-start - WIDTH, size - start - WIDTH));
        for (int64_t i = 0; i < count; i++, plane += size) {
            FLOATS x = WIDE(alternate)(WIDE(load)(plane + start, low),
                                       WIDE(load)(plane + start + WIDTH, high), false);
            FLOATS_AT(row + i * stride) = WIDE(pick)(SPLAT(0.0F), mask, x, own_lanes);
        }
        return;
    }
    struct {
        INTS lanes;
        WIDE(mask) read, taken;
        int32_t start;
    } pieces[WIDTH], *end = pieces;
    for (; wanted; end++) {
        end->start = offsets[__builtin_ctz(wanted)];
        end->lanes = offsets - end->start;
        unsigned taken = wanted & WIDE(within)(end->lanes, WIDTH);
        end->taken = WIDE(mask_of)(taken);
        end->read = WIDE(mask_of)(lane_bits(0, size - end->start));
        wanted &= ~taken;
    }
    for (int64_t i = 0; i < count; i++, plane += size) {
        FLOATS x = SPLAT(0.0F);
        for (__typeof__(end) piece = pieces; piece < end; piece++)
            x = WIDE(pick)(x, piece->taken, WIDE(load)(plane + piece->start, piece->read),
                           piece->lanes);
        FLOATS_AT(row + i * stride) = x;
    }
}

/* `origins` holds, for each axis, where the first tap of each position lies. */
TARGET ALWAYS_INLINE void WIDE(unfold_vector)(const struct walk *walk, int rank, float *to,
                                              const INTS *origins, unsigned present, INTS own_lanes)
{
    struct channels channels = walk->first;
    int32_t tap[MAX_SPATIAL];
    memcpy(tap, walk->first_tap, (size_t)rank * sizeof *tap);
    channels.row = to;
    for (int64_t row = 0; row < walk->taps; row++, channels.row += walk->strip) {
        INTS offsets = { 0 };
        unsigned wanted = present;
        for (int i = 0; i < rank; i++) {
            INTS at = origins[i] + tap[i] * walk->dilation[i];
            wanted &= WIDE(within)(at, walk->image[i]);
            offsets = offsets * walk->image[i] + at;
        }
        channels.count = walk->first.count + (row < walk->longer);
        WIDE(copy_lanes)(&channels, offsets, wanted, own_lanes);
        if (!advance(tap, walk->kernel, rank, 1))
            channels.plane += channels.plane_size;
    }
}

TARGET ALWAYS_INLINE void WIDE(unfold_vectors)(struct walk *walk, int rank,
                                               const struct unfolded *matrix)
{
    INTS own_lanes, origins[MAX_SPATIAL];
    for (int i = 0; i < WIDTH; i++)
        own_lanes[i] = i;
    float *strip = matrix->data;
    int32_t *index = walk->position, last = rank - 1;
    for (int64_t column = 0, within = 0; column < matrix->columns; column += WIDTH) {
        /* Each line that the vector touches sets all lanes from its own on. */
        for (int32_t lane = 0, count; lane < WIDTH; lane += count) {
            INTS later = own_lanes >= lane;
            for (int i = 0; i < rank; i++) {
                INTS at = (own_lanes - lane) * (i == last) + index[i];
                at = at * walk->stride[i] - walk->before[i];
                if (lane)
                    at = (at & later) | (origins[i] & ~later);
                origins[i] = at;
            }
            count = (int32_t)min_i64(WIDTH - lane, walk->positions[last] - index[last]);
            advance(index, walk->positions, rank, count);
        }
        unsigned present = lane_bits(0, min_i64(WIDTH, matrix->columns - column));
        WIDE(unfold_vector)(walk, rank, strip + within, origins, present, own_lanes);
        if ((within += WIDTH) == walk->strip) {
            strip += walk->strip * matrix->rows;
            within = 0;
        }
    }
}

TARGET static void WIDE(unfold)(struct walk *walk, int rank, const struct unfolded *matrix)
{
    if (rank == 2) /* the usual one, as a constant */
        WIDE(unfold_vectors)(walk, 2, matrix);
    else
        WIDE(unfold_vectors)(walk, rank, matrix);
}

#undef INTS
