#include "dataset/store/codec.hpp"

#include "base/serialise.hpp"
#include "kernels/api/error.hpp"

namespace assay::dataset {
namespace {

void entry_fields(auto& code, auto& e) {
  code(e.name, e.source, e.extra, e.numbers, e.positions_angstrom, e.charge, e.multiplicity, e.reference_energy,
       e.reference_forces);
}

void atom_array_fields(auto& code, auto& a) { code(a.name, a.type, a.width, a.units, a.numbers); }

void result_fields(auto& code, auto& r) {
  code(r.status, r.message, r.energy, r.homo, r.lumo, r.dipole, r.gradient_norm, r.cycles, r.nao, r.forces,
       r.dispersion_energy, r.spin_squared, r.spin_channels, r.scf_method, r.mulliken_charges);
}

StoredBlock decode_block(Decoder& decoder) {
  StoredBlock block;
  decoder(block.array.matrix);
  block.array.beta = decoder.get<std::uint8_t>() != 0;
  decoder(block.file, block.start);
  return block;
}

}  // namespace

std::string encode(const Settings& settings) {
  Encoder encoder;
  encoder(static_cast<std::uint32_t>(settings.size()));
  for (const auto& [name, value] : settings) {
    encoder(name, static_cast<std::uint8_t>(value.index()));
    std::visit(encoder, value);
  }
  return std::move(encoder).bytes();
}

std::string encode(const Entry& entry) {
  Encoder encoder;
  entry_fields(encoder, entry);
  encoder(static_cast<std::uint32_t>(entry.atom_arrays.size()));
  for (const AtomArray& array : entry.atom_arrays) {
    atom_array_fields(encoder, array);
    encoder(static_cast<std::uint32_t>(array.texts.size()));
    for (const std::string& text : array.texts) encoder(text);
  }
  return std::move(encoder).bytes();
}

std::string encode(std::int64_t index, const chem::MoleculeResult& result, const std::vector<StoredBlock>& blocks) {
  Encoder encoder;
  encoder(index);
  result_fields(encoder, result);
  encoder(static_cast<std::uint32_t>(blocks.size()));
  for (const StoredBlock& block : blocks) encoder(block.array.matrix, block.array.beta, block.file, block.start);
  return std::move(encoder).bytes();
}

Settings decode_settings(std::string_view payload) {
  Decoder decoder(payload);
  Settings settings;
  for (auto left = decoder.get<std::uint32_t>(); left > 0; --left) {
    Setting& value = settings[decoder.get<std::string>()];
    const auto alternative = decoder.get<std::uint8_t>();
    if (alternative == 1) value = 0.0;
    if (alternative == 2) value = std::string();
    std::visit(decoder, value);
  }
  return settings;
}

Entry decode_entry(std::string_view payload) {
  Decoder decoder(payload);
  Entry entry;
  entry_fields(decoder, entry);
  for (auto arrays = decoder.get<std::uint32_t>(); arrays > 0; --arrays) {
    AtomArray& array = entry.atom_arrays.emplace_back();
    atom_array_fields(decoder, array);
    for (auto texts = decoder.get<std::uint32_t>(); texts > 0; --texts) decoder(array.texts.emplace_back());
  }
  return entry;
}

IndexedResult decode_result(std::string_view payload) {
  Decoder decoder(payload);
  IndexedResult decoded;
  decoder(decoded.index);
  result_fields(decoder, decoded.result);
  for (auto left = decoder.get<std::uint32_t>(); left > 0; --left) decoded.blocks.push_back(decode_block(decoder));
  if (decoded.result.status > chem::Status::kPending) throw RunError("a record of the saved run has an unknown status");
  return decoded;
}

}  // namespace assay::dataset
