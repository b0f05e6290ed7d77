// Checks that NDEBUG does not remove.
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "windrow.h"

#define CHECK(condition)                                                                      \
  do {                                                                                        \
    if (!(condition)) {                                                                       \
      fprintf(stderr, "%s:%d: %s\nlast error: %s\n", __FILE__, __LINE__, #condition,          \
              windrow_last_error());                                                          \
      exit(1);                                                                                \
    }                                                                                         \
  } while (0)

#define OK(call) CHECK((call) == WINDROW_STATUS_OK)

#define FAILS(call, status, reason) \
  CHECK((call) == WINDROW_STATUS_##status && strstr(windrow_last_error(), reason) != NULL)

#endif
