/* Puts the modules at one level of the tree in an order in which they could run.
 *
 * A part is such a module, or a node of the level itself. Tarjan's algorithm gives the parts in an
 * order in which each follows those that it reads, except for cycles of parts that read each other.
 * Only those are listed in pieces. */
#include <stdlib.h>
#include <string.h>

#include "views/graph/modules.h"

enum { NONE = -1 };

/* A node, by its place among those being arranged. */
struct member {
    int part, next; /* in that part */
    int waits;      /* for results of its cycle that are not listed yet */
    int next_ready;
    bool leads_out;   /* another part of its cycle depends on it */
    bool feeds_other; /* such a part reads it directly */
    bool starts;      /* it reads no member of its cycle */
    bool listed;
};

struct part {
    int first, last;   /* members */
    int member, need;  /* how far the search has followed its needs */
    int caller;        /* in that search */
    int number, least; /* of its visit, and the least that it reaches; 0 before the visit */
    int cycle;         /* the number of its cycle's first visit, once that cycle is complete */

    int left;                 /* members that are not listed yet */
    int waits, leading_waits; /* of all of them for other parts, and of those that lead out */
    int ready;                /* the first of the members that lead out and wait for nothing */
};

struct arranger {
    struct modules *modules;
    const struct node **nodes, **listed;
    int count, listed_count;
    struct member *members;
    struct part *parts;
    int *open, open_count; /* visited parts whose cycles are not complete */
    int visits;

    /* For one cycle. */
    int *places;                 /* its members, in the order of the run */
    int *whole, whole_count;     /* parts that wait for no other */
    int *leading, leading_count; /* parts whose members that lead out wait for no other */
};

/* NONE for a node that is not being arranged. */
static int place_of(const struct arranger *arranger, const struct node *node)
{
    int place = node ? arranger->modules->places[node->id] : NONE;
    return place >= 0 && place < arranger->count && arranger->nodes[place] == node ? place : NONE;
}

static struct part *part_at(const struct arranger *arranger, int place)
{
    return &arranger->parts[arranger->members[place].part];
}

static int make_parts(struct arranger *arranger, const struct module *outer)
{
    int count = 0;
    for (int i = 0; i < arranger->count; i++) {
        struct module *module =
            (struct module *)modules_inside(arranger->modules, outer, arranger->nodes[i]);
        bool known = module && module->part < count &&
                     modules_inside(arranger->modules, outer,
                                    arranger->nodes[arranger->parts[module->part].first]) == module;
        int index = known ? module->part : count++;
        struct part *part = &arranger->parts[index];
        if (known)
            arranger->members[part->last].next = i;
        else
            *part = (struct part){ .first = i, .member = i, .ready = NONE };
        if (module)
            module->part = index;
        part->last = i;
        part->left++;
        arranger->members[i] = (struct member){ .part = index, .next = NONE };
        arranger->modules->places[arranger->nodes[i]->id] = i;
    }
    return count;
}

static void note_if_ready(struct arranger *arranger, int place)
{
    struct member *member = &arranger->members[place];
    if (member->leads_out && !member->waits) {
        member->next_ready = part_at(arranger, place)->ready;
        part_at(arranger, place)->ready = place;
    }
}

static void release_reader(struct arranger *arranger, const struct part *source, int place)
{
    struct member *member = &arranger->members[place];
    struct part *part = part_at(arranger, place);
    member->waits--;
    note_if_ready(arranger, place);
    if (part != source && !--part->waits)
        arranger->whole[arranger->whole_count++] = member->part;
    if (part != source && member->leads_out && !--part->leading_waits)
        arranger->leading[arranger->leading_count++] = member->part;
}

static void list_member(struct arranger *arranger, int place)
{
    const struct node *node = arranger->nodes[place];
    struct part *part = part_at(arranger, place);
    if (arranger->members[place].listed)
        return;
    arranger->members[place].listed = true;
    arranger->listed[arranger->listed_count++] = node;
    part->left--;
    for (int i = 0; arranger->members[place].leads_out && i < node->output_count; i++) {
        for (int j = 0; node->outputs[i] && j < node->outputs[i]->reader_count; j++) {
            int reader = place_of(arranger, node->outputs[i]->readers[j]);
            if (reader > place && part_at(arranger, reader)->cycle == part->cycle)
                release_reader(arranger, part, reader);
        }
    }
}

static void list_rest(struct arranger *arranger, const struct part *part)
{
    for (int place = part->first; place != NONE; place = arranger->members[place].next)
        list_member(arranger, place);
}

/* What no other part waits for is left for the part's last piece, so that this one stays small. */
static void list_ready(struct arranger *arranger, struct part *part)
{
    while (part->ready != NONE) {
        int place = part->ready;
        part->ready = arranger->members[place].next_ready;
        list_member(arranger, place);
    }
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Backwards, so that a member's readers have been seen before it. */
static void count_waits(struct arranger *arranger, int member_count)
{
    for (int i = member_count; i-- > 0;) {
        int place = arranger->places[i];
        const struct node *node = arranger->nodes[place];
        struct member *member = &arranger->members[place];
        struct part *part = part_at(arranger, place);
        for (int need = 0; need < node->need_count; need++) {
            int source = place_of(arranger, node_source(node, need));
            if (source == NONE || part_at(arranger, source)->cycle != part->cycle)
                continue;
            bool foreign = part_at(arranger, source) != part;
            arranger->members[source].leads_out |= foreign || member->leads_out;
            arranger->members[source].feeds_other |= foreign;
            member->waits++;
            part->waits += foreign;
            part->leading_waits += foreign && member->leads_out;
        }
        member->starts = !member->waits;
        note_if_ready(arranger, place);
    }
}

/* Lists all the rest of a part where it can; else all of a part that the others need; and failing
 * that, as much as it can of the part that runs first. */
static void list_cycle(struct arranger *arranger, const int *parts, int part_count)
{
    int member_count = 0;
    for (int i = 0; i < part_count; i++)
        for (int place = arranger->parts[parts[i]].first; place != NONE;
             place = arranger->members[place].next)
            arranger->places[member_count++] = place;
    qsort(arranger->places, (size_t)member_count, sizeof *arranger->places, ascending);
    count_waits(arranger, member_count);
    arranger->whole_count = arranger->leading_count = 0;
    for (int i = 0; i < part_count; i++)
        if (!arranger->parts[parts[i]].leading_waits)
            arranger->leading[arranger->leading_count++] = parts[i];

    /* A single node that comes first, such as one that splits an input for two modules, may be all
     * that closes the cycle. */
    for (int i = 0; i < member_count; i++) {
        const struct member *member = &arranger->members[arranger->places[i]];
        if (member->feeds_other && member->starts)
            list_member(arranger, arranger->places[i]);
    }
    for (int first = 0, whole = 0; first < member_count || whole < arranger->whole_count;) {
        if (whole < arranger->whole_count) {
            list_rest(arranger, &arranger->parts[arranger->whole[whole++]]);
        } else if (arranger->leading_count) {
            list_ready(arranger, &arranger->parts[arranger->leading[--arranger->leading_count]]);
        } else {
            const struct member *member = &arranger->members[arranger->places[first++]];
            if (member->leads_out && !member->listed)
                list_ready(arranger, &arranger->parts[member->part]);
        }
    }
}

/* The next part that it reads, or NONE. */
static int next_source(const struct arranger *arranger, struct part *part)
{
    while (part->member != NONE) {
        const struct node *node = arranger->nodes[part->member];
        while (part->need < node->need_count) {
            int source = place_of(arranger, node_source(node, part->need++));
            if (source != NONE)
                return arranger->members[source].part;
        }
        part->member = arranger->members[part->member].next;
        part->need = 0;
    }
    return NONE;
}

static void complete_cycle(struct arranger *arranger, int first)
{
    int start = arranger->open_count;
    do
        arranger->parts[arranger->open[--start]].cycle = arranger->parts[first].number;
    while (arranger->open[start] != first);
    if (start + 1 == arranger->open_count)
        list_rest(arranger, &arranger->parts[first]);
    else
        list_cycle(arranger, arranger->open + start, arranger->open_count - start);
    arranger->open_count = start;
}

static void search_from(struct arranger *arranger, int at)
{
    arranger->parts[at].caller = NONE;
    while (at != NONE) {
        struct part *part = &arranger->parts[at];
        if (!part->number) {
            part->number = part->least = ++arranger->visits;
            arranger->open[arranger->open_count++] = at;
        }
        int next = next_source(arranger, part);
        if (next == NONE) {
            if (part->least == part->number)
                complete_cycle(arranger, at);
            at = part->caller;
            if (at != NONE && part->least < arranger->parts[at].least)
                arranger->parts[at].least = part->least;
        } else if (!arranger->parts[next].number) {
            arranger->parts[next].caller = at;
            at = next;
        } else if (!arranger->parts[next].cycle && arranger->parts[next].number < part->least) {
            part->least = arranger->parts[next].number;
        }
    }
}

/* Puts each piece of a module back into the order of the run. */
static void sort_pieces(const struct arranger *arranger)
{
    const struct node **listed = arranger->listed;
    for (int first = 0, end; first < arranger->count; first = end) {
        const struct part *part = part_at(arranger, place_of(arranger, listed[first]));
        for (end = first + 1;
             end < arranger->count && part_at(arranger, place_of(arranger, listed[end])) == part;)
            end++;
        qsort(listed + first, (size_t)(end - first), sizeof(struct node *), node_by_schedule);
    }
}

bool modules_arrange(struct modules *modules, const struct module *outer, const struct node **nodes,
                     int count)
{
    struct arena arena = { 0 };
    struct arranger arranger = { .modules = modules,
                                 .nodes = nodes,
                                 .count = count,
                                 .listed = ARENA_NEW(&arena, const struct node *, count),
                                 .members = ARENA_NEW(&arena, struct member, count),
                                 .parts = ARENA_NEW(&arena, struct part, count),
                                 .open = ARENA_NEW(&arena, int, count),
                                 .places = ARENA_NEW(&arena, int, count),
                                 .whole = ARENA_NEW(&arena, int, count),
                                 .leading = ARENA_NEW(&arena, int, count) };
    bool ok = !arena.failed;
    int part_count = ok ? make_parts(&arranger, outer) : 0;
    for (int i = 0; i < part_count; i++)
        if (!arranger.parts[i].number)
            search_from(&arranger, i);
    if (ok) {
        sort_pieces(&arranger);
        memcpy(nodes, arranger.listed, (size_t)count * sizeof(struct node *));
    }
    arena_free(&arena);
    return ok;
}
