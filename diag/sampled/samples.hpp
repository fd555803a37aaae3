// From the runtime's sample tables to profiles.
#pragma once

#include <iosfwd>
#include <vector>

#include "base/sample_table.hpp"
#include "diag/profile.hpp"

namespace weft::diag {

// One for each entry, with its two values rounded.
std::vector<Sample> samples_of(const base::SampleTable& table);

Profile allocs_profile();
Profile heap_profile();
Profile assist_profile();
Profile block_profile();
Profile mutex_profile();
Profile thread_profile();

// Go's text forms of those.
void write_heap_text(Profile profile, std::ostream& out);
void write_contention_text(Profile profile, std::ostream& out);
void write_mutex_text(Profile profile, std::ostream& out);

// What samples_of() makes of one entry.
Sample sample_of(const base::SampleTable::Entry& entry);

// Throws std::invalid_argument, naming the setter, if `rate` is negative.
void check_rate(const char* setter, std::int64_t rate);

// Go's text forms list the largest first, by the value at `index`.
void sort_by_value(std::vector<Sample>& samples, std::size_t index);

// What follows a sample's values in those forms: its addresses, labels and frames.
std::string stack_text(const Sample& sample);

}  // namespace weft::diag
