#include <deque>
#include <memory>
#include <numeric>
#include <vector>

#include "tests/library/support.hpp"

using Box = std::unique_ptr<int>;

TEST_CASE("try_send takes its value only if it is sent") {
  everywhere([] {
    const weft::Chan<Box> channel(1);
    Box kept = std::make_unique<int>(2);
    CHECK(channel.try_send(std::make_unique<int>(1)));
    CHECK_FALSE(channel.try_send(std::move(kept)));
    CHECK(kept);  // NOLINT(bugprone-use-after-move): that is the test
    channel.close();
    CHECK_THROWS_AS(channel.try_send({}), weft::Panic);
    CHECK(**channel.try_recv() == 1);
    CHECK(channel.try_recv().closed());
    CHECK_FALSE(weft::Chan<Box>::nil().try_send({}));
    CHECK_FALSE(weft::Chan<Box>::nil().try_recv().closed());
  });
}

TEST_CASE("a context ends a send or a receive, with nothing lost") {
  everywhere([] {
    const weft::Chan<Box> channel(1);
    const auto [context, cancel] = weft::with_cancel({});
    CHECK_THROWS_WITH(channel.recv(weft::with_timeout(context, 200us).first), "context deadline exceeded");
    channel.send(context, std::make_unique<int>(1));
    weft::after_func(200us, cancel);
    Box kept = std::make_unique<int>(2);
    CHECK_THROWS_WITH(channel.send(context, std::move(kept)), "context canceled");
    CHECK(kept);  // NOLINT(bugprone-use-after-move): that is the test
    CHECK_THROWS_AS(channel.recv(context), std::system_error);
    channel.close();
    CHECK(**channel.recv(weft::Context()) == 1);
    CHECK_FALSE(channel.recv(weft::Context()));
  });
}

TEST_CASE("a Selector merges any number of channels") {
  everywhere([] {
    constexpr int kChannels = 100;
    weft::Selector selector;
    int sum = 0;
    for (int i = 0; i < kChannels; ++i) {
      const weft::Chan<Box> channel;
      weft::go([channel, i] { channel.send(std::make_unique<int>(i)), channel.close(); });
      selector.on_recv(channel, [&, i](std::optional<Box> value) {
        value ? static_cast<void>(sum += **value) : selector.disable(i);
      });
    }
    weft::collect();
    while (!selector.empty()) selector.wait();
    CHECK(sum == kChannels * (kChannels - 1) / 2);
    CHECK_FALSE(selector.poll());
    CHECK_THROWS_AS(selector.disable(kChannels), std::out_of_range);
  });
}

TEST_CASE("a Selector sends each value once, and destroys those that it did not") {
  const auto value = std::make_shared<int>(1);
  const weft::Chan<std::shared_ptr<int>> roomy(5);
  {
    weft::Selector selector;
    selector.on_send(weft::Chan<std::shared_ptr<int>>(), value);
    selector.on_send(roomy, value, [&] {
      for (int i = 0; i < 10; ++i) selector.on_recv(weft::after(100us));
    });
    CHECK(selector.wait() == 1);
    CHECK(selector.wait() > 1);
    CHECK(value.use_count() == 3);
  }
  CHECK(roomy.size() == 1);
  CHECK(value.use_count() == 2);
}

TEST_CASE("operations that never block match a model") {
  const unsigned seed = GENERATE(range(0U, 2U));
  CAPTURE(seed);
  everywhere([&] {
    constexpr std::size_t kChannels = 6;
    Dice dice(seed);
    std::vector<weft::Chan<int>> channels;
    std::vector<std::deque<int>> models(kChannels);
    weft::Selector selector;
    const auto took = [&](std::size_t index, std::optional<int> value) {
      REQUIRE(value.has_value() != models[index].empty());
      if (!value) return;
      REQUIRE(*value == models[index].front());
      models[index].pop_front();
    };
    for (std::size_t i = 0; i < kChannels; ++i)
      selector.on_recv(channels.emplace_back(i), [&, i](std::optional<int> value) { took(i, value); });
    for (int step = 0; step < 500; ++step) {
      const std::size_t i = dice.below(kChannels);
      const bool has_any = std::any_of(models.begin(), models.end(), [](const auto& model) { return !model.empty(); });
      switch (dice.below(4)) {
        case 0: took(i, channels[i].try_recv()); break;
        case 1: REQUIRE(selector.poll().has_value() == has_any); break;
        default:
          REQUIRE(channels[i].try_send(step) == (models[i].size() < i));
          if (models[i].size() < i) models[i].push_back(step);
      }
    }
  });
}
