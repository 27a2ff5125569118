// ASE's .aselmdb: an LMDB file whose keys "1", "2", ... hold rows as zlib-packed JSON, and "nextid" the number after
// them.
#include <fmt/format.h>
#include <lmdb.h>

#include <array>
#include <memory>
#include <utility>

#include "base/inflater.hpp"
#include "base/text.hpp"
#include "dataset/formats/database/ase_row.hpp"
#include "dataset/formats/database/readers.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset::database {
namespace {

/// Opened without a lock file, so that a folder that cannot be written will do.
class LmdbFile {
 public:
  LmdbFile(const Path& file, const MoleculeRecord& whole) : size_(std::filesystem::file_size(file)) {
    const auto check = [&](int status) {
      if (status != 0) whole.fail(fmt::format("cannot be opened as LMDB: {}", mdb_strerror(status)));
    };
    MDB_env* environment = nullptr;
    check(mdb_env_create(&environment));
    environment_.reset(environment);
    check(mdb_env_set_mapsize(environment, size_));  // ASE asks for terabytes.
    check(mdb_env_open(environment, file.c_str(), MDB_RDONLY | MDB_NOSUBDIR | MDB_NOLOCK, 0));
    // LMDB maps the file, so a page beyond its end would end the process.
    MDB_envinfo info = {};
    MDB_stat statistics = {};
    check(mdb_env_info(environment, &info));
    check(mdb_env_stat(environment, &statistics));
    if (info.me_last_pgno >= size_ / statistics.ms_psize) whole.fail("the database is cut short");
    MDB_txn* transaction = nullptr;
    check(mdb_txn_begin(environment, nullptr, MDB_RDONLY, &transaction));
    transaction_.reset(transaction);
    check(mdb_dbi_open(transaction, nullptr, 0, &table_));
  }

  /// Unpacked; nothing if there is no such key.
  [[nodiscard]] std::optional<std::string> text_of(std::string key, const MoleculeRecord& record) const {
    MDB_val name = {key.size(), key.data()};
    MDB_val value = {};
    const int status = mdb_get(transaction_.get(), table_, &name, &value);
    if (status == MDB_NOTFOUND) return std::nullopt;
    if (status != 0 || value.mv_size > size_) record.fail("the database is damaged");
    std::string_view packed(static_cast<const char*>(value.mv_data), value.mv_size);
    Inflater inflater([&] { return std::exchange(packed, {}); }, record.entry.source);
    std::string text;
    std::array<char, 1U << 14U> block = {};
    while (const std::size_t count = inflater.read(block)) {
      text.append(block.data(), count);
      if (std::ssize(text) > kLargestRecordBytes)
        record.fail(fmt::format("unpacks to more than the limit of {} MiB", kLargestRecordBytes >> 20));
    }
    return text;
  }

 private:
  std::size_t size_;
  std::unique_ptr<MDB_env, decltype(&mdb_env_close)> environment_{nullptr, mdb_env_close};
  std::unique_ptr<MDB_txn, decltype(&mdb_txn_abort)> transaction_{nullptr, mdb_txn_abort};
  MDB_dbi table_ = 0;
};

}  // namespace

void read_aselmdb(const Path& file, Reading& reading) {
  constexpr std::int64_t kRowsPerMapping =
      1024;  // The pages that were read count as our memory until they are unmapped.
  const MoleculeRecord whole(reading, reading.path());
  std::optional<LmdbFile> rows(std::in_place, file, whole);
  const auto end = parse_integer(rows->text_of("nextid", whole).value_or(""));
  if (!end) whole.fail("the LMDB database is empty or is not ASE's: it has no key 'nextid'");
  if (*end - 1 > kMostMolecules) whole.fail(fmt::format("holds more than the limit of {} molecules", kMostMolecules));
  for (std::int64_t id = 1; id < *end && !reading.full(); ++id) {
    if (id % kRowsPerMapping == 0) rows.emplace(file, whole);
    MoleculeRecord record(reading, fmt::format("{}[id={}]", reading.path(), id));
    if (const auto text = rows->text_of(std::to_string(id), record))
      emit_ase_row(parse_json_object(*text, record), record);
  }
}

}  // namespace assay::dataset::database
