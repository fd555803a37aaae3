#include "base/signal/thread_state.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <string_view>

#include "base/peek.hpp"
#include "base/proc_file.hpp"

namespace weft::base {
namespace {

ProcFile open_thread_file(pid_t tid, std::string_view name) {
  constexpr std::string_view kFolder = "/proc/self/task/";
  std::array<char, 64> path{};
  char* end = std::ranges::copy(kFolder, path.data()).out;
  end = std::to_chars(end, end + 16, tid).ptr;
  std::ranges::copy(name, end);
  return ProcFile(path.data());
}

}  // namespace

bool SleepingCall::waits_for(int signal) const {
  const std::uintptr_t set = call.arguments[0];
  return call.number == SYS_rt_sigtimedwait && is_readable(set) && (peek<SignalSet>(set) & signal_bit(signal)) != 0;
}

std::optional<SleepingCall> read_sleeping_call(pid_t tid) {
  // "NUMBER ARGUMENT*6 SP PC", or "running", or "-1 SP PC" outside a call.
  ProcFile file = open_thread_file(tid, "/syscall");
  std::string_view line = file.next_line().value_or("");
  if (line.empty() || line[0] < '0' || line[0] > '9') return std::nullopt;
  SleepingCall sleeping;
  sleeping.call.number = static_cast<long>(parse_number(take_field(line), 10));
  for (std::uintptr_t& argument : sleeping.call.arguments) argument = parse_number(take_field(line), 16);
  sleeping.sp = parse_number(take_field(line), 16);
  sleeping.pc = parse_number(take_field(line), 16);
  return sleeping;
}

std::optional<ThreadStatus> read_thread_status(pid_t tid) {
  ProcFile file = open_thread_file(tid, "/status");
  ThreadStatus status;
  while (std::optional<std::string_view> line = file.next_line()) {
    const std::string_view key = take_field(*line);
    const std::string_view value = take_field(*line);
    if (key == "State:") status.exited = value == "Z" || value == "X";
    if (key == "State:") status.asleep = value == "S";
    if (key == "SigBlk:") status.blocked = parse_number(value, 16);
    if (key.ends_with("voluntary_ctxt_switches:")) status.switches += parse_number(value, 10);
  }
  if (!file.failed()) return status;
  if (syscall(SYS_tgkill, getpid(), tid, 0) != 0 && errno == ESRCH) return ThreadStatus{.exited = true};
  return std::nullopt;
}

int count_threads() {
  struct stat folder {};
  return stat("/proc/self/task", &folder) == 0 ? static_cast<int>(folder.st_nlink) - 2 : 0;
}

}  // namespace weft::base
