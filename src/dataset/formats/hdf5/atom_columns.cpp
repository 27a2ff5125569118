#include "dataset/formats/hdf5/atom_columns.hpp"

#include <fmt/core.h>

namespace assay::dataset {

void AtomColumns::pad(Output& output) const {
  if (output.type == AtomArray::Type::kText) {
    output.texts.pad_to(atoms_, "");
  } else {
    output.numbers.skip_to(atoms_);
  }
}

AtomColumns::Output& AtomColumns::padded_output(const AtomArray& array) {
  auto at = outputs_.find(array.kind());
  if (at == outputs_.end()) {
    std::string path = "atoms_extra/" + array.name;
    for (int copy = 2; !paths_.insert(path).second; ++copy) path = fmt::format("atoms_extra/{}_{}", array.name, copy);
    Output output{array.type, {*file_, path, array.units, array.width}, {*file_, path, array.units, array.width}};
    at = outputs_.emplace(array.kind(), std::move(output)).first;
  }
  pad(at->second);
  return at->second;
}

void AtomColumns::push(const Entry& entry) {
  for (const AtomArray& array : entry.atom_arrays) {
    Output& output = padded_output(array);
    output.numbers.append(array.numbers);
    output.texts.append(array.texts);
  }
  atoms_ += std::ssize(entry.numbers);
}

void AtomColumns::close() {
  for (auto& [kind, output] : outputs_) {
    pad(output);
    if (output.type == AtomArray::Type::kText) {
      output.texts.close();
    } else {
      output.numbers.close({{"type", std::string(1, static_cast<char>(output.type))}});
    }
  }
}

}  // namespace assay::dataset
