#include <cstdio>

#include "base/settings.hpp"

int main() { std::printf("%d\n", weft::base::settings().gc_percent); }
