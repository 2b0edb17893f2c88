#include "base/child_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

// macOS declares it in no header.
extern char** environ;  // NOLINT

namespace puna {
namespace {

int wait_for(pid_t id) {
  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> arguments, const InputFile& input)
    : messages_(InputFile::temporary(arguments.at(0), "")), output_("", -1) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) fail_with_errno("cannot run {}", arguments[0]);
  output_ = InputFile(input.name(), ends[0]);
  const InputFile writing_end("", ends[1]);
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, writing_end.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, messages_.descriptor(), STDERR_FILENO);
#ifdef __GLIBC__
  // A server's sockets would stay open for as long as the child runs.
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif
  const int failure = posix_spawnp(&id_, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure == ENOENT) throw ProgramMissing(arguments[0] + " is not installed");
  if (failure != 0) fail("cannot run {}: {}", arguments[0], describe_errno(failure));
}

ChildProcess::~ChildProcess() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  wait_for(id_);
}

std::optional<std::string> ChildProcess::wait() {
  const int status = id_ == 0 ? 0 : wait_for(std::exchange(id_, 0));
  if (status == 0) return std::nullopt;
  constexpr int interrupted = 255;
  if (!WIFEXITED(status) || WEXITSTATUS(status) == interrupted) fail("{} was stopped by a signal", messages_.name());
  std::string text(4096, '\0');
  text.resize(messages_.read(text, 0));
  return text;
}

}  // namespace puna
