#include "device/specification.hpp"

#include <algorithm>
#include <array>

namespace assay::device {
namespace {

constexpr auto kModels = std::to_array<Specification>({
    {"A100-SXM4-40GB", 19.5, 19.5, 156, 312, 0, 1555, 300, false},
    {"A100-SXM4-80GB", 19.5, 19.5, 156, 312, 0, 2039, 300, false},
    {"A100-PCIE-40GB", 19.5, 19.5, 156, 312, 0, 1555, 0, true},
    {"A100 80GB PCIe", 19.5, 19.5, 156, 312, 0, 1935, 0, true},
    {"H100 80GB HBM3", 66.9, 66.9, 495, 989, 1979, 3350, 450, false},
    {"H100 PCIe", 51, 51, 378, 756, 1513, 2000, 0, true},
    {"H100 NVL", 60, 60, 418, 835, 1671, 3938, 0, true},
    {"H200", 66.9, 66.9, 495, 989, 1979, 4800, 450, false},
    {"GH200 120GB", 66.9, 66.9, 495, 989, 1979, 4000, 0, false},
    {"GH200 480GB", 66.9, 66.9, 495, 989, 1979, 4000, 0, false},
    {"B200", 37, 75, 1125, 2250, 4500, 7700, 900, true},
    {"L40S", 1.4, 91.6, 183, 362, 733, 864, 0, true},
    {"GeForce RTX 3090", 0.56, 35.6, 35.6, 71, 0, 936, 0, true},
    {"GeForce RTX 4090", 1.29, 82.6, 82.6, 165, 330, 1008, 0, true},
});

}  // namespace

const Specification* find_specification(std::string_view name) {
  constexpr std::string_view kMaker = "NVIDIA ";
  if (name.starts_with(kMaker)) name.remove_prefix(kMaker.size());
  const auto* found = std::ranges::find(kModels, name, &Specification::model);
  return found == kModels.end() ? nullptr : found;
}

}  // namespace assay::device
