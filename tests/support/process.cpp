#include "tests/support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <future>
#include <ostream>
#include <system_error>

#include "tests/support/files.hpp"

namespace weft::test {
namespace {

// A file in memory. Unlike a pipe it never fills, so nobody has to read while the child runs.
class Capture {
 public:
  Capture() : fd_(memfd_create("capture", MFD_CLOEXEC)) {
    if (fd_ < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
    fcntl(fd_, F_SETFL, O_APPEND);  // Writes from several threads must not land on the same offset.
  }
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { close(fd_); }

  [[nodiscard]] int fd() const { return fd_; }

  [[nodiscard]] std::string text() const { return read_file("/proc/self/fd/" + std::to_string(fd_)); }

 private:
  int fd_;
};

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + '=';
    std::erase_if(variables, [&](const std::string& variable) { return variable.starts_with(prefix); });
    if (change.starts_with(prefix)) variables.push_back(change);
  }
  return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(const std::string& command, const ProcessOptions& options, const Capture& out, const Capture& err) {
  std::vector<std::string> args = options.args;
  args.insert(args.begin(), command);
  std::vector<std::string> env = environment_with(options.env);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out.fd(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err.fd(), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command.c_str(), &actions, nullptr, null_terminated(args).data(),
                                 null_terminated(env).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + command);
  return child;
}

siginfo_t wait_for_exit(pid_t child, int flags) {
  siginfo_t info{};
  while (waitid(P_PID, child, &info, WEXITED | flags) != 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "waitid");
  }
  return info;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const ProcessResult& result) {
  if (result.timed_out) {
    stream << "timed out";
  } else if (result.signal != 0) {
    stream << "killed by signal " << result.signal;
  } else {
    stream << "exit code " << result.exit_code;
  }
  return stream << "\n--- stdout\n" << result.out << "--- stderr\n" << result.err;
}

ProcessResult run_command(const std::string& command, const ProcessOptions& options) {
  const Capture out;
  const Capture err;
  const pid_t child = spawn(command, options, out, err);

  // WNOWAIT leaves the child unreaped, so its id cannot pass to another process before the kill.
  std::future<siginfo_t> exited = std::async(std::launch::async, wait_for_exit, child, WNOWAIT);
  const bool timed_out = exited.wait_for(options.time_limit) == std::future_status::timeout;
  if (timed_out) kill(child, SIGKILL);
  exited.get();

  const siginfo_t info = wait_for_exit(child, 0);
  const bool signalled = info.si_code != CLD_EXITED;
  return {.exit_code = signalled ? -1 : info.si_status,
          .signal = signalled ? info.si_status : 0,
          .timed_out = timed_out,
          .out = out.text(),
          .err = err.text()};
}

std::string program_path(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").string() + ".programs/" + name;
}

ProcessResult run_program(const std::string& name, const ProcessOptions& options) {
  std::vector<std::string> words{EMULATOR};  // Empty unless this is a cross build.
  words.push_back(program_path(name));
  ProcessOptions whole = options;
  whole.args.insert(whole.args.begin(), words.begin() + 1, words.end());
  return run_command(words.front(), whole);
}

}  // namespace weft::test
