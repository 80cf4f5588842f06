#pragma once

#include <list>
#include <string>
#include <vector>

#include "sandbox/session/output_file.hpp"
#include "sys/events/loop.hpp"

namespace devbox::sandbox {

/// Copies pipes to files until their writers have gone. It belongs to its loop's thread.
class OutputCopier {
 public:
  explicit OutputCopier(sys::EventLoop& loop) : loop_(loop) {}
  OutputCopier(const OutputCopier&) = delete;
  ~OutputCopier() { finish(); }

  void add(OutputFile output);
  /// Copies what the pipes hold now, and gives up those that still have a writer.
  std::vector<OutputFile> finish();
  /// Why a file took no more, if one did. Its writers find their pipe broken.
  const std::string& failure() const { return failure_; }

 private:
  struct Entry {
    Entry(sys::EventLoop& loop, OutputFile given)
        : output(std::move(given)), watch(loop, output.pipe.get()) {}

    OutputFile output;
    sys::Watch watch;
  };

  void await(std::list<Entry>::iterator entry);
  bool copy(const OutputFile& output);

  sys::EventLoop& loop_;
  std::list<Entry> entries_;
  std::string failure_;
};

}  // namespace devbox::sandbox
