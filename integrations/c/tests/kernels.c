// The rollup kernels, from C.

#include <math.h>

#include "check.h"

static const int64_t TIMESTAMPS[] = {15000, 30000, 45000, 60000};
static const double VALUES[] = {130, 160, 190, 220};

static WindrowScratch *scratch;

// function(m[1m]) at 0 s and 60 s.
static WindrowRollupOptions options_of(const char *function) {
  WindrowRollupOptions options = {
      .size = sizeof options, .function = function, .end = 60000, .step = 60000, .window = 60000};
  return options;
}

static WindrowRollup *rollup_of(WindrowRollupOptions options) {
  WindrowRollup *rollup;
  OK(windrow_rollup_new(&options, &rollup));
  return rollup;
}

static double last_point(WindrowRollupOptions options, const int64_t *timestamps) {
  WindrowRollup *rollup = rollup_of(options);
  double out[2];
  uint64_t validity;
  OK(windrow_rollup_evaluate(rollup, scratch, timestamps, VALUES, 4, out, &validity, 2));
  CHECK(validity & 2);
  windrow_rollup_free(rollup);
  return out[1];
}

static void one_series(void) {
  WindrowRollup *rollup = rollup_of(options_of("increase"));
  size_t points;
  int64_t first, last;
  OK(windrow_rollup_points(rollup, &points));
  OK(windrow_rollup_reach(rollup, &first, &last));
  CHECK(points == 2 && first == -59999 && last == 60000);

  double out[2];
  uint64_t validity;
  OK(windrow_rollup_evaluate(rollup, scratch, TIMESTAMPS, VALUES, 4, out, &validity, points));
  CHECK(validity == 2 && out[1] == 120);
  OK(windrow_rollup_evaluate(rollup, scratch, NULL, NULL, 0, out, &validity, points));
  CHECK(validity == 0);
  windrow_rollup_free(rollup);
}

static void settings(void) {
  const double median = 0.5;
  WindrowRollupOptions options = options_of("quantile_over_time");
  options.parameters = &median;
  options.parameter_count = 1;
  CHECK(last_point(options, TIMESTAMPS) == 175);

  const int64_t at = 45000;
  options = options_of("last_over_time");
  options.at = &at;
  options.offset = 15000;
  CHECK(last_point(options, TIMESTAMPS) == 160);

  options = options_of("increase");
  options.modifier = WINDROW_MODIFIER_ANCHORED;
  CHECK(last_point(options, TIMESTAMPS) == 90);

  const int64_t microseconds[] = {15000000, 30000000, 45000000, 60000000};
  options = options_of("rate");
  options.unit = WINDROW_UNIT_MICROSECONDS;
  options.end = options.step = options.window = 60000000;
  CHECK(fabs(last_point(options, microseconds) - 2) < 1e-14);
}

static int32_t describe(void *text, const char *label, const double *values, const uint64_t *validity,
                        size_t points) {
  CHECK(points == 2 && *validity == 2);
  sprintf((char *)text + strlen(text), "%s=%g ", label ? label : "only", values[1]);
  return label && strcmp(label, "max") == 0;
}

static void several_outputs(void) {
  WindrowRollupOptions options = options_of("rollup");
  options.dialect = WINDROW_DIALECT_METRICSQL;
  WindrowRollup *rollup = rollup_of(options);
  char text[100] = "";
  FAILS(windrow_rollup_evaluate_outputs(rollup, scratch, TIMESTAMPS, VALUES, 4, describe, text), CANCELLED,
        "interrupted");
  CHECK(strcmp(text, "min=130 max=220 ") == 0);
  FAILS(windrow_rollup_evaluate_outputs(rollup, scratch, TIMESTAMPS, VALUES, 4, NULL, NULL), ARGUMENT, "emit");
  windrow_rollup_free(rollup);

  const char *average = "avg";
  options.outputs = &average;
  options.output_count = 1;
  rollup = rollup_of(options);
  text[0] = 0;
  OK(windrow_rollup_evaluate_outputs(rollup, scratch, TIMESTAMPS, VALUES, 4, describe, text));
  CHECK(strcmp(text, "only=175 ") == 0);
  windrow_rollup_free(rollup);
}

static void cancellation(void) {
  enum { COUNT = 20000 };
  static int64_t timestamps[COUNT];
  static double values[COUNT], out[COUNT];
  static uint64_t validity[(COUNT + 63) / 64];
  for (int i = 0; i < COUNT; i++) {
    timestamps[i] = i;
    values[i] = i % 7;
  }
  WindrowCancellation *flag;
  OK(windrow_cancellation_new(&flag));
  WindrowRollupOptions options = options_of("double_exponential_smoothing");
  options.parameters = (double[]){0.5, 0.5};
  options.parameter_count = 2;
  options.end = COUNT - 1;
  options.step = 1;
  options.cancellation = flag;
  WindrowRollup *rollup = rollup_of(options);
  OK(windrow_cancellation_cancel(flag));
  windrow_cancellation_free(flag);
  FAILS(windrow_rollup_evaluate(rollup, scratch, timestamps, values, COUNT, out, validity, COUNT), CANCELLED,
        "interrupted");
  windrow_rollup_free(rollup);
}

#define REFUSES(change, status, reason)                             \
  do {                                                              \
    WindrowRollupOptions options = options_of("rate");              \
    WindrowRollup *rollup;                                          \
    options.change;                                                 \
    FAILS(windrow_rollup_new(&options, &rollup), status, reason);   \
    CHECK(rollup == NULL);                                          \
  } while (0)

static void bad_options(void) {
  REFUSES(size = 0, ARGUMENT, "size");
  REFUSES(size += 8, ARGUMENT, "size");
  REFUSES(function = NULL, ARGUMENT, "`function` is null");
  REFUSES(function = "\xff", ARGUMENT, "UTF-8");
  REFUSES(function = "rat", ARGUMENT, "unknown rollup");
  REFUSES(dialect = 9, ARGUMENT, "9 is not a dialect");
  REFUSES(step = 0, ARGUMENT, "positive");
  REFUSES(lookback = -1, ARGUMENT, "lookback");
  REFUSES(window = 0, ARGUMENT, "needs a window");
  REFUSES(offset = INT64_MIN, ARGUMENT, "overflow");
  REFUSES(end = INT64_MAX, LIMIT, "points");
  REFUSES(parameter_count = 1, ARGUMENT, "`parameters` is null");
}

static void bad_arguments(void) {
  WindrowRollupOptions options = options_of("rate");
  WindrowRollup *rollup;
  FAILS(windrow_rollup_new(NULL, &rollup), ARGUMENT, "`options` is null");
  FAILS(windrow_rollup_new(&options, NULL), ARGUMENT, "`out` is null");
  FAILS(windrow_cancellation_cancel(NULL), ARGUMENT, "null");

  rollup = rollup_of(options);
  const int64_t *t = TIMESTAMPS, unsorted[] = {2, 1}, repeated[] = {1, 1};
  double out[2];
  uint64_t bits;
  FAILS(windrow_rollup_evaluate(NULL, scratch, t, VALUES, 4, out, &bits, 2), ARGUMENT, "`rollup`");
  FAILS(windrow_rollup_evaluate(rollup, NULL, t, VALUES, 4, out, &bits, 2), ARGUMENT, "`scratch`");
  FAILS(windrow_rollup_evaluate(rollup, scratch, NULL, VALUES, 4, out, &bits, 2), ARGUMENT, "`timestamps`");
  FAILS(windrow_rollup_evaluate(rollup, scratch, t, NULL, 4, out, &bits, 2), ARGUMENT, "`values`");
  FAILS(windrow_rollup_evaluate(rollup, scratch, t, VALUES, SIZE_MAX, out, &bits, 2), ARGUMENT, "long");
  FAILS(windrow_rollup_evaluate(rollup, scratch, t, VALUES, 4, NULL, &bits, 2), ARGUMENT, "`out_values`");
  FAILS(windrow_rollup_evaluate(rollup, scratch, t, VALUES, 4, out, NULL, 2), ARGUMENT, "`out_validity`");
  FAILS(windrow_rollup_evaluate(rollup, scratch, t, VALUES, 4, out, &bits, 1), ARGUMENT, "expected 2");
  FAILS(windrow_rollup_evaluate(rollup, scratch, unsorted, VALUES, 2, out, &bits, 2), INPUT, "earlier");
  FAILS(windrow_rollup_evaluate(rollup, scratch, repeated, VALUES, 2, out, &bits, 2), INPUT, "one sample");
  windrow_rollup_free(rollup);
  windrow_rollup_free(NULL);
}

int main(void) {
  CHECK(windrow_abi_version() == WINDROW_ABI_VERSION);
  CHECK(strcmp(windrow_last_error(), "") == 0);
  OK(windrow_scratch_new(&scratch));
  one_series();
  settings();
  several_outputs();
  cancellation();
  bad_options();
  bad_arguments();
  windrow_scratch_free(scratch);
  return 0;
}
