/* The last steps of every edit. Each works on a further edit, of the model that has just been made.
 */
#ifndef ENGINE_EDIT_TIDY_H
#define ENGINE_EDIT_TIDY_H

#include "engine/edit/edit.h"
#include "engine/model/write/match.h"

/* `to_old` leads from the model of `edit` to the one before it. */
void drop_dead(struct edit *edit, const struct model_match *to_old, enum dropping dropping);
void follow_declarations(struct edit *edit, const struct model_match *to_old,
                         const struct facts *old_facts);

/* By edge id: the messages that declare it, as an input, an output or in value_info. */
struct declaration {
    Onnx__ValueInfoProto *info;
    const struct declaration *next;
};

/* They live until the edit ends. NULL means no memory. */
const struct declaration **edit_declarations(struct edit *edit);

/* The tensor's type in a declared type, also inside a sequence or an optional; or NULL. */
Onnx__TypeProto__Tensor *declared_tensor(const Onnx__ValueInfoProto *info);

/* Writes a number, a name or formula, or nothing. */
void declare_axis(struct edit *edit, Onnx__TensorShapeProto__Dimension *axis, struct dim dim);

#endif
