/* scikit-learn's predict and predict_proba, for any model that is laid out like its converters'. */
#ifndef ENGINE_ANALYSIS_CASES_PREDICT_H
#define ENGINE_ANALYSIS_CASES_PREDICT_H

#include "engine/debugger/debugger.h"

struct predict_request {
    const char *path; /* of the rows, which become the inputs; "" for the inputs that are loaded */
    bool probabilities; /* the second output of a classifier, in place of the first */
};

struct predict_result {
    const struct value *values;  /* a row for each sample */
    const struct value *classes; /* the keys of a ZipMap, or NULL */
    bool read_file;              /* set after a later failure too */
};

/* A model with a fixed batch axis gets the rows in chunks. The values live as long as `arena`. */
bool predict_run(struct debugger *debugger, struct predict_request request, struct arena *arena,
                 struct text *notes, struct predict_result *result, struct error *error);

#endif
