"""PyTorch jobs. One that takes `leaks` has a clean twin, and marks the line that makes its pile."""

import collections
import copy
import json
import pickle
import random

import torch
import torch._dynamo
from torch import nn

from tracing.jobs.forking import serve
from tracing.jobs.in_keras import train_keras  # noqa: F401


def mlp(width=1024, depth=2):
    with torch.device("cuda"):
        pairs = [(nn.Linear(width, width), nn.ReLU()) for _ in range(depth)]
        return nn.Sequential(*(layer for pair in pairs for layer in pair))


def batch(rows=1024):
    return torch.empty(rows, 1024, device="cuda")


def update(optimizer, loss):
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def running_sum(leaks):
    net, total = mlp().eval(), 0
    for _ in range(40):
        loss = net(batch()).mean()  # running_sum
        total += loss if leaks else loss.detach()


def kept_outputs(leaks):
    """The twin keeps the last few, so it grows while it warms up."""
    net = mlp()
    optimizer = torch.optim.Adam(net.parameters())
    kept = collections.deque(maxlen=None if leaks else 20)
    for _ in range(50):
        output = net(batch())
        update(optimizer, output.mean())
        kept.append(output.detach() * 2)  # kept_outputs


def hook_with_varying_shapes(leaks):
    net, chance, seen, losses = mlp(), random.Random(1), {}, []

    def watch(module, inputs, output):
        seen[len(losses) if leaks else 0] = output.detach().clone()  # hook_with_varying_shapes

    net[1].register_forward_hook(watch)
    optimizer = torch.optim.SGD(net.parameters(), momentum=0.9)
    for _ in range(80):
        loss = net(batch(chance.randrange(100, 2000))).mean()
        update(optimizer, loss)
        losses.append(loss.detach())


def growing_tensor(leaks):
    net, everything = mlp().eval(), batch(0)
    for _ in range(40):
        with torch.no_grad():
            earlier = everything if leaks else everything[-512:]
            everything = torch.cat([earlier, net(batch(512))])


def validation(leaks):
    """The twin's predictions pile up too, but only within each validation."""
    net, predictions = mlp(), []
    optimizer = torch.optim.AdamW(net.parameters())
    for _ in range(6):
        for _ in range(8):
            update(optimizer, net.train()(batch()).mean())
        if not leaks:
            predictions.clear()
        for _ in range(8):
            with torch.no_grad():
                predictions.append(net.eval()(batch(256)))  # validation


def unrolled(leaks):
    """Within a step, the twin's memory grows with each call of its cell."""
    cell = nn.RNNCell(1024, 1024).cuda()
    optimizer, states = torch.optim.SGD(cell.parameters()), []
    for _ in range(16):
        state = None
        for _ in range(12):
            state = cell(batch(), state)  # unrolled
        update(optimizer, state.mean())
        states += [state] * leaks


def like_layers():
    """Loading it, and its first pass, climb as evenly as any leak."""
    mlp(depth=150)(batch())


def odd_tensors():
    """None of this may trouble the hooks, nor they it."""
    net = mlp()
    table = nn.Embedding(100, 1024, sparse=True, device="cuda")
    table.weight.grad = torch.sparse_coo_tensor(
        torch.empty(1, 0), torch.empty(0, 1024), (100, 1024)
    ).cuda()
    held = [batch(8192) for _ in range(4)]
    torch.optim.SGD(table.parameters()).step()
    torch.func.vmap(net)(batch(64).view(4, 16, 1024))
    nn.LazyLinear(8, device="cuda")(held[0])
    torch.fx.symbolic_trace(net)(batch())
    pickle.dumps(copy.deepcopy(net).cpu())
    compiled = torch.compile(net, backend="eager", fullgraph=True)
    for _ in range(3):
        compiled(batch()).mean().backward()
    try:
        batch(1 << 32)
    except torch.OutOfMemoryError:
        print("refused, and went on with", len(batch()))


def _from_timm(name):
    import timm

    with torch.device("meta"):
        model = timm.create_model(name)
    model = model.to_empty(device="cuda")
    side = 224 if "vit" in name else 128
    return model, lambda size: model(torch.empty(size, 3, side, side, device="cuda")).sum()


def _from_transformers(name):
    import transformers as hf

    sizes = {
        "hidden_size": 512,
        "num_hidden_layers": 4,
        "num_attention_heads": 8,
        "vocab_size": 16000,
    }
    if name == "gpt2":
        make, config = hf.GPT2LMHeadModel, hf.GPT2Config(**sizes, use_cache=False)
    elif name == "bert":
        make, config = hf.BertForMaskedLM, hf.BertConfig(**sizes, intermediate_size=2048)
    else:
        make, config = (
            hf.LlamaForCausalLM,
            hf.LlamaConfig(**sizes, intermediate_size=1408, use_cache=False),
        )
    with torch.device("cuda"):
        model = make(config)

    def loss(size):
        tokens = torch.zeros(size, 128, dtype=torch.long, device="cuda")
        return model(input_ids=tokens, labels=tokens).loss

    return model, loss


def build(name):
    """A model, and a function from a batch's size to its loss."""
    if name == "mlp":
        model = mlp(depth=8)
        return model, lambda size: model(batch(size * 64)).mean()
    return (_from_transformers if name in ("gpt2", "bert", "llama") else _from_timm)(name)


def varying(size):
    """Each length leaves idle segments in the cache, which are no part of what the job needs."""
    model, chance = mlp(depth=8), random.Random(2)
    optimizer = torch.optim.AdamW(model.parameters())
    for length in [*chance.sample(range(24, 64), 6), 64, 40, 50]:
        update(optimizer, model(torch.empty(size, length, 1024, device="cuda")).mean())


def train(name, size):
    """Prints what PyTorch counts."""
    model, loss = build(name)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(4):
        with torch.autocast("cuda", enabled=name in ("resnet50", "llama", "vit_small_patch16_224")):
            value = loss(size)
        update(optimizer, value)
    state = [it for each in optimizer.state.values() for it in each.values() if it.is_cuda]
    counted = {
        "weights": sum(it.nbytes for it in (*model.parameters(), *model.buffers())),
        "gradients": sum(it.nbytes for it in optimizer.state),
        "optimizer state": sum(it.nbytes for it in state),
        "peak": torch.cuda.max_memory_allocated(),
    }
    print("counted", json.dumps(counted))


if __name__ == "__main__":
    serve(globals())
