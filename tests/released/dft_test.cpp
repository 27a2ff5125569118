#include "tests/released/hdf5_contents.hpp"
#include "tests/released/release.hpp"

namespace assay::test {
namespace {

TEST_F(Released, DftWritesTheSameResult) {
  std::filesystem::remove("finished.h5");
  EXPECT_EQ(expect_as_released("dft").at("dft").at("computed"), 5);
  expect_released_contents(stored("finished.h5"), "finished.h5", kScfTolerance);
}

TEST_F(Released, AFinishedResultIsLeftAlone) {
  EXPECT_EQ(launch("dft", 1).at("dft").at("computed"), 0);
  EXPECT_TRUE(read_file("finished.h5") == read_file(stored("finished.h5")));
}

// Its journal holds a restricted, an unrestricted and a failed molecule.
TEST_F(Released, AnInterruptedRunComputesOnlyWhatIsMissing) {
  EXPECT_EQ(launch("dft_stopped", 1).at("dft").at("computed"), 2);
  expect_released_contents(stored("finished.h5"), "stopped.h5", kScfTolerance);
  EXPECT_FALSE(std::filesystem::exists("stopped.h5.work"));
}

}  // namespace
}  // namespace assay::test
