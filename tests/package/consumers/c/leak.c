#define _GNU_SOURCE
#include <weft/weft.h>

#include "../identify.h"

static void answer(void* answers) {
  const int value = 42;
  weft_send(answers, &value);
}

static void take_first_answer(void* unused) {
  (void)unused;
  weft_chan* answers = weft_chan_new(sizeof(int), 0);
  for (int i = 0; i < 5; ++i) weft_go(answer, answers);
  weft_recv(answers, NULL);
}

int main(void) {
  identify();
  weft_leaks leaks;
  if (weft_check_leaks(take_first_answer, NULL, INT64_C(30000000000), WEFT_LEAKS_TEXT, &leaks) != WEFT_OK) {
    puts(weft_error_message());
    return 1;
  }
  puts(leaks.report.data);
  weft_bytes_free(&leaks.report);
  return 0;
}
