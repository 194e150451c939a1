/* Opening and closing a model. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/model/build.h"

static bool load(struct model *model, struct error *error)
{
    const struct file *file = &model->storage.file;
    model->path = file->path;
    model->proto = wire_read(file, &onnx__model_proto__descriptor, &model->arena, error);
    if (model->proto && !model->proto->graph)
        error_set(error, ERROR_FILE, "truncated, or not an ONNX model: it has no graph");
    if (!model->proto || !model->proto->graph) {
        if (error->kind == ERROR_FILE)
            explain_not_a_model(file, error);
        error_prefix(error, "%s: ", model->path);
        return false;
    }
    error_clear(error);
    if (build_model(model, error) && !model->arena.failed)
        return true;
    if (!error->kind)
        return error_no_memory(error);
    error_prefix(error, "%s: ", model->path);
    return false;
}

struct model *model_new(struct error *error)
{
    struct model *model = calloc(1, sizeof *model);
    if (model)
        *model = (struct model){ .references = 1,
                                 .storage = { .arena = &model->arena, .file.descriptor = -1 } };
    else
        (void)error_no_memory(error);
    return model;
}

struct model *model_open(const char *path, struct error *error)
{
    if (path_is_folder(path)) {
        explain_folder(path, error);
        return NULL;
    }
    struct model *model = model_new(error);
    if (model && storage_open(&model->storage, &model->arena, path, error) && load(model, error))
        return model;
    model_close(model);
    return NULL;
}

struct model *model_open_bytes(const char *name, const void *bytes, size_t length,
                               struct error *error)
{
    struct model *model = model_new(error);
    if (!model)
        return NULL;
    struct file *file = &model->storage.file;
    file->path = arena_string(&model->arena, name, strlen(name));
    file->descriptor = memfd_create(name, MFD_CLOEXEC);
    if (!file->path || file->descriptor < 0 ||
        write(file->descriptor, bytes, length) != (ssize_t)length ||
        fstat(file->descriptor, &file->seen) != 0)
        error_set(error, ERROR_FILE, "cannot open %s: %s", name, strerror(errno));
    else if (load(model, error))
        return model;
    model_close(model);
    return NULL;
}

struct model *model_retain(const struct model *model)
{
    struct model *shared = (struct model *)model;
    shared->references++;
    return shared;
}

void model_close(struct model *model)
{
    if (!model || --model->references)
        return;
    for (size_t i = 0; i < model->graphs.count; i++)
        table_free(&model->graphs.items[i]->by_name);
    free(model->graphs.items);
    free(model->nodes.items);
    free(model->edges.items);
    storage_close(&model->storage);
    arena_free(&model->arena);
    free(model);
}
