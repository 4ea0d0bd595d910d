"""flax and optax, with donated buffers. XLA's asynchronous allocator makes each one a block."""

from functools import partial

import flax.linen as nn
import jax
import numpy
import optax

random = numpy.random.default_rng(0)
batch = jax.device_put(random.standard_normal((50, 77), numpy.float32))
targets = jax.device_put(random.standard_normal((50, 10), numpy.float32))
model = nn.Sequential([nn.Dense(130), nn.LayerNorm(), nn.gelu, nn.Dense(10)])
optimizer = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3))


@partial(jax.jit, donate_argnums=(0, 1))
def step(weights, state, batch, targets):
    def compute_loss(weights):
        return optax.l2_loss(model.apply(weights, batch), targets).mean()

    loss, gradients = jax.value_and_grad(compute_loss)(weights)
    updates, state = optimizer.update(gradients, state, weights)
    return optax.apply_updates(weights, updates), state, loss


weights = jax.jit(model.init)(jax.random.key(0), batch)
state = jax.jit(optimizer.init)(weights)
for _ in range(4):
    weights, state, loss = step(weights, state, batch, targets)
    print(float(loss))
print(sum(leaf.sum() for leaf in jax.tree.leaves(jax.device_get(weights))))
