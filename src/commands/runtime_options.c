#include "src/commands/runtime_options.h"

#include <string.h>

const struct backend_kind *find_runtime(const char *word)
{
    return word && !path_exists(word) ? backend_find(word) : NULL;
}

static bool is_level(const char *word)
{
    static const char *const levels[] = { "off", "basic", "extended", "all" };
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (strcmp(word, levels[i]) == 0)
            return true;
    return false;
}

bool open_runtime(struct invocation *invocation, const struct backend_kind *kind,
                  struct backend *backend, struct label *version)
{
    struct child *child = &invocation->session->devices.child;
    *backend = (struct backend){ .kind = kind,
                                 .child = child,
                                 .pool = &invocation->debugger->pool,
                                 .options = { .provider = option_text(invocation, "--provider"),
                                              .optimize = option_text(invocation, "--optimize"),
                                              .disable = option_text(invocation, "--disable"),
                                              .threads = invocation->debugger->machine.threads } };
    if (backend->options.optimize && !is_level(backend->options.optimize))
        return error_fail(invocation->error, ERROR_USAGE,
                          "--optimize takes off, basic, extended or all");
    child->seconds = 0; /* importing the runtime is not held to --timeout */
    return option_path(invocation, "--custom-ops", &backend->options.custom_ops) &&
           backend_check(backend, version, invocation->error) &&
           option_number(invocation, "--timeout", &child->seconds);
}

bool expect_no_runtime_options(struct invocation *invocation)
{
    static const struct command_option options[] = { RUNTIME_OPTIONS };
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (option_given(invocation, options[i].name))
            return error_fail(invocation->error, ERROR_USAGE, "%s goes with a runtime, such as ort",
                              options[i].name);
    return true;
}
