"""Models from their configs, with random weights and no dropout."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import timm
import torch
import transformers
from torch import nn

from benchmarks.models import architectures, networks
from benchmarks.models.networks import Batch, Network


@dataclass(frozen=True)
class Model:
    kind: type[Network]
    make: Callable[..., nn.Module]
    tiny: dict[str, Any]
    """Options of `make` that keep the architecture and shrink it to what the emulator can run."""
    full_batch: int
    modes: tuple[str, ...] = ("infer", "train")
    layout: torch.memory_format = torch.contiguous_format

    def build(self, device: str, dtype: torch.dtype, train: bool, tiny: bool = False) -> Network:
        torch.manual_seed(0)
        with torch.device(device):
            network = self.kind(self.make(**self.tiny if tiny else {}), tiny)
        if self.layout != torch.contiguous_format:
            network.to(memory_format=self.layout)
        return network.to(dtype).train(train)


def trace(network: Network, batch: Batch) -> Any:
    buffers = [(buffer, buffer.clone()) for buffer in network.buffers()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(network, batch, check_trace=False)
    for buffer, before in buffers:
        buffer.copy_(before)
    return traced


def _transformer(kind: str, **defaults: Any) -> Callable[..., nn.Module]:
    def make(**options: Any) -> nn.Module:
        model = getattr(transformers, kind)
        return model(model.config_class(**defaults | options, use_cache=False))

    return make


def _checkpointed(make: Callable[..., Any], **options: Any) -> nn.Module:
    model = make(**options)
    model.gradient_checkpointing_enable({"use_reentrant": False})
    return model


def _llama(
    width: int, inner: int, layers: int, heads: tuple[int, int], **more: Any
) -> Callable[..., nn.Module]:
    return _transformer(
        "LlamaForCausalLM",
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=layers,
        num_attention_heads=heads[0],
        num_key_value_heads=heads[1],
        **more,
    )


def _in_both_layouts(name: str, *fields: Any) -> dict[str, Model]:
    return {name: Model(*fields), f"{name}_nhwc": Model(*fields, layout=torch.channels_last)}  # type: ignore[misc]


_TINY_TEXT = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_TINY_LLAMA = _TINY_TEXT | {"intermediate_size": 32, "num_key_value_heads": 1}
_LLAMA_3 = 128_256

MODELS = {
    "bert": Model(
        networks.Text,
        _transformer("BertForMaskedLM", hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0),
        _TINY_TEXT | {"intermediate_size": 32},
        full_batch=32,
    ),
    "gpt2": Model(
        networks.Text,
        _transformer("GPT2LMHeadModel", resid_pdrop=0.0, embd_pdrop=0.0, attn_pdrop=0.0),
        _TINY_TEXT | {"bos_token_id": 0, "eos_token_id": 0},
        full_batch=16,
    ),
    "llama": Model(networks.Text, _llama(1024, 2816, 8, (16, 4)), _TINY_LLAMA, full_batch=32),
    "t5": Model(
        networks.Text,
        _transformer("T5ForConditionalGeneration", dropout_rate=0.0),
        {"vocab_size": 50, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2},
        full_batch=32,
    ),
    "vit": Model(
        networks.Images,
        partial(timm.create_model, "vit_base_patch16_224"),
        {"img_size": 32, "embed_dim": 16, "depth": 1, "num_heads": 2, "num_classes": 10},
        full_batch=48,
        layout=torch.channels_last,
    ),
    **_in_both_layouts(
        "resnet",
        networks.Images,
        partial(timm.create_model, "resnet50"),
        {"layers": (2, 1, 1, 1), "channels": (4, 4, 4, 4), "num_classes": 10},
        96,
    ),
    "llama1b": Model(
        networks.Decoding,
        _llama(2048, 8192, 16, (32, 8), vocab_size=_LLAMA_3, tie_word_embeddings=True),
        _TINY_LLAMA,
        full_batch=16,
        modes=("infer",),
    ),
    "llama8b": Model(
        networks.Decoding,
        _llama(4096, 14336, 32, (32, 8), vocab_size=_LLAMA_3),
        _TINY_LLAMA,
        full_batch=16,
        modes=("infer",),
    ),
    "checkpointed": Model(
        networks.Text,
        partial(_checkpointed, _llama(1024, 2816, 8, (16, 4), vocab_size=_LLAMA_3)),
        _TINY_LLAMA,
        full_batch=16,
        modes=("train",),
    ),
    "experts": Model(
        networks.Text,
        _transformer(
            "MixtralForCausalLM",
            hidden_size=1024,
            intermediate_size=1024,
            num_hidden_layers=4,
            num_attention_heads=16,
            num_key_value_heads=4,
        ),
        _TINY_LLAMA,
        full_batch=16,
    ),
    **_in_both_layouts(
        "convnext",
        networks.Images,
        partial(timm.create_model, "convnext_tiny"),
        {"depths": (1, 1, 1, 1), "dims": (8, 8, 8, 8), "num_classes": 10},
        64,
    ),
    **_in_both_layouts(
        "unet", networks.Segmentation, architectures.UNet, {"widths": (8, 16), "num_classes": 3}, 16
    ),
    "graph": Model(
        networks.Graphs, architectures.MessagePassing, {"width": 8, "layers": 2}, full_batch=128
    ),
    "whisper": Model(
        networks.Speech,
        _transformer(
            "WhisperForAudioClassification",
            d_model=512,
            encoder_layers=6,
            encoder_attention_heads=8,
            encoder_ffn_dim=2048,
        ),
        {"d_model": 16, "encoder_layers": 1, "encoder_ffn_dim": 32, "max_source_positions": 8},
        full_batch=16,
    ),
    "recommender": Model(
        networks.Clicks,
        architectures.Recommender,
        {"tables": 2, "rows": 20, "width": 4},
        full_batch=4096,
    ),
}
