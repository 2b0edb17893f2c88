#version 460
// As words, so that no float is changed.
#define ARGUMENTS CopyArguments
#include "common.glsl"

void work() {
  if (element() >= given.count) return;
  const uint run = element() / given.width;
  const uint column = element() % given.width;
  const uint from = is_given(given.rows) ? Words(given.rows).at[run] : run;
  WordResults(given.result).at[run * given.result_stride + column] =
      Words(given.source).at[from * given.source_stride + column];
}
