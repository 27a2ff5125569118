#include "drivers/single_point.hpp"

#include <utility>

namespace assay::drivers {
namespace {

class SinglePoint final : public Driver {
 public:
  SinglePoint(chem::Molecule molecule, const dft::Outputs& outputs) {
    jobs_.push_back({.molecule = std::move(molecule), .outputs = outputs});
  }

  std::vector<dft::Job> first_jobs() override { return std::move(jobs_); }

  std::vector<dft::Job> next_jobs(std::vector<dft::Finished> results) override {
    result_ = std::move(results.front().result);
    return {};
  }

  chem::MoleculeResult take_result() override { return std::move(result_); }

 private:
  std::vector<dft::Job> jobs_;
  chem::MoleculeResult result_;
};

}  // namespace

MakeDriver single_points(const dft::Outputs& outputs) {
  return [outputs](chem::Molecule molecule) { return std::make_unique<SinglePoint>(std::move(molecule), outputs); };
}

}  // namespace assay::drivers
