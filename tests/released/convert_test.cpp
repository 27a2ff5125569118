#include "tests/released/hdf5_contents.hpp"
#include "tests/released/release.hpp"

namespace assay::test {
namespace {

TEST_F(Released, AMoleculeSetIsWrittenAsBefore) {
  std::filesystem::remove("molecules.h5");
  expect_as_released("convert");
  expect_released_contents(stored("molecules.h5"), "molecules.h5");
}

TEST_F(Released, AMoleculeSetAndAResultAreReadWhole) {
  for (const std::string name : {"molecules.h5", "finished.h5"}) {
    ASSERT_EQ(run_assay({"convert", name, "-o", "copy_of_" + name}).exit_code, 0);
    expect_released_contents(stored(name), "copy_of_" + name);
  }
}

TEST_F(Released, AResultConvertsToTheSameText) {
  for (const std::string ending : {".xyz", ".csv"}) {
    ASSERT_EQ(run_assay({"convert", "finished.h5", "-o", "today" + ending}).exit_code, 0);
    EXPECT_EQ(read_file("today" + ending), read_file(stored("finished" + ending)));
  }
}

}  // namespace
}  // namespace assay::test
