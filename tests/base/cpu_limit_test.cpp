#include "base/cpu_limit.hpp"

#include <sched.h>

#include <algorithm>
#include <string>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"
#include "tests/support/process.hpp"
#include "tests/support/shown.hpp"
#include "tests/support/tools.hpp"

namespace weft::base {
namespace {

// A machine's /proc and /sys, in a temporary folder.
class FakeRoot {
 public:
  void write(const std::string& path, const std::string& text) const { folder_.write(path.substr(1), text); }

  void describe(const std::string& cgroups, const std::string& mounts) const {
    write("/proc/self/cgroup", cgroups);
    write("/proc/self/mountinfo", "22 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw\n" + mounts);
  }

  void write_v1(const std::string& folder, const std::string& quota) const {
    write(folder + "/cpu.cfs_quota_us", quota + '\n');
    write(folder + "/cpu.cfs_period_us", "100000\n");
  }

  [[nodiscard]] std::string root() const { return folder_.path(); }
  [[nodiscard]] CpuLimit limit() const { return CpuLimit(root()); }
  [[nodiscard]] int quota_or_zero() const { return limit().quota().value_or(0); }

 private:
  test::TempDir folder_;
};

std::string v2_mount(const std::string& cgroup = "/", const std::string& point = "/cg") {
  return "30 22 0:26 " + cgroup + ' ' + point + " rw,nosuid shared:4 master:1 - cgroup2 cgroup2 rw,nsdelegate\n";
}

std::string v1_mount(const std::string& controllers, const std::string& cgroup = "/") {
  return "31 22 0:27 " + cgroup + " /cg/" + controllers + " rw - cgroup cgroup rw," + controllers + '\n';
}

}  // namespace

TEST_CASE_METHOD(FakeRoot, "a cgroup v2 quota is rounded up, and followed as it changes") {
  describe("0::/app\n", v2_mount());
  const CpuLimit cpus = limit();
  for (const auto& [text, quota] :
       {std::pair{"400000 100000\n", 4}, {"400001 100000\n", 5}, {"1000 100000\n", 1}, {"150000 50000", 3}}) {
    write("/cg/app/cpu.max", text);
    CHECK(cpus.quota() == quota);
    CHECK(cpus.default_procs() == std::min(CpuLimit::affinity(), std::max(2, quota)));
  }
  write("/cg/app/cpu.max", "max 100000\n");
  CHECK_FALSE(cpus.quota());
}

TEST_CASE_METHOD(FakeRoot, "v2's throttling is in microseconds, and an ancestor's past does not hide it") {
  const auto stat = [](const std::string& throttled) {
    return "usage_usec 900000\nuser_usec 800000\nsystem_usec 100000\nnr_periods 9\nnr_throttled 3\nthrottled_usec " +
           throttled + "\nnr_bursts 1\nburst_usec 20\n";
  };
  describe("0::/pod/app\n", v2_mount());
  write("/cg/pod/cpu.stat", stat("5000000"));
  const CpuLimit cpus = limit();
  CHECK(cpus.throttled_time() == 0);
  write("/cg/pod/app/cpu.stat", stat("1500"));
  CHECK(cpus.throttled_time() == 1'500'000);
  write("/cg/pod/cpu.stat", stat("5007000"));
  CHECK(cpus.throttled_time() == 7'000'000);
}

TEST_CASE_METHOD(FakeRoot, "v1's throttling is in nanoseconds") {
  describe("4:cpu,cpuacct:/app\n", "30 25 0:26 / /cg rw - cgroup cgroup rw,cpu,cpuacct\n");
  const CpuLimit cpus = limit();
  write("/cg/app/cpu.stat", "nr_periods 9\nnr_throttled 3\nthrottled_time 7000000\nnr_bursts 1\nburst_time 20\n");
  CHECK(cpus.throttled_time() == 7'000'000);
}

TEST_CASE_METHOD(FakeRoot, "the tightest of a cgroup and its ancestors counts") {
  describe("0::/pods/pod:1/app\n", v2_mount());
  write("/cpu.max", "100000 100000\n");
  write("/cg/pods/other/cpu.max", "100000 100000\n");
  write("/cg/pods/cpu.max", "600000 100000\n");
  write("/cg/pods/pod:1/app/cpu.max", "800000 100000\n");
  CHECK(quota_or_zero() == 6);
  write("/cg/pods/pod:1/app/cpu.max", "300000 100000\n");
  CHECK(quota_or_zero() == 3);
}

TEST_CASE_METHOD(FakeRoot, "cgroup v1 is read from the cpu controller, alone or beside v2") {
  const bool hybrid = GENERATE(false, true);
  describe(std::string("4:cpuset:/other\n3:cpu,cpuacct:/a/b\n2:cpuset:/other\n") + (hybrid ? "0::/other\n" : ""),
           v1_mount("cpuset") + v1_mount("cpu,cpuacct") + (hybrid ? v2_mount("/", "/cg/unified") : ""));
  write_v1("/cg/cpuset/a/b", "100000");
  write_v1("/cg/cpu,cpuacct/other", "100000");
  write_v1("/cg/cpu,cpuacct/a/b", "-1");
  CHECK(quota_or_zero() == 0);
  write_v1("/cg/cpu,cpuacct/a", "650000");
  CHECK(quota_or_zero() == 7);
  write_v1("/cg/cpu,cpuacct/a/b", "250000");
  CHECK(quota_or_zero() == 3);
}

TEST_CASE_METHOD(FakeRoot, "a container sees its own cgroup at the mount point") {
  write("/cg/cpu.max", "500000 100000\n");
  write("/cg/x/cpu.max", "300000 100000\n");
  const auto quota_in = [&](const std::string& cgroup, const std::string& mounts) {
    describe("0::" + cgroup + '\n', mounts);
    return quota_or_zero();
  };
  CHECK(quota_in("/", v2_mount()) == 5);
  CHECK(quota_in("/docker/c", v2_mount("/docker/c")) == 5);
  CHECK(quota_in("/docker/c/x", v2_mount("/docker/c")) == 3);
  CHECK(quota_in("/../x", v2_mount("/..")) == 3);
  CHECK(quota_in("/x", v2_mount() + v2_mount("/x")) == 5);  // the later mount hides the earlier

  // None of these is under the mounted cgroup.
  CHECK(quota_in("/docker/cx", v2_mount("/docker/c")) == 0);
  CHECK(quota_in("/docker", v2_mount("/docker/c")) == 0);
  CHECK(quota_in("/../x", v2_mount()) == 0);
}

TEST_CASE_METHOD(FakeRoot, "mountinfo's escapes are undone") {
  describe("1:cpu:/a b\\x2d/c\n", R"(31 22 0:27 /a\040b\134x2d /my\040cg\0111 rw - cgroup cgroup rw,cpu)");
  write_v1("/my cg\t1/c", "900000");
  CHECK(quota_or_zero() == 9);
}

TEST_CASE_METHOD(FakeRoot, "missing and garbled files set no limit") {
  CHECK(limit().default_procs() == CpuLimit::affinity());

  describe("0::/\n", v2_mount());
  for (const char* text : {"", "\n", "200000", "200000 0", "0 100000", "-5 100000", "2x 1", "2 1 1",
                           "99999999999999999999999 1", "18446744073709551615 1"}) {
    CAPTURE(text);
    write("/cg/cpu.max", text);
    CHECK(quota_or_zero() == 0);
  }

  write("/cg/cpu.max", "200000 100000\n");
  for (const char* text : {"", "0", "0::", ":::\n", "- - -\n", "1 2 3 \\ \\9 - cgroup2\n"}) {
    CAPTURE(text);
    describe(text, v2_mount());
    CHECK(quota_or_zero() == 0);
    describe("0::/\n", text);
    CHECK(quota_or_zero() == 0);
  }
}

TEST_CASE_METHOD(FakeRoot, "only the constructor allocates") {
  LEAVE_OUT_IF(test::has_tsan() || test::has_valgrind(), "the tool replaces malloc first");
  describe("1:cpu:/app\n", v1_mount("cpu"));
  write_v1("/cg/cpu/app", "300000");
  CHECK(test::shown(test::run_program("cpu_limit_allocations", {.args = {root()}})).out == "yes no\n");
}

TEST_CASE("affinity is followed, even below two") {
  cpu_set_t all;
  REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
  const CpuLimit cpus;
  CHECK(CpuLimit::affinity() == CPU_COUNT(&all));

  cpu_set_t one{};
  const int current = sched_getcpu();
  CPU_SET(current, &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  CHECK(cpus.default_procs() == 1);
  REQUIRE(sched_setaffinity(0, sizeof all, &all) == 0);
}

}  // namespace weft::base
