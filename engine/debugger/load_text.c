#include "engine/debugger/load_text.h"

#include <inttypes.h>

#include "engine/debugger/load_inputs.h"

enum role { ROLE_IDS, ROLE_TYPES, ROLE_MASK, ROLE_POSITIONS, ROLE_COUNT };

/* As exporters name them. In a model with an encoder and a decoder, the text is the encoder's. */
static const char *const usual_names[ROLE_COUNT][4] = {
    [ROLE_IDS] = { "input_ids", "encoder_input_ids", "ids", "tokens" },
    [ROLE_TYPES] = { "token_type_ids", "segment_ids" },
    [ROLE_MASK] = { "attention_mask", "input_mask", "mask" },
    [ROLE_POSITIONS] = { "position_ids" },
};

struct encoding {
    const struct value *ids; /* two rows: the tokens' ids and their types */
    int64_t count, pad_id;
};

static const struct edge *find_role(const struct model *model, enum role role)
{
    const struct edge *edge = NULL;
    for (size_t i = 0; !edge && i < COUNT_OF(usual_names[role]) && usual_names[role][i]; i++)
        edge = inputs_named(model, usual_names[role][i]);
    return edge;
}

/* By its name, or as the model's only input. */
static const struct edge *find_ids(const struct model *model, struct error *error)
{
    const struct edge *edge = find_role(model, ROLE_IDS);
    if (!edge && model->graph->input_count == 1)
        edge = model->graph->inputs[0];
    if (!edge)
        error_set(error, ERROR_USAGE,
                  "no input is called input_ids; name the one for the text, as in `input ids= "
                  "--text \"...\"`");
    return edge;
}

static const char *find_tokenizer(struct debugger *debugger, const char *given, struct error *error)
{
    struct glossary *glossary = &debugger->glossary;
    const struct model *model = debugger->runtime->model;
    if (given ? !glossary_read_tokenizer(glossary, model, given, error)
              : !glossary_find_tokenizer(glossary, model, error))
        return NULL;
    if (glossary->tokenizer)
        return glossary->tokenizer_source.name;
    error_set(error, ERROR_USAGE, "%s; --tokenizer FILE names one",
              *glossary->tokenizer_problem.text
                  ? glossary->tokenizer_problem.text
                  : "there is no tokenizer.json beside the model or one folder up");
    return NULL;
}

static bool encode(struct debugger *debugger, const char *path, const char *text,
                   struct encoding *encoding, struct arena *arena, struct error *error)
{
    struct child *child = &debugger->settings.devices->child;
    json_error_t problem;
    json_t *arguments = json_pack_ex(&problem, 0, "{s:s, s:s}", "path", path, "text", text);
    if (!arguments && json_error_code(&problem) == json_error_invalid_utf8)
        return error_fail(error, ERROR_USAGE, "the text or the tokenizer's path is not UTF-8");
    json_t *result = child_prepare(child, error) ? child_call(child, "use_tokenizers", "encode",
                                                              json_incref(arguments), error)
                                                 : NULL;
    json_decref(arguments);
    if (!result && child->failure >= CHILD_RAISED)
        error_prefix(error, "the tokenizers package, with %s: ", path);
    encoding->ids = result ? value_lend(arena,
                                        child_get_value(child, json_object_get(result, "ids"),
                                                        &debugger->pool, error),
                                        error)
                           : NULL;
    encoding->pad_id = json_integer_value(json_object_get(result, "pad_id"));
    encoding->count = encoding->ids ? encoding->ids->count / 2 : 0;
    json_decref(result);
    return encoding->ids &&
           (encoding->count || error_fail(error, ERROR_USAGE, "the text has no tokens"));
}

static int64_t element_for(enum role role, const struct encoding *encoding, int64_t place)
{
    bool is_text = place < encoding->count;
    switch (role) {
    case ROLE_IDS:
        return is_text ? tensor_i64(encoding->ids, place) : encoding->pad_id;
    case ROLE_TYPES:
        return is_text ? tensor_i64(encoding->ids, encoding->count + place) : 0;
    case ROLE_MASK:
        return is_text;
    default:
        return place;
    }
}

/* Every axis before the last has its fixed size or 1, and each row holds the text. */
static bool shape_for(const struct runtime *runtime, const struct edge *edge, int64_t length,
                      struct shape *shape, struct error *error)
{
    const struct fact *fact = &runtime->facts->of[edge->id];
    if (!fact->rank || (fact->dtype && !dtype_in(fact->dtype, TYPES_REAL)))
        return error_fail(error, ERROR_USAGE, "the input \"%s\" is %s, which takes no tokens",
                          edge->name, label_fact(fact).text);
    *shape = (struct shape){ .rank = fact->rank == RANK_UNKNOWN ? 2 : fact->rank };
    for (int i = 0; i < shape->rank; i++)
        shape->dims[i] = dim_known(fact_axis(fact, i)) ? fact->dims[i].size
                         : i == shape->rank - 1        ? length
                                                       : 1;
    int64_t fixed = shape->dims[shape->rank - 1];
    return fixed >= length ||
           error_fail(error, ERROR_USAGE, "the text has %s, and \"%s\" takes %" PRId64,
                      label_plural(length, "token").text, edge->name, fixed);
}

/* As the input takes it, in `arena`. `*length` is the least, and becomes that of its rows. */
static const struct value *value_for(struct debugger *debugger, const struct edge *edge,
                                     enum role role, const struct encoding *encoding,
                                     int64_t *length, struct arena *arena, struct error *error)
{
    struct shape shape;
    if (!shape_for(debugger->runtime, edge, *length, &shape, error))
        return NULL;
    *length = shape.dims[shape.rank - 1];
    struct value *rows =
        value_lend(arena, tensor_new(&debugger->pool, DTYPE_I64, &shape, error), error);
    for (int64_t i = 0; rows && i < rows->count; i++)
        ((int64_t *)rows->data)[i] = element_for(role, encoding, i % *length);
    struct text conversions = { 0 };
    struct value *fitted =
        rows ? inputs_fit(&debugger->runtime->inputs, edge, rows, &conversions, error) : NULL;
    text_free(&conversions);
    return value_lend(arena, fitted, error);
}

/* All are made before any is set. */
static bool give_all(struct debugger *debugger, const struct edge *ids,
                     const struct encoding *encoding, const char *source, struct arena *arena,
                     struct text *notes, struct error *error)
{
    const struct edge *edges[ROLE_COUNT];
    const struct value *values[ROLE_COUNT] = { 0 };
    int64_t length = encoding->count;
    for (enum role role = ROLE_IDS; role < ROLE_COUNT; role++) {
        edges[role] = role == ROLE_IDS ? ids : find_role(debugger->runtime->model, role);
        if (edges[role] && (role == ROLE_IDS || edges[role] != ids) &&
            !(values[role] =
                  value_for(debugger, edges[role], role, encoding, &length, arena, error)))
            return false;
    }
    for (enum role role = ROLE_IDS; role < ROLE_COUNT; role++)
        if (values[role] &&
            !debugger_set_input(debugger, edges[role], values[role], source, FILL_LEGAL, error))
            return false;
    if (length > encoding->count)
        text_printf(notes, "%s were padded to the model's %" PRId64 "\n",
                    label_plural(encoding->count, "token").text, length);
    return true;
}

bool debugger_load_text(struct debugger *debugger, const struct edge *edge, const char *text,
                        const char *tokenizer, struct text *notes, struct error *error)
{
    struct arena arena = { 0 };
    struct encoding encoding;
    const struct edge *ids = edge ? edge : find_ids(debugger->runtime->model, error);
    const char *path = ids ? find_tokenizer(debugger, tokenizer, error) : NULL;
    bool ok = path && encode(debugger, path, text, &encoding, &arena, error) &&
              give_all(debugger, ids, &encoding, "--text", &arena, notes, error);
    arena_free(&arena);
    return ok;
}
