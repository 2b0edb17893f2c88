#pragma once

/// The settings that the importer writes and the tokenizer reads.
namespace puna::tokenizer_key {

inline constexpr auto model = "tokenizer.ggml.model";
inline constexpr auto family = "tokenizer.ggml.pre";
inline constexpr auto tokens = "tokenizer.ggml.tokens";
inline constexpr auto types = "tokenizer.ggml.token_type";
inline constexpr auto scores = "tokenizer.ggml.scores";
inline constexpr auto merges = "tokenizer.ggml.merges";
inline constexpr auto character_map = "tokenizer.ggml.precompiled_charsmap";
inline constexpr auto add_bos = "tokenizer.ggml.add_bos_token";
inline constexpr auto add_eos = "tokenizer.ggml.add_eos_token";
inline constexpr auto add_separator = "tokenizer.ggml.add_sep_token";
inline constexpr auto add_space = "tokenizer.ggml.add_space_prefix";
inline constexpr auto squeeze_spaces = "tokenizer.ggml.remove_extra_whitespaces";
inline constexpr auto lower_case = "tokenizer.ggml.normalizer.lowercase";
inline constexpr auto strip_accents = "tokenizer.ggml.normalizer.strip_accents";
inline constexpr auto suppressed = "tokenizer.ggml.suppress_tokens";

// What GGUF's own keys cannot say. docs/tokenizers.md describes each.
inline constexpr auto normalizer = "tokenizer.puna.normalizer";
inline constexpr auto pre_tokenizer = "tokenizer.puna.pre_tokenizer";
inline constexpr auto added_tokens = "tokenizer.puna.added_tokens";
inline constexpr auto whole_words = "tokenizer.puna.ignore_merges";
inline constexpr auto missing = "tokenizer.puna.missing_characters";
inline constexpr auto longest_word = "tokenizer.puna.longest_word";
inline constexpr auto prefix = "tokenizer.puna.prefix_token_ids";
inline constexpr auto suffix = "tokenizer.puna.suffix_token_ids";
inline constexpr auto ending = "tokenizer.puna.end_token_ids";
inline constexpr auto pair = "tokenizer.puna.pair_template";

}  // namespace puna::tokenizer_key
