"""Heads that guess the token after the next, for make_fixtures.py. Each is made of transformers' own layers.

transformers has no head for DeepSeek V4 or Hy4. Their parts are joined here as llama.cpp and vLLM join them.
"""

import copy
import re

import torch
from transformers.modeling_layers import MtpLayer


def last_block_call(body, ids):
    """The model's last hidden state, and the named arguments and the result of its last block."""
    seen = {}
    hook = body.layers[-1].register_forward_hook(
        lambda _layer, _inputs, named, result: seen.update(named=dict(named), result=result), with_kwargs=True
    )
    hidden = body(ids, use_cache=False).last_hidden_state
    hook.remove()
    return hidden, seen["named"], seen["result"]


def renamed(module, rules):
    tensors = {}
    for name, weight in module.state_dict().items():
        for pattern, replacement in rules.items():
            name = re.sub(pattern, replacement, name)
        tensors[name] = weight
    return tensors


class UsualHead(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        body, self.config = model.model, model.config
        self.head = MtpLayer(self.config, type(body.layers[-1]), type(body.norm), self.config.num_hidden_layers - 1)

    def forward(self, body, ids):
        hidden, named, _ = last_block_call(body, ids[:, :-1])
        return self.head(body.embed_tokens(ids[:, 1:]), hidden, **named)

    def published(self):
        if "qwen" in self.config.model_type:
            names = {"mtp_block": "layers.0", "post_norm": "norm", "eh_proj": "fc", "^": "mtp."}
            return renamed(self.head, {"^enorm": "pre_fc_norm_embedding", "^hnorm": "pre_fc_norm_hidden"} | names)
        layer = f"model.layers.{self.config.num_hidden_layers}."
        return renamed(self.head, {r"mtp_block\.": "", "post_norm": "shared_head.norm", "^": layer})


class Hy4Head(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        body, self.config = model.model, model.config
        self.block = copy.deepcopy(body.layers[-1])
        del self.block.attn_hc, self.block.ffn_hc
        self.enorm, self.hnorm, self.final_layernorm = (copy.deepcopy(body.norm) for _ in range(3))
        self.eh_proj = torch.nn.Linear(2 * self.config.hidden_size, self.config.hidden_size, bias=False)

    def forward(self, body, ids):
        hidden, named, _ = last_block_call(body, ids[:, :-1])
        hidden = self.eh_proj(torch.cat([self.enorm(body.embed_tokens(ids[:, 1:])), self.hnorm(hidden)], -1))
        hidden = hidden + self.block.self_attn(hidden_states=self.block.input_layernorm(hidden), **named)[0]
        return self.final_layernorm(hidden + self.block.mlp(self.block.post_attention_layernorm(hidden)))

    def published(self):
        names = {"self_attn.gate_proj": "self_attn.linear_gate", r"\.sinks$": ".learnable_sink_param"}
        return renamed(self, names | {r"^block\.": "", "^": "model.mtp_layers.0."})


class DeepSeek4Head(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        body, self.config = model.model, copy.deepcopy(model.config)
        self.config.layer_types = ["sliding_attention"]
        self.block = type(body.layers[0])(self.config, 0)
        self.hc_head = copy.deepcopy(body.hc_head)
        self.enorm, self.hnorm, self.norm = (copy.deepcopy(body.norm) for _ in range(3))
        width = self.config.hidden_size
        self.e_proj, self.h_proj = (torch.nn.Linear(width, width, bias=False) for _ in range(2))

    def forward(self, body, ids):
        _, named, residuals = last_block_call(body, ids[:, :-1])
        residuals = self.e_proj(self.enorm(body.embed_tokens(ids[:, 1:])))[:, :, None] + self.h_proj(
            self.hnorm(residuals)
        )
        return self.norm(self.hc_head(self.block(residuals, **named)))

    def published(self):
        names = {r"^block\.": "", "^input_layernorm": "attn_norm", "^post_attention_layernorm": "ffn_norm"}
        names |= {r"^(attn|ffn)_hc\.": r"hc_\1_", r"^hc_head\.hc_": "hc_head_", "^self_attn": "attn", "^mlp": "ffn"}
        names |= {"q_([ab])_proj": r"wq_\1", "o_([ab])_proj": r"wo_\1", "kv_proj": "wkv", "q_a_norm": "q_norm"}
        names |= {"sinks": "attn_sink", "e_score_correction_bias": "bias", "^": "mtp.0."}
        names |= {r"gate_proj\.": "w1.", r"down_proj\.": "w2.", r"\.up_proj\.": ".w3."}
        tensors = renamed(self, names)
        gates, ups = tensors.pop("mtp.0.ffn.experts.gate_up_proj").chunk(2, 1)
        for part, stack in {"w1": gates, "w2": tensors.pop("mtp.0.ffn.experts.down_proj"), "w3": ups}.items():
            tensors |= {f"mtp.0.ffn.experts.{index}.{part}.weight": weight for index, weight in enumerate(stack)}
        return tensors


def make_head(model):
    return {"deepseek_v4": DeepSeek4Head, "hy_v4": Hy4Head}.get(model.config.model_type, UsualHead)(model)
