/* What a terminal has to offer to a reply that is drawn. */
#ifndef ENGINE_REPORT_VIEWPORT_H
#define ENGINE_REPORT_VIEWPORT_H

struct viewport {
    int columns, lines;
    int colours; /* 0, 8 or 256 */
};

#endif
