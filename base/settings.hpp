// The runtime's settings, under Go's names and in Go's forms. Letter case and spaces do not matter, an empty variable
// is an unset one, and a value that could mean two things is refused rather than guessed at.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace weft::base {

inline constexpr int kMaxProcs = 1024;
inline constexpr std::size_t kMinStackSize = std::size_t{16} << 10;
inline constexpr std::size_t kMaxStackSize = std::size_t{1} << 30;

// How much a fatal error prints. Each level includes those before it.
enum class TracebackLevel : std::uint8_t {
  kNone,
  kSingle,  // the failing goroutine
  kAll,     // every user goroutine
  kSystem,  // the runtime's goroutines and frames too
  kCrash,   // and then abort, for a core dump
};

struct Settings {
  int max_procs = 0;                                   // GOMAXPROCS; 0 when unset
  int gc_percent = 100;                                // GOGC; -1 when off
  std::size_t memory_limit = SIZE_MAX;                 // GOMEMLIMIT
  std::size_t stack_size = std::size_t{256} << 10;     // WEFT_STACK_SIZE; not rounded to pages
  TracebackLevel traceback = TracebackLevel::kSingle;  // GOTRACEBACK

  // GODEBUG. A new key needs a field here and a row in kDebugKeys.
  struct Debug {
    int gctrace = 0;
    int schedtrace = 0;
    int scheddetail = 0;
    int asyncpreemptoff = 0;
    int gcstoptheworld = 0;
    int gccheckmark = 0;
    int clobberfree = 0;
    int gcstress = 0;
    int mprotectguards = 0;
    int memprofilerate = -1;  // when unset
    int leakexit = 0;
    int leakwatch = 0;
  } debug;
};

// Returns a variable's value, or null if it is unset.
using Environment = std::function<const char*(const char* name)>;

// Throws std::invalid_argument, naming the variable, its value and the accepted forms.
Settings parse_settings(const Environment& environment);

// The process's environment, parsed by the first call. A bad value prints its message and exits with status 2.
const Settings& settings();

}  // namespace weft::base
