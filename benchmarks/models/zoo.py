"""Models of the transformers and timm packages, with random weights and no dropout."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn


class Network(nn.Module):
    """Takes tensors only, and gives the logits or, in training, the loss."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def logits(self, x: Tensor, target: Tensor) -> Tensor:
        if x.is_floating_point():
            return self.model(x)
        decoder = {"decoder_input_ids": target} if self.model.config.is_encoder_decoder else {}
        return self.model(x, **decoder).logits

    def forward(self, x: Tensor, target: Tensor) -> Tensor:
        logits = self.logits(x, target)
        if not self.training:
            return logits
        wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
        return F.cross_entropy(wide.flatten(0, -2), target.flatten())


@dataclass(frozen=True)
class Model:
    make: Callable[..., nn.Module]
    tiny: dict[str, Any]
    """Options of `make` that keep the architecture and shrink it to what the emulator can run."""
    full_batch: int

    def build(self, device: str, dtype: torch.dtype, train: bool, tiny: bool = False) -> Network:
        torch.manual_seed(0)
        with torch.device(device):
            network = Network(self.make(**self.tiny if tiny else {}))
        return network.to(dtype, memory_format=torch.channels_last).train(train)


def batch_for(network: Network, size: int, tiny: bool = False) -> tuple[Tensor, Tensor]:
    weight = next(network.parameters())
    if isinstance(network.model, transformers.PreTrainedModel):
        shape = 2, size, 8 if tiny else 256
        x, target = torch.randint(network.model.config.vocab_size, shape, device=weight.device)
        return x.clone(), target.clone()
    side = 32 if tiny else 224
    images = weight.new_empty(size, side, side, 3).normal_().permute(0, 3, 1, 2)
    return images, torch.randint(network.model.num_classes, (size,), device=weight.device)


def trace(network: Network, batch: tuple[Tensor, Tensor]) -> Any:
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


def _timm(name: str) -> Callable[..., nn.Module]:
    return lambda **options: timm.create_model(name, **options)


_TINY_TEXT = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}

MODELS = {
    "bert": Model(
        _transformer("BertForMaskedLM", hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0),
        _TINY_TEXT | {"intermediate_size": 32},
        full_batch=32,
    ),
    "gpt2": Model(
        _transformer("GPT2LMHeadModel", resid_pdrop=0.0, embd_pdrop=0.0, attn_pdrop=0.0),
        _TINY_TEXT | {"bos_token_id": 0, "eos_token_id": 0},
        full_batch=16,
    ),
    "llama": Model(
        _transformer(
            "LlamaForCausalLM",
            hidden_size=1024,
            intermediate_size=2816,
            num_hidden_layers=8,
            num_attention_heads=16,
            num_key_value_heads=4,
        ),
        _TINY_TEXT | {"intermediate_size": 32, "num_key_value_heads": 1},
        full_batch=32,
    ),
    "t5": Model(
        _transformer("T5ForConditionalGeneration", dropout_rate=0.0),
        {"vocab_size": 50, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2},
        full_batch=32,
    ),
    "vit": Model(
        _timm("vit_base_patch16_224"),
        {"img_size": 32, "embed_dim": 16, "depth": 1, "num_heads": 2, "num_classes": 10},
        full_batch=48,
    ),
    "resnet": Model(
        _timm("resnet50"),
        {"layers": (2, 1, 1, 1), "channels": (4, 4, 4, 4), "num_classes": 10},
        full_batch=96,
    ),
}
