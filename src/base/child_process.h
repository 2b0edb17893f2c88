#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/input_file.h"

namespace puna {

class ProgramMissing : public Error {
 public:
  using Error::Error;
};

/// Another program, found on the path and run without a shell. It is killed if it outlives this.
class ChildProcess {
 public:
  ChildProcess(std::vector<std::string> arguments, const InputFile& input);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// Its standard output, under the input's name.
  InputFile take_output() { return std::move(output_); }
  /// Waits for its end. If it failed, this gives the start of its messages. Fails if it was stopped from outside.
  std::optional<std::string> wait();

 private:
  InputFile messages_;
  InputFile output_;
  int id_ = 0;
};

}  // namespace puna
