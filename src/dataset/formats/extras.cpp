#include "dataset/formats/extras.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <span>

#include "dataset/formats/key_values.hpp"
#include "dataset/limits.hpp"
#include "dataset/settings.hpp"

namespace assay::dataset {
namespace {

using Type = AtomArray::Type;

template <class T>
void take_front(std::span<const T>& values, std::size_t count, std::vector<T>& taken) {
  if (values.empty()) return;
  taken.assign(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(count));
  values = values.subspan(count);
}

void append_atom_values(const AtomArray& model, Array& array, std::vector<Entry>& entries) {
  std::int64_t values = 0;
  for (const Entry& entry : entries) values += std::ssize(entry.numbers) * model.width;
  const std::int64_t rows = values / array.row_size();
  const std::vector<double> numbers = model.type == Type::kText ? std::vector<double>() : array.next_numbers(rows);
  const std::vector<std::string> texts =
      model.type == Type::kText ? array.next_texts(rows) : std::vector<std::string>();
  std::span<const double> numbers_left = numbers;
  std::span<const std::string> texts_left = texts;
  for (Entry& entry : entries) {
    AtomArray own = model;
    take_front(numbers_left, entry.numbers.size() * model.width, own.numbers);
    take_front(texts_left, entry.numbers.size() * model.width, own.texts);
    if (!own.is_missing()) entry.atom_arrays.push_back(std::move(own));
  }
}

}  // namespace

bool Extras::suits_atom(const Shape& row) {
  return row.empty() || row == Shape{3, 3} || (row.size() == 1 && row[0] >= 1 && row[0] <= kWidestAtomArray);
}

bool Extras::suits_molecule(const Shape& row) {
  return row.empty() || row == Shape{1} || row == Shape{3} || row == Shape{6} || row == Shape{9} || row == Shape{3, 3};
}

void Extras::add_keys(std::string key, std::unique_ptr<Array> array) {
  if (array->kind() != Array::Kind::kOther) keys_.emplace_back(std::move(key), std::move(array));
}

void Extras::add_atom_values(std::string name, std::unique_ptr<Array> array, int width, const Settings& attributes) {
  if (array->kind() == Array::Kind::kOther) return;
  AtomArray model;
  model.name = std::move(name);
  model.width = width;
  for (const char* key : {"u", "units"}) {
    if (attributes.contains(key)) model.units = setting_text(attributes, key);
  }
  const Type declared = atom_array_type(setting_text(attributes, "type"));
  if (declared != Type::kText) model.type = declared;
  if (array->kind() == Array::Kind::kInteger) model.type = Type::kInteger;
  if (array->kind() == Array::Kind::kText) model.type = Type::kText;
  atom_values_.emplace_back(std::move(model), std::move(array));
}

void Extras::append_keys(std::vector<Entry>& entries) {
  for (const auto& [key, array] : keys_) {
    const std::vector<std::string> texts = array->next_texts(std::ssize(entries));
    const auto width = static_cast<std::size_t>(array->row_size());
    for (std::size_t i = 0; i < entries.size(); ++i) {
      append_key_value(entries[i].extra, key,
                       fmt::format("{}", fmt::join(std::span(texts).subspan(i * width, width), " ")));
    }
  }
}

void Extras::append_to(std::vector<Entry>& entries) {
  append_keys(entries);
  for (const auto& [model, array] : atom_values_) append_atom_values(model, *array, entries);
}

}  // namespace assay::dataset
