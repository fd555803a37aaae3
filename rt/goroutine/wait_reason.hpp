#pragma once

#include <cstdint>
#include <string_view>

namespace weft::rt {

enum class WaitReason : std::uint8_t {
  kNone,
  // Only another goroutine or thread can end these, so they are the ones that can leak.
  kChanReceive,
  kChanSend,
  kNilChanReceive,
  kNilChanSend,
  kSelect,
  kEmptySelect,
  kWaitGroup,
  kMutex,
  kRWMutexWrite,
  kRWMutexRead,
  kCond,
  kOnce,
  kSemaphore,
  kCoroutine,
  kHalfUnwound,
  // The runtime or the kernel ends these.
  kSleep,
  kIO,
  kCollector,
  kDestructors,
  kLeakCheck,
  kSynctestRun,
  kSynctestWait,
};

constexpr bool can_leak(WaitReason reason) { return reason > WaitReason::kNone && reason < WaitReason::kSleep; }

// In Go's words, where it has them.
constexpr std::string_view describe(WaitReason reason) {
  switch (reason) {
    case WaitReason::kNone: return "";
    case WaitReason::kChanReceive: return "chan receive";
    case WaitReason::kChanSend: return "chan send";
    case WaitReason::kNilChanReceive: return "chan receive (nil chan)";
    case WaitReason::kNilChanSend: return "chan send (nil chan)";
    case WaitReason::kSelect: return "select";
    case WaitReason::kEmptySelect: return "select (no cases)";
    case WaitReason::kWaitGroup: return "sync.WaitGroup.Wait";
    case WaitReason::kMutex: return "sync.Mutex.Lock";
    case WaitReason::kRWMutexWrite: return "sync.RWMutex.Lock";
    case WaitReason::kRWMutexRead: return "sync.RWMutex.RLock";
    case WaitReason::kCond: return "sync.Cond.Wait";
    case WaitReason::kOnce: return "sync.Once.Do";
    case WaitReason::kSemaphore: return "semacquire";
    case WaitReason::kCoroutine: return "coroutine";
    case WaitReason::kHalfUnwound: return "unwinding stopped";
    case WaitReason::kSleep: return "sleep";
    case WaitReason::kIO: return "IO wait";
    case WaitReason::kCollector: return "GC assist wait";
    case WaitReason::kDestructors: return "destructor wait";
    case WaitReason::kLeakCheck: return "leak check";
    case WaitReason::kSynctestRun: return "synctest.Run";
    case WaitReason::kSynctestWait: return "synctest.Wait";
  }
  return "";
}

}  // namespace weft::rt
