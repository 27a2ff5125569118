#include "base/atomic_file.hpp"

#include "tests/support/expect.hpp"
#include "tests/support/support.hpp"

namespace assay {
namespace {

auto files_in(const test::ScratchFolder& folder) {
  return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

TEST(AtomicFile, OnlyACommitChangesTheDestination) {
  const test::ScratchFolder folder;
  const std::string path = folder.write("out", "old");
  for (const bool commits : {false, true}) {
    {
      const AtomicFile file(path);
      write_file(file.path(), "new");
      EXPECT_EQ(test::read_file(path), "old");
      if (commits) file.commit();
    }
    EXPECT_EQ(test::read_file(path), commits ? "new" : "old");
    EXPECT_EQ(files_in(folder), 1);
  }
}

TEST(AtomicFile, ALinkIsWrittenThroughAndNotReplaced) {
  const test::ScratchFolder folder;
  std::filesystem::create_symlink(folder.write("target", "old text"), folder / "link");
  require_replaceable(folder / "link");
  EXPECT_EQ(test::read_file(folder / "target"), "old text");
  replace_file(folder / "link", "new");
  EXPECT_EQ(test::read_file(folder / "target"), "new");
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "link"));
}

TEST(AtomicFile, FailuresNameTheDestinationAndLeaveNothing) {
  const test::ScratchFolder folder;
  require_replaceable(folder / "out");
  EXPECT_EQ(files_in(folder), 0);
  const std::string path = folder / "absent/out";
  const std::string message = "cannot write " + path + ": No such file or directory";
  EXPECT_EQ(test::refusal([&] { require_replaceable(path); }), message);
  try {
    replace_file(path, "text");
    ADD_FAILURE() << "no error";
  } catch (const RunError& error) {
    EXPECT_EQ(error.what(), message);
  }
}

}  // namespace
}  // namespace assay
