/* Writes nodes with their real inputs and outputs as a case in ONNX's test layout. */
#ifndef ENGINE_ANALYSIS_CASES_EXTRACT_H
#define ENGINE_ANALYSIS_CASES_EXTRACT_H

#include "engine/debugger/debugger.h"

struct extraction {
    int nodes, inputs, weights, outputs; /* as written: there are no outputs where a node fails */
    const struct node *failing;          /* or NULL */
    bool has_data;                       /* model.onnx.data was written too */
};

/* The nodes of `graph` that `chosen` marks by id, of which there is at least one. In a loop they
 * are taken from the iteration that the run is in, or else the last. The run does not move. */
bool extract_nodes(struct debugger *debugger, const struct graph *graph, const bool *chosen,
                   const char *folder, struct extraction *extraction, struct text *notes,
                   struct error *error);

/* Writes a model as it is, with values by its input and output index. `outputs` may be NULL. It
 * never writes over the runtime's model. */
bool extract_model(struct runtime *runtime, const struct model *model, struct value *const *inputs,
                   const struct value *const *outputs, const char *folder, struct text *notes,
                   struct error *error);

#endif
