#pragma once

#include "speech/hearing.h"

namespace puna::speech {

/// The row of the source at which each token of the text starts, and then that at which the text ends. They come from
/// the attention of a few heads to the first `rows`. The hearing must have kept its keys.
std::vector<size_t> align(Hearing& hearing, std::vector<Token> opening, std::span<const Token> text, size_t rows);

/// The column at which the heaviest path through a matrix enters each of its rows. The path goes from one corner to
/// the other, and never back.
std::vector<size_t> warp(std::span<const float> weights, size_t columns);

}  // namespace puna::speech
