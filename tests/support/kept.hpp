// For what tests compile or search at run time, with the same result for the same inputs: only the first run pays.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "tests/support/files.hpp"

namespace weft::test {

// Has `make` fill an empty folder of this build, unless it has done so already for the same `inputs`. A `make` that
// throws, as REQUIRE does, is called again the next time.
Folder kept_folder(const std::string& name, const std::string& inputs, const std::function<void(const Folder&)>& make);

// Changes with any file of the checkout, with this build's options, and with this program, which links the library.
const std::string& whole_project();

}  // namespace weft::test
