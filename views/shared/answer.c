#include "views/shared/answer.h"

#include <inttypes.h>
#include <string.h>

#include "engine/report/value_text.h"

enum { GAP = 2, SHARE_WIDTH = 6, VALUE_WIDTH = 9, LEAST_BAR = 8, WIDEST_BAR = 40 };

const struct ranking *answer_of(struct screen *screen, const struct edge *edge)
{
    const struct tensor_query *query =
        edge && edge->is_output
            ? tensor_queries_ask(&screen->queries,
                                 &(struct question){ QUERY_RANKING, .edge = edge })
            : NULL;
    return query && !query->failure && query->ranking->meaning ? query->ranking : NULL;
}

void answer_draw(struct pen *pen, const struct ranking *ranking, int lines)
{
    int count = (int)min_i64(ranking->count, lines - 1), index_width = 0, name_width = 0;
    for (int i = 0; i < count; i++) {
        const struct ranked *row = &ranking->rows[i];
        index_width =
            (int)max_i64(index_width, (int)strlen(label_printf("%" PRId64, row->index).text));
        name_width = (int)max_i64(name_width, visible_width(row->name.text));
    }
    int room = pen->rect.width - index_width - SHARE_WIDTH - 3 * GAP;
    name_width = (int)clamp_i64(name_width, 0, max_i64(room - LEAST_BAR, 0));
    bool has_values = room - name_width >= 2 * LEAST_BAR + VALUE_WIDTH;
    int bar = (int)clamp_i64(room - name_width - (has_values ? VALUE_WIDTH : 0), 0, WIDEST_BAR);

    pen_field(pen, STYLE_DIM, ranking->title.text, pen_room(pen), FIT_LEFT);
    pen_newline(pen);
    for (int i = 0; i < count; i++, pen_newline(pen)) {
        const struct ranked *row = &ranking->rows[i];
        pen_field(pen, name_width ? STYLE_DIM : STYLE_PLAIN,
                  label_printf("%" PRId64, row->index).text, index_width, FIT_RIGHT);
        pen->x += name_width ? GAP : 0;
        pen_field(pen, i ? STYLE_PLAIN : STYLE_BOLD, row->name.text, name_width, FIT_LEFT);
        pen->x += GAP;
        pen_field(pen, i ? STYLE_PLAIN : STYLE_BOLD, label_printf("%.1f%%", 100 * row->share).text,
                  SHARE_WIDTH, FIT_RIGHT);
        pen->x++;
        pen_bar(pen, STYLE_TIME, row->share / ranking->rows[0].share, bar);
        if (has_values)
            pen_field(pen, STYLE_DIM, label_real(row->value, 3).text, VALUE_WIDTH + 1, FIT_RIGHT);
    }
}
