#include "sweep/topology.hpp"

#include <map>

#include "sweep/design.hpp"
#include "tests/support/expect.hpp"

namespace assay::sweep {
namespace {

using Hosts = std::vector<std::string>;

Topology read_tree(const std::string& text, const Hosts& hosts = {"n1", "n2", "n3", "n5"}) {
  std::vector<Hosts> names;
  for (const std::string& host : hosts) names.push_back({host + ".site", host});
  const std::map<std::string, std::string> files = {
      {"etc/topology.conf", text}, {"etc/pods/b.conf", "SwitchName=b Nodes=n[3-5]"}, {"/bad.conf", "\nNodes=n1"}};
  return parse_topology([&](const std::string& path) { return files.at(path); }, "etc/topology.conf", names);
}

std::string joined_by(const Topology& tree, int a, int b) { return tree.switches[tree.common_switch(a, b)].name; }

TEST(HostList, IsExpandedAsSlurmDoes) {
  EXPECT_EQ(expand_hosts("n[08-10,3],login"), (Hosts{"n08", "n09", "n10", "n3", "login"}));
  EXPECT_EQ(expand_hosts("r[1-2]n[1-2]-ib"), (Hosts{"r1n1-ib", "r1n2-ib", "r2n1-ib", "r2n2-ib"}));
  for (const char* list : {"n[1-2", "n1]", "n[2-1]", "n[a]", "n[]", "n[0-9999][0-9999]", "n[0-9223372036854775807]"})
    EXPECT_THROW(expand_hosts(list), InputError) << list;
}

TEST(TopologyFile, GivesTheLowestCommonSwitch) {
  const Topology tree = read_tree(
      "# comment\r\nswitchname=core Switches=pod,s2\r\nSwitchName=s0 Nodes=n1,\\\r\n  n2 LinkSpeed=400 # fast\r\n\r\n"
      "SwitchName=s1 \\\nNodes=\"n[3-4]\"\nSwitchName=s2 Nodes=n5\nSwitchName=pod Switches=s[0-1]");
  EXPECT_EQ(joined_by(tree, 0, 1), "leaf s0");
  EXPECT_EQ(joined_by(tree, 0, 2), "spine pod");
  EXPECT_EQ(joined_by(tree, 2, 3), "spine core");
}

TEST(TopologyFile, CountsTheSwitchesOfAFatTreeAsOne) {
  const Topology tree = read_tree(
      "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[1-2]\nSwitchName=c Nodes=n[3-5]\n"
      "SwitchName=x Switches=a,c\nSwitchName=y Switches=b,c\n");
  EXPECT_EQ(joined_by(tree, 0, 1), "leaf a and b");
  EXPECT_EQ(joined_by(tree, 0, 3), "spine x and y");
}

TEST(TopologyFile, MayHaveBlanksAroundItsSignsAndIncludeOtherFiles) {
  const Topology tree = read_tree("SwitchName = a Nodes =n[1-2]\nInclude pods/b.conf\nSwitchName= top Switches=a,b");
  EXPECT_EQ(joined_by(tree, 0, 1), "leaf a");
  EXPECT_EQ(joined_by(tree, 2, 3), "leaf b");
  EXPECT_EQ(joined_by(tree, 0, 3), "spine top");
}

TEST(TopologyFile, MayHoldBlocks) {
  const Topology tree = read_tree("BlockName=b1 Nodes=n[1-2]\nBlockName=b2 Nodes=n[3-5]\nBlockSizes=2,4\n");
  EXPECT_EQ(joined_by(tree, 2, 3), "block b2");
  EXPECT_EQ(joined_by(tree, 0, 3), "");
}

TEST(TopologyFile, NamesWhatIsWrongAndWhere) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"SwitchName=a Nodes=n[1-3]", "does not list the node n5.site"},
           {"\nSwitchName=a Node=n1", "line 2: 'Node=n1' is none of"},
           {"include /bad.conf", "/bad.conf, line 2: the line lacks"},
           {"include topology.conf", "the files form a loop"},
           {"- topology: tree", "line 1: '-' is not Key=value"},
           {"SwitchName=a Switches=b", "line 1: there is no switch 'b'"},
           {"SwitchName=a Switches=b\nSwitchName=b Switches=a", "form a loop"},
           {"SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2", "line 2: a is defined twice"}})
    EXPECT_TRUE(test::mentions(test::refusal([&, &file = text] { read_tree(file); }), message));
}

TEST(Taper, IsARisingListOfRatios) {
  EXPECT_EQ(parse_taper("3:2, 4"), (std::vector{1.5, 4.0}));
  for (const char* text : {"", "0.5", "1:2", "2:0", "4,2", "2,", "nan"})
    EXPECT_THROW(parse_taper(text), InputError) << text;
}

}  // namespace
}  // namespace assay::sweep
