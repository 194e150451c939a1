/* One pass as a timeline, in Chrome's trace format, which Perfetto opens. */
#ifndef ENGINE_ANALYSIS_PROFILE_TRACE_H
#define ENGINE_ANALYSIS_PROFILE_TRACE_H

#include "engine/debugger/debugger.h"

struct trace_summary {
    int64_t events;
    int64_t left_out; /* runs of nodes inside long loops, whose time is in one event per loop */
    double millis;
};

/* Warms up and then records a pass of its own. The file appears whole or not at all. */
bool trace_write(struct debugger *debugger, const char *path, struct trace_summary *summary,
                 struct error *error);

#endif
