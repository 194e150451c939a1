/* A new model in the making, as a protobuf message that may be changed freely.
 *
 * Messages that are copied from a model keep every field, those that we do not know included, and
 * share their weights with it by location. The new model keeps such models alive.
 *
 * What yields a message gives NULL on failure, and takes NULL in turn. The first failure is kept in
 * `error`, and a lack of memory in `arena`, so it is enough to check `revision_finish`. */
#ifndef ENGINE_MODEL_WRITE_REVISION_H
#define ENGINE_MODEL_WRITE_REVISION_H

#include "engine/model/model.h"

struct revision {
    Onnx__ModelProto *proto;
    struct arena *arena; /* the new model's, for all that is added to the message */
    struct error *error;
    bool in_memory; /* may be set, so that new tensors never go to the disk */

    struct model *model;
    FILE *payloads; /* a nameless file for large new tensors, or NULL */
    VECTOR(struct copied) copies;
};

/* With `proto` as a copy of the base's, or as an empty message. `error` is cleared. */
bool revision_begin(struct revision *revision, const struct model *base, struct error *error);
bool revision_begin_empty(struct revision *revision, const struct model *base, struct error *error);

/* The copy that `revision_begin` made of one of the base's messages, such as `node->proto`. All
 * calls of a function share its nodes' messages. */
void *revision_copy_of(const struct revision *revision, const void *original);

/* A further copy of any message of any model. */
void *revision_import(struct revision *revision, const struct model *from, const void *message);

/* A message with the tensor's elements, which are copied. */
Onnx__TensorProto *revision_tensor(struct revision *revision, const char *name,
                                   const struct value *tensor);

static inline bool revision_failed(const struct revision *revision)
{
    return revision->error->kind || revision->arena->failed;
}

/* Ends the revision and builds the model, which has the base's path; NULL with the reason. It is
 * not checked: whatever parses opens. */
struct model *revision_finish(struct revision *revision);
void revision_abandon(struct revision *revision);

/* A number that a node's message has in common with all its copies. */
int64_t revision_identity(const Onnx__NodeProto *node);

/* By the node ids of `from`: the node of `to` that is a copy of it or that it is a copy of, through
 * any number of revisions; or NULL. In `arena`; NULL means no memory. */
const struct node **revision_match_nodes(const struct model *from, const struct model *to,
                                         struct arena *arena);

/* Numbers, names and formulas; an axis of which less is known is left open. */
Onnx__TensorShapeProto *shape_proto_new(struct arena *arena, const struct fact *fact);

/* A name, and its type where `fact` has one. NULL means no memory. */
Onnx__ValueInfoProto *value_info_new(struct arena *arena, const char *name,
                                     const struct fact *fact);

#endif
