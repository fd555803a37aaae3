// The header's inline functions as ordinary ones, for foreign function interfaces. This has a folder to itself, so that
// a unity build does not read the header first.
#define WEFT_INLINE __attribute__((used))

#include <weft/weft.h>
