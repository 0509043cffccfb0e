"""Writes small models in the formats that kvsize reads, with zeros for their weights."""

import json
import math
import struct

HIDDEN, INNER, VOCAB, LAYERS, HEADS, KV_HEADS, HEAD_DIM = 256, 512, 1024, 4, 8, 2, 32
CONFIG = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "vocab_size": VOCAB,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KV_HEADS,
    "max_position_embeddings": 4096,
    "tie_word_embeddings": False,
    "dtype": "bfloat16",
}
BYTES_PER_TOKEN = 2 * LAYERS * KV_HEADS * HEAD_DIM * 2
INDEX = "model.safetensors.index.json"

# The name in transformers, the name in a GGUF, and the shape.
OUTER_TENSORS = [
    ("model.embed_tokens", "token_embd", [VOCAB, HIDDEN]),
    ("model.norm", "output_norm", [HIDDEN]),
    ("lm_head", "output", [VOCAB, HIDDEN]),
]
LAYER_TENSORS = [
    ("input_layernorm", "attn_norm", [HIDDEN]),
    ("self_attn.q_proj", "attn_q", [HIDDEN, HIDDEN]),
    ("self_attn.k_proj", "attn_k", [KV_HEADS * HEAD_DIM, HIDDEN]),
    ("self_attn.v_proj", "attn_v", [KV_HEADS * HEAD_DIM, HIDDEN]),
    ("self_attn.o_proj", "attn_output", [HIDDEN, HIDDEN]),
    ("post_attention_layernorm", "ffn_norm", [HIDDEN]),
    ("mlp.gate_proj", "ffn_gate", [INNER, HIDDEN]),
    ("mlp.up_proj", "ffn_up", [INNER, HIDDEN]),
    ("mlp.down_proj", "ffn_down", [HIDDEN, INNER]),
]
TENSORS = OUTER_TENSORS + [
    (f"model.layers.{layer}.{name}", f"blk.{layer}.{gguf_name}", shape)
    for layer in range(LAYERS)
    for name, gguf_name, shape in LAYER_TENSORS
]
SHAPES = {f"{name}.weight": shape for name, _, shape in TENSORS}
GGUF_SHAPES = {f"{name}.weight": shape for _, name, shape in TENSORS}
PARAMETERS = sum(map(math.prod, SHAPES.values()))


def safetensors(shapes, padding=0):
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, shape in shapes.items():
        begin, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [begin, end]}
    text = json.dumps(header).encode() + b" " * padding
    return struct.pack("<Q", len(text)) + text + bytes(end)


def deal(shapes, parts):
    return [dict(list(shapes.items())[part::parts]) for part in range(parts)]


def shard_name(part, parts):
    return f"model-{part:05}-of-{parts:05}.safetensors"


def checkpoint(shards=1, shapes=SHAPES, **config):
    """A repository's files by their paths."""
    files = {"config.json": json.dumps(CONFIG | config).encode()}
    if shards == 1:
        return files | {"model.safetensors": safetensors(shapes)}
    weight_map = {}
    for part, some in enumerate(deal(shapes, shards), 1):
        files[shard_name(part, shards)] = safetensors(some)
        weight_map |= dict.fromkeys(some, shard_name(part, shards))
    return files | {INDEX: json.dumps({"metadata": {}, "weight_map": weight_map}).encode()}


def gguf_string(text):
    return struct.pack("<Q", len(text)) + text.encode()


def gguf_value(value):
    if isinstance(value, str):
        return struct.pack("<I", 8) + gguf_string(value)
    if isinstance(value, list):
        return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(gguf_string, value))
    return struct.pack("<II", 4, value)


GGUF_KEYS = {
    "general.architecture": "llama",
    "llama.block_count": LAYERS,
    "llama.context_length": 4096,
    "llama.embedding_length": HIDDEN,
    "llama.feed_forward_length": INNER,
    "llama.attention.head_count": HEADS,
    "llama.attention.head_count_kv": KV_HEADS,
}


def gguf(keys=GGUF_KEYS, shapes=GGUF_SHAPES):
    """A version 3 file of F16 tensors."""
    header = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(keys))
    header += b"".join(gguf_string(key) + gguf_value(value) for key, value in keys.items())
    end = 0
    for name, shape in shapes.items():
        header += gguf_string(name)
        header += struct.pack(f"<I{len(shape)}QIQ", len(shape), *reversed(shape), 1, end)
        end += 2 * math.prod(shape)
    return header + bytes(-len(header) % 32 + end)


def split_gguf(prefix, parts):
    files = {}
    for part, shapes in enumerate(deal(GGUF_SHAPES, parts)):
        keys = {"split.no": part, "split.count": parts, "split.tensors.count": len(GGUF_SHAPES)}
        name = f"{prefix}-{part + 1:05}-of-{parts:05}.gguf"
        files[name] = gguf(GGUF_KEYS | keys if part == 0 else keys, shapes)
    return files


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
