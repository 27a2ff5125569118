#include "base/zip.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <sstream>
#include <vector>

#include "tests/support/expect.hpp"

namespace assay {
namespace {

/// Longer than a block of the reader.
std::string member_content(int index) {
  std::string bytes;
  for (int line = 0; line < 20'000; ++line) bytes += std::to_string(line * (index + 1)) + "\n";
  return bytes;
}

/// The members "dir/00", "dir/11" and "dir/22". `options` are libarchive's.
std::string make_zip(const char* options) {
  std::string bytes(1U << 20U, '\0');
  std::size_t used = 0;
  archive* const writer = archive_write_new();
  archive_write_set_format_zip(writer);
  EXPECT_EQ(archive_write_set_options(writer, options), ARCHIVE_OK) << options;
  archive_write_set_passphrase(writer, "secret");
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &used);
  for (int index = 0; index < 3; ++index) {
    const std::string content = member_content(index);
    archive_entry* const entry = archive_entry_new();
    archive_entry_set_pathname(entry, ("dir/" + std::string(2, static_cast<char>('0' + index))).c_str());
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, std::ssize(content));
    archive_write_header(writer, entry);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return bytes.substr(0, used);
}

std::string refusal_of_zip(const std::string& bytes, int most_members = 3) {
  return test::refusal([&] {
    std::istringstream stream(bytes);
    for (ZipReader zip(stream, "a.zip", most_members); zip.next();) zip.read(zip.bytes_left());
  });
}

TEST(Zip, ReadersShareAStreamAndVisitMembersInAnyOrder) {
  for (const char* options : {"compression=store", "compression=deflate", "compression=store,zip64", "zip64"}) {
    std::istringstream stream(make_zip(options));
    ZipReader first(stream, "a.zip", 3);
    ZipReader second(stream, "a.zip", 3);
    for (const int index : {2, 0, 0, 1}) {
      first.seek(index);
      const std::string start = first.read(10);
      second.seek(2 - index);
      EXPECT_TRUE(second.read(second.bytes_left()) == member_content(2 - index)) << options;
      EXPECT_TRUE(start + first.read(first.bytes_left()) == member_content(index)) << options;
    }
    EXPECT_EQ(first.name(), "dir/11");
    EXPECT_TRUE(first.next());
    EXPECT_FALSE(first.next());
  }
}

TEST(Zip, ANameInUtf8IsKeptInTheCLocale) {
  std::string bytes = make_zip("compression=store");
  for (const auto& [signature, flags] : {std::pair("PK\3\4", 7), std::pair("PK\1\2", 9)}) {
    const std::size_t header = bytes.find(signature);
    bytes[header + flags] |= 8;  // Bit 11: the name is UTF-8.
    bytes.replace(bytes.find("dir/00", header), 6, "dir/\u03C9");
  }
  std::istringstream stream(bytes);
  ZipReader zip(stream, "a.zip", 3);
  zip.seek(0);
  EXPECT_EQ(zip.name(), "dir/\u03C9");
}

TEST(Zip, RefusalsNameTheCause) {
  using test::mentions;
  const std::string stored = make_zip("compression=store");
  const std::string deflated = make_zip("compression=deflate");
  const auto flipped = [](std::string bytes) {
    bytes[1000] ^= 1;
    return bytes;
  };
  EXPECT_EQ(refusal_of_zip(stored), "");
  EXPECT_TRUE(mentions(refusal_of_zip(flipped(stored)), "checksum is wrong"));
  EXPECT_TRUE(mentions(refusal_of_zip(flipped(deflated)), "a.zip: the zip archive is damaged"));
  EXPECT_TRUE(mentions(refusal_of_zip(stored.substr(0, stored.size() / 2)), "cut short (its directory is missing)"));
  EXPECT_TRUE(mentions(refusal_of_zip(make_zip("encryption=zipcrypt")), "is encrypted"));
  EXPECT_TRUE(mentions(refusal_of_zip(stored, 2), "too many members; the limit is 2"));
}

TEST(Zip, AFalseSizeIsRefused) {
  const auto with_size = [](std::uint32_t size) {
    std::string bytes = make_zip("compression=deflate");
    for (const std::size_t at : {bytes.find("PK\3\4") + 22, bytes.find("PK\1\2") + 24})
      bytes.replace(at, sizeof size, reinterpret_cast<const char*>(&size), sizeof size);
    return refusal_of_zip(bytes);
  };
  EXPECT_TRUE(test::mentions(with_size(4'000'000'000), "size is impossible"));
  EXPECT_TRUE(test::mentions(with_size(1'000'000), "damaged"));
  EXPECT_TRUE(test::mentions(with_size(10), "damaged"));
}

}  // namespace
}  // namespace assay
