#include "tools/presets.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.h"
#include "base/strings.h"

namespace puna {
namespace {

using enum TensorRole;
using namespace types;

bool is_early(const TensorPlace& place) { return place.index < place.count / 8; }
bool is_very_early(const TensorPlace& place) { return place.index < place.count / 16; }
bool is_inner(const TensorPlace& place) { return !is_early(place) && place.index < 7 * place.count / 8; }
bool is_outer_or_third(const TensorPlace& place) {
  return !is_inner(place) || (place.index - place.count / 8) % 3 == 2;
}
template <size_t count>
bool is_among_first(const TensorPlace& place) {
  return place.index < count;
}

// More bits cost little in a tensor that is small beside the others.
bool has_few_keys(const TensorPlace& place) { return place.heads_per_key >= 4; }
bool has_few_keys_or_experts(const TensorPlace& place) { return has_few_keys(place) || place.experts >= 4; }
bool has_eight_experts(const TensorPlace& place) { return place.experts == 8; }
bool is_seventy_billion(const TensorPlace& place) { return place.count == 80 && place.heads_per_key == 8; }
bool is_outer_or_third_of_eight(const TensorPlace& place) {
  return has_eight_experts(place) && is_outer_or_third(place);
}

bool is_early_and_uncalibrated(const TensorPlace& place) { return is_early(place) && !place.has_importance; }
bool is_early_and_calibrated(const TensorPlace& place) { return is_early(place) && place.has_importance; }

/// The rules that most presets start with, and then its own.
std::vector<PresetRule> usual(std::vector<PresetRule> own, const TensorType& head_type = q6_k) {
  std::vector<PresetRule> rules = {
      {head, head_type}, {values, q8_0, has_eight_experts}, {keys, q8_0, has_eight_experts}};
  std::ranges::copy(own, std::back_inserter(rules));
  return rules;
}

std::vector<PresetRule> two_bits(const TensorType& raised, const TensorType& output_type) {
  return {{head, q5_k},
          {table, raised},
          {values, q4_k, has_few_keys_or_experts},
          {values, raised},
          {keys, q4_k, has_eight_experts},
          {down, raised, is_early},
          {attention_output, q5_k, has_eight_experts},
          {attention_output, output_type}};
}

std::vector<Preset> list_presets() {
  const PresetRule output_of_eight{attention_output, q5_k, has_eight_experts};
  const PresetRule values_if_few{values, q4_k, has_few_keys};
  const std::vector<PresetRule> nonlinear =
      usual({output_of_eight, {values, q5_k, has_few_keys}, {down, q5_k, is_early_and_uncalibrated}});
  // clang-format off
  return {
      {"F32", 0, f32}, {"F16", 1, f16}, {"BF16", 32, bf16}, {"Q8_0", 7, q8_0},
      {"Q6_K", 18, q6_k, usual({})},
      {"Q5_K_M", 17, q5_k, usual({{values, q6_k, is_outer_or_third}, {down, q6_k, is_outer_or_third}})},
      {"Q5_K_S", 16, q5_k, usual({})},
      {"Q5_1", 9, q5_1, usual({})},
      {"Q5_0", 8, q5_0, usual({{down, q5_1, is_early_and_calibrated}})},
      {"Q4_K_M", 15, q4_k, usual({output_of_eight, {values, q6_k, is_outer_or_third}, {down, q6_k, is_outer_or_third}})},
      {"Q4_K_S", 14, q4_k, usual({output_of_eight, {values, q5_k, is_among_first<4>}, {down, q5_k, is_early}})},
      {"Q4_1", 3, q4_1, usual({})},
      {"Q4_0", 2, q4_0, usual({{down, q4_1, is_early_and_calibrated}})},
      {"IQ4_NL", 25, iq4_nl, nonlinear},
      {"IQ4_XS", 30, iq4_xs, nonlinear},
      {"MXFP4_MOE", 38, mxfp4},
      {"MXFP4", 38, mxfp4, usual({})},
      {"Q3_K_L", 13, q3_k, usual({{values, q5_k}, {down, q5_k}, {attention_output, q3_k, has_eight_experts},
                                  {attention_output, q5_k}})},
      {"Q3_K_M", 12, q3_k, usual({output_of_eight, {values, q5_k, is_among_first<2>}, {values, q4_k},
                                  {down, q5_k, is_very_early}, {down, q4_k}, {attention_output, q4_k}})},
      {"Q3_K_S", 11, q3_k, usual({output_of_eight})},
      {"IQ3_M", 27, iq3_s, usual({output_of_eight, {values, q4_k}, {down, q4_k, is_early},
                                  {down, q4_k, is_outer_or_third_of_eight}, {attention_output, q4_k}})},
      {"IQ3_S", 26, iq3_s, usual({output_of_eight, values_if_few})},
      {"IQ3_XS", 22, iq3_s, usual({output_of_eight, values_if_few, {queries, iq3_xxs}, {keys, iq3_xxs},
                                   {gate_or_up, iq3_xxs, is_inner}}), true},
      {"IQ3_XXS", 23, iq3_xxs, usual({output_of_eight, values_if_few, {table, iq3_s}, {queries, iq2_s}, {keys, iq2_s},
                                      {attention_output, iq3_s}}, q5_k), true},
      {"Q2_K", 10, q2_k, usual({output_of_eight, values_if_few, {values, q3_k}, {down, q3_k}, {attention_output, q3_k}})},
      {"Q2_K_S", 21, q2_k, usual({values_if_few, {down, q4_k, is_early}}), true},
      {"IQ2_M", 29, iq2_s, two_bits(iq3_s, iq3_s), true},
      {"IQ2_S", 28, iq2_xs, two_bits(iq3_s, iq3_s), true},
      {"IQ2_XS", 20, iq2_xs, two_bits(q2_k, iq2_xs), true},
      {"IQ2_XXS", 19, iq2_xxs, two_bits(q2_k, iq2_xxs), true}};
  // clang-format on
}

}  // namespace

const TensorType& Preset::type_for(const TensorPlace& place) const {
  if (name == "MXFP4_MOE" && !place.is_stack) return q8_0;
  const auto rule = std::ranges::find_if(rules, [&](const PresetRule& each) {
    return each.role == place.role && (each.applies == nullptr || each.applies(place));
  });
  const TensorType& type = rule == rules.end() ? base : rule->type;
  const bool is_raised = place.role == values && is_seventy_billion(place) && !name.starts_with("IQ2");
  return is_raised && (&type == &q3_k || &type == &q4_k) ? q5_k : type;
}

std::span<const Preset> presets() {
  static const std::vector<Preset> all = list_presets();
  return all;
}

const Preset* find_preset(std::string_view name) {
  for (const std::string& wanted : {lower_case(name), lower_case(name) + "_m"}) {
    for (const Preset& preset : presets()) {
      const bool is_named =
          lower_case(preset.name) == wanted && (wanted.size() == name.size() || wanted.ends_with("_k_m"));
      if (is_named || std::to_string(preset.file_type) == wanted) return &preset;
    }
  }
  return nullptr;
}

const Preset& require_preset(std::string_view name) {
  if (const Preset* preset = find_preset(name)) return *preset;
  std::vector<std::string_view> names;
  for (const Preset& preset : presets()) names.push_back(preset.name);
  fail_usage("puna cannot quantize to {}; the types are {}", quote(name), fmt::join(names, ", "));
}

const TensorType* fitting_type(const TensorType& type, size_t columns) {
  if (columns % type.block_size == 0) return &type;
  if (columns % q8_0.block_size != 0) return nullptr;
  if (type.name.starts_with("IQ")) return &iq4_nl;
  return &type == &q6_k ? &q8_0 : &type == &q5_k ? &q5_1 : &type == &q4_k ? &q5_0 : &q4_0;
}

}  // namespace puna
