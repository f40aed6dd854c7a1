"""JAX jobs, as those of in_torch.py."""

import functools
import json

import flax.linen as nn
import jax
import numpy as np
import optax
from flax.training.train_state import TrainState

from tracing.jobs.forking import serve
from tracing.jobs.in_keras import train_keras  # noqa: F401


def history(leaks):
    @jax.jit
    def step(params, x):
        return params - x.sum(0)

    params, kept = jax.device_put(np.zeros((1024, 1024), "f4")), []
    for number in range(40):
        params = step(params, np.zeros((8 + 8 * (number % 2), 1024), "f4"))  # history
        kept = [*(kept if leaks else kept[-3:]), params]


def eager(leaks):
    x, kept = jax.device_put(np.zeros((1024, 1024), "f4")), []
    for _ in range(60):
        doubled = x + x  # eager
        kept.append(doubled if leaks else None)
        (doubled + x).block_until_ready()


def working(leaks):
    """Most of what a pass makes is freed again, as no loader's is."""
    weights, kept = jax.device_put(np.zeros((1024, 1024), "f4")), []
    for _ in range(60):
        x = weights
        for _ in range(6):
            x = (x + weights).block_until_ready()
        kept = [*(kept if leaks else kept[-3:]), x]


def like_arrays(count):
    """They are loaded as they are, or by way of a temporary, and then used."""
    for dtype in "float32", "bfloat16":
        arrays = [jax.device_put(np.zeros((512, 1024), "f4")).astype(dtype) for _ in range(count)]
    for array in arrays:
        (array + array).block_until_ready()


def loading():
    """As a language model's weights come, each by way of a temporary."""
    shapes = [(1024, 1024)] * 4 + [(1024, 2816)] * 3 + [(1024,)] * 2
    return [jax.device_put(np.zeros(shape, "f4")).astype("bfloat16") for shape in shapes * 16]


def once():
    """JAX has no fast path for a first call, nor any hook there."""
    params = {"kernel": jax.device_put(np.zeros((1024, 1024), "f4"))}

    @jax.jit
    def apply(params, x):
        return nn.tanh(x @ params["kernel"]) @ params["kernel"]

    apply(params, jax.device_put(np.zeros((4096, 1024), "f4"))).block_until_ready()


class Layers(nn.Module):
    @nn.compact
    def __call__(self, x):
        for _ in range(6):
            x = nn.tanh(nn.Dense(1024)(x))  # layers
        return x


class Convolutions(nn.Module):
    @nn.compact
    def __call__(self, x):
        for features in 32, 64, 128, 256:
            x = nn.avg_pool(nn.relu(nn.GroupNorm(8)(nn.Conv(features, (3, 3))(x))), (2, 2), (2, 2))
        return nn.Dense(512)(x.reshape(len(x), -1))


class Attention(nn.Module):
    @nn.compact
    def __call__(self, x):
        for _ in range(3):
            x += nn.MultiHeadDotProductAttention(4)(nn.LayerNorm()(x))
            x += nn.Dense(256)(nn.gelu(nn.Dense(1024)(x)))
        return x


# With the rows of a batch of size 1, and their shape.
MODELS = {
    "flax": (Layers(), 64, (1024,)),
    "flax-dense": (Layers(), 64, (1024,)),
    "flax-convolutions": (Convolutions(), 1, (64, 64, 3)),
    "flax-attention": (Attention(), 1, (128, 256)),
}


def train(name, size):
    """Prints what Flax counts. Only "flax" uploads each batch, maybe before the last is freed."""
    model, rows, shape = MODELS[name]

    @functools.partial(jax.jit, donate_argnums=0)
    def step(state, x):
        print("tracing")
        grads = jax.grad(lambda params: state.apply_fn(params, x).sum())(state.params)
        return state.apply_gradients(grads=grads)

    def zeros(tree):
        return jax.tree.map(lambda it: jax.device_put(np.zeros(it.shape, it.dtype)), tree)

    def create(key):
        params = model.init(key, np.zeros((1, *shape), "f4"))
        return TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(0.1))

    state = zeros(jax.eval_shape(create, jax.ShapeDtypeStruct((2,), "u4")))
    batch = jax.ShapeDtypeStruct((size * rows, *shape), "f4")
    kept = None if name == "flax" else zeros(batch)
    for _ in range(4):
        state = step(state, zeros(batch) if kept is None else kept)
    parts = {"weights": state.params, "gradients": state.params, "optimizer state": state.opt_state}
    counted = {role: sum(it.nbytes for it in jax.tree.leaves(part)) for role, part in parts.items()}
    print("counted", json.dumps(counted))


if __name__ == "__main__":
    serve(globals())
