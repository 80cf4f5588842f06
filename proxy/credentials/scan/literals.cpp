#include "proxy/credentials/scan/literals.hpp"

#include <hs/hs.h>

#include "sys/error.hpp"
#include "sys/library.hpp"

namespace devbox::proxy::credentials {
namespace {

struct Hyperscan {
  sys::Library library{"libhs.so.5", "Hyperscan or Vectorscan (libhyperscan5, libvectorscan5)"};
  DEVBOX_FUNCTION(library, hs_valid_platform);
  DEVBOX_FUNCTION(library, hs_compile_lit_multi);
  DEVBOX_FUNCTION(library, hs_free_compile_error);
  DEVBOX_FUNCTION(library, hs_free_database);
  DEVBOX_FUNCTION(library, hs_alloc_scratch);
  DEVBOX_FUNCTION(library, hs_free_scratch);
  DEVBOX_FUNCTION(library, hs_scan);
};

const Hyperscan& hyperscan() {
  static const Hyperscan loaded;
  return loaded;
}

int collect(unsigned index, unsigned long long, unsigned long long end, unsigned, void* hits) {
  static_cast<std::vector<Literals::Hit>*>(hits)->push_back({index, end});
  return 0;
}

}  // namespace

Literals::Literals(const std::vector<std::string>& strings) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  std::vector<unsigned> indices;
  for (const std::string& text : strings) {
    indices.push_back(static_cast<unsigned>(starts.size()));
    starts.push_back(text.data());
    sizes.push_back(text.size());
  }
  const std::vector<unsigned> flags(strings.size(), HS_FLAG_CASELESS);

  const Hyperscan& api = hyperscan();
  if (api.hs_valid_platform() != HS_SUCCESS) {
    throw sys::Error("Hyperscan does not run on this processor, which on x86 needs SSSE3",
                     "in a VM, pass the host's processor on, as with QEMU's -cpu host");
  }
  hs_database_t* database = nullptr;
  hs_compile_error_t* error = nullptr;
  if (api.hs_compile_lit_multi(starts.data(), flags.data(), indices.data(), sizes.data(),
                               static_cast<unsigned>(strings.size()), HS_MODE_BLOCK, nullptr,
                               &database, &error) != HS_SUCCESS) {
    const std::string cause = error->message;
    api.hs_free_compile_error(error);
    throw sys::Error("Hyperscan cannot compile the secrets: " + cause);
  }
  database_.reset(database, api.hs_free_database);
  hs_scratch_t* scratch = nullptr;
  if (api.hs_alloc_scratch(database, &scratch) != HS_SUCCESS) {
    throw sys::Error("Hyperscan cannot allocate its memory");
  }
  scratch_.reset(scratch, api.hs_free_scratch);
}

std::vector<Literals::Hit> Literals::find(std::string_view text) const {
  std::vector<Hit> hits;
  if (!text.empty() &&
      hyperscan().hs_scan(database_.get(), text.data(), static_cast<unsigned>(text.size()), 0,
                          scratch_.get(), collect, &hits) != HS_SUCCESS) {
    throw sys::Error("Hyperscan cannot scan");
  }
  return hits;
}

}  // namespace devbox::proxy::credentials
