"""Training under torch.profiler, which must still see the kernels."""

from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile
from training import small_mlp, train

model, batch = small_mlp()
with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
    train(model, lambda: model(batch).square().mean())
on_device = [event.name for event in profiler.events() if event.device_type == DeviceType.CUDA]
assert any("multi_tensor_apply_kernel" in name for name in on_device), on_device
print(len(on_device), "device events")
