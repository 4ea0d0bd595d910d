"""cuDNN's bidirectional LSTM on packed sequences, with its weights as views of one buffer."""

import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from training import train

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = torch.nn.LSTM(30, 50, num_layers=2, bidirectional=True, batch_first=True).cuda()
batch = torch.randn(5, 11, 30).cuda()
packed = pack_padded_sequence(batch, [7, 11, 1, 4, 9], batch_first=True, enforce_sorted=False)


def compute_loss():
    output, (hidden, _) = model(packed)
    return pad_packed_sequence(output)[0].square().mean() + hidden.square().mean()


train(model, compute_loss, steps=2)
