// Python's pickle format, protocols 2 to 5, as inert data: calls are recorded, never executed.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace assay::score::pickle {

struct Object {
  enum class Kind : std::uint8_t { kNone, kInteger, kReal, kText, kBytes, kSequence, kDict, kName, kCall, kPersistent };

  Kind kind = Kind::kNone;
  std::int64_t integer = 0;  ///< Also a truth value.
  double real = 0;
  std::string_view text{};             ///< Text in UTF-8, bytes, or the "module.name" of a name or a call.
  std::vector<const Object*> items{};  ///< Of a tuple or list; of a dict, keys and values in turn.
  const Object* arguments = nullptr;   ///< Of a call or a persistent reference: a sequence.
  const Object* state = nullptr;       ///< What a call's result was to be given.
};

class Pickle {
 public:
  static constexpr std::size_t kMostSteps = 2'000'000;

  /// Throws InputError for damage, and for any name that `allows` does not, even one that nothing refers to.
  Pickle(std::string bytes, const std::function<bool(std::string_view)>& allows);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;
  ~Pickle() = default;

  /// Objects may refer to each other in cycles.
  [[nodiscard]] const Object& root() const { return *root_; }

 private:
  class Machine;

  std::string bytes_;
  std::deque<std::string> names_;
  std::deque<Object> objects_;
  const Object* root_ = nullptr;
};

}  // namespace assay::score::pickle
