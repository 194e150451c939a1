/* Writes nodes with their real inputs and outputs as a case in ONNX's test layout. */
#ifndef ENGINE_ANALYSIS_CASES_EXTRACT_H
#define ENGINE_ANALYSIS_CASES_EXTRACT_H

#include "engine/debugger/debugger.h"

struct extraction {
    int nodes, inputs, weights, outputs; /* as written: there are no outputs where a node fails */
    const struct node *failing;          /* or NULL */
    bool has_data;                       /* model.onnx.data was written too */
};

/* The nodes from `first` to `last` in the file's order, which lie in one graph. In a loop they are
 * taken from the iteration that the run is in, or else the last. The run does not move. */
bool extract_nodes(struct debugger *debugger, const struct node *first, const struct node *last,
                   const char *folder, struct extraction *extraction, struct text *notes,
                   struct error *error);

#endif
