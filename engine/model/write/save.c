#include "engine/model/write/save.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "engine/formats/protobuf/wire_write.h"
#include "engine/model/write/revision.h"

enum { DATA_ALIGNMENT = 64 };

/* It works on a copy of the message, in which it says for each tensor where that is to go. */
struct writer {
    struct revision copy;
    struct pool *pool;
    const char *folder; /* of a skeleton, or NULL */

    bool moves_external, moves_all; /* to the data file */
    const char *data_path;
    struct output data; /* its stream is NULL until it is needed */
    int64_t data_bytes;
};

static const atomic_bool *cancel_flag(const struct writer *writer)
{
    return writer->pool ? writer->pool->cancel : NULL;
}

static bool is_external(const Onnx__TensorProto *tensor)
{
    return tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
}

/* NULL where its payload cannot be read. */
static const struct stored_tensor *locate(struct writer *writer, const Onnx__TensorProto *tensor)
{
    const struct stored_tensor *stored = stored_describe(&writer->copy.model->storage, tensor);
    if (!stored)
        (void)error_no_memory(writer->copy.error);
    else if (stored->problem)
        error_set(writer->copy.error, stored->problem_kind,
                  "the weight \"%s\" cannot be written: %s", tensor->name ? tensor->name : "",
                  stored->problem);
    return stored && !stored->problem ? stored : NULL;
}

static Onnx__StringStringEntryProto *entry_of(struct arena *arena, const char *key,
                                              const char *value)
{
    Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
    entry.key = (char *)key;
    entry.value = (char *)value;
    return MESSAGE_KEPT(arena, entry);
}

static bool point_to(struct writer *writer, Onnx__TensorProto *tensor, const char *location,
                     int64_t offset, int64_t length)
{
    struct arena *arena = writer->copy.arena;
    Onnx__StringStringEntryProto *entries[] = {
        entry_of(arena, "location", location),
        entry_of(arena, "offset", arena_printf(arena, "%" PRId64, offset)),
        entry_of(arena, "length", arena_printf(arena, "%" PRId64, length)),
    };
    tensor->has_raw_data = tensor->has_left_offset = false;
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->n_external_data = COUNT_OF(entries);
    tensor->external_data = MESSAGE_KEPT(arena, entries);
    return !arena->failed || error_no_memory(writer->copy.error);
}

/* External data is then streamed into the message, as a payload that was left on disk is. */
static bool bring_inside(struct writer *writer, Onnx__TensorProto *tensor,
                         const struct stored_tensor *stored)
{
    struct storage *storage = ARENA_NEW(writer->copy.arena, struct storage, 1);
    if (!storage)
        return error_no_memory(writer->copy.error);
    storage->file = *stored->file;
    tensor->left_storage = (intptr_t)storage;
    tensor->left_offset = stored->offset;
    tensor->left_length = stored->length;
    tensor->has_left_offset = tensor->left_raw = true;
    tensor->has_raw_data = tensor->has_data_location = false;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__DEFAULT;
    tensor->n_external_data = 0;
    return true;
}

/* External data is always raw. */
static bool write_as_raw(struct writer *writer, const struct stored_tensor *stored)
{
    struct error *error = writer->copy.error;
    if (stored->location || stored->proto->left_raw)
        return wire_copy_span(stored->file, stored->offset, stored->length, writer->data.stream,
                              cancel_flag(writer), error);
    struct arena arena = { 0 };
    const struct value *value = value_lend(&arena, stored_load(stored, writer->pool, error), error);
    const Onnx__TensorProto *raw = value ? tensor_to_proto(&arena, NULL, value) : NULL;
    if (raw)
        fwrite(raw->raw_data.data, 1, raw->raw_data.len, writer->data.stream);
    else if (value)
        (void)error_no_memory(error);
    arena_free(&arena);
    return raw != NULL;
}

static bool move_to_data_file(struct writer *writer, Onnx__TensorProto *tensor,
                              const struct stored_tensor *stored)
{
    static const char padding[DATA_ALIGNMENT];
    if (!writer->data.stream && !output_open(&writer->data, writer->data_path, writer->copy.error))
        return false;
    size_t gap = (size_t)(-writer->data_bytes & (DATA_ALIGNMENT - 1));
    int64_t offset = writer->data_bytes + (int64_t)gap;
    fwrite(padding, 1, gap, writer->data.stream);
    writer->data_bytes = offset + stored_bytes(stored);
    return write_as_raw(writer, stored) &&
           point_to(writer, tensor, path_base(writer->data_path), offset, stored_bytes(stored));
}

static bool place_for_file(void *context, void *message)
{
    struct writer *writer = context;
    Onnx__TensorProto *tensor = message;
    bool is_large = tensor->has_left_offset && tensor->data_type != DTYPE_STRING;
    if (!is_external(tensor) && !(is_large && writer->moves_all))
        return true;
    const struct stored_tensor *stored = locate(writer, tensor);
    if (!stored)
        return false;
    return writer->moves_all || writer->moves_external ? move_to_data_file(writer, tensor, stored)
                                                       : bring_inside(writer, tensor, stored);
}

static bool add_external_bytes(void *context, void *message)
{
    struct writer *writer = context;
    const struct stored_tensor *stored = is_external(message) ? locate(writer, message) : NULL;
    writer->data_bytes += stored ? stored->length : 0;
    return stored || !is_external(message);
}

static bool visit_tensors(struct writer *writer, bool (*visit)(void *context, void *message))
{
    return message_visit(writer->copy.proto, &onnx__tensor_proto__descriptor, visit, writer);
}

static bool fail_too_large(struct error *error)
{
    return error_fail(error, ERROR_FILE, "the model would be over 2 GB, which no runtime reads");
}

static bool place_weights(struct writer *writer, const struct save_request *request)
{
    if (!request->keeps_external && !visit_tensors(writer, add_external_bytes))
        return false;
    writer->moves_external = request->keeps_external;
    writer->moves_all = wire_size(writer->copy.proto) + writer->data_bytes > request->most_inline;
    writer->data_bytes = 0;
    return visit_tensors(writer, place_for_file) &&
           (wire_size(writer->copy.proto) <= LARGEST_MESSAGE || fail_too_large(writer->copy.error));
}

static bool refuse_own_file(const struct model *model, const char *path, struct error *error)
{
    return !storage_holds(&model->storage, path) ||
           error_fail(error, ERROR_USAGE,
                      "%s is the model or holds its weights, and is never written over", path);
}

/* A model must never stand beside another's data. So both are written out before either is put in
 * place, and no signal comes between the two. */
static bool close_both(struct output *output, struct output *data, bool keep, struct error *error)
{
    if (!data->stream)
        return output_close(output, keep, error);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (keep && (fflush(output->stream) != 0 || ferror(output->stream))) {
        output_close(data, false, error);
        keep = output_close(output, true, error); /* which fails, and says why */
    } else {
        keep = output_close(output, output_close(data, keep, error), error);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return keep;
}

bool model_save(const struct model *model, const struct save_request *request,
                struct saved_model *saved, struct error *error)
{
    struct writer writer = { .pool = request->pool };
    struct output output;
    if (!refuse_own_file(model, request->path, error) ||
        !revision_begin(&writer.copy, model, error))
        return false;
    writer.data_path = arena_printf(writer.copy.arena, "%s.data", request->path);
    bool ok =
        (writer.data_path || error_no_memory(error)) && output_open(&output, request->path, error);
    if (ok) {
        ok = place_weights(&writer, request) &&
             (!writer.data.stream || refuse_own_file(model, writer.data_path, error)) &&
             wire_write(writer.copy.proto, output.stream, cancel_flag(&writer), error);
        *saved = (struct saved_model){ ftello(output.stream), writer.data_bytes };
        ok = close_both(&output, &writer.data, ok, error);
    }
    revision_abandon(&writer.copy);
    return ok;
}

/* The name by which the file is found from the skeleton's folder, or NULL. */
static const char *location_in(struct writer *writer, const struct stored_tensor *stored)
{
    const char *location = stored->location ? stored->location : path_base(stored->file->path);
    const char *path =
        writer->folder ? path_join(writer->copy.arena, writer->folder, location) : NULL;
    struct stat status;
    bool same = path && stat(path, &status) == 0 && status.st_dev == stored->file->seen.st_dev &&
                status.st_ino == stored->file->seen.st_ino;
    return same ? location : NULL;
}

static bool place_for_skeleton(void *context, void *message)
{
    struct writer *writer = context;
    Onnx__TensorProto *tensor = message;
    if (!is_external(tensor) && !tensor->left_raw)
        return true;
    const struct stored_tensor *stored = locate(writer, tensor);
    if (!stored)
        return false;
    const char *location = location_in(writer, stored);
    if (!location)
        return !is_external(tensor) || bring_inside(writer, tensor, stored);
    /* Reading nothing still shows whether the file has changed. */
    return file_read(stored->file, 0, NULL, 0, writer->copy.error) &&
           point_to(writer, tensor, location, stored->offset, stored->length);
}

bool model_write_skeleton(const struct model *model, const char *folder, FILE *stream,
                          struct pool *pool, struct error *error)
{
    struct writer writer = { .pool = pool, .folder = folder };
    if (!revision_begin(&writer.copy, model, error))
        return false;
    bool ok = visit_tensors(&writer, place_for_skeleton) &&
              (wire_size(writer.copy.proto) <= LARGEST_MESSAGE || fail_too_large(error)) &&
              wire_write(writer.copy.proto, stream, cancel_flag(&writer), error);
    revision_abandon(&writer.copy);
    return ok;
}
