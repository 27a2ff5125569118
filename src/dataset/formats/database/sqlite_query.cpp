#include "dataset/formats/database/sqlite_query.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "dataset/limits.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset::database {

SqliteFile::SqliteFile(const Path& file, std::string place) : place_(std::move(place)) {
  constexpr int kWaitForWriterMilliseconds = 5000;
  sqlite3* opened = nullptr;
  // A relative name that begins with "file:" would be taken for a URI.
  const int status = sqlite3_open_v2(std::filesystem::absolute(file).c_str(), &opened, SQLITE_OPEN_READONLY, nullptr);
  handle_.reset(opened);
  if (status != SQLITE_OK) fail_with_library_error();
  sqlite3_limit(opened, SQLITE_LIMIT_LENGTH, kLargestRecordBytes);
  sqlite3_busy_timeout(opened, kWaitForWriterMilliseconds);
}

void SqliteFile::fail_with_library_error() const {
  const int code = sqlite3_errcode(handle());
  if (code == SQLITE_TOOBIG)
    throw InputError(fmt::format("{}: a value is larger than the limit of {} MiB", place_, kLargestRecordBytes >> 20));
  throw InputError(fmt::format("{}: cannot be read as SQLite: {}", place_, sqlite3_errstr(code)));
}

std::map<std::string, std::string> SqliteFile::columns_of(const std::string& table) const {
  SqliteQuery query(
      *this, fmt::format("SELECT c.name AS name, c.type AS type FROM sqlite_master t, pragma_table_info(t.name) c "
                         "WHERE t.type = 'table' AND t.name = '{}'",
                         table));
  std::map<std::string, std::string> columns;
  while (query.next()) columns.emplace(query.bytes("name"), lower_case(query.bytes("type")));
  return columns;
}

SqliteQuery::SqliteQuery(const SqliteFile& file, const std::string& sql) : file_(&file) {
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(file.handle(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
    file.fail_with_library_error();
  statement_.reset(prepared);
  for (int i = 0; i < sqlite3_column_count(prepared); ++i) indices_.emplace(sqlite3_column_name(prepared, i), i);
}

bool SqliteQuery::next() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) file_->fail_with_library_error();
  return status == SQLITE_ROW;
}

int SqliteQuery::index_of(const std::string& column) const {
  const auto found = indices_.find(column);
  return found == indices_.end() ? -1 : found->second;
}

int SqliteQuery::type(const std::string& column) const {
  return index_of(column) < 0 ? SQLITE_NULL : sqlite3_column_type(statement_.get(), index_of(column));
}

double SqliteQuery::real(const std::string& column) const {
  return type(column) == SQLITE_NULL ? 0 : sqlite3_column_double(statement_.get(), index_of(column));
}

std::int64_t SqliteQuery::integer(const std::string& column) const {
  return type(column) == SQLITE_NULL ? 0 : sqlite3_column_int64(statement_.get(), index_of(column));
}

std::string_view SqliteQuery::bytes(const std::string& column) const {
  if (type(column) == SQLITE_NULL) return {};
  const auto* const data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), index_of(column)));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), index_of(column)))};
}

}  // namespace assay::dataset::database
