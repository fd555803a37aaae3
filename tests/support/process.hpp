// Runs a child process to its end and captures what it did.
#pragma once

#include <chrono>
#include <iosfwd>
#include <string>
#include <vector>

namespace weft::test {

struct ProcessOptions {
  std::vector<std::string> args{};
  std::vector<std::string> env{};  // "NAME=value" sets a variable of the inherited environment; "NAME" removes it.
  std::chrono::milliseconds time_limit = std::chrono::seconds(60);
};

struct ProcessResult {
  int exit_code = -1;  // -1 if a signal ended it.
  int signal = 0;
  bool timed_out = false;  // It was killed at the time limit.
  std::string out;
  std::string err;

  [[nodiscard]] bool ok() const { return exit_code == 0; }
};

// All of a result, for INFO(result).
std::ostream& operator<<(std::ostream& stream, const ProcessResult& result);

// Runs `command`, a path or a name on PATH. Throws std::system_error if it cannot be started.
ProcessResult run_command(const std::string& command, const ProcessOptions& options = {});

// The program built from programs/<name>.cpp in the calling test's folder.
std::string program_path(const std::string& name);
ProcessResult run_program(const std::string& name, const ProcessOptions& options = {});

}  // namespace weft::test
