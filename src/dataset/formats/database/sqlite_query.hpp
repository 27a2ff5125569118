// The rows of an SQLite database that is opened only for reading. Failures are InputErrors.
#pragma once

#include <sqlite3.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/file.hpp"

namespace assay::dataset::database {

class SqliteFile {
 public:
  /// `place` begins every message.
  SqliteFile(const Path& file, std::string place);

  /// The declared types of a table's columns, in lower case, by name; empty if there is no such table.
  [[nodiscard]] std::map<std::string, std::string> columns_of(const std::string& table) const;

  [[nodiscard]] sqlite3* handle() const { return handle_.get(); }
  [[noreturn]] void fail_with_library_error() const;

 private:
  std::string place_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> handle_{nullptr, sqlite3_close};
};

class SqliteQuery {
 public:
  SqliteQuery(const SqliteFile& file, const std::string& sql);

  /// False after the last row.
  bool next();

  // Of the current row. A column that the query lacks is null.
  [[nodiscard]] int type(const std::string& column) const;
  [[nodiscard]] double real(const std::string& column) const;
  [[nodiscard]] std::int64_t integer(const std::string& column) const;

  /// A blob, or any other value as text. Valid until the next row.
  [[nodiscard]] std::string_view bytes(const std::string& column) const;

 private:
  [[nodiscard]] int index_of(const std::string& column) const;

  const SqliteFile* file_;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, sqlite3_finalize};
  std::map<std::string, int> indices_;
};

}  // namespace assay::dataset::database
