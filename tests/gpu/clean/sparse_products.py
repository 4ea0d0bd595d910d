"""cuSPARSE through torch.sparse. The values are small integers, so any order of sums is exact."""

import torch

torch.manual_seed(0)
places = torch.randint(501, (2, 4003)).cuda()
values = torch.randint(1, 4, (4003,)).float().cuda()
dense = torch.randint(-3, 4, (501, 19)).float().cuda()
coordinates = torch.sparse_coo_tensor(places, values, (501, 501)).coalesce()
rows = coordinates.to_sparse_csr()
expected = coordinates.to_dense().cpu()
assert torch.equal(torch.sparse.mm(coordinates, dense).cpu(), expected @ dense.cpu())
assert torch.equal((rows @ dense).cpu(), expected @ dense.cpu())
assert torch.equal((rows @ dense[:, 0].contiguous()).cpu(), expected @ dense.cpu()[:, 0])
assert torch.equal(torch.sparse.mm(coordinates, coordinates).to_dense().cpu(), expected @ expected)
print(expected.sum().item())
