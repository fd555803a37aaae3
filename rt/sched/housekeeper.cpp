#include "rt/sched/housekeeper.hpp"

#include <algorithm>

#include "base/note.hpp"
#include "gc/collector.hpp"
#include "rt/goroutine/registry.hpp"
#include "rt/sched/machine.hpp"

namespace weft::rt {
namespace {

constinit base::Note housekeeper_alarm;

void housekeeper_main() {
  for (;;) housekeeper_alarm.sleep(std::min({start_requested_machine(), gc::tend(), trim_goroutines()}));
}

}  // namespace

void start_housekeeper() { start_service_thread("weft-chores", housekeeper_main); }

void wake_housekeeper() { housekeeper_alarm.wake(); }

}  // namespace weft::rt
