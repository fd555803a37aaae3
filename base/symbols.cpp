#include "base/symbols.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <mutex>
#include <tuple>
#include <unordered_map>

#include "base/helper_thread.hpp"
#include "base/object_file.hpp"
#include "base/tools/present.hpp"
#include "base/tools/race.hpp"
#include "base/watchdog.hpp"

namespace weft::base {
namespace {

// Long enough to read a large compilation unit from a cold disk.
constexpr std::chrono::seconds kPatienceWhileDying{5};
// Above all code. Without its top bits it is a small number, which no scan takes for a pointer.
constexpr std::uintptr_t kFirstInventedPc = std::uintptr_t{1} << 60U;
constexpr std::uintptr_t kInventedPcStep = 4;

Symbol nameless(std::uintptr_t pc) { return {.frames = {SourceFrame{{fmt::format("{:#x}", pc), "", 0}}}}; }

class SymbolCache {
 public:
  // Never destroyed: a crash or a report may come during exit.
  static SymbolCache& instance() {
    const race::Unwatched unwatched;  // ThreadSanitizer sees the allocation, but not the guard that orders it.
    static auto* const cache = new SymbolCache;
    return *cache;
  }

  const Symbol* find(std::uintptr_t pc) {
    const std::lock_guard lock(symbols_mutex_);
    return find_locked(pc);
  }

  const Symbol* find_without_waiting(std::uintptr_t pc) {
    const std::unique_lock lock(symbols_mutex_, std::try_to_lock);
    return lock ? find_locked(pc) : nullptr;
  }

  // libdw has frames of 150 KB, more than a goroutine or a signal handler can spare, so it gets a thread of its own.
  void load(Pcs pcs) {
    if (std::ranges::all_of(pcs, [this](std::uintptr_t pc) { return find(pc) != nullptr; })) return;
    std::packaged_task<void()> reading([this, pcs] { read(pcs); });
    try {
      start_helper_thread("weft-symbols", [&] { reading(); }).join();
      reading.get_future().get();
    } catch (const std::exception&) {  // With no thread, descriptor or memory to spare, the rest wait for another time.
    }
  }

  // For a PC that could not be loaded.
  const Symbol& stand_in(std::uintptr_t pc) {
    const std::lock_guard lock(symbols_mutex_);
    return stand_ins_.try_emplace(pc, nameless(pc)).first->second;
  }

  std::uintptr_t invent(const Frame& frame) {
    const std::lock_guard lock(symbols_mutex_);
    const std::uintptr_t next = kFirstInventedPc + kInventedPcStep * invented_.size();
    const std::uintptr_t pc = invented_.try_emplace({frame.line, frame.function, frame.file}, next).first->second;
    symbols_.try_emplace(pc, Symbol{.frames = {SourceFrame{frame}}});
    return pc;
  }

  // Symbols keep pointers into their files, so those stay, but are never read again.
  void close_files() {
    const std::unique_lock lock(files_mutex_, std::try_to_lock);
    for (; lock && closed_files_ < files_.size(); ++closed_files_) files_[closed_files_]->end_session();
  }

 private:
  const Symbol* find_locked(std::uintptr_t pc) const {
    const auto entry = symbols_.find(pc);
    return entry == symbols_.end() ? nullptr : &entry->second;
  }

  void read(Pcs pcs) {
    const std::lock_guard files_lock(files_mutex_);
    for (const std::uintptr_t pc : pcs) {
      if (find(pc) != nullptr) continue;
      Symbol symbol = describe(pc);
      const std::lock_guard lock(symbols_mutex_);
      symbols_.emplace(pc, std::move(symbol));
    }
  }

  Symbol describe(std::uintptr_t pc) {
    for (const auto& file : std::span(files_).subspan(closed_files_)) {
      if (file->mapping().start <= pc && pc < file->mapping().limit) return file->describe(pc);
    }
    if (auto file = ObjectFile::containing(pc)) return files_.emplace_back(std::move(file))->describe(pc);
    return nameless(pc);
  }

  std::mutex files_mutex_;  // Taken first.
  std::vector<std::unique_ptr<ObjectFile>> files_;
  std::size_t closed_files_ = 0;
  std::mutex symbols_mutex_;
  std::unordered_map<std::uintptr_t, Symbol> symbols_;
  std::unordered_map<std::uintptr_t, Symbol> stand_ins_;
  std::map<std::tuple<int, std::string, std::string>, std::uintptr_t> invented_;
};

// libdw's trees have tagged pointers, so Valgrind would call their nodes possibly lost.
[[gnu::destructor]] void close_files_for_valgrind() {
  if (tools::has_valgrind()) SymbolCache::instance().close_files();
}

}  // namespace

const Symbol& symbolize(std::uintptr_t pc) {
  SymbolCache& cache = SymbolCache::instance();
  if (const Symbol* symbol = cache.find(pc)) return *symbol;
  cache.load({&pc, 1});
  const Symbol* const loaded = cache.find(pc);
  return loaded != nullptr ? *loaded : cache.stand_in(pc);
}

std::uintptr_t invent_pc(const Frame& frame) { return SymbolCache::instance().invent(frame); }

void preload_symbols(Pcs pcs) { SymbolCache::instance().load(pcs); }

const Symbol* symbolize_while_dying(std::uintptr_t pc) {
  // Even instance() may allocate, so the cache is reached only once a guarded lookup has come back.
  static std::atomic<SymbolCache*> cache = nullptr;
  static std::atomic<bool> failed = false;
  if (SymbolCache* known = cache.load()) {
    if (const Symbol* symbol = known->find_without_waiting(pc)) return symbol;
  }
  if (failed.load()) return nullptr;

  const Symbol* symbol = nullptr;
  auto look_up = [&] {
    symbol = &symbolize(pc);
    cache.store(&SymbolCache::instance());
  };
  if (!run_under_watchdog(kPatienceWhileDying, look_up)) failed.store(true);
  return symbol;
}

}  // namespace weft::base
