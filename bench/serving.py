"""A model with random weights answers requests. Arguments: gigabytes of weights, and seconds.

Prints the weights' bytes, and the seconds that each request took, as JSON.
"""

import json
import sys
import time

import torch

WIDTH = 8192
BATCH = 16
CACHED_TOKENS = 4096

torch.manual_seed(0)
torch.set_default_device("cuda")
torch.set_default_dtype(torch.bfloat16)
count = round(float(sys.argv[1]) * 1e9 / (2 * WIDTH * WIDTH) + 0.5)
# Random bytes, since real bfloat16 weights would shrink a little and make the disk's work lighter.
layers = [torch.empty(WIDTH, WIDTH) for _ in range(count)]
for layer in layers:
    layer.view(torch.uint8).random_()
cache = torch.zeros(CACHED_TOKENS, BATCH, WIDTH // 8)


def answer(position: int) -> float:
    start = time.perf_counter()
    hidden = torch.randn(BATCH, WIDTH, device="cpu").cuda()
    for layer in layers:
        hidden = torch.relu(hidden @ layer)
    cache[position % CACHED_TOKENS] = hidden[:, : WIDTH // 8].nan_to_num()
    hidden.argmax(-1).tolist()
    return time.perf_counter() - start


answer(0)
torch.cuda.profiler.start()
durations = [answer(1)]
end = time.perf_counter() + float(sys.argv[2])
while time.perf_counter() < end:
    durations.append(answer(len(durations)))
print(json.dumps({"bytes": sum(layer.nbytes for layer in layers), "durations": durations}))
