// GODEBUG=gccheckmark=1: checks each concurrent mark against two traces made with the world stopped.
//
// One trace at the end would not do. Scanning is conservative, so it would come upon stale words, uncovered since the
// snapshot, that point to garbage. One at the start would not either: such a word may be overwritten with no barrier.
// An object that both traces reach was in the snapshot and is still in use, so it must be black. A registered root is
// never stale, so its target must be black in any case.
//
// The traces share nothing with the marker but find_slot(), and change no colour.
#pragma once

namespace weft::gc::checkmark {

// In the first pause.
void trace_snapshot();
// In the last, once marking is complete. Ends the process if it has missed an object.
void verify();

}  // namespace weft::gc::checkmark
