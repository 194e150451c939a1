/* A node that has just run, as the watchers of `diagnose` see it. */
#ifndef ENGINE_ANALYSIS_DIAGNOSE_NODE_EVENT_H
#define ENGINE_ANALYSIS_DIAGNOSE_NODE_EVENT_H

#include <string.h>

#include "engine/analysis/findings.h"
#include "engine/exec/cursor.h"
#include "engine/kernels/array/statistics.h"
#include "engine/ops/run.h"

struct node_event {
    struct runtime *runtime;
    struct graph_run *graph_run;
    const struct node *node;
    const struct op_def *def; /* NULL for a node whose outputs the user has supplied */
    int64_t step;
    struct value **outputs; /* NULL where one is omitted or was not made */
    struct extent *extents; /* of the outputs */
    struct value **inputs;  /* fetched by `node_event_inputs` */
    struct findings *findings;
    bool is_repeat;    /* the node has run before, in another iteration */
    struct op_run run; /* for temporaries, which last as long as the event */
};

/* The node's inputs; NULL where that fails, with the reason in `run.error`. */
struct value **node_event_inputs(struct node_event *event);

/* Whether each output element comes from the matching, broadcast element of each input. */
bool node_event_is_elementwise(struct node_event *event, const struct value *output);

/* The offset in `input` of the element that lines up with `offset` in `output`. */
int64_t node_event_matching_offset(const struct value *input, const struct value *output,
                                   int64_t offset);

/* How an element of an output came about: "60000 + 8000", "Log(0)", or the ranges of the inputs. */
struct label node_event_describe_element(struct node_event *event, const struct value *output,
                                         int64_t offset);

/* Adds the event's node, once, to those that need float32 for a float16 range that was passed. */
void keep_list_add(struct place_list *list, struct node_event *event);

/* ". Keep in fp32: a, b" */
void keep_list_spell(const struct place_list *list, struct text *text);

#endif
