"""Training under torchrun matches one process in eager. Each rank runs this file."""

import copy
import sys
from functools import partial

import pytest
import torch
import torch.distributed as dist
from torch import nn

import braze
from checks import fusing, rand, torchrun


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.norm = nn.Linear(8, 600), nn.LayerNorm(600)
        self.down = nn.Linear(600, 600)

    def forward(self, x):
        return self.down(self.norm(self.up(x).sigmoid())).tanh()


def train(model, x):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()


def run_rank(kind, device):
    dist.init_process_group("nccl" if (kind, device) == ("fsdp", "cuda") else "gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if device == "cuda":
        torch.cuda.set_device(rank % torch.cuda.device_count())
    braze.enable(emulate=device == "cpu")
    torch.manual_seed(0)
    eager, x = Net().to(device), rand(device, 8, 8)
    scripted, compiled = copy.deepcopy(eager), copy.deepcopy(eager)
    train(eager, x)

    scripted = braze.script(scripted)
    if kind == "fsdp":
        from torch.distributed.fsdp import fully_shard

        compiled.forward = torch.compile(compiled.forward, backend="braze")
        models = fully_shard(nn.Sequential(scripted)), fully_shard(compiled)
    else:
        # `down` fills a bucket, so Dynamo cuts the graph before it.
        parallel = partial(nn.parallel.DistributedDataParallel, bucket_cap_mb=1)
        models = parallel(scripted), torch.compile(parallel(compiled), backend="braze")
    for model in models:
        with fusing():
            train(model, x.chunk(ranks)[rank])
        got = [p.full_tensor() if kind == "fsdp" else p for p in model.parameters()]
        torch.testing.assert_close(got, list(eager.parameters()))
    dist.destroy_process_group()


def test_distributed_data_parallel_on_two_ranks(device, tmp_path):
    torchrun(2, __file__, "ddp", device, cache=tmp_path)


@pytest.mark.gpu
def test_fully_sharded_data_parallel_on_each_gpu(tmp_path):
    torchrun(torch.cuda.device_count(), __file__, "fsdp", "cuda", cache=tmp_path)


@pytest.mark.exhaustive
def test_fully_sharded_data_parallel_on_two_ranks_of_the_emulator(device, tmp_path):
    if device == "cuda":
        pytest.skip("FSDP takes a GPU for each rank if there is any")
    torchrun(2, __file__, "fsdp", "cpu", cache=tmp_path)


if __name__ == "__main__":
    run_rank(*sys.argv[1:])
