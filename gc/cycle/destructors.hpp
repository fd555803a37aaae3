// Dead objects that have destructors.
//
// Such an object's trailer is set from the end of its constructor to the start of its destructor. Each cycle that finds
// it white marks it and all that it reaches, and the first one also queues it; so the queue itself is no root. Taking
// an object from the queue shades it, and from then on its runner's stack holds it.
#pragma once

#include <cstddef>

namespace weft::gc {

class Marker;
struct Object;

// In a pause: whether the object's destructor has yet to start, and whether it is in the queue.
bool has_destructor(const Object& object);
bool is_queued(const Object& object);

// While finishing a cycle. Returns the bytes that stay allocated for the destructors' sake.
std::size_t queue_destructors(Marker& marker);

// In the first pause: those still queued have had a whole cycle to run.
void mark_destructors_overdue();
// Blocks while there are overdue destructors, so that a program cannot make them faster than they run.
void wait_for_overdue_destructors();

}  // namespace weft::gc
