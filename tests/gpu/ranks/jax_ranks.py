"""A sum across two JAX processes, which open NCCL themselves."""

import socket

import jax
import jax.numpy as jnp
from loopback import fork

with socket.create_server(("127.0.0.1", 0)) as unused:
    address = f"127.0.0.1:{unused.getsockname()[1]}"
rank = fork()
jax.distributed.initialize(address, 2, rank, [0], coordinator_bind_address=address)
step = jax.pmap(lambda x: jnp.cos(jax.lax.psum(jnp.sin(x), "ranks")) + x, axis_name="ranks")
state = jnp.arange(3000.0)[None] + rank
for _ in range(3):
    state = step(state)
    print(jax.device_get(state).sum())
jax.distributed.shutdown()
