/* What each target does with its input. fixtures.py makes the files that are named here. */
#include "tests/fuzz/target.h"

#include <stdlib.h>
#include <string.h>

#include "generated/onnx.pb-c.h"
#include "tests/fuzz/jail.h"

static void run_model(const struct target *target, struct session *session, const uint8_t *bytes,
                      size_t length)
{
    static const char *const extras[] = {
        "info inputs\ninfo ops\ninfo initializers\ninfo functions",
        "why $output0\ncost scope",
        "step 3\nbacktrace\nback 2\nfinish",
        "precision f16\nrun",
        "diff f64",
        "extract #0 case/\ntest case/",
        "stats $output0\nheat $output0\nhist $output0",
        "dump * all.npz\ndump $output0 one.pb",
        "dump --outputs all.json\npredict\npredict-proba",
        "diff given.onnx",
        "feed auto\nrun --passes 2",
    };
    (void)target;
    jail_put("given.onnx", bytes, length);
    say(session, "open given.onnx");
    if (!session->debugger.runtime)
        return;
    say(session, "info\nlist\nshapes\ninfo node #0\ncost\ndiagnose\nprint $output0");
    say(session, extras[length % COUNT_OF(extras)]);
}

static void run_commands(const struct target *target, struct session *session, const uint8_t *bytes,
                         size_t length)
{
    (void)target;
    char *script = strndup((const char *)bytes, length);
    say(session, "open flow.onnx");
    say(session, script ? script : "");
    free(script);
}

/* The ways in which a file is used. Each has its name between the two parts. */
static const char *const uses[][2] = {
    { "open any.onnx\ninput ", "\nprint x\nstats x\ndump x again.npz" },
    { "open ports.onnx\ninput ", "\ninfo inputs" },
    { "open ports.onnx\ninput rows=", "\nprint rows" },
    { "open ports.onnx\ninput ids=", "\nprint ids" },
    { "open ports.onnx\ninput words=", "\nprint words" },
    { "open ports.onnx\ninput flags=", "\nprint flags" },
    { "open ports.onnx\ninput nibbles=", "\nprint nibbles" },
    { "open ports.onnx\ninput bytes=", "\nprint bytes" },
    { "open ports.onnx\ninput picture=", " --imagenet" },
    { "open ports.onnx\ninput grey=", " --resize bilinear" },
    { "open ports.onnx\ninput stereo=", "\nprint stereo" },
    { "open ports.onnx\ninput sequence=", "\nprint sequence\ndump sequence again.pb" },
    { "open ports.onnx\ninput optional=", "\nprint optional\ndump optional again.json" },
    { "open ports.onnx\ninput map=", "\nprint map\ndump map again.pb" },
    { "open columns.onnx\npredict ", "" },
    { "open flow.onnx\nsamples ", "\nsample 1\nrun --all" },
    { "open flow.onnx\ndiff ", "" },
    { "open flow.onnx\nset a = ", "\nprint y" },
    { "open flow.onnx\nprofile import ", " 1" },
};

static void run_reader(const struct target *target, struct session *session, const uint8_t *bytes,
                       size_t length)
{
    if (length < CHOOSING_BYTES)
        return;
    size_t files = 1;
    while (files < COUNT_OF(target->files) && target->files[files])
        files++;
    const char *file = target->files[bytes[0] % files];
    const char *const *use = uses[bytes[1] % COUNT_OF(uses)];
    jail_put(file, bytes + CHOOSING_BYTES, length - CHOOSING_BYTES);

    struct text script = { 0 };
    text_printf(&script, "%s%s%s", use[0], file, use[1]);
    say(session, text_string(&script));
    text_free(&script);
}

const struct target targets[] = {
    { .name = "model", .run = run_model, .message = &onnx__model_proto__descriptor },
    { .name = "commands", .run = run_commands },
    { .name = "numpy", .run = run_reader, .files = { "given.npy", "given.npz" } },
    { .name = "pb",
      .run = run_reader,
      .files = { "given.pb" },
      .message = &onnx__tensor_proto__descriptor },
    { .name = "binary",
      .run = run_reader,
      .files = { "given.safetensors", "given.wav", "given.bin" } },
    { .name = "json", .run = run_reader, .files = { "given.json" } },
    { .name = "csv", .run = run_reader, .files = { "given.csv", "given.tsv", "given.txt" } },
    { .name = "image",
      .run = run_reader,
      .files = { "given.png" } }, /* the bytes tell the format */
    { 0 },
};
