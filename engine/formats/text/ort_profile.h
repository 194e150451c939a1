/* The events of a profile that ONNX Runtime wrote. */
#ifndef ENGINE_FORMATS_TEXT_ORT_PROFILE_H
#define ENGINE_FORMATS_TEXT_ORT_PROFILE_H

#include "engine/base/memory.h"

/* One run of one node. Times are in microseconds. */
struct ort_event {
    const char *name; /* the node's, or one such as Add_3 where it has none */
    /* The name with no escape undone. A file does not say whether its version escapes names, so
     * `dir\new` may mean either. */
    const char *literal_name;
    const char *op, *provider;
    bool reads_float32; /* as its first input */
    int64_t thread;
    size_t run;
    double start, duration; /* on the host, with the nodes inside it */
    double gpu;             /* of the kernels that it launched */
};

/* Zero-initialised is empty. */
struct ort_profile {
    VECTOR(struct ort_event) events; /* in the order in which they ended */
    VECTOR(double) runs; /* the duration of each; later events are of an unfinished one */
    bool has_gpu;
    struct arena arena;
};

/* It is to be freed after a failure too. A file with no whole run of a node is one. */
bool ort_profile_read(struct ort_profile *profile, const char *path, struct error *error);
void ort_profile_free(struct ort_profile *profile);

#endif
