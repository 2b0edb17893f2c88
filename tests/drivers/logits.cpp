// logits MODEL TEXT_FILE PREFILL OUTPUT [ADAPTER...]
//
// Prints the tokens of the text and then the size of the vocabulary, and writes each token's logits to OUTPUT as 32-bit
// floats. The first PREFILL tokens go through the CPU device in one step, and the rest one at a time.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "backends/devices.h"
#include "base/error.h"
#include "base/files.h"
#include "engine/decoder.h"
#include "models/adapter.h"
#include "models/model.h"
#include "models/open_checkpoint.h"
#include "text/tokenizer.h"

namespace puna {
namespace {

void write_logits(const std::vector<std::string>& arguments) {
  if (arguments.size() < 4) fail("usage: logits MODEL TEXT_FILE PREFILL OUTPUT [ADAPTER...]");
  Checkpoint checkpoint = open_checkpoint(arguments[0]);
  for (size_t number = 0; const std::string& path : std::span(arguments).subspan(4))
    attach_adapter(checkpoint, open_adapter(path, checkpoint), number++);
  const std::vector<Token> tokens =
      Tokenizer(checkpoint.metadata)
          .encode(read_text_file(arguments[1], size_t{1} << 20), {.add_special = true, .parse_special = true});
  fmt::print("{}\n", fmt::join(tokens, " "));

  const size_t prefill = std::min(std::stoul(arguments[2]), tokens.size());
  const std::unique_ptr<Device> device = make_cpu_device();
  Decoder decoder(record_model(checkpoint, tokens.size()), std::array{device.get()},
                  {.context = tokens.size(), .batch_tokens = prefill});
  fmt::print("{}\n", decoder.width(Output::logits));
  Sequence sequence = decoder.new_sequence();
  AtomicFile output(arguments[3]);
  while (sequence.length() < tokens.size()) {
    const size_t done = sequence.length();
    const Chunk chunk{&sequence, std::span(tokens).subspan(done, done == 0 ? prefill : 1), Wanted::all};
    output.write(std::as_bytes(decoder.step({&chunk, 1})));
  }
  output.commit();
}

}  // namespace
}  // namespace puna

int main(int count, char** arguments) {
  try {
    puna::write_logits({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
