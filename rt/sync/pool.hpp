#pragma once

namespace weft::gc {
class Marker;
}

namespace weft::rt {

// One of each cycle's root jobs: drops the objects that have stayed in a Pool since the last one, and marks the rest.
void age_pools(gc::Marker& marker);

}  // namespace weft::rt
