#include "rt/sched/housekeeper.hpp"

#include <algorithm>

#include "base/note.hpp"
#include "gc/collector.hpp"
#include "rt/goroutine/registry.hpp"
#include "rt/sched/machine.hpp"

namespace weft::rt {
namespace {

constinit base::Note housekeeper_alarm;
constinit std::atomic<bool> housekeeper_must_stop{false};
constinit ServiceThread* housekeeper_thread = nullptr;

void housekeeper_main() {
  while (!housekeeper_must_stop)
    housekeeper_alarm.sleep(std::min({start_requested_machine(), gc::tend(), trim_goroutines()}));
}

}  // namespace

void start_housekeeper() { housekeeper_thread = &start_service_thread("weft-chores", housekeeper_main); }

void stop_housekeeper() {
  housekeeper_must_stop = true;
  housekeeper_alarm.wake();
  join_service_thread(*housekeeper_thread);
  housekeeper_must_stop = false;
}

void wake_housekeeper() { housekeeper_alarm.wake(); }

}  // namespace weft::rt
