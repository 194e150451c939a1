#include "engine/formats/arrays/sets.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/formats/arrays/npy.h"

/* An array whose rows do not lie one after another in the file is held whole. */
struct stack {
    struct npy_rows *rows;
    const struct value *whole;
};

struct row {
    const struct sets *sets;
    int64_t index;
};

static struct value *get_row(const struct archive *archive, size_t index,
                             const struct fact *expected, struct pool *pool, struct error *error)
{
    const struct row *row = archive->state;
    const struct stack *stack = &row->sets->stacks[index];
    struct value *rows = stack->whole ? value_retain(stack->whole)
                                      : npy_read_row(stack->rows, row->index, pool, error);
    if (!rows) {
        error_prefix(error, "%s: ", row->sets->path);
        return NULL;
    }
    struct shape shape = rows->shape;
    shape.dims[0] = 1;
    if (!expected || expected->rank != shape.rank)
        memmove(shape.dims, shape.dims + 1, (size_t)--shape.rank * sizeof *shape.dims);
    int64_t offset = stack->whole ? row->index * shape_product(&shape, 0, shape.rank) : 0;
    struct value *value = tensor_view(rows, &shape, offset, error);
    value_release(rows);
    return value;
}

static const struct shape *open_stack(struct sets *sets, size_t index, struct pool *pool,
                                      struct error *error)
{
    const struct archive *archive = sets->stacked;
    struct stack *stack = &sets->stacks[index];
    if (archive->stream) {
        struct npy_source *source = archive->stream(archive, index, &sets->arena, error);
        if (!source || !(stack->rows = npy_open_rows(source, &sets->arena, error))) {
            error_prefix(error, "%s: ", sets->path);
            return NULL;
        }
        if (npy_rows_shape(stack->rows))
            return npy_rows_shape(stack->rows);
    }
    stack->whole = value_lend(&sets->arena, archive->get(archive, index, NULL, pool, error), error);
    return stack->whole ? &stack->whole->shape : NULL;
}

static bool open_stacked(struct sets *sets, struct pool *pool, struct error *error)
{
    const struct archive *archive = sets->stacked = archive_open(sets->path, &sets->arena, error);
    if (!archive)
        return false;
    if (!(sets->stacks = ARENA_NEW(&sets->arena, struct stack, archive->count)))
        return error_no_memory(error);
    for (size_t i = 0; i < archive->count; i++) {
        const struct shape *shape = open_stack(sets, i, pool, error);
        const struct value *whole = sets->stacks[i].whole;
        if (!shape)
            return false;
        if ((whole && whole->kind != VALUE_TENSOR) || !shape->rank)
            return error_fail(error, ERROR_FILE, "%s: \"%s\" has no first axis to count by",
                              sets->path, archive->names[i]);
        if (i && shape->dims[0] != sets->count)
            return error_fail(
                error, ERROR_FILE,
                "%s: the first axes differ: \"%s\" has %" PRId64 ", and \"%s\" has %" PRId64,
                sets->path, archive->names[0], sets->count, archive->names[i], shape->dims[0]);
        sets->count = shape->dims[0];
    }
    return true;
}

/* Where there are sub-folders, the files beside them are labels, notes and the like. */
static bool open_entries(struct sets *sets, struct error *error)
{
    const char **entries = sets->entries = folder_list(&sets->arena, sets->path, error);
    bool nested = false;
    for (size_t i = 0; entries && entries[i]; i++) {
        if (!(entries[i] = path_join(&sets->arena, sets->path, entries[i])))
            return error_no_memory(error);
        nested |= path_is_folder(entries[i]);
    }
    for (size_t i = 0; entries && entries[i]; i++)
        if (nested ? path_is_folder(entries[i]) : format_of(entries[i]) != NULL)
            entries[sets->count++] = entries[i];
    return entries != NULL;
}

static bool open_any(struct sets *sets, struct pool *pool, struct error *error)
{
    const struct format *format = format_of(sets->path);
    if (!path_exists(sets->path))
        return error_fail(error, ERROR_FILE, "there is no file %s", sets->path);
    if (path_is_folder(sets->path))
        return open_entries(sets, error);
    if (!format || !format->open_sets)
        return open_stacked(sets, pool, error);
    sets->iterations = format->open_sets(sets->path, &sets->count, &sets->arena, error);
    if (!sets->iterations)
        error_prefix(error, "%s: ", sets->path);
    return sets->iterations != NULL;
}

struct sets *sets_open(const char *path, struct pool *pool, struct error *error)
{
    struct sets *sets = calloc(1, sizeof *sets);
    if (sets)
        sets->path = arena_string(&sets->arena, path, strlen(path));
    if ((sets && sets->path ? open_any(sets, pool, error) : error_no_memory(error)) &&
        (sets->count || error_fail(error, ERROR_FILE, "%s holds no tensors", path)))
        return sets;
    sets_free(sets);
    return NULL;
}

void sets_free(struct sets *sets)
{
    if (sets)
        arena_free(&sets->arena);
    free(sets);
}

bool sets_are_listed(const char *path)
{
    if (!path_is_folder(path))
        return format_of(path) && format_of(path)->open_sets;
    struct arena arena = { 0 };
    const struct archive *own = archive_open(path, &arena, &(struct error){ 0 });
    bool listed = own && !own->count;
    arena_free(&arena);
    return listed;
}

const struct archive *sets_get(const struct sets *sets, int64_t index, struct arena *arena,
                               struct error *error)
{
    if (index >= sets->count) {
        error_set(error, ERROR_USAGE, "%s has only %s", sets->path,
                  label_plural(sets->count, "set").text);
        return NULL;
    }
    if (sets->entries)
        return archive_open(sets->entries[index], arena, error);
    if (sets->iterations)
        return &sets->iterations[index];
    struct row *row = arena_copy(arena, &(struct row){ sets, index }, 1, sizeof *row);
    struct archive *archive = ARENA_NEW(arena, struct archive, 1);
    if (!row || !archive) {
        (void)error_no_memory(error);
        return NULL;
    }
    *archive = (struct archive){
        .count = sets->stacked->count, .names = sets->stacked->names, .get = get_row, .state = row
    };
    return archive;
}

const char *sets_name(const struct sets *sets, int64_t index, struct arena *arena)
{
    return sets->entries ? sets->entries[index]
                         : arena_printf(arena, "%s[%" PRId64 "]", sets->path, index);
}
