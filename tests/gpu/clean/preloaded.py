"""Training beside another preloaded library, lookup_counter.c, which must still do its work."""

import ctypes

from training import small_mlp, train

model, batch = small_mlp()
train(model, lambda: model(batch).square().mean())
lookups = ctypes.c_long.in_dll(ctypes.CDLL(None), "driver_lookups").value
assert lookups > 0, "the other library's dlsym was passed over"
print(lookups, "driver lookups")
