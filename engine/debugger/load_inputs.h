/* Gives a model its inputs from a file or a folder. */
#ifndef ENGINE_DEBUGGER_LOAD_INPUTS_H
#define ENGINE_DEBUGGER_LOAD_INPUTS_H

#include "engine/debugger/debugger.h"
#include "engine/formats/media/image_input.h"

/* Into `edge`; or, where that is NULL, into the inputs that the file's arrays belong to: by name,
 * by number (input_0.pb, arr_0), or as the only input that one fits. All are set, or none. What was
 * converted or passed over is told in lines of `notes`. */
bool debugger_load_inputs(struct debugger *debugger, const struct edge *edge, const char *path,
                          struct text *notes, struct error *error);

/* The same, into the inputs that the pattern `inputs` matches, from the arrays that `arrays` names:
 * see match_names.h. */
bool debugger_load_matching(struct debugger *debugger, const char *inputs, const char *path,
                            const char *arrays, struct text *notes, struct error *error);

/* The same for one of the debugger's samples. What only the sample before gave is made up again. */
bool debugger_load_sample(struct debugger *debugger, int64_t index, struct text *notes,
                          struct error *error);

/* The same, with options for a picture. */
bool debugger_load_image(struct debugger *debugger, const struct edge *edge, const char *path,
                         const struct image_options *options, struct text *notes,
                         struct error *error);

/* Reads a file as `debugger_load_inputs` does, but takes any size on the first axis, and leaves the
 * inputs as they are. Gives a value, or NULL, for each input, in `arena`; NULL on failure. */
const struct value **debugger_read_rows(struct debugger *debugger, const char *path,
                                        struct arena *arena, struct text *notes,
                                        struct error *error);

/* As `debugger_load_inputs`, for a value, which `source` describes. */
bool debugger_give_input(struct debugger *debugger, const struct edge *edge,
                         const struct value *value, const char *source, struct text *notes,
                         struct error *error);

/* Has all inputs made up. */
bool debugger_fill_inputs(struct debugger *debugger, enum filling filling, struct error *error);

#endif
