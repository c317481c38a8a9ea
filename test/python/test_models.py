"""Models that nobody here wrote agree with eager: tiny ones, or with --exhaustive the real ones."""

import copy
from itertools import product

import pytest
import torch
import transformers

import braze
from benchmarks.models.zoo import MODELS, trace
from checks import compile_afresh, counting, fusing, replay

WAYS = {
    "compile": lambda network, batch: compile_afresh(network),
    "trace": lambda network, batch: braze.script(trace(network, batch)),
}
FUSED_THROUGHOUT = "bert", "gpt2", "llama", "t5", "vit", "resnet", "resnet_nhwc"
QUICK = {
    ("bert", "train", "compile"),
    ("gpt2", "train", "trace"),
    ("llama", "train", "trace"),
    ("t5", "infer", "trace"),
    ("vit", "train", "trace"),
    ("resnet", "infer", "trace"),
}
# Matrix products, convolutions, attention, pooling windows, and scatters. An embedding's gradient
# is one, and braze.script leaves an operator together with its gradient.
LEFT_TO_PYTORCH = (
    "mm", "matmul", "linear", "convolution", "attention", "max_pool2d", "embedding_dense_backward",
    "as_strided_scatter",
)  # fmt: skip


@pytest.fixture
def tiny(device, exhaustive):
    return device == "cpu" or not exhaustive


@pytest.fixture(autouse=True)
def exact_convolutions():
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield


def distance(got, want):
    got, want = (torch.cat([t.detach().flatten() for t in ts]) for ts in (got, want))
    return float(torch.dist(got, want) / want.norm())


def step(call, network, batch):
    result = call(*batch)
    if not network.training:
        return [[result]]
    trained = [x for x in network.parameters() if x.requires_grad]
    return [[result], torch.autograd.grad(result, trained, materialize_grads=True)]


def settings():
    for setting in product(FUSED_THROUGHOUT, ("infer", "train"), WAYS):
        yield pytest.param(*setting, marks=() if setting in QUICK else pytest.mark.exhaustive)


@pytest.mark.parametrize(("name", "mode", "way"), list(settings()))
def test_results_and_gradients(name, mode, way, device, tiny):
    train = mode == "train"
    eager = MODELS[name].build(device, torch.float32, train, tiny)
    batch = eager.batch(4)
    ours = copy.deepcopy(eager)

    with torch.set_grad_enabled(train):
        fused = WAYS[way](ours, batch)
        with counting() as counts:
            results = step(fused, ours, batch)
        for got, want in zip(results, step(eager, eager, batch), strict=True):
            assert distance(got, want) < 1e-3
        assert counts["launches"] > 0
        left = braze.explain(fused, *batch, timed=False, backward=train).unfused
    allowed = (*LEFT_TO_PYTORCH, "embedding") if train and way == "trace" else LEFT_TO_PYTORCH
    assert {op for op in left if not any(part in op.operator for part in allowed)} == set()


@pytest.mark.parametrize(
    "name",
    ["llama1b", "checkpointed", "experts", "convnext", "unet", "graph", "whisper", "recommender"],
)
def test_the_other_models_agree_when_they_are_replayed(name, device, tiny):
    train = "train" in MODELS[name].modes
    with torch.set_grad_enabled(train), replay("always"):
        eager = MODELS[name].build(device, torch.float32, train, tiny)
        batch = eager.batch(2)
        ours = copy.deepcopy(eager)
        compiled = compile_afresh(ours)
        with counting() as counts:
            for _ in range(3):
                for got, want in zip(
                    step(compiled, ours, batch), step(eager, eager, batch), strict=True
                ):
                    assert distance(got, want) < 1e-3
    assert counts["launches"] > 0 and counts["replays"] > 0


@pytest.mark.exhaustive
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ["gpt2", "resnet"])
def test_fifty_steps_follow_eagers_loss(name, way, device, tiny):
    eager = MODELS[name].build(device, torch.float32, train=True, tiny=tiny)
    ours, batch = copy.deepcopy(eager), eager.batch(8)

    def losses(call, network):
        optimizer = torch.optim.SGD(network.parameters(), lr=0.01)
        for _ in range(50):
            optimizer.zero_grad()
            loss = call(*batch)
            loss.backward()
            optimizer.step()
            yield loss.item()

    want = list(losses(eager, eager))
    with counting() as counts:
        assert list(losses(WAYS[way](ours, batch), ours)) == pytest.approx(want, rel=1e-2)
    assert counts["launches"] > 0 and want[-1] < want[0]


@torch.no_grad()
def test_a_pretrained_model_on_the_emulator(device):
    if device == "cuda":
        pytest.skip("it checks the emulator")
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = transformers.AutoModel.from_pretrained(name)
    sentences = ["A cat sleeps on the sofa.", "A kitten naps on a couch.", "Bond yields rose."]
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        sentences, padding=True, return_tensors="pt"
    )
    with fusing():
        got = compile_afresh(model)(**tokens).last_hidden_state
    torch.testing.assert_close(got, model(**tokens).last_hidden_state, rtol=2e-4, atol=2e-4)
    cat, kitten, bonds = got[:, 0]
    assert torch.dist(cat, kitten) < torch.dist(cat, bonds)
