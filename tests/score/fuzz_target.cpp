// The entry point for libFuzzer (scripts/fuzz_torch_reader.sh), which the test suite calls too. Anything but a result
// or an InputError is a fault.
#include <sstream>

#include "kernels/api/error.hpp"
#include "score/torch/torch_file.hpp"

namespace assay::score {
namespace {

constexpr std::int64_t kMostValues = 4096;

void read_archive(const std::string& bytes) {
  TorchFile file(std::make_unique<std::istringstream>(bytes), "file");
  for (const char* key : {"view", "numpy", "float16", "lists", "pos", "overlap"}) {
    if (file.has(key)) file.tensor(key, kMostValues);
  }
  file.integer("scalar");
  static_cast<void>(file.text("text"));
}

/// Without the archive, whose checksums would stop nearly every change.
void read_pickle(const std::string& bytes) {
  const pickle::Pickle pickle(bytes, names_plain_data);
  for (const pickle::Object* object : pickle.root().items) {
    try {
      to_tensor(*object, [](std::string_view) { return std::string(160, '\1'); }, kMostValues);
    } catch (const InputError&) {
      continue;
    }
  }
}

}  // namespace
}  // namespace assay::score

/// Returns 0 always, as libFuzzer asks.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {  // NOLINT(*-identifier-naming)
  const std::string bytes(data, data + size);
  try {
    (bytes.starts_with('P') ? assay::score::read_archive : assay::score::read_pickle)(bytes);
  } catch (const assay::InputError&) {
    return 0;
  }
  return 0;
}
