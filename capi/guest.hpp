#pragma once

namespace weft::capi {

// What to record as the place of a call: the guest's current site if there is one, in the form of a return address.
const void* place_of_call(const void* return_address);

}  // namespace weft::capi
