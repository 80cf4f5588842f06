#include "audit/record.hpp"

namespace devbox::audit {

void Record::clear() {
  const auto clear_all = [](auto&... texts) { (texts.clear(), ...); };
  clear_all(rule, reason, detail, protocol, method, host, path, operation, address, command,
            capture, action, from);
  id = port = status = head_bytes_up = bytes_up = bytes_down = pid = 0;
  allowed = false;
  duration_us.reset();
  count = 1;
}

std::string origin_of(const Record& record) {
  const bool usual_port = record.port == 0 || record.protocol == "dns" ||
                          (record.protocol == "https" && record.port == 443) ||
                          (record.protocol == "http" && record.port == 80);
  const bool is_ipv6 = record.host.find(':') != std::string::npos;
  return record.protocol + "://" + (is_ipv6 ? "[" + record.host + "]" : record.host) +
         (usual_port ? "" : ":" + std::to_string(record.port));
}

}  // namespace devbox::audit
