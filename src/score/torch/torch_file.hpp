// A dictionary that torch.save() has written: a zip archive of one pickle and the storages of its tensors.
#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/zip.hpp"
#include "score/torch/tensor.hpp"

namespace assay::score {

/// Every failure is an InputError that begins with the path.
class TorchFile {
 public:
  explicit TorchFile(const std::string& path);
  TorchFile(std::unique_ptr<std::istream> stream, std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }

  /// A key whose value is None counts as absent.
  [[nodiscard]] bool has(std::string_view key) const { return find(key) != nullptr; }

  Tensor tensor(std::string_view key, std::int64_t most_values);
  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;

  /// A whole number or a truth value, also inside a tensor of one element.
  std::optional<std::int64_t> integer(std::string_view key);

  [[noreturn]] void fail(std::string_view cause) const;

 private:
  [[nodiscard]] const pickle::Object* find(std::string_view key) const;
  std::optional<std::string> read_member(std::string_view name);
  bool advance_to(std::string_view name);

  std::unique_ptr<std::istream> stream_;
  std::string path_;
  std::unique_ptr<ZipReader> zip_;
  std::map<std::string, int, std::less<>> members_;  ///< The index of each that was passed, by its name in the folder.
  std::unique_ptr<pickle::Pickle> pickle_;
};

}  // namespace assay::score
