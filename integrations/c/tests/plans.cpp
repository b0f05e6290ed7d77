// Whole queries on Arrow data, from C++.

#include <memory>
#include <thread>
#include <vector>

#include "check.h"
#include "table.hpp"

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle *)>;

static Owned<WindrowPlan> compile(std::vector<const char *> queries) {
  WindrowPlan *plan;
  OK(windrow_plan_compile(WINDROW_DIALECT_PROMQL, queries.data(), queries.size(), &plan));
  return {plan, windrow_plan_free};
}

static Owned<WindrowSeries> import(Table &table) {
  ArrowArrayStream stream = table.stream();
  WindrowSeries *series;
  OK(windrow_series_from_stream(&stream, &series));
  CHECK(stream.release == nullptr);
  return {series, windrow_series_free};
}

static Owned<WindrowExecutor> executor_with(size_t threads) {
  WindrowExecutor *executor;
  OK(windrow_executor_new(threads, &executor));
  return {executor, windrow_executor_free};
}

// At 0 s and 60 s.
static WindrowRunOptions range() {
  WindrowRunOptions options{};
  options.size = sizeof options;
  options.end_ms = options.step_ms = 60000;
  return options;
}

// The points of all series, with -1 for a missing one. It releases `batch`.
static std::vector<double> take_points(ArrowArray &batch) {
  const ArrowArray *items = batch.children[batch.n_children - 1]->children[0];
  auto validity = static_cast<const uint8_t *>(items->buffers[0]);
  std::vector<double> points;
  for (int64_t i = items->offset; i < items->offset + items->length; i++) {
    bool exists = !validity || validity[i / 8] >> (i % 8) & 1;
    points.push_back(exists ? static_cast<const double *>(items->buffers[1])[i] : -1);
  }
  batch.release(&batch);
  return points;
}

static void two_queries(size_t threads) {
  Table table;
  auto plan = compile({R"(increase({job!=""}[1m]))", R"(sum(increase({job!=""}[1m])))"});
  auto options = range();
  WindrowAnswer *answer;
  OK(windrow_executor_run(executor_with(threads).get(), plan.get(), import(table).get(), &options, &answer));
  CHECK(table.unreleased == 0);

  ArrowArray batch;
  ArrowSchema schema;
  ArrowArrayStream stream;
  FAILS(windrow_answer_to_stream(answer, 2, &stream), ARGUMENT, "no query 2");
  FAILS(windrow_answer_to_stream(answer, 0, nullptr), ARGUMENT, "null");
  FAILS(windrow_answer_to_array(answer, 0, &batch, nullptr), ARGUMENT, "null");
  FAILS(windrow_answer_to_array(answer, 0, nullptr, &schema), ARGUMENT, "null");
  OK(windrow_answer_to_array(answer, 0, &batch, &schema));
  OK(windrow_answer_to_stream(answer, 1, &stream));
  windrow_answer_free(answer);

  CHECK(strcmp(schema.children[0]->name, "job") == 0 && strcmp(schema.children[1]->format, "+w:2") == 0);
  schema.release(&schema);
  CHECK((take_points(batch) == std::vector<double>{-1, 120, -1, 60}));
  CHECK(stream.get_next(&stream, &batch) == 0);
  CHECK((take_points(batch) == std::vector<double>{-1, 180}));
  CHECK(stream.get_next(&stream, &batch) == 0 && batch.release == nullptr);
  stream.release(&stream);
}

static void duplicates_in_one_array() {
  Table table;
  table.timestamps[0] = 60000;
  ArrowArray batch;
  ArrowSchema schema;
  table.export_array(&batch);
  table.export_schema(&schema);
  WindrowSeries *series;
  OK(windrow_series_from_array(&batch, &schema, &series));
  CHECK(table.unreleased == 1);

  auto plan = compile({R"({job="api"})"});
  auto executor = executor_with(0);
  auto options = range();
  options.start_ms = options.end_ms;
  options.step_ms = 0;
  WindrowAnswer *answer;
  FAILS(windrow_executor_run(executor.get(), plan.get(), series, &options, &answer), INPUT, "two values");
  options.duplicates = WINDROW_DUPLICATES_FIRST;
  OK(windrow_executor_run(executor.get(), plan.get(), series, &options, &answer));
  OK(windrow_answer_to_array(answer, 0, &batch, &schema));
  CHECK(take_points(batch) == std::vector<double>{160});
  schema.release(&schema);
  windrow_answer_free(answer);
  windrow_series_free(series);
  CHECK(table.unreleased == 0);

  FAILS(windrow_series_from_array(&batch, &schema, &series), ARGUMENT, "released");
}

static void bad_tables_are_released() {
  Table table;
  WindrowSeries *series;
  ArrowArrayStream stream = table.stream();
  FAILS(windrow_series_from_stream(&stream, nullptr), ARGUMENT, "`out` is null");
  FAILS(windrow_series_from_stream(&stream, &series), ARGUMENT, "released");
  FAILS(windrow_series_from_stream(nullptr, &series), ARGUMENT, "`stream` is null");

  auto refuses = [&](const char *reason) {
    stream = table.stream();
    FAILS(windrow_series_from_stream(&stream, &series), INPUT, reason);
    CHECK(series == nullptr && table.unreleased == 0);
  };
  table.time_format = "g";
  refuses("column \"timestamp\"");
  table.jobs[0] = '\xff';
  refuses("UTF8");
  table.breaks_after_one_batch = true;
  refuses("the disk is gone");
}

static void runs_that_stop() {
  Table table;
  auto series = import(table);
  auto executor = executor_with(0);
  auto plan = compile({"double_exponential_smoothing(vector(time())[1w:1s], 0.5, 0.5)"});
  auto run = [&](WindrowRunOptions options) {
    WindrowAnswer *answer;
    WindrowStatus status = windrow_executor_run(executor.get(), plan.get(), series.get(), &options, &answer);
    CHECK(answer == nullptr);
    return status;
  };
  // A million windows of 600,000 samples each.
  auto endless = range();
  endless.end_ms = 1'000'000'000;
  endless.step_ms = 1000;

  auto options = endless;
  options.memory_budget = 1000;
  FAILS(run(options), LIMIT, "memory budget");
  options = endless;
  options.timeout_ms = 1;
  FAILS(run(options), TIMEOUT, "deadline");

  WindrowCancellation *cancellation;
  OK(windrow_cancellation_new(&cancellation));
  options = endless;
  options.cancellation = cancellation;
  std::thread worker([&] { FAILS(run(options), CANCELLED, "cancelled"); });
  OK(windrow_cancellation_cancel(cancellation));
  worker.join();
  windrow_cancellation_free(cancellation);

  options = range();
  options.step_ms = 0;
  FAILS(run(options), ARGUMENT, "step");
  series.reset();
  FAILS(run(range()), ARGUMENT, "`series` is null");
}

static void bad_plans() {
  WindrowPlan *plan;
  const char *unfinished = "rate(m[1m]", *missing = nullptr;
  FAILS(windrow_plan_compile(WINDROW_DIALECT_PROMQL, &unfinished, 1, &plan), QUERY, "expected");
  FAILS(windrow_plan_compile(WINDROW_DIALECT_PROMQL, &missing, 1, &plan), ARGUMENT, "null");
  FAILS(windrow_plan_from_json("{}", &plan), QUERY, "invalid plan");
}

int main() {
  two_queries(0);
  two_queries(2);
  duplicates_in_one_array();
  bad_tables_are_released();
  runs_that_stop();
  bad_plans();
}
