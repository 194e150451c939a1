/* The inner loops of quantised products, which exist once for each instruction set.
 *
 * They are built on one step, which VNNI has as an instruction: each 32-bit lane adds the products
 * of four unsigned bytes with four signed ones. Such four neighbours in depth are a *quad*. A lane
 * stands for a column of B, so no sum ever crosses lanes. */
#ifndef ENGINE_KERNELS_QUANTIZED_LOOPS_H
#define ENGINE_KERNELS_QUANTIZED_LOOPS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    BYTE_PANEL = 16,   /* columns whose quads fill a cache line */
    BYTE_COLUMNS = 64, /* in a tile of bytes */
    LINE_QUADS = 16,   /* of a row, that fill a cache line */
    CODE_COLUMNS = 32, /* in a tile of codes */
    CODE_STRIP = 12,   /* rounded rows that are stored together */
    LONGEST_SPAN = 256,
    USUAL_SPAN = 32,
};

/* Ends each row of unsigned bytes, and takes the zero points out of its products. */
struct row_tail {
    uint32_t zero;
    uint32_t sum; /* of the row's elements less the zero point */
};

/* Some rows of A, times up to BYTE_COLUMNS columns of B. */
struct byte_tile {
    int64_t rows, columns;
    int64_t first_quad, quads; /* after the first part of the depth, it adds to C */
    const uint8_t *a;          /* from `pack_row` */
    const uint32_t *b;         /* from `pack_columns`, for this part of the depth */
    const uint32_t *b_zeros;   /* of the signed bytes, BYTE_COLUMNS of them; or NULL */
    int32_t *c;
    int64_t a_pitch, c_stride;
    bool fetches_ahead; /* the next tile follows `b`, and is probably not in the cache */
};

/* A panel has a line for each quad, and then one with the sum of each column. */
static inline int64_t byte_panel_words(int64_t quads)
{
    return (quads + 1) * BYTE_PANEL;
}

/* CODE_COLUMNS columns of weights of a few bits. A *span* is a block of them, or LONGEST_SPAN of a
 * longer one. In each array the columns are the last axis. */
struct code_tile {
    int bits, span;
    int64_t spans;

    /* A word holds 8 / bits quads: the first in the lowest bits of its four bytes, and so on. */
    const uint32_t *words;
    const float *scales;  /* for each span */
    const uint8_t *zeros; /* for each span; NULL for the middle code */
    bool fetches_ahead;
};

/* Rows that were rounded to int8. A strip has a record for each span: its quads, its scale and
 * minus its sum, each of them as a word for every row of the strip. */
struct rounded_rows {
    uint32_t *words;
    int64_t height;      /* of a strip: CODE_STRIP, or all the rows if those are fewer */
    int64_t strip_words; /* from one strip to the next */
};

static inline int64_t rounded_span_words(int span, int64_t height)
{
    return (span / 4 + 2) * height;
}

struct quantized_loops {
    /* What a quad of A takes: 4, or 8 where the processor multiplies pairs of 16-bit numbers. */
    int quad_bytes;

    /* Writes a row of `pitch` bytes. The bytes are unsigned once `flip` is XORed into them. */
    void (*pack_row)(uint8_t *row, int64_t pitch, const uint8_t *bytes, int64_t depth, uint8_t flip,
                     int zero);

    /* Writes the panels of one tile. The bytes are signed once `flip` is XORed into them. */
    void (*pack_columns)(uint32_t *panels, const uint8_t *bytes, int64_t stride, int64_t depth,
                         int64_t columns, uint8_t flip);
    void (*multiply_bytes)(const struct byte_tile *tile);

    /* Each span gets the scale that takes its largest magnitude to 127. */
    void (*round_row)(const struct rounded_rows *rounded, int64_t row, const float *x,
                      int64_t depth, int span);

    /* These two add to `totals`, which has CODE_COLUMNS for each row. Here each span's sum is
     * exact, and the spans are added in order. */
    void (*multiply_rounded)(float *totals, const struct rounded_rows *a, int64_t rows,
                             const struct code_tile *tile);

    /* Here each total is one chain of fused multiply-adds. NULL without an instruction for that. */
    void (*multiply_floats)(float *totals, const float *a, int64_t a_stride, int64_t rows,
                            int64_t depth, const struct code_tile *tile);
};

/* The fastest that may be used. All give the same bits. */
const struct quantized_loops *quantized_loops(void);

#endif
