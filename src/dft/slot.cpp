#include "dft/slot.hpp"

#include "chem/validation.hpp"

namespace assay::dft {

Slot::Slot(Job admitted, const Plan& plan, const Catalogue& catalogue, SlotScalars* device_scalars, Layout& layout)
    : job(std::move(admitted)),
      origin(plan.origin),
      scalars(device_scalars),
      system(plan, static_cast<int>(chem::electron_count(job.molecule)), catalogue.method(), &scalars->system, layout),
      scf(system, catalogue, &scalars->scf, layout) {}

}  // namespace assay::dft
