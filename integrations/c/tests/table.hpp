// A host's own table, exported by hand through Arrow's C interfaces.
#pragma once

#include <cerrno>

#include "arrow_abi.h"

// Two counters, at 30 s and 60 s. It must outlive what it exports, and counts what is not released.
struct Table {
  const char *time_format = "tsm:";
  char jobs[13] = "apiapiwebweb";
  int32_t job_offsets[5] = {0, 3, 6, 9, 12};
  int64_t timestamps[4] = {30000, 60000, 30000, 60000};
  double values[4] = {160, 220, 1000, 1030};
  bool breaks_after_one_batch = false;
  int unreleased = 0;

  void export_schema(ArrowSchema *out) {
    const char *names[] = {"job", "timestamp", "value"}, *formats[] = {"u", time_format, "g"};
    for (int i = 0; i < 3; i++) {
      fields[i] = {formats[i], names[i], nullptr, 0, 0, nullptr, nullptr, release<ArrowSchema>, nullptr};
    }
    *out = {"+s", "", nullptr, 0, 3, field_pointers, nullptr, release<ArrowSchema>, lend()};
  }

  void export_array(ArrowArray *out) {
    for (int i = 0; i < 3; i++) {
      columns[i] = {4, 0, 0, i == 0 ? 3 : 2, 0, buffers[i], nullptr, nullptr, release<ArrowArray>, nullptr};
    }
    *out = {4, 0, 0, 1, 3, buffers[0], column_pointers, nullptr, release<ArrowArray>, lend()};
  }

  ArrowArrayStream stream() {
    has_given_batch = false;
    auto get_last_error = [](ArrowArrayStream *) { return "the disk is gone"; };
    return {get_schema, get_next, get_last_error, release<ArrowArrayStream>, lend()};
  }

 private:
  bool has_given_batch = false;
  ArrowSchema fields[3], *field_pointers[3] = {fields, fields + 1, fields + 2};
  ArrowArray columns[3], *column_pointers[3] = {columns, columns + 1, columns + 2};
  const void *buffers[3][3] = {{nullptr, job_offsets, jobs}, {nullptr, timestamps}, {nullptr, values}};

  Table *lend() {
    unreleased++;
    return this;
  }

  template <class Struct>
  static void release(Struct *exported) {
    if (auto table = static_cast<Table *>(exported->private_data)) table->unreleased--;
    exported->release = nullptr;
  }

  static int get_schema(ArrowArrayStream *stream, ArrowSchema *out) {
    static_cast<Table *>(stream->private_data)->export_schema(out);
    return 0;
  }

  static int get_next(ArrowArrayStream *stream, ArrowArray *out) {
    auto table = static_cast<Table *>(stream->private_data);
    if (table->has_given_batch) {
      out->release = nullptr;
      return table->breaks_after_one_batch ? EIO : 0;
    }
    table->has_given_batch = true;
    table->export_array(out);
    return 0;
  }
};
