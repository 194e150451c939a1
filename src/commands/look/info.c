/* The model's summary, and one topic at a time. */
#include <stdlib.h>
#include <string.h>

#include "engine/devices/gpu.h"
#include "engine/devices/host.h"
#include "engine/kernels/product/blas.h"
#include "engine/kernels/product/sgemm.h"
#include "engine/model/weights.h"
#include "engine/ops/registry.h"
#include "src/commands/arguments.h"
#include "src/commands/cache_rows.h"
#include "src/commands/look/info_node.h"
#include "src/commands/parts.h"
#include "src/commands/run/breakpoint.h"
#include "src/commands/run/input.h"

static struct reply *add_ports(struct invocation *invocation, const char *key,
                               const struct edge *const *edges, int count)
{
    struct reply *list = reply_list(invocation->reply, key);
    for (int i = 0; i < count; i++) {
        /* An output is shown as declared, as other tools show it, unless that says nothing. */
        const struct fact *fact = &invocation->debugger->runtime->facts->of[edges[i]->id];
        const struct fact *declared = edges[i]->declared;
        if (edges[i]->producer && declared && declared->dtype && declared->rank != RANK_UNKNOWN &&
            (!invocation->debugger->runtime->inputs.axes.count || fact->rank == RANK_UNKNOWN))
            fact = declared;
        reply_tensor(list, NULL, edges[i]->name, fact, TENSOR_COLUMNS);
    }
    return list;
}

static void add_provenance(struct reply *reply, const struct model *model)
{
    const Onnx__ModelProto *proto = model->proto;
    reply_int(reply, "ir_version", proto->ir_version);
    reply_string(reply, "producer", proto->producer_name);
    reply_string(reply, "producer_version", proto->producer_version);
    struct reply *opsets = reply_object(reply, "opsets", NULL),
                 *shown = reply_object(reply, "_opsets", NULL);
    for (int i = 0; i < model->opset_count; i++) {
        const char *domain = arena_printf(reply_arena(reply), "%s", model->opsets[i].domain);
        if (domain && !reply_get(opsets, domain)) {
            reply_int(opsets, domain, model->opsets[i].version);
            reply_int(shown, domain_name(domain), model->opsets[i].version);
        }
    }
    struct reply *metadata = reply_object(reply, "metadata", NULL),
                 *brief = reply_object(reply, "_metadata", NULL);
    for (size_t i = 0; i < proto->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = proto->metadata_props[i];
        const char *key = entry->key ? arena_printf(reply_arena(reply), "%s", entry->key) : NULL;
        if (key && entry->value) {
            reply_string(metadata, key, entry->value);
            reply_printf(brief, key, "%.100s%s", entry->value,
                         strlen(entry->value) > 100 ? "..." : "");
        }
    }
}

static bool summarise(struct invocation *invocation)
{
    const struct model *model = invocation->model;
    const struct graph *graph = model->graph;
    struct reply *reply = invocation->reply;
    reply_string(reply, "path", model->path);
    reply_int(reply, "nodes", graph->node_count);
    if (model->nodes.count > (size_t)graph->node_count)
        reply_int(reply, "inner_nodes", (int64_t)model->nodes.count - graph->node_count);
    reply_int(reply, "parameters", model_parameters(model));
    reply_int(reply, "weight_bytes", model_weight_bytes(model));
    add_provenance(reply, model);
    reply_fold_cache(add_ports(invocation, "inputs", graph->inputs, graph->input_count));
    reply_fold_cache(add_ports(invocation, "outputs", graph->outputs, graph->output_count));
    reply_layout(reply,
                 "{@bold}{path}{@}\n"
                 "  {nodes:+node}{? and {inner_nodes} inside them?}, {parameters:count} parameters "
                 "in {weight_bytes:bytes}\n"
                 "  {?{_opsets}, ?}IR {ir_version}{?, made by {producer}?}{? {producer_version}?}\n"
                 "{?{@bold}inputs{@}\t\n{inputs:lines}?}{?{@bold}outputs{@}\t\n{outputs:lines}?}"
                 "{?{@bold}metadata{@}\n{_metadata:lines}?}");
    return true;
}

static bool list_outputs(struct invocation *invocation)
{
    add_ports(invocation, "outputs", invocation->model->graph->outputs,
              invocation->model->graph->output_count);
    reply_layout(invocation->reply, "{outputs:lines}");
    return true;
}

static bool list_ops(struct invocation *invocation)
{
    size_t count;
    const struct op_tally *tallies =
        program_tally(invocation->debugger->runtime->program, invocation->arena, &count);
    if (!tallies)
        return error_no_memory(invocation->error);
    struct reply *list = reply_list(invocation->reply, "ops");
    for (size_t i = 0; i < count; i++) {
        const struct node *node = tallies[i].op->node;
        struct reply *row = reply_object(
            list, NULL, "\v{count}\t{@op}{op}{@}\t{@dim}{domain}{@}\t{@error}{_missing}{@}");
        reply_string(row, "op", node->op);
        reply_string(row, "domain", node->domain);
        reply_int(row, "count", tallies[i].count);
        reply_bool(row, "implemented", tallies[i].op->def != NULL);
        reply_string(row, "_missing", tallies[i].op->def ? NULL : "no implementation");
    }
    reply_layout(invocation->reply, "{ops:lines}");
    return true;
}

static bool list_initializers(struct invocation *invocation)
{
    const struct model *model = invocation->model;
    struct reply *list = reply_list(invocation->reply, "initializers");
    for (size_t i = 0; i < model->edges.count; i++) {
        const struct edge *edge = model->edges.items[i];
        const struct stored_tensor *weight = edge_weight(edge);
        if (!weight)
            continue;
        struct reply *row =
            reply_edge(list, NULL, invocation->debugger, edge,
                       "{name}\t{@type}{_type}{@}\v{bytes:bytes}\t{@dim}{location}\t"
                       "{?in {constant}, ?}{?to {readers}?}{@}"
                       "{?  {@error}{problem}{@}?}");
        reply_int(row, "bytes", stored_bytes(weight));
        reply_string(row, "location", weight->location);
        if (edge->producer)
            reply_node(row, "constant", edge->producer, "{id} {op}");
        struct reply *readers = reply_list(row, "readers");
        for (int j = 0; j < edge->reader_count; j++)
            reply_node(readers, NULL, edge->readers[j], "{id} {op}");
        if (weight->problem)
            reply_string(row, "problem", weight->problem);
    }
    reply_int(invocation->reply, "parameters", model_parameters(model));
    reply_int(invocation->reply, "weight_bytes", model_weight_bytes(model));
    reply_layout(invocation->reply,
                 "{initializers:lines}{parameters:count} parameters in {weight_bytes:bytes}");
    return true;
}

static bool list_functions(struct invocation *invocation)
{
    const Onnx__ModelProto *proto = invocation->model->proto;
    struct reply *list = reply_list(invocation->reply, "functions");
    for (size_t i = 0; i < proto->n_functions; i++) {
        const Onnx__FunctionProto *function = proto->functions[i];
        struct reply *row = reply_object(
            list, NULL,
            "{@op}{name}{@}\t{@dim}{domain}{@}\t({inputs}) -> {outputs}\v{nodes:+node}");
        reply_string(row, "name", function->name);
        reply_string(row, "domain", function->domain);
        struct reply *inputs = reply_list(row, "inputs"), *outputs = reply_list(row, "outputs");
        for (size_t j = 0; j < function->n_input; j++)
            reply_string(inputs, NULL, function->input[j]);
        for (size_t j = 0; j < function->n_output; j++)
            reply_string(outputs, NULL, function->output[j]);
        reply_int(row, "nodes", (int64_t)function->n_node);
    }
    reply_layout(invocation->reply,
                 proto->n_functions ? "{functions:lines}" : "no local functions");
    return true;
}

static struct label label_version(int version)
{
    return label_printf("%d.%d", version / 1000, version % 1000 / 10);
}

/* Where there is none, one row says why. */
static void list_gpus(struct reply *list, struct devices *devices)
{
    struct error error;
    int count = gpus_count(devices, &error);
    for (int i = 0; i < count || !i; i++) {
        struct plugin_device gpu;
        struct reply *row = reply_object(
            list, NULL,
            "{@bold}{name}{@}  {?{model}, {memory:bytes}, compute capability {capability}, driver "
            "for CUDA {driver}?}{?{_both:flag}; ?}{?{@dim}{reason}{@}?}");
        reply_string(row, "name", count ? label_printf("cuda:%d", i).text : "cuda");
        bool known = count && gpus_describe(devices, i, &gpu, &error);
        reply_bool(row, "usable", known && !*gpu.unusable.text);
        reply_bool(row, "_both", known && *gpu.unusable.text);
        if (!known || *gpu.unusable.text)
            reply_string(row, "reason", known ? gpu.unusable.text : error.message);
        if (!known)
            continue;
        reply_string(row, "model", gpu.model);
        reply_int(row, "memory", (int64_t)gpu.memory);
        reply_printf(row, "capability", "%d.%d", gpu.major, gpu.minor);
        reply_string(row, "driver", label_version(gpu.driver).text);
        reply_string(row, "runtime", label_version(gpu.runtime).text);
    }
}

static bool list_devices(struct invocation *invocation)
{
    struct machine *machine = &invocation->debugger->machine;
    struct reply *list = reply_list(invocation->reply, "devices");
    struct reply *cpu = reply_object(
        list, NULL,
        "{@bold}{name}{@}  {?{model}, ?}{threads:+thread}{?, {instructions}?}{?, {blas}?}");
    reply_string(cpu, "name", cpu_device.name);
    reply_string(cpu, "model", cpu_model_name().text);
    reply_int(cpu, "threads", machine->threads);
    reply_string(cpu, "instructions", sgemm_instructions());
    struct error missing;
    bool opened = blas_open(machine, &missing);
    reply_string(cpu, "blas", opened ? blas_describe(machine->blas).text : missing.message);
    list_gpus(list, &invocation->session->devices);
    reply_layout(invocation->reply, "{devices:lines}");
    return true;
}

static bool list_operators(struct invocation *invocation)
{
    struct reply *list = reply_list(invocation->reply, "operators");
    struct registry_walk walk = { 0 };
    for (const struct op_def *def; (def = registry_next(&walk));) {
        struct reply *row =
            reply_object(list, NULL, "{@op}{op}{@}\tsince {since}\t{@dim}{domain}{@}");
        reply_string(row, "op", def->name);
        reply_string(row, "domain", def->domain ? def->domain : "");
        reply_int(row, "since", def->since);
    }
    reply_layout(invocation->reply, "{operators:lines}");
    return true;
}

static bool show_memory(struct invocation *invocation)
{
    const struct debugger *debugger = invocation->debugger;
    struct reply *reply = invocation->reply;
    reply_int(reply, "budget", (int64_t)debugger->pool.budget);
    reply_int(reply, "used", (int64_t)debugger->pool.live);
    reply_int(reply, "peak", (int64_t)debugger->pool.peak);
    reply_int(reply, "weights", (int64_t)debugger->runtime->store.loaded.bytes);
    reply_int(reply, "history", (int64_t)debugger->runtime->store.history.bytes);
    reply_int(reply, "checkpoints", debugger->checkpoints.count);
    struct reply *gpus = reply_list(reply, "gpus");
    for (const struct device *device = invocation->session->devices.open; device;
         device = device->next) {
        struct device_state state = device_describe(device);
        if (!state.memory)
            continue;
        struct reply *row = reply_object(
            gpus, NULL,
            "{@bold}{name}{@}: {used:bytes} of {budget:bytes} in use, and {peak:bytes} at the "
            "peak; {uploaded:bytes} copied to it and {downloaded:bytes} back");
        reply_string(row, "name", device->name);
        reply_int(row, "budget", (int64_t)state.memory->budget);
        reply_int(row, "used", (int64_t)state.memory->live);
        reply_int(row, "peak", (int64_t)state.memory->peak);
        reply_int(row, "uploaded", state.uploaded);
        reply_int(row, "downloaded", state.downloaded);
    }
    reply_layout(reply, "{used:bytes} of {budget:bytes} in use, and {peak:bytes} at the peak\n"
                        "{weights:bytes} of weights, {history:bytes} of recent results, "
                        "{checkpoints:+checkpoint}\n{gpus:lines}");
    return true;
}

static bool list_edits(struct invocation *invocation)
{
    const struct edit_history *history = &invocation->debugger->edits;
    struct reply *list = reply_list(invocation->reply, "edits");
    for (size_t i = 0; i < history->list.count; i++) {
        struct reply *row = reply_object(
            list, NULL, "\v{number}\t{@bold}{command}{@}\t{summary}{?{saved:flag} (saved)?}");
        reply_int(row, "number", (int64_t)i + 1);
        reply_string(row, "command", history->list.items[i].command);
        reply_string(row, "summary", history->list.items[i].summary);
        reply_bool(row, "saved", i < history->saved);
    }
    reply_int(invocation->reply, "unsaved", (int64_t)edit_history_unsaved(history));
    reply_layout(invocation->reply, history->list.count ? "{edits:lines}" : "there are no edits");
    return true;
}

static const struct topic {
    const char *name;
    bool (*show)(struct invocation *invocation);
    bool needs_model;
} topics[] = {
    { "inputs", list_inputs, true },
    { "outputs", list_outputs, true },
    { "ops", list_ops, true },
    { "initializers", list_initializers, true },
    { "functions", list_functions, true },
    { "devices", list_devices, false },
    { "breakpoints", list_breakpoints, true },
    { "memory", show_memory, true },
    { "implemented", list_operators, false },
    { "node", describe_node, true },
    { "edits", list_edits, true },
};

static bool info_command(struct invocation *invocation)
{
    static const struct topic summary = { "", summarise, true };
    const char *word = take_word(invocation);
    const struct topic *found = word ? NULL : &summary;
    for (size_t i = COUNT_OF(topics); word && i-- > 0;)
        found = text_starts_with(topics[i].name, word) ? &topics[i] : found;
    if (!found) {
        fail_usage(invocation);
        error_prefix(invocation->error, "there is no topic \"%s\"; ", word);
        return false;
    }
    if (found->needs_model && !invocation->model)
        return error_fail(invocation->error, ERROR_USAGE,
                          "no model is open; `open MODEL` opens one");
    return (found->show == describe_node || expect_no_more(invocation)) && found->show(invocation);
}

const struct command info_commands[] = {
    { .name = "info",
      .alias = "i",
      .usage = "[inputs|outputs|ops|initializers|functions|devices|breakpoints|memory|implemented|"
               "edits|node [NODE]]",
      .summary = "show a summary, or one topic",
      .help = "Alone, it shows the model's size, opsets, inputs and outputs, with a decoder's "
              "cache as one row. `info node` shows a "
              "node's tensors, its "
              "attributes with their defaults, and the exporter's source line. `info inputs` shows "
              "what was given or made up.",
      .example = "info node #0",
      .flags = COMMAND_NO_MODEL,
      .completes = COMPLETE_NODES,
      .words = "inputs outputs ops initializers functions devices breakpoints memory implemented "
               "edits node",
      .handler = info_command },
    { 0 },
};
