#include "src/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "engine/devices/host.h"
#include "src/commands/look/open.h"

enum { MOST_THREADS = 1024 };

enum long_option {
    NO_OPTION = 1, /* getopt_long gives this for the model's path */
    OPTION_DEMO = 256,
    OPTION_DEVICE,
    OPTION_EX,
    OPTION_FAIL_ON,
    OPTION_GPU_MEMORY,
    OPTION_IGNORE,
    OPTION_JSON,
    OPTION_KEEP_GOING,
    OPTION_MEMORY,
    OPTION_MOUSE,
    OPTION_PICTURE,
    OPTION_PLAIN,
    OPTION_PYTHON,
    OPTION_SEED,
    OPTION_THREADS,
    OPTION_VERSION,
};

/* An abbreviation that was unique in one release keeps its meaning in all later ones. */
static const struct program_option {
    const char *name;
    int has_argument, code;
    int release; /* that brought it, counting from 0 */
} program_options[] = {
    { "command", required_argument, 'c', 0 },
    { "demo", no_argument, OPTION_DEMO, 0 },
    { "device", required_argument, OPTION_DEVICE, 0 },
    { "dim", required_argument, 'd', 0 },
    { "ex", required_argument, OPTION_EX, 0 },
    { "fail-on", required_argument, OPTION_FAIL_ON, 0 },
    { "file", required_argument, 'f', 0 },
    { "gpu-memory", required_argument, OPTION_GPU_MEMORY, 0 },
    { "help", no_argument, 'h', 0 },
    { "ignore", required_argument, OPTION_IGNORE, 0 },
    { "input", required_argument, 'i', 0 },
    { "json", no_argument, OPTION_JSON, 0 },
    { "keep-going", no_argument, OPTION_KEEP_GOING, 0 },
    { "memory", required_argument, OPTION_MEMORY, 0 },
    { "mouse", no_argument, OPTION_MOUSE, 0 },
    { "plain", no_argument, OPTION_PLAIN, 0 },
    { "python", required_argument, OPTION_PYTHON, 1 },
    { "seed", required_argument, OPTION_SEED, 0 },
    { "threads", required_argument, OPTION_THREADS, 0 },
    { "version", no_argument, OPTION_VERSION, 0 },
    { "bgr", no_argument, OPTION_PICTURE, 0 },
    { "imagenet", no_argument, OPTION_PICTURE, 0 },
    { "layout", required_argument, OPTION_PICTURE, 0 },
    { "mean", required_argument, OPTION_PICTURE, 0 },
    { "resize", required_argument, OPTION_PICTURE, 0 },
    { "scale", required_argument, OPTION_PICTURE, 0 },
    { "std", required_argument, OPTION_PICTURE, 0 },
    { "crop", optional_argument, OPTION_PICTURE, 1 },
    { "letterbox", no_argument, OPTION_PICTURE, 1 },
    { "no-exif", no_argument, OPTION_PICTURE, 1 },
    { "preprocessor", optional_argument, OPTION_PICTURE, 1 },
};

enum { OPTION_COUNT = COUNT_OF(program_options) };

static const char help[] =
    "Usage: onnxview [OPTION...] MODEL\n"
    "       onnxview --demo\n"
    "Look into an ONNX model, step it node by node, and print and time what it computes.\n"
    "\n"
    "  -c, --command CMD       run a command and exit (repeats)\n"
    "  -f, --file FILE         run the commands in a file and exit\n"
    "      --ex CMD            run a command and stay (repeats)\n"
    "      --keep-going        go on after a command fails\n"
    "  -i, --input [NAME=]SRC  give an input: a file, a folder, random, zeros, ones\n"
    "                          or a literal (repeats)\n"
    "      --layout, --bgr, --resize, --scale, --mean, --std, --imagenet,\n"
    "      --crop, --letterbox, --no-exif, --preprocessor\n"
    "                          prepare the picture of the -i before; see `help input`\n"
    "  -d, --dim NAME=N        fix a dynamic axis (repeats)\n"
    "      --device NAME       run on cpu (the default), cuda, cuda:N, auto,\n"
    "                          ort, or cpu+ort to borrow unknown operators from it\n"
    "      --threads N         use N threads (default: the cores we may use)\n"
    "      --memory SIZE       keep tensors within SIZE, as 256M or 8G (default: half\n"
    "                          the memory we may use)\n"
    "      --gpu-memory SIZE   the same on a GPU (default: --memory where it is given,\n"
    "                          and else 90% of what is free there)\n"
    "      --python PROGRAM    the Python that runs other runtimes, as for `diff ort`\n"
    "                          (default: $ONNXVIEW_PYTHON, or python3)\n"
    "      --seed N            seed made-up inputs and random operators (default: 0)\n"
    "      --fail-on WHAT      exit with 1 for findings of this severity or worse\n"
    "                          (default: error), or with this code (repeats)\n"
    "      --ignore CODE[:PATTERN]\n"
    "                          waive these findings (repeats)\n"
    "      --json              print one JSON object a line, one per command\n"
    "      --plain             use a plain prompt instead of the full screen\n"
    "      --mouse             take clicks and the wheel in the full screen\n"
    "      --demo              open a small built-in model with a real input\n"
    "  -h, --help              show this help and exit\n"
    "      --version           show the version and exit\n"
    "\n"
    "Commands are also read from a pipe. `onnxview -c help` lists them.\n"
    "Exit codes: 0 fine, 1 something was found, 2 bad usage or an unreadable file,\n"
    "3 a node failed or has no implementation.\n";

/* The options that getopt_long is to choose from for this word, which may be NULL. An abbreviation
 * sees only those of the oldest release that has one with its letters. */
static void list_known(const char *word, struct option *known)
{
    const char *typed = word && text_starts_with(word, "--") ? word + 2 : "";
    size_t length = strcspn(typed, "=");
    int release = INT_MAX;
    for (const struct program_option *x = program_options; x < program_options + OPTION_COUNT; x++)
        if (length && strncmp(x->name, typed, length) == 0 && x->release < release)
            release = x->release;
    for (const struct program_option *x = program_options; x < program_options + OPTION_COUNT; x++)
        if (x->release <= release ||
            (strlen(x->name) == length && text_starts_with(typed, x->name)))
            *known++ = (struct option){ x->name, x->has_argument, NULL, x->code };
}

static enum options_result complain(const char *option, const char *wanted)
{
    fprintf(stderr, "onnxview: %s needs %s, not \"%s\"\n", option, wanted, optarg);
    return OPTIONS_WRONG;
}

static enum options_result add(struct options *options, enum action_kind kind, const char *command)
{
    if (VECTOR_PUSH(&options->actions, (struct action){ kind, command, optarg }))
        return OPTIONS_GO_ON;
    fputs("onnxview: out of memory\n", stderr);
    return OPTIONS_WRONG;
}

/* getopt finds an optional value only after "=". A fraction or a .json file is no model, so it may
 * also be the next argument, which is then consumed. */
static const char *take_value(const struct option *option, char **argv)
{
    const char *next = argv[optind];
    if (option->has_arg == optional_argument && !optarg && next && *next &&
        (!next[strspn(next, "0123456789./")] || text_ends_with(next, ".json")))
        return argv[optind++];
    return option->has_arg && optarg ? optarg : "";
}

/* It joins the -i before it, and the `input` command reads it. */
static enum options_result extend_input(struct options *options, const char *name,
                                        const char *value)
{
    const char *quote = strchr(value, ' ') ? "\"" : "";
    for (size_t i = options->actions.count; i-- > 0;) {
        struct action *action = &options->actions.items[i];
        if (!action->command || strcmp(action->command, "input") != 0)
            continue;
        action->text = arena_printf(&options->arena, "%s --%s %s%s%s", action->text, name, quote,
                                    value, quote);
        if (!action->text)
            fputs("onnxview: out of memory\n", stderr);
        return action->text ? OPTIONS_GO_ON : OPTIONS_WRONG;
    }
    fprintf(stderr, "onnxview: --%s must follow -i with a picture\n", name);
    return OPTIONS_WRONG;
}

static enum options_result set_model(struct options *options, const char *model)
{
    if (options->model) {
        fprintf(stderr, "onnxview: one model at a time: %s or %s\n", options->model, model);
        return OPTIONS_WRONG;
    }
    options->model = model;
    return OPTIONS_GO_ON;
}

static enum options_result set_policy(struct options *options,
                                      bool (*set)(struct policy *, const char *, struct error *))
{
    struct error error;
    if (set(&options->policy, optarg, &error))
        return OPTIONS_GO_ON;
    fprintf(stderr, "onnxview: %s\n", error.message);
    return OPTIONS_WRONG;
}

static enum options_result take_option(struct options *options, int option)
{
    int64_t number;
    switch (option) {
    case 'c':
    case 'f':
        options->batch = true;
        return add(options, option == 'c' ? ACTION_COMMAND : ACTION_SCRIPT, NULL);
    case OPTION_EX:
        return add(options, ACTION_COMMAND, NULL);
    case 'i':
        return add(options, ACTION_SETTING, "input");
    case 'd':
        return add(options, ACTION_SETTING, "dim");
    case OPTION_DEVICE:
        return add(options, ACTION_SETTING, "device");
    case OPTION_THREADS:
        if (!text_to_int(optarg, &number) || number < 1 || number > MOST_THREADS)
            return complain("--threads", "a number from 1 to 1024");
        options->settings.threads = (int)number;
        return OPTIONS_GO_ON;
    case OPTION_MEMORY:
        if (!text_to_size(optarg, &number))
            return complain("--memory", "a size such as 256M or 8G");
        options->settings.memory = (size_t)number;
        return OPTIONS_GO_ON;
    case OPTION_GPU_MEMORY:
        if (!text_to_size(optarg, &number))
            return complain("--gpu-memory", "a size such as 256M or 8G");
        options->settings.gpu_memory = (size_t)number;
        return OPTIONS_GO_ON;
    case OPTION_SEED:
        if (!text_to_int(optarg, &number))
            return complain("--seed", "an integer");
        options->settings.seed = (uint64_t)number;
        return OPTIONS_GO_ON;
    case OPTION_FAIL_ON:
    case OPTION_IGNORE:
        return set_policy(options, option == OPTION_FAIL_ON ? policy_fail_on : policy_ignore);
    case OPTION_PYTHON:
        options->settings.python = optarg;
        return OPTIONS_GO_ON;
    case OPTION_JSON:
        options->json = true;
        return OPTIONS_GO_ON;
    case OPTION_MOUSE:
        options->mouse = true;
        return OPTIONS_GO_ON;
    case OPTION_PLAIN:
        options->plain = true;
        return OPTIONS_GO_ON;
    case OPTION_KEEP_GOING:
        options->keep_going = true;
        return OPTIONS_GO_ON;
    case OPTION_DEMO:
        return set_model(options, DEMO_ARGUMENT);
    case 'h':
        fputs(help, stdout);
        return OPTIONS_DONE;
    case OPTION_VERSION:
        puts("onnxview " PACKAGE_VERSION);
        return OPTIONS_DONE;
    default:
        fputs("Try 'onnxview --help'.\n", stderr);
        return OPTIONS_WRONG;
    }
}

enum options_result options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){ 0 };
    enum options_result result = OPTIONS_GO_ON;
    while (result == OPTIONS_GO_ON) {
        struct option known[OPTION_COUNT + 1] = { 0 };
        list_known(optind < argc ? argv[optind] : NULL, known);
        int index = 0, option = getopt_long(argc, argv, "-c:d:f:hi:", known, &index);
        if (option == -1)
            break;
        result = option == NO_OPTION ? set_model(options, optarg)
                 : option == OPTION_PICTURE
                     ? extend_input(options, known[index].name, take_value(&known[index], argv))
                     : take_option(options, option);
    }
    while (result == OPTIONS_GO_ON && optind < argc)
        result = set_model(options, argv[optind++]);
    if (!options->settings.threads)
        options->settings.threads = cpu_usable_cores();
    if (!options->settings.gpu_memory)
        options->settings.gpu_memory = options->settings.memory;
    if (!options->settings.memory)
        options->settings.memory = cpu_usable_memory() / 2;
    return result;
}

void options_free(struct options *options)
{
    arena_free(&options->arena);
    free(options->actions.items);
    free(options->policy.waivers.items);
}
