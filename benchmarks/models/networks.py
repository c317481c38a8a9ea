"""Each kind of model behind one interface: it takes two tensors, and gives logits or a loss."""

from typing import Any

import torch
import torch.nn.functional as F
import transformers
from torch import Tensor, nn

Batch = tuple[Tensor, Tensor]


class Network(nn.Module):
    def __init__(self, model: Any, tiny: bool) -> None:
        super().__init__()
        self.model, self.tiny = model, tiny
        self.trained = list(model.parameters())

    def batch(self, size: int) -> Batch:
        raise NotImplementedError

    def logits(self, x: Tensor, target: Tensor) -> Tensor:
        """With the classes last."""
        return self.model(x)

    def rewind(self) -> None:
        """Undoes what calls have done to its state."""

    def widened(self) -> "Network":
        """Makes its weights and its state float32."""
        return self.float()

    def forward(self, x: Tensor, target: Tensor) -> Tensor:
        logits = self.logits(x, target)
        if not self.training:
            return logits
        wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
        return F.cross_entropy(wide.flatten(0, -2), target.flatten())

    def _normal(self, *shape: int) -> Tensor:
        return next(self.parameters()).new_empty(shape).normal_()

    def _below(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, shape, device=next(self.parameters()).device)


class Text(Network):
    def batch(self, size: int) -> Batch:
        shape = size, 8 if self.tiny else 256
        x, target = (self._below(self.model.config.vocab_size, *shape) for _ in range(2))
        return x, target

    def logits(self, x: Tensor, target: Tensor) -> Tensor:
        decoder = {"decoder_input_ids": target} if self.model.config.is_encoder_decoder else {}
        return self.model(x, **decoder).logits


class Decoding(Network):
    """One token for each sequence, with a static cache that is a quarter full."""

    def batch(self, size: int) -> Batch:
        config = self.model.config
        self._held = 4 if self.tiny else 512
        self.cache = transformers.StaticCache(config, max_cache_len=4 * self._held)
        prompt = self._below(config.vocab_size, size, self._held)
        self.model(prompt, past_key_values=self.cache, use_cache=True, logits_to_keep=1)
        return prompt[:, :1].clone(), prompt[:, :1].clone()

    def rewind(self) -> None:
        for layer in self.cache.layers:
            layer.cumulative_length.fill_(self._held)

    def widened(self) -> Network:
        for layer in self.cache.layers:
            layer.keys, layer.values = layer.keys.float(), layer.values.float()
        return self.float()

    def logits(self, x: Tensor, target: Tensor) -> Tensor:
        return self.model(x, past_key_values=self.cache, use_cache=True).logits


class Images(Network):
    def batch(self, size: int) -> Batch:
        side = 32 if self.tiny else 224
        images = self._normal(size, 3, side, side)
        if not next(x for x in self.parameters() if x.dim() == 4).is_contiguous():
            images = images.contiguous(memory_format=torch.channels_last)
        return images, self._below(self.model.num_classes, size)


class Segmentation(Images):
    def batch(self, size: int) -> Batch:
        images, _ = super().batch(size)
        return images, self._below(self.model.num_classes, size, *images.shape[2:])

    def logits(self, x: Tensor, target: Tensor) -> Tensor:
        return self.model(x).movedim(1, -1)


class Speech(Network):
    def batch(self, size: int) -> Batch:
        config = self.model.config
        frames = self._normal(size, config.num_mel_bins, 2 * config.max_source_positions)
        return frames, self._below(config.num_labels, size)

    def logits(self, x: Tensor, target: Tensor) -> Tensor:
        return self.model(x).logits


class Graphs(Network):
    """A batch is one graph of so many times 256 nodes, with 8 edges into each."""

    def batch(self, size: int) -> Batch:
        nodes = size * (4 if self.tiny else 256)
        self.edges = self._below(nodes, 2, 8 * nodes)
        return self._normal(nodes, self.model.width), self._below(self.model.num_classes, nodes)

    def logits(self, x: Tensor, target: Tensor) -> Tensor:
        return self.model(x, self.edges)


class Clicks(Network):
    def batch(self, size: int) -> Batch:
        bags = self.model.bags
        self.register_buffer("dense", self._normal(size, 13))
        return self._below(bags[0].num_embeddings, len(bags), size, 10), self._below(2, size)

    def logits(self, x: Tensor, target: Tensor) -> Tensor:
        return self.model(self.dense, x)
