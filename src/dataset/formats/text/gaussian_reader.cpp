// Gaussian's input: a route, a title and a molecule, each ended by an empty line. --Link1-- begins another job.
#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "chem/elements.hpp"
#include "dataset/formats/text/geometry_block.hpp"
#include "dataset/formats/text/readers.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset::text {
namespace {

/// With blanks for the separators in `marks`.
std::string with_blanks_for(std::string_view line, std::string_view marks) {
  std::string plain(line);
  std::ranges::replace_if(plain, [&](char c) { return marks.find(c) != std::string_view::npos; }, ' ');
  return plain;
}

/// Without an atom's parameters, such as (Fragment=1, Iso=13).
std::string without_parameters(std::string line) {
  const std::size_t open = line.find('(');
  const std::size_t close = line.find(')', open);
  return close == std::string::npos ? line : line.erase(open, close - open + 1);
}

/// The molecule's pair may be followed by those of its fragments or layers.
bool is_charge_and_spin(std::string_view line) {
  const std::string plain = with_blanks_for(line.substr(0, line.find('!')), ",");
  const Fields fields = fields_of(plain);
  return fields.size() >= 2 && fields.size() % 2 == 0 && std::ranges::all_of(fields, [](std::string_view field) {
           return parse_integer(field) && field.find('.') == std::string_view::npos;
         });
}

/// The keywords of a route and their options, as in "opt=(qst2, tight)".
class Route {
 public:
  explicit Route(const std::string& text) {
    std::string plain = lower_case(text);
    int depth = 0;
    for (char& c : plain) {
      depth += c == '(' ? 1 : c == ')' ? -1 : 0;
      if (depth > 0 && (c == ' ' || c == ',')) c = ';';
    }
    plain = with_blanks_for(plain, "#,");
    for (const std::string_view field : fields_of(plain)) {
      if (keywords_.empty() || !(field.find_first_of("=(") == 0 || keywords_.back().ends_with('=')))
        keywords_.emplace_back();
      keywords_.back() += field;
    }
  }

  /// Both may be abbreviated in the route, but not below these beginnings.
  [[nodiscard]] bool has(std::string_view keyword, std::string_view option = "") const {
    return std::ranges::any_of(keywords_, [&](const std::string& text) {
      const std::string plain = with_blanks_for(text, "=();");
      return text.starts_with(keyword) &&
             std::ranges::any_of(fields_of(plain), [&](std::string_view field) { return field.starts_with(option); });
    });
  }

 private:
  std::vector<std::string> keywords_;
};

class GaussianReader {
 public:
  GaussianReader(std::istream& stream, Reading& reading) : lines_(stream, reading) {}

  void read() {
    while (!lines_.full() && find_route()) {
      read_job();
      while (!job_ended_) next();
    }
  }

 private:
  /// Without its comment. Empty at the end of a section, and from the end of the job on.
  std::string next() {
    while (!job_ended_) {
      const std::string_view line = trimmed(lines_.next().value_or("--link1--"));
      job_ended_ = lower_case(line) == "--link1--";
      if (!job_ended_ && !line.starts_with('!')) return std::string(trimmed(line.substr(0, line.find('!'))));
    }
    return "";
  }

  bool find_route() {
    while (const auto line = lines_.next()) {
      const std::string_view text = trimmed(*line);
      if (text.empty() || text.find_first_of("%!") == 0 || lower_case(text) == "--link1--") continue;
      if (!text.starts_with('#'))
        lines_.fail(fmt::format("expected a route that begins with #, found {}", excerpt(text)));
      lines_.put_back();
      job_ended_ = false;
      return true;
    }
    return false;
  }

  /// The lines of the next section, joined.
  std::string read_section() {
    std::string section;
    for (std::string line = next(); !line.empty(); line = next()) {
      section.append(section.empty() ? "" : " ").append(line);
      if (std::ssize(section) > kLongestTextBytes) lines_.fail("the section is longer than the limit of 1 MiB");
    }
    return section;
  }

  std::string next_filled() {
    std::string line;
    while (line.empty() && !job_ended_) line = next();
    return line;
  }

  void read_job() {
    const std::string text = read_section();
    const Route route(text);
    if (route.has("geom", "check") || route.has("geom", "allcheck") || route.has("geom", "chk")) {
      lines_.begin_record().warn("checkpoint", "a job that takes its geometry from a checkpoint file is passed over");
      return;
    }
    if (route.has("unit", "rad")) lines_.fail("angles in radians are not supported");
    const int geometries = route.has("opt", "qst3") ? 3 : route.has("opt", "qst2") ? 2 : 1;
    for (int i = 0; i < geometries && !lines_.full(); ++i) {
      if (i > 0 && (route.has("geom", "conn") || route.has("opt", "modred"))) read_section();
      read_molecule(text, route);
    }
  }

  void read_molecule(const std::string& route_text, const Route& route) {
    const std::string title = read_section();
    const std::string state = with_blanks_for(next_filled(), ",");
    if (!is_charge_and_spin(state)) {
      lines_.fail(
          fmt::format("expected the charge and the multiplicity after the route, an empty line, a title and "
                      "another empty line, but found {}",
                      excerpt(state)));
    }
    MoleculeRecord record = lines_.begin_record();
    record.entry.name = title;
    record.metadata.charge = lines_.integer(fields_of(state)[0], "the charge");
    record.metadata.multiplicity = lines_.integer(fields_of(state)[1], "the multiplicity");
    if (route.has("unit", "au") || route.has("unit", "bohr"))
      record.metadata.angstrom_per_unit = chem::kAngstromPerBohr;
    record.add_key("gaussian_route", route_text);

    GeometryBlock block(lines_);
    std::string line = next();
    for (; !line.empty() && !begins_variables(line); line = next())
      read_atom(with_blanks_for(without_parameters(line), ","), route.has("oniom"), block, record);
    while (block.has_undefined_variables() && !job_ended_) read_variables(block);
    block.add_to(record);
    record.emit();
  }

  static bool begins_variables(const std::string& line) {
    return lower_case(line).starts_with("variables") || lower_case(line).starts_with("constants");
  }

  void read_variables(GeometryBlock& block) {
    for (std::string line = next(); !line.empty(); line = next()) {
      const std::string plain = with_blanks_for(line, "=,");
      const Fields fields = fields_of(plain);
      if (const auto value = fields.size() > 1 ? parse_real(fields[1]) : std::nullopt) block.define(fields[0], *value);
    }
  }

  void read_atom(const std::string& line, bool layered, GeometryBlock& block, const MoleculeRecord& record) const {
    Fields fields = fields_of(line);
    lines_.require_fields(fields, 1, "an atom");
    if (lower_case(fields[0]) == "tv") {
      record.warn("cell", "the atoms fill a periodic cell, but are treated as an isolated molecule");
      return;
    }
    if (layered) {  // ONIOM's layer and link atom follow the coordinates.
      const auto is_layer = [](std::string_view word) { return word.size() == 1 && word.find_first_of("HMLhml") == 0; };
      fields.erase(std::find_if(fields.begin() + 1, fields.end(), is_layer), fields.end());
    }
    if (fields.size() == 5 && (fields[1] == "0" || fields[1] == "-1"))
      fields.erase(fields.begin() + 1);                             // Frozen or not.
    if (fields.size() == 8 && fields[7] == "0") fields.pop_back();  // It says that the third value is a dihedral.
    if (fields.size() == 4) {
      block.add_cartesian(fields);
    } else {
      block.add_internal(fields);
    }
  }

  Lines lines_;
  bool job_ended_ = false;
};

}  // namespace

bool begins_as_gaussian(const FileHead& head) {
  const auto route = std::ranges::find_if(
      head.lines, [](const std::string& line) { return !line.empty() && line.find_first_of("%!") != 0; });
  if (route == head.lines.end() || !route->starts_with('#') || route->starts_with("#!")) return false;
  if (head.ending == ".com") return true;
  // Notes and scripts also begin with #.
  const auto state = std::ranges::find_if(route, head.lines.end(), is_charge_and_spin);
  if (head.lines.end() - state < 2 || state - route < 3 || !state[-1].empty()) return false;
  const std::string label = state[1].substr(0, state[1].find_first_of(" \t,("));
  return label.starts_with('x') || chem::parse_atom(label);
}

void read_gaussian(std::istream& stream, Reading& reading) { GaussianReader(stream, reading).read(); }

}  // namespace assay::dataset::text
