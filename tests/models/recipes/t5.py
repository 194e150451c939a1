"""T5-small: its encoder, and its two decoders merged under an If as Optimum merges them."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper

from .common import Adapter, Inputs, Tensors, arrays, export

T5 = "google-t5/t5-small"
SENTENCE = "translate English to German: The house is wonderful, and the garden is large."


def sentence(path: Path) -> Tensors:
    shutil.copyfile(hf_hub_download(T5, "tokenizer.json"), path.with_name("tokenizer.json"))
    batch = transformers.AutoTokenizer.from_pretrained(T5)(SENTENCE, return_tensors="pt")
    return {name: batch[name] for name in ("input_ids", "attention_mask")}


def encoder(path: Path) -> Inputs:
    stack = transformers.T5EncoderModel.from_pretrained(T5, attn_implementation="eager")
    model = Adapter(stack, lambda ids, mask: stack(ids, mask).last_hidden_state)
    inputs = sentence(path)
    axes = {name: {1: "sequence"} for name in inputs}
    return export(model, path, inputs, ["last_hidden_state"], axes)


def cache_tensors(cache: transformers.EncoderDecoderCache, prefix: str) -> Tensors:
    sides = {"decoder": cache.self_attention_cache, "encoder": cache.cross_attention_cache}
    return {
        f"{prefix}.{index}.{side}.{kind}": getattr(part.layers[index], f"{kind}s")
        for index in range(len(cache.self_attention_cache.layers))
        for side, part in sides.items()
        for kind in ("key", "value")
    }


def branch(model: onnx.ModelProto, outputs: list[onnx.ValueInfoProto], weights: dict):
    """A decoder as a branch, with its weights moved to `weights`, which holds each once. An output
    that it lacks is an empty constant."""
    graph, prefix = model.graph, f"{model.graph.name}/"
    names = {port.name: port.name for port in graph.input} | {"": ""}
    for weight in graph.initializer:
        own, weight.name = weight.name, prefix + weight.name
        key = weight.data_type, tuple(weight.dims), numpy_helper.to_array(weight).tobytes()
        names[own] = weights.setdefault(key, weight).name
    for node in graph.node:
        node.name = prefix + node.name
        for ports in node.input, node.output:
            ports[:] = [names.get(name, prefix + name) for name in ports]
    nodes, own = list(graph.node), {port.name for port in graph.output}
    for port in outputs:
        if port.name not in own:
            dims = port.type.tensor_type.shape.dim
            empty = np.zeros((0, dims[1].dim_value, 1, dims[3].dim_value), np.float32)
            value = numpy_helper.from_array(empty)
            nodes.append(helper.make_node("Constant", [], [prefix + port.name], value=value))
    results = [helper.make_tensor_value_info(prefix + port.name, 1, None) for port in outputs]
    return helper.make_graph(nodes, graph.name, [], results)


def merge(first: onnx.ModelProto, cached: onnx.ModelProto) -> onnx.ModelProto:
    first.graph.name, cached.graph.name = "no_past", "with_past"
    outputs, weights = list(first.graph.output), {}
    branches = {
        "else_branch": branch(first, outputs, weights),
        "then_branch": branch(cached, outputs, weights),
    }
    for port in outputs:
        side = "encoder_sequence_length_out" if ".encoder." in port.name else "total_length"
        for axis, name in [(0, "batch_size"), (2, side)] if port.name != "logits" else []:
            port.type.tensor_type.shape.dim[axis].dim_param = name
    names = [port.name for port in outputs]
    node = helper.make_node("If", ["use_cache_branch"], names, "optimum::if", **branches)
    inputs = {port.name: port for port in [*cached.graph.input, *first.graph.input]}
    flag = helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])
    graph = helper.make_graph([node], "merged", [*inputs.values(), flag], outputs, weights.values())
    return helper.make_model(graph, opset_imports=first.opset_import, ir_version=first.ir_version)


def merged_decoder(path: Path) -> Inputs:
    """The first step of a translation, with an empty cache."""
    t5 = transformers.T5ForConditionalGeneration.from_pretrained(
        T5, attn_implementation="eager"
    ).eval()

    def decode(mask, ids, states, *past):
        own, cross = transformers.DynamicCache(), transformers.DynamicCache()
        for layer in range(len(past) // 4):
            own.update(*past[4 * layer : 4 * layer + 2], layer)
            cross.update(*past[4 * layer + 2 : 4 * layer + 4], layer)
        cache = transformers.EncoderDecoderCache(own, cross)
        logits = t5(None, mask, ids, encoder_outputs=(states,), past_key_values=cache).logits
        present = cache_tensors(cache, "present")
        return {"logits": logits} | {
            name: x for name, x in present.items() if not past or ".decoder." in name
        }

    source = sentence(path)
    with torch.no_grad():
        states = t5.encoder(**source).last_hidden_state
        inputs = {
            "encoder_attention_mask": source["attention_mask"],
            "input_ids": torch.tensor([[t5.config.decoder_start_token_id, 644, 4598]]),
            "encoder_hidden_states": states,
        }
        made = decode(*inputs.values())
    past = {name.replace("present", "past_key_values"): x for name, x in made.items()}
    del past["logits"]
    axes = {name: {1: "encoder_sequence_length"} for name in inputs}
    axes["input_ids"] = {1: "decoder_sequence_length"}
    for name in past:
        side = "past_decoder" if ".decoder." in name else "encoder"
        axes[name] = {2: f"{side}_sequence_length"}
    model, halves = Adapter(t5, lambda *tensors: tuple(decode(*tensors).values())), []
    with tempfile.TemporaryDirectory() as scratch:
        for given in inputs, inputs | past:
            outputs = [name for name in made if given is inputs or ".encoder." not in name]
            export(model, Path(scratch, "half.onnx"), given, outputs, axes)
            halves.append(onnx.load(Path(scratch, "half.onnx")))
    for port in halves[1].graph.input:
        if port.name in past and ".encoder." in port.name:
            port.type.tensor_type.shape.dim[2].dim_param = "encoder_sequence_length_out"
    onnx.save(merge(*halves), path)
    inputs |= {"input_ids": inputs["input_ids"][:, :1], "use_cache_branch": torch.tensor([False])}
    return arrays(inputs | {name: x[:, :, :0] for name, x in past.items()})
