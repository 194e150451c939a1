#include "src/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "engine/devices/host.h"
#include "src/commands/look/open.h"

enum { MOST_THREADS = 1024 };

enum long_option {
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
    OPTION_SEED,
    OPTION_THREADS,
    OPTION_VERSION,
};

static const struct option long_options[] = {
    { "command", required_argument, NULL, 'c' },
    { "demo", no_argument, NULL, OPTION_DEMO },
    { "device", required_argument, NULL, OPTION_DEVICE },
    { "dim", required_argument, NULL, 'd' },
    { "ex", required_argument, NULL, OPTION_EX },
    { "fail-on", required_argument, NULL, OPTION_FAIL_ON },
    { "file", required_argument, NULL, 'f' },
    { "gpu-memory", required_argument, NULL, OPTION_GPU_MEMORY },
    { "help", no_argument, NULL, 'h' },
    { "ignore", required_argument, NULL, OPTION_IGNORE },
    { "input", required_argument, NULL, 'i' },
    { "json", no_argument, NULL, OPTION_JSON },
    { "keep-going", no_argument, NULL, OPTION_KEEP_GOING },
    { "memory", required_argument, NULL, OPTION_MEMORY },
    { "mouse", no_argument, NULL, OPTION_MOUSE },
    { "plain", no_argument, NULL, OPTION_PLAIN },
    { "seed", required_argument, NULL, OPTION_SEED },
    { "threads", required_argument, NULL, OPTION_THREADS },
    { "version", no_argument, NULL, OPTION_VERSION },
    { "bgr", no_argument, NULL, OPTION_PICTURE },
    { "imagenet", no_argument, NULL, OPTION_PICTURE },
    { "layout", required_argument, NULL, OPTION_PICTURE },
    { "mean", required_argument, NULL, OPTION_PICTURE },
    { "resize", required_argument, NULL, OPTION_PICTURE },
    { "scale", required_argument, NULL, OPTION_PICTURE },
    { "std", required_argument, NULL, OPTION_PICTURE },
    { 0 },
};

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
    "      --layout, --bgr, --resize, --scale, --mean, --std, --imagenet\n"
    "                          prepare the picture of the -i before; see `help input`\n"
    "  -d, --dim NAME=N        fix a dynamic axis (repeats)\n"
    "      --device NAME       run on cpu (the default), cuda, cuda:N or auto\n"
    "      --threads N         use N threads (default: the cores we may use)\n"
    "      --memory SIZE       keep tensors within SIZE, as 256M or 8G (default: half\n"
    "                          the memory we may use)\n"
    "      --gpu-memory SIZE   the same on a GPU (default: --memory where it is given,\n"
    "                          and else 90% of what is free there)\n"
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

/* It joins the -i before it, and the `input` command reads it. */
static enum options_result extend_input(struct options *options, const struct option *option)
{
    for (size_t i = options->actions.count; i-- > 0;) {
        struct action *action = &options->actions.items[i];
        if (!action->command || strcmp(action->command, "input") != 0)
            continue;
        action->text = arena_printf(&options->arena, "%s --%s %s", action->text, option->name,
                                    option->has_arg ? optarg : "");
        if (!action->text)
            fputs("onnxview: out of memory\n", stderr);
        return action->text ? OPTIONS_GO_ON : OPTIONS_WRONG;
    }
    fprintf(stderr, "onnxview: --%s must follow -i with a picture\n", option->name);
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
    for (int option, index = 0;
         result == OPTIONS_GO_ON &&
         (option = getopt_long(argc, argv, "c:d:f:hi:", long_options, &index)) != -1;)
        result = option == OPTION_PICTURE ? extend_input(options, &long_options[index])
                                          : take_option(options, option);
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
