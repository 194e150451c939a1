/* The one writer of models. Weights stream from where they lie, and are never all in memory. */
#ifndef ENGINE_MODEL_WRITE_SAVE_H
#define ENGINE_MODEL_WRITE_SAVE_H

#include "engine/model/model.h"

/* The most that protobuf's readers take. */
#define LARGEST_MESSAGE ((int64_t)INT32_MAX)

struct save_request {
    const char *path;
    int64_t most_inline; /* where the file would be larger, all weights go to `path` + ".data" */
    bool keeps_external; /* weights that were external go there in any case */
    struct pool *pool; /* for those that must be converted to raw bytes, and for its cancel flag */
};

struct saved_model {
    int64_t bytes, data_bytes; /* the second is 0 where there is no data file */
};

/* Both files appear whole, or neither does. It never writes over the model or its weights. */
bool model_save(const struct model *model, const struct save_request *request,
                struct saved_model *saved, struct error *error);

/* For another runtime. With a `folder`, a weight that lies in a file of that folder is written as
 * external data that points there, so that it is not copied. All others are in the message. */
bool model_write_skeleton(const struct model *model, const char *folder, FILE *stream,
                          struct pool *pool, struct error *error);

#endif
