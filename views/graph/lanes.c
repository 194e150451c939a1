#include "views/graph/lanes.h"

#include <stdlib.h>

enum { FREE = -1 };

/* What leaves a row. All its readers share one lane, which runs straight down from its dot. */
struct source {
    int last; /* its last reader, or 0 */
    bool cut;
};

bool links_add(struct links *links, int from, int to)
{
    return from < 0 || from >= to || VECTOR_PUSH(&links->list, (struct link){ from, to });
}

void links_free(struct links *links)
{
    free(links->list.items);
}

static void cut_longest(struct lane_row *rows, int count, struct source *sources, int most)
{
    int open[MOST_LANES], used = 0;
    for (int row = 0; row < count; row++) {
        int kept = 0, longest = 0;
        for (int i = 0; i < used; i++)
            if (sources[open[i]].last > row)
                open[kept++] = open[i];
        used = kept;
        if (!rows[row].has_dot)
            continue;
        if (used == most) {
            for (int i = 1; i < used; i++)
                if (sources[open[i]].last - open[i] > sources[open[longest]].last - open[longest])
                    longest = i;
            sources[open[longest]].cut = rows[open[longest]].cut_out = true;
            open[longest] = open[--used];
        }
        open[used++] = row;
    }
}

/* A dot continues the leftmost lane that ends in it. Failing that it keeps from under the dot
 * above, where it would seem to read it. */
static int place_dot(unsigned ending, unsigned busy, unsigned above, int most)
{
    unsigned unused = ~busy & ((1U << most) - 1);
    return __builtin_ctz(ending ? ending : unused & ~above ? unused & ~above : unused);
}

bool lanes_route(struct lane_row *rows, int count, const struct links *links, int most)
{
    struct source *sources = calloc((size_t)count + 1, sizeof *sources);
    if (!sources)
        return false;
    const struct link *link = links->list.items;
    size_t next = 0, link_count = links->list.count;
    for (size_t i = 0; i < link_count; i++)
        sources[link[i].from].last = link[i].to;
    most = (int)clamp_i64(most, 1, MOST_LANES);
    cut_longest(rows, count, sources, most);

    unsigned busy = 0, above = 0;
    for (int row = 0; row < count; row++) {
        unsigned joining = 0, ending = 0;
        for (; next < link_count && link[next].to == row; next++) {
            const struct source *source = &sources[link[next].from];
            unsigned lane = source->cut ? 0 : 1U << rows[link[next].from].dot;
            rows[row].cut_in |= source->cut;
            joining |= lane;
            ending |= source->last == row ? lane : 0;
        }
        busy &= ~ending;
        rows[row].passing = (uint16_t)busy;
        rows[row].joining = (uint16_t)joining;
        if (rows[row].has_dot)
            rows[row].dot = (uint8_t)place_dot(ending, busy, above, most);
        above = rows[row].has_dot ? 1U << rows[row].dot : 0;
        busy |= sources[row].last && !sources[row].cut ? above : 0;
    }
    free(sources);
    return true;
}

static int lane_count(const struct lane_row *row)
{
    unsigned used = row->passing | row->joining | (row->has_dot ? 1U << row->dot : 0);
    return used ? 32 - __builtin_clz(used) : 0;
}

int lanes_width(const struct lane_row *row)
{
    return (int)max_i64(2 * lane_count(row) - 1, 0) + row->cut_in + row->cut_out;
}

static enum style lane_style(int lane)
{
    static const enum style styles[] = { STYLE_DIM, STYLE_OP, STYLE_WARNING, STYLE_TYPE,
                                         STYLE_GOOD };
    return styles[lane % (int)COUNT_OF(styles)];
}

/* `left` and `right`: whether the row's horizontal line leaves the lane on that side. */
static const char *lane_glyph(bool passes, bool joins, bool left, bool right)
{
    if (!joins)
        return passes ? "│" : left ? "─" : " ";
    if (left && right)
        return passes ? "┼" : "┴";
    return left ? (passes ? "┤" : "╯") : (passes ? "├" : "╰");
}

void lanes_add_text(struct text *out, const struct lane_row *row, const char *dot, enum style style)
{
    unsigned joined = row->joining | 1U << row->dot;
    int first = __builtin_ctz(joined), last = 31 - __builtin_clz(joined), count = lane_count(row);
    for (int lane = 0; lane < count; lane++) {
        bool passes = row->passing >> lane & 1, joins = row->joining >> lane & 1;
        bool left = lane > first && lane <= last, right = lane >= first && lane < last;
        bool is_dot = row->has_dot && lane == row->dot;
        enum style line = lane_style(lane < row->dot ? first : last);
        style_add(out, is_dot ? style : passes || joins ? lane_style(lane) : line);
        style_add_glyphs(out, is_dot ? dot : lane_glyph(passes, joins, left, right));
        style_add(out, line);
        style_add_glyphs(out, right ? "─" : lane + 1 < count ? " " : "");
    }
    style_add(out, STYLE_DIM);
    style_add_glyphs(out, row->cut_in ? "↑" : "");
    style_add_glyphs(out, row->cut_out ? "↓" : "");
    style_add(out, STYLE_PLAIN);
}
