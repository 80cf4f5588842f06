#include "sandbox/session/output_copier.hpp"

#include "sys/error.hpp"

namespace devbox::sandbox {

void OutputCopier::add(OutputFile output) {
  await(entries_.emplace(entries_.end(), loop_, std::move(output)));
}

std::vector<OutputFile> OutputCopier::finish() {
  std::vector<OutputFile> open;
  for (Entry& entry : entries_) {
    if (copy(entry.output)) open.push_back(std::move(entry.output));
  }
  entries_.clear();
  return open;
}

void OutputCopier::await(std::list<Entry>::iterator entry) {
  entry->watch.on_readable([this, entry] {
    if (copy(entry->output)) return await(entry);
    entries_.erase(entry);
  });
}

bool OutputCopier::copy(const OutputFile& output) try {
  return output.copy();
} catch (const sys::Error& error) {
  failure_ = error.what();
  return false;
}

}  // namespace devbox::sandbox
