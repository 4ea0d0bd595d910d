"""A custom backward pass in half precision forgets that its scale was broadcast over rows."""

import torch
import triton
import triton.language as tl


@triton.jit
def scale_backward(upstream, scale, gradient, count):
    i = tl.arange(0, 1024)
    inside = i < count
    product = tl.load(upstream + i, mask=inside) * tl.load(scale + i, mask=inside)
    tl.store(gradient + i, product, mask=inside)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, rows, scale):
        context.save_for_backward(scale)
        return rows * scale

    @staticmethod
    def backward(context, upstream):
        (scale,) = context.saved_tensors
        upstream = upstream.contiguous()
        gradient = torch.empty_like(upstream)
        scale_backward[(1,)](upstream, scale, gradient, gradient.numel())  # guilty
        return gradient, None


torch.manual_seed(0)
rows = torch.randn(8, 96, dtype=torch.half, device="cuda", requires_grad=True)
scale = torch.full((96,), 0.5, dtype=torch.half, device="cuda")
Scale.apply(rows, scale).sum().backward()
print(rows.grad.cpu().float().sum().item())
