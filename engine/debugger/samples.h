/* Many sets of inputs, of which one at a time is loaded. */
#ifndef ENGINE_DEBUGGER_SAMPLES_H
#define ENGINE_DEBUGGER_SAMPLES_H

#include "engine/debugger/debugger.h"
#include "engine/formats/media/image_input.h"

/* Loads the first. `options`, which may be NULL, are for a folder of pictures. A failure leaves the
 * samples as they were. */
bool samples_open(struct debugger *debugger, const char *path, const struct image_options *options,
                  struct text *notes, struct error *error);

/* Fails where there are none. */
bool samples_expect(const struct debugger *debugger, struct error *error);

/* Loads one without a word on its conversions, which `samples_open` has told. */
bool samples_load_quietly(struct debugger *debugger, int64_t index, struct error *error);

struct sweep {
    int64_t first;
    bool (*visit)(void *context, bool *stop, struct error *error);
    void *context;
    int64_t visited; /* set by the sweep */
};

/* Loads each sample from `first` on and calls `visit`, until that fails or sets `*stop`. The one
 * visited last stays loaded. */
bool samples_visit(struct debugger *debugger, struct sweep *sweep, struct error *error);

/* Runs each from `first` on, until one stops short of its end. `debugger->stop` then counts the
 * nodes and the time of them all. */
bool samples_run(struct debugger *debugger, int64_t first, const struct run_goal *goal,
                 int64_t *visited, struct error *error);

#endif
