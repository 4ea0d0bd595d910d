"""timm's ConvNeXt: depthwise convolutions, channels last, bfloat16 and stochastic depth."""

import timm
import torch
from training import train

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = timm.create_model("convnext_atto", num_classes=11, depths=(1, 1, 2, 1), drop_path_rate=0.1)
model = model.to("cuda", memory_format=torch.channels_last)
images = torch.randn(5, 3, 96, 96).to("cuda", memory_format=torch.channels_last)
labels = torch.randint(11, (5,)).cuda()


def compute_loss():
    with torch.autocast("cuda", torch.bfloat16):
        return torch.nn.functional.cross_entropy(model(images), labels)


train(model, compute_loss, steps=2)
