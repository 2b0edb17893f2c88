#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "text/steps.h"

namespace puna {

class Metadata;

enum class Algorithm : uint8_t { byte_bpe, character_bpe, word_piece, unigram, longest_match };

/// How a file's tokenizer works, from puna's own keys or else from what GGUF's keys imply.
struct Recipe {
  Algorithm algorithm = Algorithm::byte_bpe;
  std::vector<Step> normalizer;
  std::vector<Step> pre_tokenizer;
  std::string character_map;
  bool imported = false;     // the file has puna's keys, and its token types can be trusted
  bool by_merges = false;    // BPE follows the list of merges rather than the tokens' scores
  bool whole_words = false;  // a word that is a token is not built from merges
  bool adds_space = false;
  bool add_bos = false;  // these two hold where the file does not say
  bool add_eos = false;
};

Recipe read_recipe(const Metadata& metadata);

struct BertOptions {
  bool clean = true;
  bool space_chinese = true;
  bool strip_accents = true;
  bool lower_case = true;
};

std::vector<Step> bert_normalizer(BertOptions options);
std::vector<Step> bert_pre_tokenizer();
/// Spells spaces as SentencePiece does.
Step mark_spaces();

}  // namespace puna
