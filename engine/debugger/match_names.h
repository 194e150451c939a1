/* Pairs a model's inputs with a file's arrays, by two patterns such as past.* and present.*. */
#ifndef ENGINE_DEBUGGER_MATCH_NAMES_H
#define ENGINE_DEBUGGER_MATCH_NAMES_H

#include "engine/formats/format.h"
#include "engine/model/model.h"

struct name_matching {
    const struct model *model;

    /* Each may hold one *, which stands for the same text in both. Where only `arrays` has one, it
     * must match a single array. */
    const char *inputs, *arrays;

    const struct archive *archive;
    const char *path;
    struct arena *arena; /* holds the matches */
    struct text *notes;  /* gets a line where some inputs have no array */
    struct error *error;
};

struct name_match {
    const struct edge *input;
    size_t array;
    const char *source; /* FILE:NAME */
};

struct name_matches {
    struct name_match *items;
    size_t count;
};

/* Fails unless there is at least one pair. */
bool match_names(const struct name_matching *matching, struct name_matches *matches);

#endif
