/* Commands that give the model its inputs. */
#include "src/commands/run/input.h"

#include <string.h>

#include "engine/debugger/load_inputs.h"
#include "engine/debugger/load_text.h"
#include "engine/formats/format.h"
#include "engine/model/select.h"
#include "src/commands/arguments.h"
#include "src/commands/cache_rows.h"
#include "src/commands/parts.h"
#include "src/commands/run/image_options.h"

bool list_inputs(struct invocation *invocation)
{
    const struct runtime *runtime = invocation->debugger->runtime;
    const struct graph *graph = runtime->model->graph;
    struct reply *list = reply_list(invocation->reply, "inputs");
    for (int i = 0; i < graph->input_count; i++) {
        const struct edge *edge = graph->inputs[i];
        const struct input *input = &runtime->inputs.items[i];
        struct reply *object = reply_tensor(list, NULL, edge->name, &runtime->facts->of[edge->id],
                                            "{name}\t{@type}{_type}{@}\t{actual}\t{?{@warning}made "
                                            "up:{@} {made_up:flag}?}{source}");
        struct draft actual;
        struct shape shape;
        draft_init(&actual);
        if (input->value) {
            fact_from_value(&actual.fact, input->value);
        } else if (inputs_shape(&runtime->inputs, edge, &shape)) {
            fact_copy(&actual.fact, edge->declared);
            if (edge->declared->kind == VALUE_TENSOR)
                fact_set_shape(&actual.fact, &shape);
        }
        reply_fact(reply_object(object, "actual", "{_type}"), &actual.fact);
        reply_bool(object, "made_up", !input->source);
        reply_string(object, "source",
                     input->source
                         ? input->source
                         : inputs_describe_filling(&runtime->inputs, runtime->facts, edge).text);
    }
    if (strcmp(invocation->command->name, "info") != 0) /* `info inputs` shows them all */
        reply_fold_cache(list);
    reply_layout(invocation->reply,
                 graph->input_count ? "{inputs:lines}" : "the model has no inputs");
    return true;
}

/* Takes "NAME=" where it is there. */
static const char *take_input_name(struct invocation *invocation)
{
    bool has_none = strspn(invocation->arguments, "\"'") || path_exists(invocation->arguments);
    return has_none ? NULL : take_assigned(invocation);
}

/* The colon of FILE:GLOB, or NULL. Both the file's name and the arrays' may hold colons too. */
static char *find_file_end(struct invocation *invocation)
{
    char *source = invocation->arguments;
    const char *whole = find_path(invocation, source);
    for (char *at = whole && !path_exists(whole) ? strchr(source, ':') : NULL; at;
         at = strchr(at + 1, ':')) {
        *at = '\0';
        const char *path = find_path(invocation, source);
        *at = ':';
        if (path && (path_exists(path) || format_of(path)))
            return at;
    }
    return NULL;
}

/* GLOB=FILE:GLOB, where `colon` is NULL if the arrays have the inputs' own names. */
static bool give_matching(struct invocation *invocation, const char *typed, char *colon)
{
    if (colon)
        *colon = '\0';
    const char *path = find_path(invocation, invocation->arguments);
    const char *inputs = select_unquote(invocation->arena, typed);
    const char *arrays = colon ? select_unquote(invocation->arena, colon + 1) : inputs;
    if (!path || !inputs || !arrays)
        return error_no_memory(invocation->error);
    const struct image_options *options;
    return read_image_options(invocation, path, false, &options) &&
           debugger_load_matching(invocation->debugger, inputs, path, arrays, &invocation->notes,
                                  invocation->error);
}

static bool fill_inputs(struct invocation *invocation, const struct edge *edge,
                        enum filling filling)
{
    struct debugger *debugger = invocation->debugger;
    return edge ? debugger_set_input(debugger, edge, NULL, NULL, filling, invocation->error)
                : debugger_fill_inputs(debugger, filling, invocation->error);
}

static bool give_expression(struct invocation *invocation, const struct edge *edge)
{
    const char *source = invocation->arguments;
    const struct value *value = take_value(invocation);
    if (!value)
        return false;
    /* What is typed in has no type of its own, so its conversion is no news. */
    struct text notes = { 0 };
    bool ok = debugger_give_input(invocation->debugger, edge, value,
                                  label_printf("%.60s", source).text, &notes, invocation->error);
    if (ok)
        inputs_note_conflicts(&invocation->debugger->runtime->inputs, &invocation->notes);
    text_free(&notes);
    return ok;
}

static bool give_source(struct invocation *invocation, const struct edge *edge, const char *path,
                        const struct image_options *options)
{
    static const char *const fillings[] = {
        [FILL_RANDOM] = "random", [FILL_ZEROS] = "zeros", [FILL_ONES] = "ones"
    };
    const char *source = invocation->arguments;
    for (size_t i = FILL_RANDOM; i < COUNT_OF(fillings); i++)
        if (strcmp(source, fillings[i]) == 0)
            return fill_inputs(invocation, edge, (enum filling)i);

    struct viewpoint viewpoint = debugger_viewpoint(invocation->debugger);
    struct expr_names names = viewpoint_names(&viewpoint);
    bool is_expression = !path_exists(path) && !format_of(path) &&
                         (strpbrk(source, "[(") || expr_check(source, &names, invocation->error));
    return is_expression ? give_expression(invocation, edge)
                         : debugger_load_image(invocation->debugger, edge, path, options,
                                               &invocation->notes, invocation->error);
}

static bool give_named(struct invocation *invocation, const char *name)
{
    const struct edge *edge = name ? find_input(invocation, name) : NULL;
    const char *path = edge || !name ? find_path(invocation, invocation->arguments) : NULL;
    const struct image_options *options;
    return path && read_image_options(invocation, path, false, &options) &&
           give_source(invocation, edge, path, options);
}

/* A command is one line, so \n stands for a line break, and \\ for a backslash. */
static char *unescaped(char *text)
{
    char *to = text;
    for (const char *from = text; *from; from++) {
        bool is_escape = *from == '\\' && (from[1] == 'n' || from[1] == '\\');
        from += is_escape;
        *to++ = (char)(is_escape && *from == 'n' ? '\n' : *from);
    }
    *to = '\0';
    return text;
}

static bool give_text(struct invocation *invocation, const char *name)
{
    const struct edge *edge = name ? find_input(invocation, name) : NULL;
    const char *tokenizer = NULL;
    if (any_image_option_given(invocation))
        return error_fail(invocation->error, ERROR_USAGE, "--text takes no options of a picture");
    if (*invocation->arguments)
        return error_fail(invocation->error, ERROR_USAGE,
                          "\"%s\" was not expected; put the whole text in quotes",
                          invocation->arguments);
    return (edge || !name) && option_path(invocation, "--tokenizer", &tokenizer) &&
           debugger_load_text(invocation->debugger, edge,
                              unescaped(option_text(invocation, "--text")), tokenizer,
                              &invocation->notes, invocation->error);
}

static bool give_arguments(struct invocation *invocation, const char *name)
{
    if (option_given(invocation, "--tokenizer"))
        return error_fail(invocation->error, ERROR_USAGE, "--tokenizer goes with --text");
    if (!*invocation->arguments)
        return fail_usage(invocation);
    char *colon = name ? find_file_end(invocation) : NULL;
    bool is_glob =
        name && strchr(name, '*') && *name != '`' && !inputs_named(invocation->model, name);
    return invocation->error->kind != ERROR_MEMORY &&
           (colon || is_glob ? give_matching(invocation, name, colon)
                             : give_named(invocation, name));
}

static bool input_command(struct invocation *invocation)
{
    const char *name = take_input_name(invocation);
    if (!(option_given(invocation, "--text") ? give_text : give_arguments)(invocation, name))
        return false;
    invocation->session->said_made_up = false;
    return list_inputs(invocation);
}

static bool dim_command(struct invocation *invocation)
{
    const char *typed = take_assigned(invocation);
    int64_t size;
    if (!typed)
        return fail_usage(invocation);
    if (!text_to_int(invocation->arguments, &size) || size < 0)
        return error_fail(invocation->error, ERROR_USAGE, "\"%s\" is not a size of 0 or more",
                          invocation->arguments);
    const char *name = select_unquote(invocation->arena, typed);
    if (!name)
        return error_no_memory(invocation->error);
    if (!debugger_fix_axis(invocation->debugger, name, size, invocation->error))
        return false;
    inputs_note_conflicts(&invocation->debugger->runtime->inputs, &invocation->notes);
    invocation->session->said_made_up = false;
    return list_inputs(invocation);
}

const struct command input_commands[] = {
    { .name = "input",
      .usage = "[NAME=]SOURCE",
      .options = OPTIONS(IMAGE_OPTIONS, { "--text", "TEXT" }, { "--tokenizer", "FILE" }),
      .summary = "give the model an input",
      .help = "Gives an input its value, and restarts the run. SOURCE is a file (.npy, .npz, "
              ".pb, .safetensors, .json, .csv, .tsv, .txt, raw .bin or .raw, .png, .jpg, .webp, "
              ".bmp, .wav, .flac, .mp3 or .ogg), a folder of input_N.pb, random, zeros, ones, or "
              "an expression such as [[1,2],[3,4]]. NAME may be left out where the file names "
              "its arrays or only one input fits. An input that is not given is made up from the "
              "seed.\n"
              "GLOB=FILE:GLOB binds a file's arrays to inputs of other names. A * stands for the "
              "same text on both sides, as in past_key_values.*=step.npz:present.*.\n"
              "A picture is turned upright unless --no-exif is given. It is stretched to the "
              "input, or with --crop its middle is cut out, as in --crop 0.875, or with "
              "--letterbox it is padded. --resize chooses the filter. It is laid out as the "
              "input's shape suggests or as --layout says, in RGB unless --bgr is given.\n"
              "Each element is (pixel * scale - mean) / std. --scale, --mean and --std take one "
              "number or three, as in --scale 1/255 --mean 0.485,0.456,0.406, and --imagenet "
              "sets all to ImageNet's. Without --scale, floats run from 0 to 1, unless a mean or "
              "a std is above 1. --preprocessor takes all of this from the model's "
              "preprocessor_config.json.\n"
              "In place of a SOURCE, --text \"...\" gives token ids, masks and positions, through "
              "the tokenizer.json beside the model or one folder up. This needs Python's "
              "tokenizers package.",
      .example = "input image=zeros",
      .completes = COMPLETE_INPUTS | COMPLETE_FILES,
      .words = "random zeros ones",
      .handler = input_command },
    { .name = "dim",
      .usage = "NAME=N",
      .summary = "fix a dynamic axis",
      .help = "Gives a dynamic axis a size, for shapes and for made-up inputs. An axis without a "
              "name is INPUT:AXIS, "
              "as in x:0. The run restarts.",
      .example = "dim batch=1",
      .completes = COMPLETE_AXES,
      .handler = dim_command },
    { 0 },
};
