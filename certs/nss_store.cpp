#include "certs/nss_store.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/asn1.h>

#include <array>
#include <map>

#include "certs/big_endian.hpp"
#include "certs/pem.hpp"
#include "certs/sqlite_file.hpp"
#include "sys/digest.hpp"

namespace devbox::certs {
namespace {

/// The CKA_ numbers of PKCS #11 and of NSS's pkcs11n.h. Each is a column of the database.
enum Attribute : std::uint32_t {
  object_class = 0x0,
  token = 0x1,
  is_private = 0x2,
  label = 0x3,
  value = 0x11,
  certificate_type = 0x80,
  issuer = 0x81,
  serial_number = 0x82,
  subject = 0x101,
  key_id = 0x102,
  modifiable = 0x170,
  trust_for_servers = 0xCE536358,
  trust_for_clients = 0xCE536359,
  trust_for_code = 0xCE53635A,
  trust_for_email = 0xCE53635B,
  step_up_approved = 0xCE536360,
  certificate_sha1 = 0xCE5363B4,
};

constexpr std::uint32_t certificate_class = 1;
constexpr std::uint32_t trust_class = 0xCE534353;
constexpr std::uint32_t x509_type = 0;
constexpr std::uint32_t trusted_delegator = 0xCE534352;
constexpr std::uint32_t must_verify = 0xCE534353;

using Object = std::map<std::uint32_t, std::string>;

std::string number(std::uint32_t value) { return big_endian(value, 4); }
std::string flag(bool value) { return big_endian(value ? 1 : 0, 1); }

/// The elements of a DER sequence that OpenSSL made, each with its tag and length.
std::vector<std::string> elements(const std::string& sequence) {
  const auto* at = reinterpret_cast<const unsigned char*>(sequence.data());
  const auto* end = at + sequence.size();
  const auto enter = [&] {
    long size = 0;
    int tag = 0;
    int tag_class = 0;
    ASN1_get_object(&at, &size, &tag, &tag_class, end - at);
    return size;
  };
  std::vector<std::string> found;
  for (enter(); at < end;) {
    const auto* start = at;
    const long size = enter();
    at += size;
    found.emplace_back(start, at);
  }
  return found;
}

/// The attributes of certificates, public keys and trust. NSS needs a column for each one that it
/// asks for, and for each that a program in the sandbox adds.
std::vector<std::uint32_t> columns() {
  constexpr std::array<std::pair<std::uint32_t, std::uint32_t>, 12> ranges{{
      {0x0, 0x3},
      {0x10, 0x12},
      {0x80, 0x8B},
      {0x90, 0x90},
      {0x100, 0x10C},
      {0x110, 0x111},
      {0x120, 0x134},
      {0x160, 0x170},
      {0x180, 0x181},
      {0xCE534351, 0xCE534358},
      {0xCE536351, 0xCE536360},
      {0xCE5363B4, 0xCE5363B5},
  }};
  std::vector<std::uint32_t> all;
  for (const auto& [first, last] : ranges) {
    for (std::uint32_t attribute = first; attribute <= last; ++attribute) all.push_back(attribute);
  }
  return all;
}

std::string database_of(const std::vector<Object>& objects) {
  const auto attributes = columns();
  std::vector<sqlite::Row> rows;
  for (const Object& object : objects) {
    sqlite::Row row{static_cast<std::int8_t>(rows.size() + 1)};
    for (const std::uint32_t attribute : attributes) {
      const auto found = object.find(attribute);
      row.push_back(found != object.end() ? sqlite::Value(found->second) : sqlite::Value());
    }
    rows.push_back(std::move(row));
  }
  return sqlite::database("nssPublic", fmt::format("id, a{:x}", fmt::join(attributes, ", a")),
                          rows);
}

}  // namespace

std::string nss_store(std::string_view authority_pem) {
  const std::string der = to_der(certificate_blocks(authority_pem).at(0));
  // RFC 5280, 4.1: version, serial number, signature, issuer, validity, subject.
  const auto fields = elements(elements(der).at(0));
  const Object both{{token, flag(true)}, {is_private, flag(false)},     {modifiable, flag(true)},
                    {label, "devbox"},   {serial_number, fields.at(1)}, {issuer, fields.at(3)}};
  Object certificate{{object_class, number(certificate_class)},
                     {certificate_type, number(x509_type)},
                     {value, der},
                     {subject, fields.at(5)},
                     {key_id, "devbox"}};
  Object trust{{object_class, number(trust_class)},
               {certificate_sha1, sys::sha1(der)},
               {trust_for_servers, number(trusted_delegator)},
               {trust_for_clients, number(must_verify)},
               {trust_for_code, number(must_verify)},
               {trust_for_email, number(must_verify)},
               {step_up_approved, flag(false)}};
  certificate.insert(both.begin(), both.end());
  trust.insert(both.begin(), both.end());
  return database_of({certificate, trust});
}

}  // namespace devbox::certs
