"""peft's LoRA on GPT-2: rank-4 products, activation checkpoints, then a merge of the weights."""

import torch
from peft import LoraConfig, get_peft_model
from training import train
from transformers import GPT2Config, GPT2LMHeadModel

torch.manual_seed(0)
config = GPT2Config(
    vocab_size=1003,
    n_positions=64,
    n_embd=128,
    n_layer=2,
    n_head=4,
    bos_token_id=0,
    eos_token_id=0,
    use_cache=False,
)
base = GPT2LMHeadModel(config)
base.gradient_checkpointing_enable({"use_reentrant": False})
adapters = LoraConfig(task_type="CAUSAL_LM", r=4, target_modules=["c_attn"], fan_in_fan_out=True)
model = get_peft_model(base, adapters).cuda().train()
# So few keys fit one tile of the attention kernel, whose backward pass then has one order.
tokens = torch.randint(1, 1003, (3, 29)).cuda()
train(model, lambda: model(input_ids=tokens, labels=tokens).loss)
with torch.no_grad():
    print(model.merge_and_unload().eval()(tokens).logits.cpu().sum().item())
