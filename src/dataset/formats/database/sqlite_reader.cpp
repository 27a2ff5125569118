// ASE's table `systems`, and the table `data` of QH9 and nablaDFT. Their arrays are blobs of little-endian numbers.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "dataset/formats/database/ase_row.hpp"
#include "dataset/formats/database/readers.hpp"
#include "dataset/formats/database/sqlite_query.hpp"
#include "dataset/limits.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset::database {
namespace {

using Columns = std::map<std::string, std::string>;

/// Null for a blob. QH9 has NumPy's integers as blobs in columns that are declared as integers.
nlohmann::json scalar_of(const SqliteQuery& query, const std::string& column, bool declared_integer = false) {
  const int type = query.type(column);
  if (type == SQLITE_INTEGER) return query.integer(column);
  if (type == SQLITE_FLOAT) return query.real(column);
  if (type == SQLITE_TEXT) return std::string(query.bytes(column));
  if (type == SQLITE_BLOB && declared_integer) return little_endian(query.bytes(column), 0, 8);
  return nullptr;
}

nlohmann::json blob_numbers(std::string_view blob, std::string_view type, const MoleculeRecord& record) {
  if (blob.size() > kMostAtoms * kWidestAtomArray * sizeof(double))
    record.fail(fmt::format("has more atoms than the limit of {}", kMostAtoms));
  return decode_numbers(blob, type, record);
}

/// ase.db.core.object_to_bytes: the offset of the JSON, the arrays' bytes, and the JSON. Older files have JSON alone.
nlohmann::json ase_data_of(const SqliteQuery& query, const MoleculeRecord& record) {
  const bool binary = query.type("data") == SQLITE_BLOB;
  const std::string_view blob = query.bytes("data");
  const auto bytes_at = [&](std::uint64_t offset, std::uint64_t count) {
    if (offset > blob.size() || count > blob.size() - offset) record.fail("its data is damaged");
    return std::string(blob.substr(offset, count));
  };
  const std::uint64_t start = binary ? little_endian(blob, 0, 8) : 0;
  const std::string text = bytes_at(start, blob.size() - start);
  if (text.empty() || text == "null") return nullptr;
  nlohmann::json data = parse_json_object(fmt::format(R"({{"data":{}}})", text), record);
  if (!data["data"].is_object()) return {{"data", data["data"]}};
  for (nlohmann::json& value : data["data"]) {
    if (binary && value.contains("__ndarray__")) value = load_array(value["__ndarray__"], bytes_at, record);
  }
  return data["data"];
}

nlohmann::json ase_row_of(const SqliteQuery& query, const MoleculeRecord& record) {
  nlohmann::json row = nlohmann::json::object();
  // The column `charge` is only the sum of the initial charges, and 0 if there are none.
  for (const char* column :
       {"unique_id", "constraints", "calculator", "calculator_parameters", "energy", "free_energy", "magmom"})
    row[column] = scalar_of(query, column);
  if (row["calculator_parameters"] == "{}") row.erase("calculator_parameters");
  for (const std::string column : {"numbers", "tags", "positions", "cell", "initial_magmoms", "initial_charges",
                                   "masses", "momenta", "forces", "stress", "dipole", "magmoms", "charges"}) {
    if (query.type(column) == SQLITE_NULL) continue;
    const bool integers = column == "numbers" || column == "tags";
    row[column] = blob_numbers(query.bytes(column), integers ? "int32" : "float64", record);
  }
  for (const char* column : {"momenta", "initial_magmoms", "magmoms"}) {  // A blob does not hold its shape.
    if (row.contains(column))
      row[column] = {{"__ndarray__", {nlohmann::json::array({row["numbers"].size()}), "float64", row[column]}}};
  }
  const std::int64_t periodic = query.integer("pbc");
  row["pbc"] = {periodic & 1, periodic & 2, periodic & 4};
  if (!query.bytes("key_value_pairs").empty())
    row["key_value_pairs"] = parse_json_object(query.bytes("key_value_pairs"), record);
  row["data"] = ase_data_of(query, record);
  return row;
}

void read_ase_table(const SqliteFile& file, Reading& reading) {
  for (SqliteQuery query(file, "SELECT * FROM systems ORDER BY rowid"); !reading.full() && query.next();) {
    MoleculeRecord record(reading, fmt::format("{}[id={}]", reading.path(), query.integer("id")));
    emit_ase_row(ase_row_of(query, record), record);
  }
}

/// Each has the atomic numbers in Z, and its labels in atomic units.
struct DataTable {
  const char* mark;  ///< A column that the later rows lack.
  const char* positions;
  double angstrom_per_unit;
  const char* energy;
  const char* forces;
};

constexpr std::array<DataTable, 3> kDataTables = {{
    {"geo_id", "pos", chem::kAngstromPerBohr, "epot", ""},  // QH9-dynamic
    {"Ham", "pos", 1, "", ""},                              // QH9-stable
    {"H", "R", chem::kAngstromPerBohr, "E", "F"},           // nablaDFT
}};

void read_data_row(const SqliteQuery& query, const DataTable& table, const Columns& fields, MoleculeRecord& record) {
  // The blobs have the width of the arrays that were saved. No atomic number is 0, as the upper half of an int64 is.
  const std::string_view z = query.bytes("Z");
  const bool wide = z.size() >= 8 && little_endian(z, 4, 4) == 0;
  const auto numbers = flat_numbers(blob_numbers(z, wide ? "int64" : "int32", record)).value_or(std::vector<double>());
  const auto vectors = [&](const char* column) {
    const std::string_view blob = query.bytes(column);
    const bool single = blob.size() == numbers.size() * 3 * sizeof(float);
    return flat_numbers(blob_numbers(blob, single ? "float32" : "float64", record)).value_or(std::vector<double>());
  };
  record.set_atoms(numbers, vectors(table.positions));
  record.metadata.angstrom_per_unit = table.angstrom_per_unit;
  if (scalar_of(query, table.energy).is_number()) record.entry.reference_energy = query.real(table.energy);
  if (query.type(table.forces) != SQLITE_NULL) record.set_forces(vectors(table.forces), 1);
  for (const auto& [column, type] : fields)
    add_json_field(column, scalar_of(query, column, type.starts_with("int")), record);
  record.emit();
}

std::string quoted_name(const std::string& name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

void read_data_table(const SqliteFile& file, const DataTable& table, Columns fields, Reading& reading) {
  // The matrices, which are most of the file, are not selected.
  std::string selection = "data.Z";
  for (const auto& [column, type] : fields) {
    if (type != "blob" || column == table.positions || column == table.forces)
      selection += ", data." + quoted_name(column);
  }
  std::erase_if(fields, [&](const auto& field) {
    return field.second == "blob" || field.first == table.energy || field.first == "N";
  });
  const bool has_ids = file.columns_of("dataset_ids").contains("MOSES_ID");
  if (has_ids) fields.insert({{"MOSES_ID", "int"}, {"CONFORMER_ID", "int"}});
  SqliteQuery query(file, fmt::format("SELECT {}{} ORDER BY data.rowid", selection,
                                      has_ids ? ", MOSES_ID, CONFORMER_ID FROM data LEFT JOIN dataset_ids USING (id)"
                                              : " FROM data"));
  while (!reading.full() && query.next()) {
    MoleculeRecord record(reading, fmt::format("{}[{}]", reading.path(), reading.count_in_file()));
    read_data_row(query, table, fields, record);
  }
}

}  // namespace

void read_sqlite(const Path& file, Reading& reading) {
  const SqliteFile sqlite(file, reading.path());
  if (sqlite.columns_of("systems").contains("positions")) {
    read_ase_table(sqlite, reading);
    return;
  }
  const Columns columns = sqlite.columns_of("data");
  const auto* const table = std::ranges::find_if(kDataTables, [&](const DataTable& row) {
    return columns.contains("Z") && columns.contains(row.positions) && columns.contains(row.mark);
  });
  if (table == kDataTables.end())
    throw InputError(
        fmt::format("{}: the SQLite database is not in the layout of ASE, QH9 or nablaDFT", reading.path()));
  read_data_table(sqlite, *table, columns, reading);
}

}  // namespace assay::dataset::database
