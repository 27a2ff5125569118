// Distinguishes the errors that World::together() throws on all ranks from those of a single rank.
#pragma once

#include <exception>
#include <string>

namespace assay::cluster {

class World;

struct ThrownByAll {
  const World* world;
};

template <typename Error>
class SharedError : public Error, public ThrownByAll {
 public:
  SharedError(const World& all, const std::string& text) : Error(text), ThrownByAll{&all} {}
};

/// Whether all ranks of `world` have thrown `error` at the same point, and so may go on together.
inline bool is_shared(const std::exception& error, const World& world) {
  const auto* shared = dynamic_cast<const ThrownByAll*>(&error);
  return shared != nullptr && shared->world == &world;
}

}  // namespace assay::cluster
