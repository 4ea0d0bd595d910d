"""BERT fine-tuning in float16 with a gradient scaler, clipping, padding and fused AdamW."""

import torch
from transformers import BertConfig, BertForSequenceClassification

torch.manual_seed(0)
config = BertConfig(
    vocab_size=3001,
    hidden_size=128,
    intermediate_size=512,
    num_hidden_layers=2,
    num_attention_heads=4,
    num_labels=3,
    attn_implementation="eager",
)
model = BertForSequenceClassification(config).cuda().train()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
scaler = torch.amp.GradScaler("cuda", init_scale=1024)
for _ in range(3):
    mask = (torch.arange(37) < torch.randint(5, 38, (6, 1))).long().cuda()
    tokens = torch.randint(1, 3001, (6, 37)).cuda() * mask
    labels = torch.randint(3, (6,)).cuda()
    with torch.autocast("cuda", torch.float16):
        loss = model(input_ids=tokens, attention_mask=mask, labels=labels).loss
    optimizer.zero_grad()
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    print(loss.item(), scaler.get_scale())
print(sum(weight.detach().cpu().double().sum() for weight in model.parameters()))
