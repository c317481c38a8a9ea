"""The ways in which people run Hugging Face models have fused kernels in every step."""

import copy
import sys

import peft
import pytest
import torch
import torch.distributed as dist
import transformers
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

import braze
from checks import counting, fusing, torchrun

NEW_TOKENS = 4


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()


def llama(device, **settings):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=50,
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        eos_token_id=None,
        **settings,
    )
    return transformers.LlamaForCausalLM(config).to(device)


def tokens(device, length=6):
    return (torch.arange(2 * length, device=device).view(2, length) * 7) % 50


class Steps(transformers.LogitsProcessor, transformers.TrainerCallback):
    """Counts the kernels of each step of `generate` or of a Trainer."""

    def __init__(self):
        self.launches, self._before = [], braze.stats()["launches"]

    def on_step_end(self, *_, **__):
        self.launches.append(braze.stats()["launches"] - self._before)
        self._before += self.launches[-1]

    def __call__(self, _, scores):
        self.on_step_end()
        return scores


def generate(model, device, **settings):
    steps = Steps()
    result = model.generate(
        tokens(device),
        max_new_tokens=NEW_TOKENS,
        do_sample=False,
        logits_processor=[steps],
        output_logits=True,
        return_dict_in_generate=True,
        **settings,
    )
    return torch.stack(result.logits), steps.launches


@pytest.mark.parametrize("cache", [None, "static"])
def test_generate(cache, device):
    model = llama(device).eval()
    want, _ = generate(model, device)
    model.forward = torch.compile(model.forward, backend="braze")
    with fusing():
        got, launches = generate(model, device, cache_implementation=cache, disable_compile=True)
    torch.testing.assert_close(got, want, rtol=2e-4, atol=2e-4)
    assert len(launches) == NEW_TOKENS and min(launches) >= 5


def test_generate_with_a_compile_config(device):
    model, config = llama(device).eval(), transformers.CompileConfig(backend="braze")
    config._compile_all_devices = True
    want, _ = generate(model, device)
    with fusing():
        got, launches = generate(
            model, device, cache_implementation="static", compile_config=config
        )
    torch.testing.assert_close(got, want, rtol=2e-4, atol=2e-4)
    assert min(launches[1:]) >= 5  # `generate` runs the prompt uncompiled


def check_training(ours, eager, device, gradient_of=lambda parameter: parameter.grad):
    batch = {"input_ids": tokens(device), "labels": tokens(device), "use_cache": False}
    compiled = torch.compile(ours, backend="braze")
    for _ in range(2):
        with fusing():
            loss = compiled(**batch).loss
        with fusing():
            loss.backward()
        eager(**batch).loss.backward()
    for got, want in zip(ours.parameters(), eager.parameters(), strict=True):
        if want.requires_grad:
            torch.testing.assert_close(gradient_of(got), want.grad, rtol=2e-4, atol=2e-4)


@pytest.mark.parametrize("reentrant", [False, True])
def test_gradient_checkpointing(reentrant, device):
    model = llama(device)
    eager = copy.deepcopy(model)
    model.gradient_checkpointing_enable({"use_reentrant": reentrant})
    check_training(model, eager, device)


def test_lora(device):
    settings = peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    model = peft.get_peft_model(llama(device), settings)
    check_training(model, copy.deepcopy(model), device)


def test_trainer(device, tmp_path):
    def train(model):
        rows = [{"input_ids": row, "labels": row} for row in tokens("cpu")] * 3
        settings = transformers.TrainingArguments(
            str(tmp_path),
            per_device_train_batch_size=2,
            num_train_epochs=1,
            optim="sgd",
            learning_rate=0.1,
            save_strategy="no",
            report_to=[],
            disable_tqdm=True,
            dataloader_pin_memory=False,
        )
        steps = Steps()
        transformers.Trainer(model, settings, train_dataset=rows, callbacks=[steps]).train()
        return steps.launches

    model, eager = llama(device), llama(device)
    model.compile(backend="braze")
    with fusing():
        launches = train(model)
    train(eager)
    assert len(launches) == 3 and min(launches) >= 10
    torch.testing.assert_close(model.state_dict(), eager.state_dict(), rtol=2e-4, atol=2e-4)


def run_rank(device):
    dist.init_process_group("gloo")
    braze.enable(emulate=device == "cpu")
    if device == "cuda":
        torch.cuda.set_device(0)
    mesh, model = init_device_mesh(device, (2,)), llama(device)
    for layer in model.model.layers:
        columns = "self_attn.q_proj self_attn.k_proj self_attn.v_proj mlp.gate_proj mlp.up_proj"
        plan = {name: ColwiseParallel() for name in columns.split()}
        plan |= {name: RowwiseParallel() for name in ("self_attn.o_proj", "mlp.down_proj")}
        parallelize_module(layer, mesh, plan, src_data_rank=None)

    def whole_gradient(parameter):
        if not hasattr(parameter, "placements"):
            return parameter.grad
        [placement] = parameter.placements
        shards = [None, None]
        dist.all_gather_object(shards, parameter.grad.to_local().cpu())
        return torch.cat(shards, placement.dim).to(device)

    with counting() as counts:
        check_training(model, llama(device), device, whole_gradient)
    assert counts["launches"] >= 40
    dist.destroy_process_group()


def test_tensor_parallelism_on_two_ranks(device, tmp_path):
    torchrun(2, __file__, device, cache=tmp_path)


if __name__ == "__main__":
    run_rank(*sys.argv[1:])
