// weft: Go's runtime as a C++20 library. This is the one header that programs include.
#pragma once

#include <weft/base/panic.hpp>
#include <weft/diag/metrics.hpp>
#include <weft/gc/array.hpp>
#include <weft/gc/atomic_ptr.hpp>
#include <weft/gc/collector.hpp>
#include <weft/gc/make.hpp>
#include <weft/gc/ptr.hpp>
#include <weft/gc/weak.hpp>
#include <weft/rt/chan.hpp>
#include <weft/rt/chan_select.hpp>
#include <weft/rt/context.hpp>
#include <weft/rt/go.hpp>
#include <weft/rt/labels.hpp>
#include <weft/rt/local.hpp>
#include <weft/rt/pull.hpp>
#include <weft/rt/scheduler.hpp>
#include <weft/rt/select.hpp>
#include <weft/rt/sync/concurrent_map.hpp>
#include <weft/rt/sync/cond.hpp>
#include <weft/rt/sync/err_group.hpp>
== == == =
#include <weft/rt/selector.hpp>
             >>>>>>> 5aaee59(Add pull, Local, Selector and channel operations that can give up)
#include <weft/rt/sync/mutex.hpp>
#include <weft/rt/sync/once.hpp>
#include <weft/rt/sync/pool.hpp>
#include <weft/rt/sync/rw_mutex.hpp>
#include <weft/rt/sync/semaphore.hpp>
#include <weft/rt/synctest.hpp>
#include <weft/rt/time.hpp>
#include <weft/rt/wait_group.hpp>
