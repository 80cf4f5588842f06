// A damaged log is read from either end, and each record is shown as one inert line.
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <utility>

#include "audit/read/query.hpp"
#include "audit/read/verify.hpp"
#include "audit/show/formats.hpp"
#include "sys/text.hpp"
#include "tests/fuzz/target.hpp"

namespace devbox::fuzz {

void examine(std::string_view input) {
  using namespace audit;
  const sys::Descriptor file(::memfd_create("log", MFD_CLOEXEC));
  require(std::cmp_equal(::write(file.get(), input.data(), input.size()), input.size()));
  const std::vector logs{RunLog::at(fmt::format("/proc/self/fd/{}", file.get())).value()};

  const Warn ignore = [](const std::string&) {};
  const Visit show = [](const Record& record) {
    for (const Format format : {Format::table, Format::json, Format::csv}) {
      std::string line;
      append_record(line, record, format);
      require(line.ends_with('\n'));
      line.resize(line.size() - (line.ends_with("\r\n") ? 2 : 1));
      require(sys::printable(line) == line);
    }
  };
  read_records(logs, show, ignore);
  if (const auto log = OpenLog::open(logs[0], ignore)) {
    const Verification found = verify(*log);
    require(found.problem.empty() == (found.state != Verification::State::broken));
    for (const Event& event : log->events()) {
      std::string line;
      append_event(line, event, Format::table);
      line.pop_back();
      require(sys::printable(line) == line);
    }
  }
  const auto denied = [](const Record& record) { return !record.allowed; };
  read_records(tails_of(logs, 2, denied, ignore), show, ignore);
}

}  // namespace devbox::fuzz
