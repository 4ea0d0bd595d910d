"""A sum across two JAX processes, which open NCCL themselves."""

import multiprocessing
import os
import socket


def run(rank, address):
    os.environ.update(RANK=str(rank), NCCL_HOSTID=f"rank{rank}", NCCL_SOCKET_IFNAME="lo")
    import jax
    import jax.numpy as jnp

    jax.distributed.initialize(address, 2, rank, [0], coordinator_bind_address=address)
    step = jax.pmap(lambda x: jnp.cos(jax.lax.psum(jnp.sin(x), "ranks")) + x, axis_name="ranks")
    state = jnp.arange(3000.0)[None] + rank
    for _ in range(3):
        state = step(state)
        print(jax.device_get(state).sum())
    jax.distributed.shutdown()


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    ranks = [multiprocessing.Process(target=run, args=(rank, address)) for rank in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    raise SystemExit(any(process.exitcode for process in ranks))
