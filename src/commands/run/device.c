/* Choosing where and in which type nodes run. */
#include "engine/devices/foreign.h"
#include "engine/exec/precision.h"
#include "src/commands/arguments.h"
#include "src/commands/runtime_options.h"

static void reply_run_mode(struct invocation *invocation, bool changed)
{
    const struct debugger *debugger = invocation->debugger;
    const struct run_mode *run_mode = debugger_run_mode(debugger);
    struct reply *reply = invocation->reply;
    int64_t excepted = 0;
    for (size_t i = 0; run_mode->excepted && i < invocation->model->nodes.count; i++)
        excepted += run_mode->excepted[i];
    reply_string(reply, "device", run_mode->device->name);
    reply_string(reply, "precision", precision_name(run_mode->precision));
    reply_int(reply, "excepted", excepted);
    reply_string(reply, "_excepted", excepted ? label_plural(excepted, "node").text : NULL);
    reply_bool(reply, "_midway", changed && debugger->cursor.steps);
    reply_layout(reply, "on {@bold}{device}{@} in {@bold}{precision}{@} precision"
                        "{?, except {_excepted}?}"
                        "{?{_midway:flag} from here on; `run` applies it from the start?}");
}

static const struct device *find_device(struct invocation *invocation, const char *name)
{
    struct devices *devices = &invocation->session->devices;
    const struct backend_kind *kind = foreign_runtime_in(name);
    struct backend backend;
    struct label version;
    if (!kind)
        return expect_no_runtime_options(invocation)
                   ? devices_find(devices, name, &invocation->notes, invocation->error)
                   : NULL;
    return open_runtime(invocation, kind, &backend, &version)
               ? foreign_open(devices, name, &backend, invocation->error)
               : NULL;
}

static bool device_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    const char *name = take_word(invocation);
    const struct device *device = debugger->settings.device;
    if (!expect_no_more(invocation) || (name && !(device = find_device(invocation, name))) ||
        (!name && !expect_no_runtime_options(invocation)))
        return false;
    if (name && !debugger_set_device(debugger, device, invocation->error))
        return false;
    if (!invocation->model) {
        reply_string(invocation->reply, "device", device->name);
        reply_layout(invocation->reply, "on {@bold}{device}{@}");
        return true;
    }
    reply_run_mode(invocation, name != NULL);
    return true;
}

static bool precision_command(struct invocation *invocation)
{
    struct debugger *debugger = invocation->debugger;
    const char *name = take_word(invocation), *except = NULL;
    enum dtype precision = DTYPE_UNKNOWN;
    if (name && !precision_from_name(name, &precision))
        return error_fail(invocation->error, ERROR_USAGE,
                          "there is no precision \"%s\"; there are native, f64, f16 and bf16",
                          name);
    if (!take_exceptions(invocation, &except) ||
        (name && !debugger_set_run_mode(debugger, debugger_run_mode(debugger)->device, precision,
                                        except, invocation->error)))
        return false;
    reply_run_mode(invocation, name != NULL);
    return true;
}

const struct command device_commands[] = {
    { .name = "device",
      .usage = "[cpu|cuda[:N][+tf32]|auto|ort|DEVICE+ort]",
      .options = OPTIONS(RUNTIME_OPTIONS),
      .summary = "choose where nodes run",
      .help = "Runs the nodes from here on, and every later run, on that device. What has run "
              "stays as it is. A node that the GPU has no kernel for runs on the CPU. +tf32 lets "
              "matrix products and convolutions round their float32 inputs to TF32. `auto` is cuda "
              "where that works, and else cpu. ONNXVIEW_CUDA_PLUGIN names another plug-in than the "
              "installed one. `ort` runs each node alone with ONNX Runtime's kernel, on any of its "
              "providers. cpu+ort and cuda+ort borrow from it only the operators that onnxview "
              "lacks. With no name, shows the device.",
      .example = "device cpu",
      .flags = COMMAND_NO_MODEL,
      .words = "cpu cuda cuda+tf32 auto ort cpu+ort cuda+ort",
      .handler = device_command },
    { .name = "precision",
      .usage = "[native|f64|f16|bf16 [except PATTERN...]]",
      .summary = "hold float tensors in another type",
      .help = "From here on, and in every later run, holds float tensors in that type as a "
              "converter would: constants are clamped to its range, and quantisation scales and "
              "values that only compute shapes keep their own. So do the nodes after `except`, "
              "which are patterns or single nodes.",
      .example = "precision f16 except op:Softmax",
      .completes = COMPLETE_NODES,
      .words = "native f64 f16 bf16 except",
      .handler = precision_command },
    { 0 },
};
