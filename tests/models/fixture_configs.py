"""The settings of the tiny models that make_fixtures.py writes."""

# More rows than tokens, as in real models. Epsilons are large and bases small, so that both move the logits.
VOCABULARY = {"vocab_size": 272, "bos_token_id": 262, "eos_token_id": 264, "pad_token_id": None}
DECODER = VOCABULARY | {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 512,
    "rms_norm_eps": 0.01,
    "rope_theta": 500.0,
}
LLAMA = DECODER | {"model_type": "llama"}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
GEMMA = DECODER | {
    "model_type": "gemma3_text",
    "intermediate_size": 32,
    "sliding_window": 20,
    "rope_local_base_freq": 50.0,
    "rope_scaling": {"rope_type": "linear", "factor": 8.0},
}
EXPERTS = DECODER | {
    "model_type": "qwen3_moe",
    "num_experts": 6,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
}
NARROW = DECODER | {"head_dim": 8}  # llama.cpp takes the heads of some architectures to be as wide as the model
FEW_EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 8}
GROUPED_EXPERTS = FEW_EXPERTS | {
    "n_routed_experts": 6,
    "n_group": 3,
    "topk_group": 2,
    "n_shared_experts": 1,
    "routed_scaling_factor": 1.5,
}
DELTA_NET = DECODER | {
    "num_hidden_layers": 3,
    "intermediate_size": 32,
    "full_attention_interval": 2,
    "partial_rotary_factor": 0.5,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
}
SECTIONS = {"rope_scaling": {"rope_type": "default", "mrope_section": [2, 1, 1], "mrope_interleaved": True}}
SHARED_EXPERT = FEW_EXPERTS | {"num_experts": 4, "shared_expert_intermediate_size": 16}
GEMMA4 = {key: value for key, value in DECODER.items() if key != "rope_theta"} | {
    "model_type": "gemma4_text",
    "intermediate_size": 16,
    "head_dim": 8,
    "global_head_dim": 16,
    "sliding_window": 20,
    "final_logit_softcapping": 5.0,
    "rope_parameters": {
        "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
        "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.5, "rope_theta": 500.0},
    },
}
GPT_OSS = DECODER | {
    "model_type": "gpt_oss",
    "intermediate_size": 32,
    "num_local_experts": 3,
    "num_experts_per_tok": 2,
    "sliding_window": 20,
}
GRANITE = NARROW | {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.2,
    "residual_multiplier": 0.7,
    "logits_scaling": 0.8,
}
GRANITE_EXPERTS = GRANITE | {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 8}
GRANITE_HYBRID = GRANITE_EXPERTS | {
    "model_type": "granitemoehybrid",
    "layer_types": ["mamba", "attention"],
    "shared_intermediate_size": 16,
    "mamba_n_heads": 4,
    "mamba_d_state": 16,
}
LFM = NARROW | {"num_hidden_layers": 3, "layer_types": ["conv", "full_attention", "conv"], "norm_eps": 0.01}
# transformers gives the two inner norms a fixed epsilon, which published models have for all.
LATENT = DECODER | {
    "num_key_value_heads": 4,
    "head_dim": 8,
    "rms_norm_eps": 1e-6,
    "kv_lora_rank": 24,
    "qk_rope_head_dim": 8,
    "qk_nope_head_dim": 12,
    "v_head_dim": 10,
    "first_k_dense_replace": 1,
    "rope_scaling": YARN | {"mscale": 0.7, "mscale_all_dim": 0.7},
}
SPARSE = LATENT | GROUPED_EXPERTS | {"q_lora_rank": 20, "index_n_heads": 16, "index_head_dim": 16, "index_topk": 4}
DEEPSEEK4 = (
    {key: value for key, value in DECODER.items() if key != "intermediate_size"}
    | FEW_EXPERTS
    | {"model_type": "deepseek_v4", "num_hidden_layers": 3, "num_key_value_heads": 1, "n_routed_experts": 4}
    | {"q_lora_rank": 20, "qk_rope_head_dim": 8, "o_groups": 2, "o_lora_rank": 12, "sliding_window": 20}
    | {"compress_ratios": [0, 4, 128], "compress_rate_hca": 8, "compress_rope_theta": 2000.0, "rope_scaling": YARN}
    | {"index_n_heads": 16, "index_head_dim": 16, "index_topk": 4, "num_hash_layers": 1, "hc_mult": 3, "hc_eps": 0.01}
)
HY4 = (
    SPARSE
    | {"model_type": "hy_v4", "rms_norm_eps": 0.01, "indexer_types": ["full", "shared"], "hc_mult": 3, "hc_eps": 0.01}
    | {"hc_magnitude": 1.5, "rope_scaling": {"rope_type": "default"}}
)
MAMBA = VOCABULARY | {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 16, "layer_norm_epsilon": 0.01}
NEMOTRON = {key: value for key, value in NARROW.items() if key != "num_hidden_layers"} | {
    "model_type": "nemotron_h",
    "layer_norm_epsilon": 0.01,
    "mamba_num_heads": 4,
    "mamba_head_dim": 16,
    "ssm_state_size": 16,
    "n_groups": 2,
}
# The z of the text starts the reply.
T5 = VOCABULARY | {"model_type": "t5", "d_model": 32, "d_kv": 12, "d_ff": 32, "num_heads": 3, "num_layers": 2}
T5 |= {"layer_norm_epsilon": 0.01, "decoder_start_token_id": 89, "relative_attention_num_buckets": 8}
ZAMBA = VOCABULARY | {"model_type": "zamba2", "hidden_size": 32, "intermediate_size": 16, "num_attention_heads": 4}
ZAMBA |= {"n_mamba_heads": 4, "mamba_d_state": 16, "adapter_rank": 4, "time_step_min": 0.1, "time_step_max": 0.5}

CONFIGS = {
    "llama": LLAMA,
    "llama-linear": LLAMA
    | {"rope_scaling": {"type": "linear", "factor": 4.0}, "attention_bias": True, "mlp_bias": True},
    "llama-llama3": LLAMA
    | {
        "tie_word_embeddings": True,
        "rope_scaling": {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 6.0,
            "original_max_position_embeddings": 128,
        },
    },
    "llama-yarn": LLAMA | {"rope_scaling": YARN | {"attention_factor": 1.3}},
    "mistral": DECODER | {"model_type": "mistral", "sliding_window": 24},
    "qwen2": DECODER
    | {
        "model_type": "qwen2",
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "sliding_window": 8,
        "use_sliding_window": False,
        "rope_scaling": YARN,
    },
    "qwen2-window": DECODER
    | {
        "model_type": "qwen2",
        "sliding_window": 33,
        "use_sliding_window": True,
        "max_window_layers": 1,
        "rope_scaling": YARN | {"beta_fast": 4.0, "beta_slow": 2.0, "mscale": 2.0, "mscale_all_dim": 0.5},
    },
    "qwen3": DECODER | {"model_type": "qwen3", "head_dim": 32, "tie_word_embeddings": True},
    "qwen3moe": EXPERTS | {"norm_topk_prob": True},
    "qwen3moe-fused": EXPERTS | {"norm_topk_prob": False, "mlp_only_layers": [0]},
    "gpt2": VOCABULARY
    | {"model_type": "gpt2", "n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 512, "layer_norm_epsilon": 0.01},
    "gemma3": GEMMA | {"num_hidden_layers": 6, "query_pre_attn_scalar": 16, "final_logit_softcapping": 5.0},
    "gemma3-multimodal": {
        "model_type": "gemma3",
        "text_config": GEMMA | {"num_hidden_layers": 3, "sliding_window_pattern": 2, "query_pre_attn_scalar": 9},
        "vision_config": {
            "model_type": "siglip_vision_model",
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "image_size": 4,
            "patch_size": 2,
            "vision_use_head": False,
        },
        "mm_tokens_per_image": 4,
    },
    "qwen35": DELTA_NET | SECTIONS | {"model_type": "qwen3_5_text", "tie_word_embeddings": True},
    "qwen35moe": DELTA_NET | SECTIONS | SHARED_EXPERT | {"model_type": "qwen3_5_moe_text", "num_hidden_layers": 2},
    "qwen3next": DELTA_NET | SHARED_EXPERT | {"model_type": "qwen3_next", "num_hidden_layers": 2},
    "gemma2": DECODER
    | {"model_type": "gemma2", "sliding_window": 20, "query_pre_attn_scalar": 16, "attn_logit_softcapping": 2.0},
    "gemma4": GEMMA4
    | {
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "hidden_size_per_layer_input": 8,
        "vocab_size_per_layer_input": 272,
    },
    "gemma4-experts": GEMMA4
    | {
        "layer_types": ["sliding_attention", "full_attention"],
        "hidden_size_per_layer_input": 0,
        "attention_k_eq_v": True,
        "num_global_key_value_heads": 1,
        "enable_moe_block": True,
        "num_experts": 4,
        "top_k_experts": 2,
        "moe_intermediate_size": 8,
    },
    "gpt-oss": GPT_OSS | {"rope_scaling": {"rope_type": "default"}},
    "gpt-oss-yarn": GPT_OSS | {"rope_scaling": YARN | {"truncate": False}, "intermediate_size": 8},
    "mistral3": DECODER
    | {
        "model_type": "ministral3",
        "rope_scaling": YARN
        | {"original_max_position_embeddings": 32, "mscale": 1.0, "mscale_all_dim": 1.0, "llama_4_scaling_beta": 0.3},
    },
    "mixtral": DECODER | {"model_type": "mixtral", "num_local_experts": 4, "intermediate_size": 16},
    # llama.cpp looks for Phi-3's own tokens in a file with "phi3" in its name.
    "phi": NARROW
    | {
        "model_type": "phi3",
        "original_max_position_embeddings": 64,
        "partial_rotary_factor": 0.75,
        "rope_scaling": {"type": "longrope", "short_factor": [1.0, 1.1, 1.2], "long_factor": [1.5, 2.0, 6.0]},
    },
    "glm4": DECODER | {"model_type": "glm4"},
    "glm4moe": DECODER | GROUPED_EXPERTS | {"model_type": "glm4_moe", "use_qk_norm": True, "attention_bias": True},
    "qwen2moe": NARROW | SHARED_EXPERT | {"model_type": "qwen2_moe"},
    "minimax-m2": DECODER
    | {
        "model_type": "minimax_m2",
        "rotary_dim": 8,
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
        "intermediate_size": 16,
    },
    "granite": GRANITE | {"model_type": "granite", "tie_word_embeddings": True},
    "granitemoe": GRANITE_EXPERTS | {"model_type": "granitemoe"},
    "granitehybrid": GRANITE_HYBRID | {"position_embedding_type": "nope"},
    "granitehybrid-dense": GRANITE_HYBRID | {"position_embedding_type": "rope", "num_local_experts": 0},
    "smollm3": NARROW
    | {
        "model_type": "smollm3",
        "rms_norm_eps": 0.1,
        "num_hidden_layers": 4,
        "intermediate_size": 16,
        "tie_word_embeddings": False,
    },
    "olmo2": NARROW | {"model_type": "olmo2"},
    "olmo3": NARROW
    | {
        "model_type": "olmo3",
        "rope_theta": 500000.0,
        "sliding_window": 20,
        "layer_types": ["sliding_attention", "full_attention"],
        "rope_scaling": YARN,
    },
    "lfm2": LFM | {"model_type": "lfm2", "block_multiple_of": 16},
    "lfm2moe": LFM | FEW_EXPERTS | {"model_type": "lfm2_moe", "num_experts": 4, "num_dense_layers": 1},
    "deepseek2": LATENT | GROUPED_EXPERTS | {"model_type": "deepseek_v3", "q_lora_rank": 20},
    "deepseek2-lite": LATENT
    | FEW_EXPERTS
    | {"model_type": "deepseek_v2", "q_lora_rank": None, "n_routed_experts": 4, "n_shared_experts": 2},
    "deepseek2-v2": LATENT
    | GROUPED_EXPERTS
    | {"model_type": "deepseek_v2", "q_lora_rank": 20, "topk_method": "group_limited_greedy"},
    "deepseek32": SPARSE | {"model_type": "deepseek_v32", "num_hidden_layers": 1, "first_k_dense_replace": 0},
    "glm-dsa": SPARSE
    | {"model_type": "glm_moe_dsa", "indexer_types": ["full", "shared"], "rope_scaling": {"rope_type": "default"}},
    "kimi-linear": {key: value for key, value in LATENT.items() if not key.startswith(("rope", "max_"))}
    | {
        "model_type": "kimi_linear",
        "model_max_length": 512,
        "moe_intermediate_size": 8,
        "num_experts": 4,
        "num_experts_per_token": 2,
        "routed_scaling_factor": 1.5,
        "num_shared_experts": 1,
        "linear_attn_config": {
            "head_dim": 16,
            "num_heads": 4,
            "short_conv_kernel_size": 4,
            "kda_layers": [1],
            "full_attn_layers": [2],
        },
    },
    "deepseek2-head": LATENT | GROUPED_EXPERTS | {"model_type": "deepseek_v3", "q_lora_rank": 20},
    "deepseek32-head": SPARSE
    | {"model_type": "deepseek_v32", "num_hidden_layers": 1, "first_k_dense_replace": 0, "index_topk": 76},
    "glm4moe-head": DECODER
    | GROUPED_EXPERTS
    | {"model_type": "glm4_moe", "num_hidden_layers": 1, "first_k_dense_replace": 0},
    "qwen35-head": DELTA_NET | SECTIONS | {"model_type": "qwen3_5_text", "num_hidden_layers": 2},
    "deepseek4": DEEPSEEK4,
    "hy-v4": HY4,
    "deepseek4-head": DEEPSEEK4 | {"num_hidden_layers": 1, "compress_ratios": [4, 0], "num_hash_layers": 0},
    "hy-v4-head": HY4 | {"num_hidden_layers": 1, "indexer_types": ["full"], "mlp_layer_types": ["sparse"]},
    "t5": T5 | {"num_decoder_layers": 3},
    "t5-gated": T5 | {"feed_forward_proj": "gated-gelu", "relative_attention_max_distance": 20},
    "t5-exact": T5 | {"feed_forward_proj": "gated-gelu", "dense_act_fn": "gelu", "num_layers": 1},
    "zamba2": ZAMBA
    | {"tie_word_embeddings": False, "num_hidden_layers": 3, "layers_block_type": ["mamba", "hybrid", "hybrid"]},
    "zamba2-rope": ZAMBA
    | {"num_hidden_layers": 3, "layers_block_type": ["hybrid"] * 3, "num_mem_blocks": 2}
    | {"use_mem_rope": True, "use_shared_attention_adapter": True},
    "mamba": MAMBA | {"model_type": "mamba"},
    "mamba-falcon": MAMBA | {"model_type": "falcon_mamba", "mixer_rms_eps": 0.01, "time_step_rank": 8},
    "falcon-h1": DECODER
    | {"model_type": "falcon_h1", "intermediate_size": 16, "mamba_d_ssm": 64, "mamba_n_heads": 4, "mamba_d_state": 16}
    | {"mamba_n_groups": 2, "mamba_rms_norm": True, "mamba_norm_before_gate": False}
    # Powers of two, so that the weights stay exact in F16.
    | {f"{part}_multiplier": 0.5 for part in ("lm_head", "key", "attention_out", "ssm_in", "ssm_out")}
    | {"embedding_multiplier": 2.0, "attention_in_multiplier": 2.0, "mlp_multipliers": [2.0, 0.5]}
    | {"ssm_multipliers": [2.0, 1.0, 4.0, 2.0, 0.5]},
    "nemotron-h": NEMOTRON | {"hybrid_override_pattern": "M*M-"},
    "nemotron-h-experts": NEMOTRON
    | GROUPED_EXPERTS
    | {"hybrid_override_pattern": "ME*", "moe_shared_expert_intermediate_size": 16, "moe_latent_size": 16},
    "mamba2": VOCABULARY
    | {
        "model_type": "mamba2",
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_heads": 4,
        "head_dim": 16,
        "state_size": 16,
        "n_groups": 2,
        "layer_norm_epsilon": 0.01,
    },
}
