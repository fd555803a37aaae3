#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <weft/version.h>

static inline void print_provider(const char* name, const char* symbol) {
  Dl_info info;
  if (dladdr(dlsym(RTLD_DEFAULT, symbol), &info) != 0) printf("%s from %s\n", name, basename(info.dli_fname));
}

// Prints weft's version, and the libraries whose allocators the process uses.
static inline void identify(void) {
  printf("weft %d.%d.%d\n", WEFT_VERSION_MAJOR, WEFT_VERSION_MINOR, WEFT_VERSION_PATCH);
  print_provider("malloc", "malloc");
  print_provider("new", "_Znwm");
}
