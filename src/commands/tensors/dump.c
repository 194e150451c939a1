/* Writing tensors to files. */
#include <inttypes.h>
#include <string.h>

#include "engine/formats/format.h"
#include "engine/formats/media/sound_write.h"
#include "engine/model/select.h"
#include "src/commands/arguments.h"
#include "src/commands/parts.h"
#include "src/commands/tensors/picture.h"

struct selection {
    struct debugger *debugger;
    const struct edge **edges;
};

static struct value *get_selected(const struct archive *archive, size_t index,
                                  const struct fact *expected, struct pool *pool,
                                  struct error *error)
{
    (void)expected, (void)pool;
    const struct selection *selection = archive->state;
    return debugger_value(selection->debugger, selection->edges[index], error);
}

static struct reply *add_file(struct reply *list, const char *path, size_t count, const char *what)
{
    struct reply *object = reply_object(list, NULL, "wrote {_what} to {path}");
    reply_string(object, "path", path);
    reply_int(object, "tensors", (int64_t)count);
    reply_string(object, "_what", what);
    return object;
}

/* Each name once, in the order given, so that one pass computes them all. */
static bool dump_edges(struct invocation *invocation, const struct edge **edges, size_t count,
                       const char *path, struct reply *files)
{
    struct selection selection = { invocation->debugger, edges };
    struct archive archive = { .names = ARENA_NEW(invocation->arena, const char *, count),
                               .get = get_selected,
                               .state = &selection };
    struct table seen = { 0 };
    bool ok = archive.names != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        if (table_get(&seen, edges[i]->name))
            continue;
        ok = table_put(&seen, edges[i]->name, edges[i]);
        archive.names[archive.count] = edges[i]->name;
        edges[archive.count++] = edges[i];
    }
    table_free(&seen);
    if (!(ok || error_no_memory(invocation->error)) ||
        !archive_write(path, &archive, &invocation->debugger->pool, invocation->error))
        return false;
    add_file(files, path, archive.count, label_plural((int64_t)archive.count, "tensor").text);
    return true;
}

/* Of the graphs that the run is in. Containers are left out, since no file of several holds them.
 */
static bool dump_pattern(struct invocation *invocation, const char *pattern, const char *path,
                         struct reply *files)
{
    const struct debugger *debugger = invocation->debugger;
    const struct edge **edges =
        ARENA_NEW(invocation->arena, const struct edge *, invocation->model->edges.count);
    size_t count = 0;
    if (!edges)
        return error_no_memory(invocation->error);
    for (size_t i = debugger->cursor.frames.count; i-- > 0;) {
        const struct graph *graph = debugger->cursor.frames.items[i].graph_run->graph;
        for (int j = 0; j < graph->edge_count; j++) {
            const struct edge *edge = graph->edges[j];
            if (edge->kind == EDGE_UNDEFINED || !select_matches_edge(pattern, edge))
                continue;
            if (debugger->runtime->facts->of[edge->id].kind == VALUE_TENSOR)
                edges[count++] = edge;
            else
                text_printf(&invocation->notes, "\"%s\" is not a tensor, and was left out\n",
                            edge->name);
        }
    }
    if (!count)
        return error_fail(invocation->error, ERROR_USAGE, "no tensor matches \"%s\"", pattern);
    return dump_edges(invocation, edges, count, path, files);
}

static bool dump_value(struct invocation *invocation, const char *name, const struct value *value,
                       const char *path, struct reply *files)
{
    if (!value_write(path, name, value, invocation->error))
        return false;
    reply_type_of(add_file(files, path, 1, label_value(value).text), value);
    return true;
}

/* A graph's output that is declared optional is written as one, whatever its node gave. */
static struct value *output_value(struct invocation *invocation, const struct edge *edge)
{
    struct debugger *debugger = invocation->debugger;
    struct error *error = invocation->error;
    struct value *value =
        value_lend(invocation->arena, debugger_value(debugger, edge, error), error);
    if (!value || value->kind == VALUE_OPTIONAL || !edge->declared ||
        edge->declared->kind != VALUE_OPTIONAL)
        return value;
    return value_lend(
        invocation->arena,
        container_new(&debugger->pool, VALUE_OPTIONAL, value->dtype, &value, 1, error), error);
}

static bool dump_outputs(struct invocation *invocation, const char *path, struct reply *files)
{
    const struct graph *graph = invocation->model->graph;
    size_t count = (size_t)graph->output_count;
    const struct edge **edges =
        arena_copy(invocation->arena, graph->outputs, count, sizeof(struct edge *));
    const struct value **values = ARENA_NEW(invocation->arena, const struct value *, count);
    if (!edges || !values)
        return error_no_memory(invocation->error);
    if (format_of(path) && !path_is_folder(path))
        return dump_edges(invocation, edges, count, path, files);

    /* Nothing is written unless all can be computed. */
    for (size_t i = 0; i < count; i++)
        if (!(values[i] = output_value(invocation, edges[i])))
            return false;
    if (!folder_make(path, invocation->error))
        return false;
    for (size_t i = 0; i < count; i++) {
        const char *file =
            path_join(invocation->arena, path, label_printf("output_%zu.pb", i).text);
        if (!file)
            return error_no_memory(invocation->error);
        if (!find_output_path(invocation, file) ||
            !dump_value(invocation, edges[i]->name, values[i], file, files))
            return false;
    }
    return true;
}

static bool dump_sound(struct invocation *invocation, const char *path, struct reply *files)
{
    enum { USUAL_RATE = 16000, HIGHEST_RATE = 1 << 24 };
    struct sound sound = { .rate = USUAL_RATE };
    if (!option_count(invocation, "--rate", &sound.rate))
        return false;
    if (sound.rate > HIGHEST_RATE)
        return error_fail(invocation->error, ERROR_USAGE, "--rate may be %d at most", HIGHEST_RATE);
    const struct value *wave = take_value(invocation);
    if (!wave || !sound_write(path, wave, &sound, invocation->error))
        return false;
    if (!option_given(invocation, "--rate"))
        text_printf(&invocation->notes,
                    "a tensor has no sample rate, so %d Hz was taken; see --rate\n", USUAL_RATE);
    struct label what = label_printf("%.3g s of sound (%s at %" PRId64 " Hz)",
                                     (double)sound.frames / (double)sound.rate,
                                     label_plural(sound.channels, "channel").text, sound.rate);
    reply_type_of(add_file(files, path, 1, what.text), wave);
    return true;
}

static bool dump_command(struct invocation *invocation)
{
    const char *typed = take_last_word(invocation), *what = invocation->arguments;
    bool of_outputs = option_given(invocation, "--outputs");
    if (!typed || of_outputs == (*what != '\0'))
        return fail_usage(invocation);
    const char *path = find_output_path(invocation, typed);
    if (!path)
        return false;
    struct reply *files = reply_list(invocation->reply, "files");
    reply_layout(invocation->reply, "{files:lines}");
    if (text_ends_with(path, ".wav") && !of_outputs)
        return dump_sound(invocation, path, files);
    if (option_given(invocation, "--rate"))
        return error_fail(invocation->error, ERROR_USAGE,
                          "--rate goes with one tensor and a .wav file");
    if (of_outputs)
        return dump_outputs(invocation, path, files);

    if (text_ends_with(path, ".png")) {
        struct label written;
        bool ok = dump_picture(invocation, path, &written);
        if (ok)
            add_file(files, path, 1, written.text);
        return ok;
    }

    struct viewpoint viewpoint = debugger_viewpoint(invocation->debugger);
    struct expr_names names = viewpoint_names(&viewpoint);
    if (select_is_pattern(what) && !strpbrk(what, BLANKS) &&
        !expr_check(what, &names, invocation->error))
        return dump_pattern(invocation, what, path, files);
    const struct edge *edge = find_edge(invocation, what);
    const struct value *value = take_value(invocation);
    return value && dump_value(invocation, edge ? edge->name : what, value, path, files);
}

const struct command dump_commands[] = {
    { .name = "dump",
      .usage = "[EXPR|PATTERN] FILE",
      .options = OPTIONS({ "--outputs", NULL }, { "--rate", "N" }),
      .summary = "write tensors to a file",
      .help = "Writes an expression, or all tensors that match a pattern, in the format of the "
              "file's extension: .npy, .npz, .pb, .safetensors, .json, .csv, .tsv, .txt, or .raw "
              "or .bin for the bare bytes. Only .npz, .safetensors and .json hold several "
              "tensors. --outputs writes the model's outputs, and into a folder as output_N.pb "
              "in ONNX's test layout. A file appears whole or not at all.\n"
              "A .png file gets the picture that `heat` draws. `as plane`, `as tiles`, `as "
              "image`, `as line` or `as hist` before its name chooses another. A .wav file gets "
              "a waveform at --rate N samples a second, or else 16000.",
      .example = "dump op:Conv convolutions.npz",
      .flags = COMMAND_COMPUTES,
      .completes = COMPLETE_TENSORS | COMPLETE_FILES,
      .handler = dump_command },
    { 0 },
};
