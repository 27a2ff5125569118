#include "library/geometry_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "dataset/formats/key_values.hpp"
#include "kernels/api/error.hpp"

namespace assay::library {
namespace {

using drivers::Stationary;

struct ConvergenceLevel {
  std::string_view name;
  geometry::Thresholds thresholds;
  double conv_tol;  ///< The most with which the SCF's forces are good enough.
};

constexpr auto kConvergenceLevels = std::to_array<ConvergenceLevel>({
    {"loose", {2.5e-3, 1e-2}, 1e-6},
    {"normal", {4.5e-4, 1.8e-3}, 1e-7},
    {"tight", {1.5e-5, 6e-5}, 1e-11},
    {"very-tight", {2e-6, 6e-6}, 1e-12},
});

const ConvergenceLevel& convergence_level(const std::string& name) {
  const auto* level = std::ranges::find(kConvergenceLevels, name, &ConvergenceLevel::name);
  if (level == kConvergenceLevels.end())
    throw InputError(fmt::format("'{}' is not loose, normal, tight or very-tight", name));
  return *level;
}

std::string joined_parts(const std::string& first, const std::string& second) {
  return first + (first.empty() || second.empty() ? "" : "; ") + second;
}

/// ASE writes its fixed atoms as this column.
std::string frozen_by_mask(const dataset::Entry& entry) {
  const auto mask = std::ranges::find(entry.atom_arrays, "move_mask", &dataset::AtomArray::name);
  if (mask == entry.atom_arrays.end() || mask->numbers.empty()) return "";
  std::string atoms;
  for (std::size_t atom = 0; atom < entry.numbers.size(); ++atom) {
    const auto fixed = std::ranges::count(std::span(mask->numbers).subspan(atom * mask->width, mask->width), 0);
    if (fixed == mask->width) atoms += fmt::format(" {}", atom + 1);
    if (fixed % mask->width != 0)
      throw InputError(fmt::format("{}: move_mask fixes atom {} along some axes only, which is not supported",
                                   entry.source, atom + 1));
  }
  return atoms.empty() ? "" : "freeze" + atoms;
}

std::string own_constraints(const dataset::Entry& entry) {
  std::string text = frozen_by_mask(entry);
  for (const auto& [key, value] : dataset::parse_key_values(entry.extra).pairs) {
    const std::string name = lower_case(key);
    if (name == "constrain" || name == "constraint" || name == "constraints") text = joined_parts(text, value);
  }
  return text;
}

}  // namespace

GeometryOptions::GeometryOptions(bool optimises) {
  options_.goal = optimises ? Stationary::kMinimum : Stationary::kAsGiven;
}

void GeometryOptions::declare(Options& options) {
  if (options_.goal != Stationary::kAsGiven) declare_optimisation(options);
  options.add(
      {"properties", "LIST",
       "further results: loewdin, hirshfeld, mbis, esp, spins, bond_orders, quadrupole, polarizability, hessian", "",
       [this](const std::string& text) { add_properties(text); }, true});
  options.real("temperature", options_.conditions.temperature_kelvin, 0.01, 1e5, "of the thermochemistry, in kelvin");
  options.real("pressure", pressure_atm_, 1e-15, 1e6, "of the thermochemistry, in atmospheres");
}

void GeometryOptions::add_properties(std::string list) {
  std::ranges::replace(list, ',', ' ');
  std::vector<std::string_view> names;
  split_words(list, names);
  for (const std::string_view name : names) {
    if (lower_case(name) == "none") continue;
    if (const auto property = chem::parse_property(name)) {
      options_.properties.insert(*property);
    } else {
      options_.hessian = true;
    }
  }
}

void GeometryOptions::declare_optimisation(Options& options) {
  options.add({"transition-state", "", "find a first-order saddle point instead of a minimum", "",
               [this](const std::string& text) {
                 options_.goal = parse_switch(text) ? Stationary::kSaddlePoint : Stationary::kMinimum;
               }});
  options.add({"frequencies", "", "compute the Hessian, frequencies and thermochemistry at the end", "",
               [this](const std::string& text) { options_.hessian = parse_switch(text) || options_.hessian; }});
  options.add({"constrain", "TEXT",
               "hold coordinates, as in \"distance 1 2 1.5; angle 1 2 3; dihedral 3 1 2 4 60; freeze 5-9\"", "",
               [this](const std::string& text) {
                 if (geometry::parse_constraints(text).empty()) throw InputError("no constraint is given");
                 constraints_ = joined_parts(constraints_, text);
               },
               true});
  options.add({"scan", "TEXT",
               "optimise at each value from first to last, as in \"dihedral 3 1 2 4 0 180 13\" for 13 points", "",
               [this](const std::string& text) {
                 scan_text_ = joined_parts(scan_text_, text);
                 scans_ = geometry::parse_scans(scan_text_);
                 if (scans_.empty()) throw InputError("no coordinate is given");
               },
               true});
  options.add({"convergence", "loose|normal|tight|very-tight", "Gaussian's thresholds of the forces and the step",
               convergence_,
               [this](const std::string& text) { convergence_ = convergence_level(lower_case(text)).name; }});
  options.integer("max-steps", options_.max_steps, 1, 100'000, "the most geometries for a molecule");
  options.flag("trajectory", options_.trajectory, "keep every step's geometry and forces");
}

void GeometryOptions::adjust(dft::Method& method, dft::Outputs& outputs) const {
  constexpr double kConvTolOfAHessian = 3e-10;  // Tight enough to keep floats out of the forces.
  outputs.properties = options_.properties;
  if (!is_on()) return;
  if (method.environment.has_field()) {
    throw InputError(
        "--field is for single points: an optimisation or a Hessian assumes that the molecule may be moved and turned");
  }
  if (!outputs.forces)
    throw InputError("--no-forces is for single points: an optimisation or a Hessian needs the forces");
  method.grid_response = true;
  method.conv_tol =
      std::min({method.conv_tol, convergence_level(convergence_).conv_tol, options_.hessian ? kConvTolOfAHessian : 1});
}

void GeometryOptions::apply_to(dataset::StoreOptions& store) const {
  dataset::Settings& settings = store.method;
  if (options_.hessian)
    settings.insert({{dataset::kHessian, "central differences"},
                     {"temperature", options_.conditions.temperature_kelvin},
                     {"pressure", pressure_atm_}});
  if (options_.goal == Stationary::kAsGiven) return;
  if (store.append)
    throw InputError(
        "--append knows molecules by their geometries, which an optimisation changes; write a new file, and join the "
        "two with `assay convert`");
  settings[dataset::kOptimize] = options_.goal == Stationary::kMinimum ? "minimum" : "transition state";
  settings["convergence"] = convergence_;
  settings["max_steps"] = std::int64_t{options_.max_steps};
  if (!constraints_.empty()) settings["constraints"] = constraints_;
  if (!scans_.empty()) settings[dataset::kScan] = scan_text_;
  if (options_.trajectory) settings[dataset::kTrajectory] = std::int64_t{1};
  store.expand = [this](dataset::Entry& entry, const dataset::EntrySink& sink) {
    entry.reference_energy = dataset::kMissing;  // The labels are those of another geometry.
    entry.reference_forces.clear();
    add_points(entry, 0, sink);
  };
}

void GeometryOptions::add_points(dataset::Entry& entry, std::size_t first_scan, const dataset::EntrySink& sink) const {
  if (first_scan == scans_.size()) {
    entry.constraints = joined_parts(entry.constraints, joined_parts(constraints_, own_constraints(entry)));
    sink(entry);
    return;
  }
  for (const double value : scans_[first_scan].values) {
    dataset::Entry point = entry;
    point.name += fmt::format("@{}", value);
    point.constraints = joined_parts(point.constraints, fmt::format("{} {}", scans_[first_scan].coordinate, value));
    add_points(point, first_scan + 1, sink);
  }
}

drivers::MakeDriver GeometryOptions::make_drivers(const dft::Outputs& outputs, const dft::Method& method) const {
  drivers::OptimisationOptions options = options_;
  options.thresholds = convergence_level(convergence_).thresholds;
  options.scanned = static_cast<int>(scans_.size());
  options.conditions.pressure_pascal *= pressure_atm_;
  options.matrices = outputs.matrices;
  options.method = method;
  return drivers::optimisations(options);
}

}  // namespace assay::library
