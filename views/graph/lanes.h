/* Lanes: the vertical lines that lead from a row of a graph's listing to the rows that read it. */
#ifndef VIEWS_GRAPH_LANES_H
#define VIEWS_GRAPH_LANES_H

#include "engine/base/memory.h"
#include "engine/report/style.h"

enum { MOST_LANES = 16 };

struct link {
    int from, to;
};

/* Zero-initialised is empty. */
struct links {
    VECTOR(struct link) list;
};

/* Links are added in the order of `to`. One that does not lead downwards is left out. */
bool links_add(struct links *links, int from, int to);
void links_free(struct links *links);

/* Sets of lanes are bit masks. */
struct lane_row {
    bool has_dot;         /* the caller's to set; only such rows have links */
    bool cut_in, cut_out; /* a lane to here, or from here, found no room */
    uint8_t dot;
    uint16_t passing; /* from above to below */
    uint16_t joining; /* with a line to the dot */
};

/* Fills in the rows, with no more than `most` lanes side by side: the longest ones give way. */
bool lanes_route(struct lane_row *rows, int count, const struct links *links, int most);

/* The columns that `lanes_add_text` takes. */
int lanes_width(const struct lane_row *row);
void lanes_add_text(struct text *out, const struct lane_row *row, const char *dot,
                    enum style style);

#endif
