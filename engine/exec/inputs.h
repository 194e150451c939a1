/* The model's inputs: given by the user and checked, or else made up. They are never dropped. */
#ifndef ENGINE_EXEC_INPUTS_H
#define ENGINE_EXEC_INPUTS_H

#include "engine/infer/facts.h"

/* How an input's elements are chosen when none are given. */
enum filling { FILL_LEGAL, FILL_RANDOM, FILL_ZEROS, FILL_ONES };

struct input {
    struct value *value; /* NULL until a made-up one is needed */
    char *source;        /* the file or literal that gave it; NULL where it is made up */
    enum filling filling;
    char *feed; /* the expression that gives it in later passes, or NULL */
    bool of_sample;
};

/* As a decoder's cache is at first. Such a tensor has no made-up element. */
static inline bool input_is_empty(const struct input *input)
{
    return input->value && input->value->kind == VALUE_TENSOR && !input->value->count;
}

struct inputs {
    const struct model *model;
    struct program *program; /* whose shape rules a made-up size must pass */
    struct pool *pool;
    uint64_t seed;
    int64_t sample;                 /* the number of the one that is loaded, or -1 */
    struct input *items;            /* by input index */
    VECTOR(struct fixed_axis) axes; /* it owns the names */
    struct axis_sizes *sizes; /* worked out when first needed, and kept until the inputs change */
    bool has_made_up;         /* some item may hold a made-up value */
};

bool inputs_init(struct inputs *inputs, struct program *program, struct pool *pool, uint64_t seed);
void inputs_destroy(struct inputs *inputs);

/* `value` as the input can take it, or NULL with the reason. Another float type, other numbers that
 * convert exactly, and a missing batch axis are mended, and a line in `notes` says so. */
struct value *inputs_fit(const struct inputs *inputs, const struct edge *edge,
                         const struct value *value, struct text *notes, struct error *error);

/* A merged encoder-decoder computes the encoder's keys and values in its first pass only. Later it
 * returns empty ones, which mean that the input stays as it is. */
bool inputs_stands_for_unchanged(const struct edge *edge, const struct value *value);

/* Sets an input to a value that fits; or, with a NULL value and source, has it made up. The made-up
 * inputs are then chosen again, so that their axes agree with it. */
bool inputs_set(struct inputs *inputs, const struct edge *edge, const struct value *value,
                const char *source, enum filling filling, struct error *error);

/* Fixes a dynamic axis of the inputs. */
bool inputs_fix_axis(struct inputs *inputs, const char *name, int64_t size, struct error *error);

/* A named axis that a given input has another size for than an earlier one, or than `dim`. */
struct axis_conflict {
    const char *axis;
    const struct edge *input, *earlier; /* the second is NULL where the axis was fixed */
    int64_t size, earlier_size;
};

void inputs_find_conflicts(const struct inputs *inputs,
                           void (*visit)(void *context, const struct axis_conflict *conflict),
                           void *context);

/* Adds a line to `notes` for each. */
void inputs_note_conflicts(const struct inputs *inputs, struct text *notes);

/* A reference. `facts` shows what a made-up input must be like to be legal. */
struct value *inputs_get(struct inputs *inputs, const struct facts *facts, const struct edge *edge,
                         struct error *error);

/* The shape that the input has or would be made up with; false where its type is not declared. */
bool inputs_shape(const struct inputs *inputs, const struct edge *edge, struct shape *shape);

/* How a made-up input is filled, as in "random indices below 30522". */
struct label inputs_describe_filling(const struct inputs *inputs, const struct facts *facts,
                                     const struct edge *edge);

/* As `inputs_find`, with no message. */
const struct edge *inputs_named(const struct model *model, const char *name);

/* The model's input of that name, one with a default weight included; or NULL with a suggestion. */
const struct edge *inputs_find(const struct model *model, const char *name, struct error *error);

#endif
