/* Another runtime, such as ONNX Runtime, in the child process: it opens models and runs them.
 *
 * After a failure, `child->failure` says whether the runtime is at fault. */
#ifndef ENGINE_RUNTIMES_BACKEND_H
#define ENGINE_RUNTIMES_BACKEND_H

#include "engine/model/model.h"
#include "engine/runtimes/child.h"

struct backend_kind {
    const char *name;    /* that users type */
    const char *title;   /* for messages */
    const char *module;  /* in child/ */
    bool has_optimizers; /* that can be listed and disabled, and whose result can be read */
    bool profiles;       /* it can time its kernels, in the form that ort_profile.h reads */
    bool fuses;          /* nodes together may run otherwise than each alone */
    const char *missing_kernel[4]; /* phrases of its messages that mean one */
};

/* NULL for a word that names none. */
const struct backend_kind *backend_find(const char *name);

/* Zero-initialised, it is as users deploy. The strings are borrowed. */
struct backend_options {
    const char *provider;   /* NULL for the CPU */
    const char *optimize;   /* off, basic, extended or all; NULL for all */
    const char *disable;    /* optimisers, with commas between them; or NULL */
    const char *custom_ops; /* the path of a library, or NULL */
    const char *remedy;     /* the name of one of the module's `remedies`, or NULL */
    int threads;
};

struct backend {
    const struct backend_kind *kind;
    struct child *child;
    struct backend_options options;
    struct pool *pool; /* for results */
};

/* Imports the runtime, and checks that it can follow the options. */
bool backend_check(const struct backend *backend, struct label *version, struct error *error);

/* Calls any other function of the runtime's module, with `options` added to the arguments, which
 * are taken over. */
json_t *backend_call(const struct backend *backend, const char *function, json_t *arguments,
                     struct error *error);

/* A model that the runtime has loaded. It is lost when the child ends. */
struct backend_session {
    const struct backend *backend;
    const struct model *model; /* borrowed */
    int64_t number;            /* in the child */
    uint64_t generation;
};

/* A model that is as its file has it is loaded from there, as users load it.
 * `further` holds arguments that only some runtimes' `open_model` takes. It is taken over, and may
 * be NULL. */
bool backend_open(struct backend_session *session, const struct backend *backend,
                  const struct model *model, json_t *further, struct error *error);

/* `inputs` are by the model's input index, on the host. It hands over a reference to each of the
 * model's outputs, or to none. `millis`, unless NULL, gets the time that the runtime took. */
bool backend_run(const struct backend_session *session, struct value *const *inputs,
                 struct value **outputs, double *millis, struct error *error);

/* The same, but the outputs stay in the child, from which `backend_kept` takes one by its name. */
bool backend_run_and_keep(const struct backend_session *session, struct value *const *inputs,
                          struct error *error);
struct value *backend_kept(const struct backend_session *session, const char *name,
                           struct error *error);

/* Calls any other method of the session's class in the child. The arguments hold no tensors. */
json_t *backend_ask(const struct backend_session *session, const char *method, json_t *arguments,
                    struct error *error);

/* It takes a session that never opened, if that is zero-initialised. */
void backend_close(struct backend_session *session);

#endif
