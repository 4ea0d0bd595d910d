"""cuSOLVER through torch.linalg: SVD, eigenvalues, QR and solves, single and batched."""

import torch

torch.manual_seed(0)
tall = torch.randn(67, 41).cuda()
square = tall.T @ tall + torch.eye(41, device="cuda")
batch = torch.randn(13, 7, 7, dtype=torch.float64).cuda()
results = [
    *torch.linalg.svd(tall, full_matrices=False),
    *torch.linalg.eigh(square.double()),
    *torch.linalg.qr(tall),
    torch.linalg.solve(square, tall.T),
    torch.linalg.svdvals(batch),
    torch.linalg.solve(batch, batch.mT),
]
print([result.cpu().abs().sum().item() for result in results])
