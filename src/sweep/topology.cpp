#include "sweep/topology.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <filesystem>
#include <map>
#include <set>

#include "base/text.hpp"
#include "kernels/api/error.hpp"

namespace assay::sweep {
namespace {

using DisjointSets = boost::disjoint_sets_with_storage<>;

constexpr std::size_t kMostNames = 1'000'000;
constexpr std::size_t kMostFiles = 256;
constexpr int kMostLevels = 16;

/// Removes the text up to the first `separator`, and that, from `text`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

/// Each of `stems` with each number of ranges such as "01-03,7".
std::vector<std::string> with_numbers(const std::vector<std::string>& stems, std::string_view ranges) {
  std::vector<std::string> names;
  do {
    const std::string_view range = take_until(ranges, ',');
    const std::string_view low = range.substr(0, range.find('-'));
    const auto first = parse_integer(low);
    const auto last = parse_integer(range.substr(range.find('-') + 1));
    if (!first || !last || *last < *first) throw InputError(excerpt(range) + " is no range of numbers");
    if (*last - *first >= std::int64_t{kMostNames} || names.size() + (*last - *first + 1) * stems.size() > kMostNames)
      throw InputError(fmt::format("a list may have {} names at most", kMostNames));
    for (const std::string& stem : stems) {
      for (std::int64_t i = 0; i <= *last - *first; ++i)
        names.push_back(fmt::format("{}{:0{}}", stem, *first + i, low.size()));
    }
  } while (!ranges.empty());
  return names;
}

/// One line of the file.
struct SwitchEntry {
  std::string name;
  bool is_block = false;
  std::vector<std::string> nodes;
  std::vector<std::string> children;
  std::string place;  ///< The file and the line.
  int level = 0;
};

SwitchEntry read_entry(std::string_view line) {
  SwitchEntry entry;
  std::vector<std::string_view> pieces;
  split_words(line, pieces);
  std::vector<std::string> words;
  for (const std::string_view piece : pieces) {  // Slurm allows blanks around the "=".
    const bool continues = !words.empty() && (piece.starts_with('=') || words.back().ends_with('='));
    (continues ? words.back() : words.emplace_back()) += piece;
  }
  for (std::string_view value : words) {
    const std::string_view word = value;
    const std::string key = lower_case(take_until(value, '='));
    if (value.size() > 1 && value.starts_with('"') && value.ends_with('"')) value = value.substr(1, value.size() - 2);
    if (value.empty()) throw InputError(excerpt(word) + " is not Key=value, as in SwitchName=s1 Nodes=n[1-8]");
    if (key == "switchname" || key == "blockname") {
      entry.name = value;
      entry.is_block = key == "blockname";
    } else if (key == "nodes" || key == "switches") {
      (key == "nodes" ? entry.nodes : entry.children) = expand_hosts(value);
    } else if (key != "linkspeed" && key != "blocksizes") {
      throw InputError(excerpt(word) + " is none of SwitchName, BlockName, Nodes, Switches, LinkSpeed and BlockSizes");
    }
  }
  if (!entry.nodes.empty() && !entry.children.empty()) throw InputError("a switch has Nodes or Switches, but not both");
  if (entry.name.empty() && !(entry.nodes.empty() && entry.children.empty()))
    throw InputError("the line lacks its SwitchName or BlockName");
  return entry;
}

class TopologyFile {
 public:
  TopologyFile(const std::function<std::string(const std::string&)>& read, const std::string& path) : files_{path} {
    for (std::size_t done = 0; done < files_.size();) {  // Each file may add more.
      const std::string file = files_[done++];
      read_lines(read(file), file);
    }
    for (SwitchEntry& entry : entries_) find_level(entry, 0);
  }

  Topology tree(const std::vector<std::vector<std::string>>& names) {
    DisjointSets same(entries_.size());
    std::map<std::string, int> leaf_of;
    std::map<int, int> parent_of;
    for (int level = 1; level <= kMostLevels; ++level) join_level(level, same, leaf_of, parent_of);

    Topology topology{.source = Topology::Source::kFile};
    const int root = static_cast<int>(entries_.size());
    std::map<int, std::vector<std::string>> twins;
    for (int i = 0; i < root; ++i) twins[same.find_set(i)].push_back(entries_[i].name);
    int top_level = 1;
    for (int i = 0; i < root; ++i) {
      const int parent = parent_of.contains(i) ? static_cast<int>(same.find_set(parent_of[i])) : root;
      topology.switches.push_back({name_of_switch(entries_[i], twins[i]), entries_[i].level, parent});
      top_level = std::max(top_level, entries_[i].level);
    }
    topology.switches.push_back({"", top_level + 1});
    for (const std::vector<std::string>& aliases : names) {
      const auto known = std::ranges::find_if(aliases, [&](const std::string& name) { return leaf_of.contains(name); });
      if (known == aliases.end())
        throw InputError(fmt::format("{} does not list the node {}", files_[0], aliases.front()));
      topology.leaves.push_back(static_cast<int>(same.find_set(leaf_of[*known])));
    }
    return topology;
  }

 private:
  [[noreturn]] static void refuse(const std::string& place, const std::string& cause) {
    throw InputError(place + ": " + cause);
  }

  void read_lines(std::string_view text, const std::filesystem::path& path) {
    for (int line = 1; !text.empty(); ++line) {
      const std::string place = fmt::format("{}, line {}", path.string(), line);
      std::string whole;
      for (bool continues = true; continues; line += continues ? 1 : 0) {
        std::string_view part = take_line(text);
        whole += trimmed(take_until(part, '#'));
        continues = whole.ends_with('\\');
        if (continues) whole.back() = whole.ends_with(",\\") ? '\\' : ' ';
        std::erase(whole, '\\');
      }
      try {
        add_line(whole, path.parent_path(), place);
      } catch (const InputError& error) {
        refuse(place, error.what());
      }
    }
  }

  void add_line(std::string_view line, const std::filesystem::path& folder, const std::string& place) {
    std::vector<std::string_view> words;
    split_words(line, words);
    if (words.size() == 2 && lower_case(words[0]) == "include") {
      if (files_.size() == kMostFiles)
        throw InputError(fmt::format("the files form a loop, or are over {}", kMostFiles));
      files_.push_back(folder / words[1]);
      return;
    }
    SwitchEntry entry = read_entry(line);
    if (entry.name.empty()) return;
    names_ += entry.nodes.size() + entry.children.size();
    if (names_ > 4 * kMostNames) throw InputError(fmt::format("a file may have {} names at most", 4 * kMostNames));
    if (!places_.emplace(entry.name, entries_.size()).second) throw InputError(entry.name + " is defined twice");
    entry.place = place;
    entries_.push_back(std::move(entry));
  }

  int find_level(SwitchEntry& entry, int depth) {
    if (entry.level > 0) return entry.level;
    int level = 1;
    for (const std::string& child : entry.children) {
      if (!places_.contains(child)) refuse(entry.place, "there is no switch " + excerpt(child));
      level =
          depth >= kMostLevels ? kMostLevels + 1 : std::max(level, 1 + find_level(entries_[places_[child]], depth + 1));
    }
    if (level > kMostLevels)
      refuse(entry.place, fmt::format("the switches form a loop, or over {} levels", kMostLevels));
    return entry.level = level;
  }

  /// Switches of one level that share a node or a switch become one. A switch's parent is the lowest that lists it.
  void join_level(int level, DisjointSets& same, std::map<std::string, int>& leaf_of, std::map<int, int>& parent_of) {
    for (int i = 0; i < std::ssize(entries_); ++i) {
      if (entries_[i].level != level) continue;
      for (const std::string& node : entries_[i].nodes) same.union_set(i, leaf_of.try_emplace(node, i).first->second);
      for (const std::string& child : entries_[i].children) {
        const int parent = parent_of.try_emplace(same.find_set(places_[child]), i).first->second;
        if (entries_[parent].level == level) same.union_set(i, parent);
      }
    }
  }

  static std::string name_of_switch(const SwitchEntry& entry, const std::vector<std::string>& twins) {
    const char* kind = entry.level > 1 ? "spine" : "leaf";
    if (twins.size() > 3) return fmt::format("{} {} to {}", kind, twins.front(), twins.back());
    return fmt::format("{} {}", entry.is_block ? "block" : kind, fmt::join(twins, " and "));
  }

  std::vector<std::string> files_;
  std::size_t names_ = 0;
  std::vector<SwitchEntry> entries_;
  std::map<std::string, int> places_;
};

int count_nodes(const std::vector<cluster::RankInfo>& ranks) {
  return 1 + std::ranges::max_element(ranks, {}, &cluster::RankInfo::node)->node;
}

/// A leaf for each of `groups` of nodes, under one root.
Topology flat_tree(Topology::Source source, const char* noun, const std::vector<std::vector<int>>& groups,
                   const std::vector<cluster::RankInfo>& ranks) {
  std::vector<std::string> hosts(count_nodes(ranks));
  for (const cluster::RankInfo& rank : ranks) hosts[rank.node] = rank.host;
  Topology topology{.source = source, .leaves = std::vector(hosts.size(), -1)};
  for (const std::vector<int>& nodes : groups) {
    std::vector<std::string> names;
    for (const int node : nodes) {
      topology.leaves[node] = static_cast<int>(topology.switches.size());
      names.push_back(hosts[node]);
    }
    topology.switches.push_back({names.size() <= 4 ? fmt::format("the {} of {}", noun, fmt::join(names, ", "))
                                                   : fmt::format("the {} of {} nodes from {} to {}", noun, names.size(),
                                                                 names[0], names.back()),
                                 1, static_cast<int>(groups.size())});
  }
  topology.switches.push_back({"", 2});
  return topology;
}

}  // namespace

int Topology::common_switch(int node_a, int node_b) const {
  int a = empty() ? -1 : leaves[node_a];
  int b = empty() ? -1 : leaves[node_b];
  while (a != b && a >= 0 && b >= 0) {
    int& lower = switches[a].level <= switches[b].level ? a : b;
    lower = switches[lower].parent;
  }
  return a == b ? a : -1;
}

std::vector<std::string> expand_hosts(std::string_view list) {
  std::vector<std::string> names;
  std::vector<std::string> stems = {""};
  for (std::string_view rest = list;;) {
    const std::size_t stop = std::min(rest.find_first_of("[],"), rest.size());
    for (std::string& stem : stems) stem += rest.substr(0, stop);
    const char mark = stop < rest.size() ? rest[stop] : '\0';
    rest.remove_prefix(std::min(stop + 1, rest.size()));
    if (mark == ']' || (mark == '[' && rest.find(']') == std::string_view::npos))
      throw InputError(excerpt(list) + " has a bracket without its partner");
    if (mark == '[') {
      stems = with_numbers(stems, take_until(rest, ']'));
      continue;
    }
    if (!stems.front().empty()) names.insert(names.end(), stems.begin(), stems.end());
    if (names.size() > kMostNames) throw InputError(fmt::format("a list may have {} names at most", kMostNames));
    if (mark == '\0') return names;
    stems = {""};
  }
}

Topology parse_topology(const std::function<std::string(const std::string& path)>& read, const std::string& path,
                        const std::vector<std::vector<std::string>>& names) {
  return TopologyFile(read, path).tree(names);
}

Topology racks_of(const std::vector<cluster::RankInfo>& ranks) {
  std::map<std::string, std::set<int>> cliques;
  for (const cluster::RankInfo& rank : ranks) {
    if (!rank.nvlink_clique.empty()) cliques[rank.nvlink_clique].insert(rank.node);
  }
  std::vector<std::vector<int>> racks;
  for (const auto& [clique, nodes] : cliques) {
    if (nodes.size() > 1) racks.emplace_back(nodes.begin(), nodes.end());
  }
  return racks.empty() ? Topology{} : flat_tree(Topology::Source::kCliques, "rack", racks, ranks);
}

Topology groups_of(const std::vector<std::pair<int, int>>& fast_paths, const std::vector<cluster::RankInfo>& ranks) {
  const int nodes = count_nodes(ranks);
  DisjointSets connected(nodes);
  for (const auto& [a, b] : fast_paths) connected.union_set(a, b);
  std::map<std::size_t, std::vector<int>> members;
  for (int node = 0; node < nodes; ++node) members[connected.find_set(node)].push_back(node);
  const auto loners = std::ranges::count_if(members, [](const auto& group) { return group.second.size() == 1; });
  if (std::ssize(members) - loners < 2) return {};
  // A few nodes that are fast with no other are slow themselves. Many have merely not met their own group.
  std::vector<std::vector<int>> groups;
  for (const auto& [root, group] : members) {
    if (group.size() > 1 || loners > std::max(nodes / 4, 1)) groups.push_back(group);
  }
  std::ranges::sort(groups, {}, [](const std::vector<int>& group) { return std::pair(group.size(), group[0]); });
  return flat_tree(Topology::Source::kMeasurements, "group", groups, ranks);
}

}  // namespace assay::sweep
