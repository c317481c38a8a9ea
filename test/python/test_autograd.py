"""The autograd node of braze.script behaves as eager's nodes do."""

import copy
import gc
import weakref

import pytest
import torch
import torch.autograd.forward_ad as forward_ad
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

import braze
from checks import agree, counting, fusing, rand


def gate(x: Tensor, w: Tensor) -> Tensor:
    return torch.tanh(x * w) * x


def two_results(x: Tensor, w: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return torch.sin(x), torch.cos(w), x > 0


def drop(x: Tensor) -> Tensor:
    return F.dropout(x, 0.5) * 3.0


def leaves(device, x=True, w=True, **options):
    return rand(device, 4, 8, grad=x, **options), rand(device, 8, grad=w, **options)


def test_a_group_is_one_node(device):
    x, w = leaves(device)
    with fusing(launches=1):
        result = braze.script(gate)(x, w)
    assert result.grad_fn.name() == "BrazeBackward"
    assert [node.variable for node, _ in result.grad_fn.next_functions] == [x, w]


@pytest.mark.parametrize("needed", [(True, True), (True, False), (False, True), (False, False)])
@pytest.mark.parametrize("fn", [gate, two_results])
def test_inputs_that_need_no_gradient(fn, needed, device):
    with fusing():
        agree(braze.script(fn), fn, lambda: leaves(device, *needed))


def residual(x: Tensor, r: Tensor) -> Tensor:
    return torch.tanh(x) + r


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("branch", [True, False])
def test_a_residual_gets_the_incoming_gradient_itself(branch, dtype, device):
    x, r = rand(device, 4, 8, dtype=dtype, grad=branch), rand(device, 4, 8, dtype=dtype, grad=True)
    incoming = rand(device, 4, 8, dtype=dtype, seed=1)
    with fusing(launches=1 + branch):
        result = braze.script(residual)(x, r)
        *_, passed = torch.autograd.grad(result, [x, r] if branch else [r], incoming)
    assert passed.data_ptr() == incoming.data_ptr()


def test_accumulating_leaves_the_incoming_gradient_as_it_was(device):
    x, r = (rand(device, 4, 8, seed=seed, grad=True) for seed in (0, 1))
    incoming = torch.ones_like(x)
    with fusing():
        for _ in range(3):
            braze.script(residual)(x, r).backward(incoming)
    assert incoming.eq(1).all()
    assert r.grad.eq(3).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_the_gradient_of_a_roll_is_one_transposing_kernel(dtype, device):
    def shifted(x: Tensor) -> Tensor:
        return torch.roll(x, [2, 3], [2, 3]).contiguous() + 1

    x = rand(device, 4, 32, 32, 16, dtype=dtype).permute(0, 3, 1, 2).requires_grad_()
    incoming = rand(device, *x.shape, dtype=dtype)
    with fusing(launches=2):
        (gradient,) = torch.autograd.grad(braze.script(shifted)(x), x, incoming)
    assert torch.equal(gradient, incoming.roll([-2, -3], [2, 3]))


def test_no_grad(device):
    fused = braze.script(gate)
    assert fused(*leaves(device)).requires_grad
    with torch.no_grad(), fusing():
        assert not fused(*leaves(device)).requires_grad


def test_results_can_be_left_out_or_differentiated_one_by_one(device):
    x, w = leaves(device)
    with fusing():
        sine, cosine, _ = braze.script(two_results)(x, w)
        sine.sum().backward()
        assert w.grad is None
        cosine.sum().backward()
    torch.testing.assert_close((x.grad, w.grad), (x.cos(), -w.sin()))


def test_retain_graph(device):
    x, w = leaves(device)
    loss = braze.script(gate)(x, w).sum()
    with fusing():
        loss.backward(retain_graph=True)
        loss.backward()
    torch.testing.assert_close(x.grad, 2 * torch.autograd.grad(gate(x, w).sum(), x)[0])
    with pytest.raises(RuntimeError, match="backward through the graph a second time"):
        loss.backward()


def test_a_saved_tensor_that_changed_is_an_error(device):
    x, w = leaves(device, x=False)
    result = braze.script(gate)(x, w)
    x.add_(1.0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_saved_tensors_are_freed_by_backward(device):
    x, w = leaves(device, x=False)
    result, memory = braze.script(gate)(x, w), weakref.ref(x.untyped_storage())
    del x
    assert memory() is not None
    result.sum().backward()
    gc.collect()
    assert memory() is None


def test_saved_tensor_hooks_may_change_the_layout(device):
    def pack(tensor):
        return tensor.detach().t().contiguous().t()

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor), fusing():
        agree(braze.script(gate), gate, lambda: leaves(device))


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_redraws_the_same_mask(reentrant, device):
    fused, x = braze.script(drop), torch.ones(256, device=device, requires_grad=True)
    with fusing():
        result = checkpoint(lambda x: fused(x).square(), x, use_reentrant=reentrant)
        result.sum().backward()
    torch.testing.assert_close(x.grad, 2 * result)


def test_dropout_saves_no_mask(device):
    x, saved = torch.ones(256, device=device, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None), fusing():
        result = braze.script(drop)(x)
        result.sum().backward()
    assert not saved and 0 < result.count_nonzero() < 256
    torch.testing.assert_close(x.grad, result)


def test_double_backward(device):
    def penalty(fn):
        x, w = leaves(device)
        (slope,) = torch.autograd.grad(fn(x, w).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), (x, w))

    with fusing():
        torch.testing.assert_close(penalty(braze.script(gate)), penalty(gate), rtol=2e-4, atol=2e-4)


def test_forward_mode(device):
    x, w = leaves(device, False, False)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        got, want = (forward_ad.unpack_dual(fn(dual, w)) for fn in (braze.script(gate), gate))
        torch.testing.assert_close(got.tangent, want.tangent)


def varied(x: Tensor, w: Tensor) -> Tensor:
    h = torch.cat([F.layer_norm(x, [8], w), F.gelu(x[:, ::2]).t()], 1)
    return F.pad(torch.softmax(h, 1).cumsum(0), [1, 2]).flip(1) * x.amax()


@pytest.mark.parametrize("fn", [gate, varied])
def test_batched_gradients_go_through_pytorch(fn, device):
    def jacobian(fn):
        x, w = leaves(device)
        result = fn(x, w)
        batch = rand(device, 3, *result.shape)
        pull = torch.vmap(lambda v: torch.autograd.grad(result, (x, w), v, retain_graph=True))
        return pull(batch), torch.autograd.grad(result, (x, w), batch, is_grads_batched=True)

    with counting() as counts:
        torch.testing.assert_close(jacobian(braze.script(fn)), jacobian(fn))
    assert counts["launches"] > 0 and counts["fallbacks"] == 2


def test_function_transforms(device):
    x, w = leaves(device, False, False)
    got, want = (torch.func.jacrev(fn)(x, w) for fn in (braze.script(gate), gate))
    torch.testing.assert_close(got, want)


def test_autocast(device):
    def layer(x: Tensor, w: Tensor) -> tuple[Tensor, Tensor]:
        h = F.gelu(F.linear(x, x)) * 0.5
        return h, F.mse_loss(torch.softmax(h, -1), w[:4].expand(4, 4))

    with torch.autocast(device, torch.bfloat16):
        x, w = leaves(device)
        with fusing():
            got = braze.script(layer)(x, w)
        want = layer(x, w)
    with fusing():
        got += torch.autograd.grad(got[1], (x, w))
    want += torch.autograd.grad(want[1], (x, w))
    torch.testing.assert_close(got, want, rtol=3e-2, atol=3e-2)


def test_views_and_writes_keep_their_gradients(device):
    def fn(x: Tensor, w: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        y = x * w
        y[1:3].mul_(2.0)
        return y.view(2, 2, 8).transpose(0, 2), y[:, 1], x.t(), y.detach()

    with fusing():
        agree(braze.script(fn), fn, lambda: leaves(device))


def test_a_write_to_what_pytorch_computed_is_fused(device):
    def fn(x: Tensor, w: Tensor) -> Tensor:
        y = torch.mm(x.t(), x)
        y += w
        return y.relu_()

    with fusing():
        agree(braze.script(fn), fn, lambda: leaves(device))


def test_a_write_to_an_argument_with_a_history_is_seen(device):
    def scale_in_place(y: Tensor, w: Tensor) -> Tensor:
        return y.mul_(w) + 1.0

    def program(fn):
        def run(x, w):
            y = x * 2.0
            return fn(y, w), y

        return run

    agree(program(braze.script(scale_in_place)), program(scale_in_place), lambda: leaves(device))


def test_training_follows_eager(device):
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.Flatten()
    eager = nn.Sequential(*layers, nn.LayerNorm(64), nn.Linear(64, 5)).to(device).double()
    fused = braze.script(copy.deepcopy(eager))
    x, target = rand(device, 6, 3, 6, 6, dtype=torch.double), torch.arange(6, device=device) % 5
    with fusing():
        for model in (eager, fused):
            optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
            for _ in range(5):
                optimizer.zero_grad()
                F.cross_entropy(model(x), target).backward()
                optimizer.step()
    torch.testing.assert_close(fused.state_dict(), eager.state_dict())


def clamps(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    by_numbers = x.clamp(0.0, 1.0) + 3 * x.clamp_min(1.0) + 5 * x.clamp_max(0.0)
    by_tensors = 7 * x.clamp(low, high) + 11 * x.clamp_min(low) + 13 * x.clamp_max(high)
    return by_numbers + by_tensors + torch.margin_ranking_loss(x, low, high, 0.0, 0)


def test_a_value_at_its_bound_gets_the_gradient_that_this_pytorch_gives(device):
    def args():
        steps = torch.tensor([-1.0, 0.0, 1.0, 2.0], device=device)
        return [x.clone().requires_grad_() for x in torch.cartesian_prod(*[steps] * 3).t()]

    with fusing():
        agree(braze.script(clamps), clamps, args)


def chained(x: Tensor, w: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    first = torch.tanh(x * w)
    second = first.sin() * x
    return first, second, (second * first + w).sum()


@pytest.mark.parametrize("checkpointed", [False, True])
@pytest.mark.parametrize("watched", [0, 1])
def test_a_hook_on_a_result_sees_and_changes_what_later_results_send(watched, checkpointed, device):
    def run(fn):
        (x, w), seen = leaves(device), []
        results = checkpoint(fn, x, w, use_reentrant=False) if checkpointed else fn(x, w)
        results[watched].register_hook(lambda gradient: seen.append(gradient) or gradient * 3)
        results[1].retain_grad()
        (results[2] + results[0].sum()).backward()
        return seen, results[1].grad, x.grad, w.grad

    with fusing():
        got = run(braze.script(chained))
    torch.testing.assert_close(got, run(chained))


def test_gradients_with_respect_to_results(device):
    def run(fn):
        x, w = leaves(device)
        first, second, loss = fn(x, w)
        alone = torch.autograd.grad(loss, first, retain_graph=True)
        slopes = torch.autograd.grad(loss, (first, second, x), create_graph=True)
        return alone, slopes, torch.autograd.grad(sum(s.square().sum() for s in slopes), (x, w))

    with fusing():
        got = run(braze.script(chained))
    torch.testing.assert_close(got, run(chained), rtol=2e-4, atol=2e-4)


def test_results_that_nothing_watches_share_one_backward_kernel(device):
    x, w = leaves(device, w=False)
    with fusing():
        results = braze.script(chained)(x, w)
    with fusing(launches=1):
        torch.autograd.backward(results, [torch.ones_like(result) for result in results])
