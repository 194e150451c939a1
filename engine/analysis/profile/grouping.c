#include "engine/analysis/profile/grouping.h"

#include <stdlib.h>

const struct group *groups_add_named(struct groups *groups, const char *name)
{
    struct group *group = name ? table_get(&groups->by_name, name) : NULL;
    if (!group) {
        if (!(group = ARENA_NEW(&groups->arena, struct group, 1)))
            return NULL;
        *group = (struct group){ .name = name, .index = groups->list.count };
        if (!VECTOR_PUSH(&groups->list, group) ||
            (name && !table_put(&groups->by_name, name, group)))
            return NULL;
    }
    group->members++;
    return group;
}

const struct group *groups_add(struct groups *groups, const struct node *node)
{
    return groups_add_named(groups, groups->by == BY_OP      ? node->op
                                    : groups->by == BY_SCOPE ? node->scope
                                                             : NULL);
}

void groups_free(struct groups *groups)
{
    free(groups->list.items);
    table_free(&groups->by_name);
    arena_free(&groups->arena);
}
