#include <iostream>
#include <weft/weft.hpp>

int main() {
  weft::run([] {
    const weft::Chan<weft::Ptr<int>> answers;
    weft::go([answers] { answers.send(weft::make<int>(42)); });
    weft::collect();
    std::cout << *answers.recv().value() << '\n';
  });
}
