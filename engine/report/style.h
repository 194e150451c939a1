/* Styled text: UTF-8 in which STYLE_MARK and the byte after it change the style.
 *
 * Text from outside passes through `text_add_visible` first, so it cannot hold the mark. */
#ifndef ENGINE_REPORT_STYLE_H
#define ENGINE_REPORT_STYLE_H

#include "engine/base/text.h"

#define STYLE_MARK '\x01'

/* Styles are roles; each front end chooses their looks. */
enum style {
    STYLE_PLAIN,
    STYLE_DIM,
    STYLE_BOLD,
    STYLE_OP,
    STYLE_TYPE,
    STYLE_TIME,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_ERROR,
    STYLE_COUNT,
    STYLE_PAINTED = 1 << 18 /* with two colours: see `style_painted` */
};

/* Pictures name their colours, by xterm's numbers. */
enum { COLOUR_DEFAULT = 256 };

static inline enum style style_painted(int ink, int paper)
{
    return (enum style)(STYLE_PAINTED | ink << 9 | paper);
}

static inline int style_ink(enum style style)
{
    return (int)style >> 9 & 511;
}

static inline int style_paper(enum style style)
{
    return (int)style & 511;
}

void style_add(struct text *text, enum style style);

/* STYLE_PLAIN for a name that is none: "dim", "bold", "op" and so on. */
enum style style_from_name(const char *name, size_t length);

/* Reads the marks at `*bytes` into `style` and returns the length of the run of text after them,
 * leaving `*bytes` at its start. */
size_t style_next_run(const char **bytes, const char *end, enum style *style);

/* Terminal columns, not counting marks. */
int style_width(const char *bytes, size_t length);

/* Whether the locale can show block and box characters. */
bool style_has_unicode(void);

/* The ASCII character that stands in for one of ours, and ? for any other. */
char style_ascii(int32_t character);

/* Adds box and block characters, or their stand-ins where the locale has none. */
void style_add_glyphs(struct text *text, const char *glyphs);

/* A bar that fills `share` of `width` columns, to an eighth of one. */
void style_add_bar(struct text *text, double share, int width);

/* A column per count, as high as its share of the largest; only an empty one stays blank. */
void style_add_sparkline(struct text *text, const int64_t *counts, int columns);

#endif
