#include "tests/released/release.hpp"

#include <set>

namespace assay::test {
namespace {

namespace fs = std::filesystem;

/// The kinds of value at each path, such as /ranks[]/host. The items of an array count together.
using KindsByPath = std::map<std::string, std::set<std::string>>;

void collect_kinds(const nlohmann::json& value, const std::string& path, KindsByPath& kinds) {
  kinds[path].insert(value.type_name());
  // What the inventory cannot find out depends on the machine.
  if (!value.is_structured() || path.ends_with("/inventory/nodes[]/unknown")) return;
  for (const auto& item : value.items())
    collect_kinds(item.value(), path + (value.is_array() ? "[]" : "/" + item.key()), kinds);
}

nlohmann::json stored_launch(const std::string& name) {
  for (const nlohmann::json& launch : read_json("commands.json")) {
    if (launch.at("name") == name) return launch;
  }
  throw std::runtime_error("commands.json has no launch " + name);
}

}  // namespace

void expect_released_keys(const nlohmann::json& released, const nlohmann::json& today) {
  KindsByPath wanted;
  KindsByPath found;
  collect_kinds(released, "", wanted);
  collect_kinds(today, "", found);
  for (const auto& [path, kinds] : wanted) {
    EXPECT_TRUE(found.contains(path)) << path << " is missing";
    // null stands for a value that could not be measured, which depends on the machine and the timing.
    if (kinds == std::set<std::string>{"null"}) continue;
    for (const std::string& kind : found[path])
      EXPECT_TRUE(kind == "null" || kinds.contains(kind)) << path << " has become a " << kind;
  }
}

Released::Released() {
  fs::copy(stored(""), folder_.path(), fs::copy_options::recursive);
  fs::current_path(folder_.path());
}

Released::~Released() { fs::current_path(former_directory_); }

fs::path Released::stored(const std::string& name) { return source_path("tests/released/0.1.0") / name; }

nlohmann::json Released::launch(const std::string& name, int exit_code, const std::vector<std::string>& more) {
  const nlohmann::json row = stored_launch(name);
  std::vector<std::string> arguments = row.at("arguments");
  arguments.insert(arguments.end(), more.begin(), more.end());
  fs::remove(name + ".json");
  const Outcome outcome = run_assay(
      arguments, {.ranks = row.at("ranks"),
                  .environment = {"OMP_NUM_THREADS=1", "ASSAY_RANKS_PER_NODE=" + row.at("ranks_per_node").dump()}});
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome.out << outcome.err;
  return read_json(name + ".json");
}

nlohmann::json Released::expect_as_released(const std::string& name) {
  SCOPED_TRACE(name);
  nlohmann::json today = launch(name, stored_launch(name).at("exit_code"));
  expect_released_keys(read_json(stored(name + ".json")), today);
  return today;
}

}  // namespace assay::test
