"""torch-geometric's GCN and GAT layers. They sum messages with atomics, in any order."""

import torch
from torch_geometric.nn import GATConv, GCNConv
from training import train

torch.manual_seed(0)
features = torch.randn(2708, 33).cuda()
edges = torch.randint(2708, (2, 30_011)).cuda()
labels = torch.randint(7, (2708,)).cuda()
model = torch.nn.ModuleList([GCNConv(33, 18), GATConv(18, 7, heads=3, concat=False)]).cuda()


def compute_loss():
    hidden = model[0](features, edges).relu()
    return torch.nn.functional.cross_entropy(model[1](hidden, edges), labels)


train(model, compute_loss)
