// Ways of writing channels and select that must compile without a warning.
#include <sys/select.h>

#include <cstdio>
#include <string>
#include <weft/weft.hpp>

using namespace weft;

struct Request {
  Chan<Request> next;
  Sender<Request> back;
  int value = 0;
};

template <class T>
T first(const Chan<T>& channel) {
  const typename Receiver<T>::iterator position = channel.begin();
  return *position;
}

void put(const Sender<long>& to) {
  select(on_send(to, 1), on_send(Chan<long>::nil(), 2, [] {}));
}
long get(const Receiver<long>& from) { return *from.recv(); }

int main(int argc, char** /*argv*/) {
  if (argc > 1) select();
  timeval at_once{};
  const int descriptors = select(0, nullptr, nullptr, nullptr, &at_once);

  const Chan<long> numbers{2};
  put(numbers);
  numbers.send(2);
  const long one = get(numbers);

  const Chan<std::string> texts(1);
  select(on_send(texts, "text"), otherwise([] {}));

  Request request;
  go([next = request.next] { next.send({{}, next, 3}); });
  int three = 0;
  select(on_recv(request.next, [&](auto got) { three = got->value; }));

  const Chan<Chan<long>> nested(1);
  nested.send(Chan<long>(4));
  nested.close();
  std::size_t four = 0;
  for (auto& inner : Receiver<Chan<long>>(nested)) four = inner.capacity();
  std::printf("%ld %ld %s %d %zu %d\n", one, first(numbers), first(texts).c_str(), three, four, descriptors);
}
