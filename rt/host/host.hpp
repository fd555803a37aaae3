#pragma once

#include "gc/host.hpp"

namespace weft::rt {

// The scheduler, as the collector sees it.
gc::Host& scheduler_host();

}  // namespace weft::rt
