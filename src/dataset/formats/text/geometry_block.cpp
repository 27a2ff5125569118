#include "dataset/formats/text/geometry_block.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numbers>

#include "base/text.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset::text {
namespace {

using Point = chem::Vector3;

Point from_to(const Point& a, const Point& b) { return {b[0] - a[0], b[1] - a[1], b[2] - a[2]}; }

Point cross_product(const Point& a, const Point& b) {
  return {(a[1] * b[2]) - (a[2] * b[1]), (a[2] * b[0]) - (a[0] * b[2]), (a[0] * b[1]) - (a[1] * b[0])};
}

/// Zero for a vector too short to have a direction.
Point direction_of(const Point& a) {
  constexpr double kShortest = 1e-8;
  const double length = std::hypot(a[0], a[1], a[2]);
  return length < kShortest ? Point{} : Point{a[0] / length, a[1] / length, a[2] / length};
}

/// The point D with |DC| = r, the angle DCB and the dihedral DCBA; nothing if A, B and C do not determine it.
/// D = C + r (-cos(angle) u + sin(angle) (cos(dihedral) n x u + sin(dihedral) n)), with u along BC and n along AB x u:
/// Parsons, Holmes, Rojas, Tsai, Strauss, J. Comput. Chem. 26, 1063 (2005).
std::optional<Point> place_atom(const std::array<Point, 3>& cba, const Point& values) {
  constexpr double kRadiansPerDegree = std::numbers::pi / 180;
  const auto& [c, b, a] = cba;
  const double angle = values[1] * kRadiansPerDegree;
  const double dihedral = values[2] * kRadiansPerDegree;
  const Point u = direction_of(from_to(b, c));
  const Point n = direction_of(cross_product(from_to(a, b), u));
  if (u == Point{} || (n == Point{} && std::remainder(values[1], 180) != 0)) return std::nullopt;
  const Point m = cross_product(n, u);
  Point d = c;
  for (std::size_t i = 0; i < 3; ++i) {
    d[i] += values[0] * ((std::sin(angle) * ((std::cos(dihedral) * m[i]) + (std::sin(dihedral) * n[i]))) -
                         (std::cos(angle) * u[i]));
  }
  return d;
}

/// Gaussian's X, its Bq without an element and so without functions, and ORCA's DA and Xx.
bool is_dummy(const std::string& label) {
  const std::string_view letters = std::string_view(label).substr(0, label.find_first_of("0123456789"));
  return letters == "x" || letters == "xx" || letters == "da" || letters == "bq" || label == "-1" || label == "0";
}

std::string_view without_sign(std::string_view word) { return word.substr(word.find_first_of("+-") == 0 ? 1 : 0); }

}  // namespace

GeometryBlock::Row& GeometryBlock::add_row(std::string_view label) {
  if (std::ssize(rows_) == kMostAtoms)
    lines_->fail(fmt::format("there are more atoms than the limit of {}", kMostAtoms));
  Row& row = rows_.emplace_back();
  row.label = lower_case(label);
  row.number = is_dummy(row.label) ? 0 : lines_->element(label);
  return row;
}

void GeometryBlock::add_value(Row& row, std::string_view word) {
  const std::string_view name = without_sign(word);
  if (!parse_real(word) && !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0) {
    variables_.try_emplace(lower_case(name));
    row.values.push_back(lower_case(word));
  } else {
    row.values.push_back(fmt::to_string(lines_->real(word)));
  }
}

void GeometryBlock::add_cartesian(const Fields& fields) {
  lines_->require_fields(fields, 4, "an atom with three coordinates");
  Row& row = add_row(fields[0]);
  row.cartesian = true;
  for (std::size_t i = 1; i < 4; ++i) add_value(row, fields[i]);
}

std::size_t GeometryBlock::reference(std::string_view word) const {
  const auto given = parse_integer(word);
  const std::int64_t number =
      given ? *given : std::ranges::find(rows_, lower_case(word), &Row::label) - rows_.begin() + 1;
  if (number < 1 || number >= std::ssize(rows_))
    lines_->fail(fmt::format("{} is no earlier atom of the Z-matrix", excerpt(word)));
  return static_cast<std::size_t>(number - 1);
}

void GeometryBlock::add_internal(const Fields& fields) {
  const std::size_t pairs = std::min<std::size_t>(rows_.size(), 3);
  if (fields.size() != 1 + (2 * pairs)) {
    lines_->fail(
        fmt::format("expected three coordinates or the {} fields of a Z-matrix after the element, found {} fields",
                    2 * pairs, fields.size() - 1));
  }
  Row& row = add_row(fields[0]);
  for (std::size_t i = 1; i < fields.size(); i += 2) {
    row.references.push_back(reference(fields[i]));
    add_value(row, fields[i + 1]);
  }
}

void GeometryBlock::define(std::string_view variable, double value) {
  if (const auto used = variables_.find(lower_case(variable)); used != variables_.end()) used->second = value;
}

bool GeometryBlock::has_undefined_variables() const {
  return std::ranges::any_of(variables_, [](const auto& variable) { return !variable.second; });
}

double GeometryBlock::value_of(const std::string& word, const MoleculeRecord& record) const {
  if (const auto number = parse_real(word)) return *number;
  const std::optional<double> value = variables_.at(std::string(without_sign(word)));
  if (!value) record.fail(fmt::format("{} is neither a number nor a variable with a value", excerpt(word)));
  return word.starts_with('-') ? -*value : *value;
}

void GeometryBlock::add_to(MoleculeRecord& record) const {
  std::vector<Point> points;
  for (const Row& row : rows_) {
    Point values = {};
    for (std::size_t i = 0; i < row.values.size(); ++i) values[i] = value_of(row.values[i], record);
    std::optional<Point> point = row.cartesian ? values : Point{};
    // As in Gaussian, the second atom lies along z, and the third in the xz plane.
    if (row.references.size() == 1) point = Point{points[0][0], points[0][1], points[0][2] + values[0]};
    if (row.references.size() > 1) {
      const Point& b = points[row.references[1]];
      const Point a = row.references.size() > 2 ? points[row.references[2]] : Point{b[0] + 1, b[1], b[2]};
      point = place_atom({points[row.references[0]], b, a}, values);
    }
    if (!point) record.fail(fmt::format("the Z-matrix refers atom {} to atoms that lie in a line", points.size() + 1));
    points.push_back(*point);
    if (row.number != 0) record.add_atom(row.number, *point);
  }
}

}  // namespace assay::dataset::text
