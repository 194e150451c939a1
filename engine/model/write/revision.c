#include "engine/model/write/revision.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/model/build.h"

struct copied {
    const void *original;
    void *copy;
};

static void close_lender(void *model)
{
    model_close(model);
}

static bool borrow_from(struct revision *revision, const struct model *from)
{
    struct storage *storage = &revision->model->storage;
    for (size_t i = 0; i < storage->lenders.count; i++)
        if (storage->lenders.items[i] == &from->storage)
            return true;
    return arena_defer(revision->arena, close_lender, model_retain(from)) &&
           VECTOR_PUSH(&storage->lenders, &from->storage);
}

int64_t revision_identity(const Onnx__NodeProto *node)
{
    return node->has_left_identity ? node->left_identity : (intptr_t)node;
}

struct import {
    struct revision *revision;
    const struct model *from;
    bool lists_copies;
};

static bool note_origin(void *context, const void *original, void *copy)
{
    const struct import *import = context;
    if (message_is(copy, &onnx__tensor_proto__descriptor) && !storage_named_by(copy)) {
        ((Onnx__TensorProto *)copy)->left_storage = (intptr_t)&import->from->storage;
    } else if (message_is(copy, &onnx__node_proto__descriptor)) {
        ((Onnx__NodeProto *)copy)->left_identity = revision_identity(original);
        ((Onnx__NodeProto *)copy)->has_left_identity = true;
    }
    return !import->lists_copies ||
           VECTOR_PUSH(&import->revision->copies, (struct copied){ original, copy });
}

static void *import_message(struct import import, const void *message)
{
    struct arena *arena = import.revision->arena;
    if (!message)
        return NULL;
    void *copy = borrow_from(import.revision, import.from)
                     ? message_copy(arena, message, note_origin, &import)
                     : NULL;
    arena->failed |= !copy;
    return copy;
}

void *revision_import(struct revision *revision, const struct model *from, const void *message)
{
    return import_message((struct import){ revision, from, false }, message);
}

static int by_original(const void *a, const void *b)
{
    uintptr_t x = (uintptr_t)((const struct copied *)a)->original,
              y = (uintptr_t)((const struct copied *)b)->original;
    return (x > y) - (x < y);
}

static bool begin(struct revision *revision, const struct model *base,
                  const Onnx__ModelProto *proto, struct error *error)
{
    error_clear(error);
    struct model *model = model_new(error);
    if (!model)
        return false;
    *revision = (struct revision){ .arena = &model->arena, .error = error, .model = model };
    model->path = model->storage.file.path = base->path;
    if (!(revision->proto = import_message((struct import){ revision, base, true }, proto))) {
        revision_abandon(revision);
        return error_no_memory(error);
    }
    qsort(revision->copies.items, revision->copies.count, sizeof(struct copied), by_original);
    return true;
}

bool revision_begin(struct revision *revision, const struct model *base, struct error *error)
{
    return begin(revision, base, base->proto, error);
}

bool revision_begin_empty(struct revision *revision, const struct model *base, struct error *error)
{
    return begin(revision, base, &(Onnx__ModelProto)ONNX__MODEL_PROTO__INIT, error);
}

void *revision_copy_of(const struct revision *revision, const void *original)
{
    const struct copied *found = bsearch(&(struct copied){ original, NULL }, revision->copies.items,
                                         revision->copies.count, sizeof *found, by_original);
    return found ? found->copy : NULL;
}

static bool fail_payloads(struct revision *revision)
{
    return error_fail(revision->error, ERROR_FILE,
                      "cannot keep new weights in a temporary file: %s", strerror(errno));
}

static FILE *memory_file(void)
{
    int descriptor = memfd_create("weights", MFD_CLOEXEC);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "r+");
    if (descriptor >= 0 && !stream)
        close(descriptor);
    return stream;
}

/* So that a model's new weights need not fit in memory together. */
static bool leave_on_disk(struct revision *revision, Onnx__TensorProto *tensor)
{
    if (!revision->payloads &&
        !(revision->payloads = revision->in_memory ? memory_file() : tmpfile()))
        return fail_payloads(revision);
    tensor->has_left_offset = tensor->left_raw = true;
    tensor->left_offset = ftello(revision->payloads);
    tensor->left_length = (int64_t)tensor->raw_data.len;
    tensor->left_storage = (intptr_t)&revision->model->storage;
    bool written = fwrite(tensor->raw_data.data, tensor->raw_data.len, 1, revision->payloads) == 1;
    tensor->has_raw_data = false;
    tensor->raw_data = (ProtobufCBinaryData){ 0 };
    return written || fail_payloads(revision);
}

static void keep_bytes(struct arena *arena, ProtobufCBinaryData *bytes)
{
    bytes->data = arena_copy(arena, bytes->data, bytes->len, 1);
}

Onnx__TensorProto *revision_tensor(struct revision *revision, const char *name,
                                   const struct value *tensor)
{
    if (!tensor || revision_failed(revision))
        return NULL;
    struct arena *arena = revision->arena, scratch = { 0 };
    const char *kept_name = name ? arena_string(arena, name, strlen(name)) : NULL;
    const Onnx__TensorProto *borrowing = tensor_to_proto(&scratch, kept_name, tensor);
    Onnx__TensorProto *proto = borrowing ? message_copy(arena, borrowing, NULL, NULL) : NULL;
    arena->failed |= !proto;
    if (proto && proto->raw_data.len > WIRE_LARGEST_INLINE)
        leave_on_disk(revision, proto);
    else if (proto)
        keep_bytes(arena, &proto->raw_data);
    for (size_t i = 0; proto && i < proto->n_string_data; i++)
        keep_bytes(arena, &proto->string_data[i]);
    arena_free(&scratch);
    return revision_failed(revision) ? NULL : proto;
}

static bool open_payloads(struct revision *revision)
{
    struct file *file = &revision->model->storage.file;
    return !revision->payloads ||
           (fflush(revision->payloads) == 0 &&
            (file->descriptor = fcntl(fileno(revision->payloads), F_DUPFD_CLOEXEC, 0)) >= 0 &&
            fstat(file->descriptor, &file->seen) == 0) ||
           fail_payloads(revision);
}

struct model *revision_finish(struct revision *revision)
{
    struct model *model = revision->model;
    struct error *error = revision->error;
    model->proto = revision->proto;
    bool ok = !revision_failed(revision) && open_payloads(revision) && build_model(model, error) &&
              !model->arena.failed;
    if (!ok && !error->kind)
        (void)error_no_memory(error);
    model = ok ? model_retain(model) : NULL;
    revision_abandon(revision);
    return model;
}

void revision_abandon(struct revision *revision)
{
    if (revision->payloads)
        fclose(revision->payloads);
    free(revision->copies.items);
    model_close(revision->model);
    *revision = (struct revision){ 0 };
}

static int by_identity(const void *a, const void *b)
{
    int64_t x = revision_identity((*(const struct node *const *)a)->proto),
            y = revision_identity((*(const struct node *const *)b)->proto);
    return (x > y) - (x < y);
}

static bool match_graphs(const struct graph *from, const struct graph *to,
                         const struct node **matches, struct arena *arena)
{
    size_t count = (size_t)to->node_count;
    const struct node **sorted = arena_copy(arena, to->schedule, count, sizeof *sorted);
    if (!sorted)
        return false;
    qsort(sorted, count, sizeof *sorted, by_identity);
    for (const struct node *node = from->nodes; node < from->nodes + from->node_count; node++) {
        const struct node **found = bsearch(&node, sorted, count, sizeof *sorted, by_identity);
        matches[node->id] = found ? *found : NULL;
        for (int i = 0; found && i < node->subgraph_count && i < (*found)->subgraph_count; i++)
            if (!match_graphs(node->subgraphs[i], (*found)->subgraphs[i], matches, arena))
                return false;
    }
    return true;
}

const struct node **revision_match_nodes(const struct model *from, const struct model *to,
                                         struct arena *arena)
{
    const struct node **matches = ARENA_NEW(arena, const struct node *, from->nodes.count);
    return matches && match_graphs(from->graph, to->graph, matches, arena) ? matches : NULL;
}
