/* The file of `diff --map`: which tensor of ours goes with which name of the other side. */
#ifndef ENGINE_ANALYSIS_PAIRING_NAME_MAP_H
#define ENGINE_ANALYSIS_PAIRING_NAME_MAP_H

#include "engine/model/model.h"

struct name_pair {
    const struct edge *edge;
    const char *other;
};

struct name_map {
    size_t count;
    struct name_pair *pairs;
};

/* Lines of OURS = OTHER, or a JSON object of the same. The result lives in `arena`. */
bool name_map_read(struct name_map *map, const struct model *model, const char *path,
                   struct arena *arena, struct error *error);

#endif
