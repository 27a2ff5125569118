#include "dataset/convert.hpp"
#include "dataset/formats/hdf5/matrix_input.hpp"
#include "dataset/formats/writer.hpp"
#include "tests/dataset/matrix_helpers.hpp"

namespace assay::dataset {
namespace {

namespace fs = std::filesystem;

class Matrices : public testing::Test {
 protected:
  Matrices() {
    keep_in_parts(options, "fock,overlap,density,orbital_energies");
    options.reading.warn = [this](const std::string& warning) { warnings += warning; };
  }

  /// The folders of parts.
  [[nodiscard]] std::vector<Path> folders() const {
    std::vector<Path> found;
    for (const auto& item : fs::directory_iterator(options.output.parent_path())) {
      if (is_parts_folder(item.path())) found.push_back(item.path());
    }
    return found;
  }

  [[nodiscard]] Path part(const std::string& beginning) const {
    for (const auto& item : fs::directory_iterator(folders().at(0))) {
      if (item.path().filename().string().starts_with(beginning)) return item.path();
    }
    return {};
  }

  std::string converted(const std::vector<std::string>& inputs, const std::string& name) {
    ConvertOptions conversion;
    conversion.inputs = inputs;
    conversion.output = folder / name;
    conversion.overwrite = true;
    convert(conversion);
    return conversion.output;
  }

  test::ScratchFolder folder;
  StoreOptions options = store_options(folder.write("in.xyz", mixed_shells(12)), folder / "100%b.h5");
  std::string warnings;
};

TEST_F(Matrices, NamesAreReadAsPeopleTypeThem) {
  EXPECT_EQ(matrices_text(parse_matrices("Orbital-Energies, fock,fock,")), "fock,orbital_energies");
  EXPECT_EQ(arrays_of(parse_matrices("all")).size(), 12);
  EXPECT_TRUE(refuses([] { parse_matrices("fock,hcore"); }, "'hcore' is no matrix; give all, or some of fock,overlap"));
}

TEST_F(Matrices, FewAreInTheResultFileItself) {
  options.most_embedded_bytes = StoreOptions().most_embedded_bytes;
  options.method[kSave] = "all";
  launch(options, 12, 4);
  EXPECT_TRUE(folders().empty());
  EXPECT_TRUE(holds_all_matrices(options.output));
  EXPECT_EQ(read_results(options.output).entries.at(1).result.value_or(chem::MoleculeResult()).spin_squared, 0.75);
}

TEST_F(Matrices, ManyStayInPartsThatMoveWithTheResultFile) {
  launch(options, 5, 4);
  launch(options, 12, 11);
  fs::create_directory(folder / "moved");
  const Path parts = folders().at(0);
  fs::rename(parts, Path(folder / "moved") / parts.filename());
  fs::rename(options.output, folder / "moved/renamed.h5");
  EXPECT_FALSE(hdf5::Node::open_file(folder / "moved/renamed.h5").child("matrices").child("fock").extents().empty());
  EXPECT_TRUE(holds_all_matrices(folder / "moved/renamed.h5"));
}

TEST_F(Matrices, ClosedShellsHaveNoBetaArrays) {
  options.inputs = {folder.write("closed.xyz", hydrogens(3))};
  launch(options);
  EXPECT_EQ(hdf5::Node::open_file(options.output).child("matrices").child_names(),
            (std::vector<std::string>{"density", "fock", "orbital_energies", "overlap"}));
}

TEST_F(Matrices, ARetryAddsToThePartsWithoutCopyingThem) {
  launch(options, 12, 4);
  const Path first = part("fock-");
  options.retry_failed = true;
  EXPECT_EQ(launch(options), 1);
  EXPECT_TRUE(holds_all_matrices(options.output));
  EXPECT_EQ(folders().size(), 1);
  EXPECT_TRUE(fs::exists(first));
}

TEST_F(Matrices, ARetryKeepsThoseInTheResultFile) {
  options.most_embedded_bytes = StoreOptions().most_embedded_bytes;
  launch(options, 12, 4);
  options.retry_failed = true;
  EXPECT_EQ(launch(options), 1);
  EXPECT_TRUE(holds_all_matrices(options.output));
  EXPECT_TRUE(folders().empty());
}

TEST_F(Matrices, APartCutShortCostsOnlyTheMoleculesThatItLacks) {
  launch(options, 6);
  fs::resize_file(part("overlap-"), fs::file_size(part("overlap-")) - 3);
  EXPECT_EQ(launch(options), 7);
  EXPECT_TRUE(mentions(warnings, "cut short, so 1 results count as pending again"));
  EXPECT_TRUE(holds_all_matrices(options.output));
}

TEST_F(Matrices, OtherMatricesAreAnotherMethod) {
  launch(options, 6);
  options.method[kSave] = "fock";
  EXPECT_TRUE(refuses([&] { launch(options); }, "save fock,overlap,density,orbital_energies, not fock"));
}

TEST_F(Matrices, OverwritingTakesOnlyTheOutputsOwnParts) {
  launch(options);
  fs::rename(options.output, folder / "kept.h5");
  options.overwrite = true;
  launch(options);
  launch(options);
  EXPECT_EQ(folders().size(), 2);
  fs::copy_file(folder / "kept.h5", folder / "copy.h5");
  converted(options.inputs, "copy.h5");
  converted(options.inputs, options.output.filename());
  EXPECT_EQ(folders().size(), 1);
  EXPECT_TRUE(holds_all_matrices(folder / "kept.h5"));
}

TEST_F(Matrices, MergedShardsNeedNoneOfTheirParts) {
  std::vector<std::string> shards;
  for (const int number : {3, 1, 2}) {
    options.output = shards.emplace_back(folder / ("shard" + std::to_string(number) + ".h5"));
    options.shard = {number, 3};
    options.most_embedded_bytes = number == 1 ? 1 << 20 : 0;
    launch(options, number == 2 ? 3 : 4, 0);  // The second is unfinished.
  }
  const std::string merged = converted(shards, "all.h5");
  for (const Path& parts : folders()) fs::remove_all(parts);
  EXPECT_TRUE(holds_all_matrices(merged));
}

TEST_F(Matrices, MissingPartsAreRefusedOnlyWhereTheyAreNeeded) {
  launch(options);
  fs::remove(part("density_beta"));
  EXPECT_TRUE(refuses([&] { converted({options.output}, "copy.h5"); }, "/matrices/density_beta: its part"));
  EXPECT_EQ(read_all({converted({options.output}, "out.xyz")}).entries.size(), 12);
}

// The files in version1/ were written by release 0.1.0 and are never made again: every later release must open them.
TEST_F(Matrices, PartsOfVersion1Open) {
  EXPECT_TRUE(holds_all_matrices(fixture("version1/finished.h5")));
  EXPECT_TRUE(holds_all_matrices(converted({fixture("version1/finished.h5")}, "copy.h5")));
}

TEST_F(Matrices, AnUnfinishedRunOfVersion1Continues) {
  fs::copy(fixture("version1"), folder / "old", fs::copy_options::recursive);
  options.output = folder / "old/unfinished.h5";
  options.method[kSave] = "orbital_energies";
  EXPECT_EQ(launch(options), 9);
  EXPECT_TRUE(holds_all_matrices(options.output));
}

// HDF5's older encodings of a selection end at 2^32 values. The gaps here are holes, which take no room.
TEST_F(Matrices, PlacesBeyond32BitsAreKept) {
  constexpr std::int64_t kFar = 70'000LL * 70'000;
  Settings settings = {{kSave, "fock"}, {kMatrixFolder, new_parts_name(options.output)}};
  const Path parts = parts_folder(options.output, settings);
  PartWriter part_writer(parts, 0);
  for (int i = 1; i <= 300; ++i) part_writer.reserve(i, {}, 1 << 24);
  std::vector<Entry> entries(2);
  chem::MoleculeResult& too_large = entries[0].result.emplace();
  too_large.status = chem::Status::kFailed;
  too_large.nao = 70'000;
  chem::MoleculeResult& small = entries[1].result.emplace();
  small.status = chem::Status::kConverged;
  small.nao = 1;
  entries[1].blocks = {part_writer.write(0, {}, std::vector{2.5})};
  part_writer.close();
  write_part_header(parts / entries[1].blocks[0].file);
  const auto writer = make_hdf5_writer(options.output, settings);
  for (const Entry& entry : entries) writer->write(entry);
  writer->close();
  for (const std::string& path : {options.output.string(), converted({options.output}, "copy.h5")}) {
    EXPECT_LT(fs::file_size(path), 1 << 20);
    EXPECT_EQ(BlockReader().read({{}, path, false, kFar}, 1), std::vector{2.5});
    EXPECT_TRUE(std::isnan(BlockReader().read({{}, path, false, kFar / 2}, 1)[0]));
  }
}

void overwrite_end(const Path& part, const std::string& bytes) {
  File(part, File::Mode::kKeepOrCreate).write_at(fs::file_size(part) - bytes.size(), bytes);
}

TEST_F(Matrices, ADamagedPartCostsOnlyTheMoleculesInTheDamage) {
  launch(options, 6);
  overwrite_end(part("density-"), "x");
  EXPECT_EQ(launch(options), 7);
  EXPECT_TRUE(mentions(warnings, "damaged or cut short, so 1 results"));
  EXPECT_TRUE(holds_all_matrices(options.output));
}

TEST_F(Matrices, AZeroFilledPartOfAFinishedResultIsNotCopied) {
  launch(options);
  overwrite_end(part("fock-"), std::string(16, '\0'));
  EXPECT_TRUE(refuses([&] { converted({options.output}, "copy.h5"); }, "is cut short or damaged"));
}

TEST_F(Matrices, PartsThatAKillLeftBehindGoAtTheNextLaunch) {
  options.most_embedded_bytes = StoreOptions().most_embedded_bytes;
  launch(options, 11);
  // A folder in the place of a file stops the clearing-up where a kill might: just after the result has appeared.
  const WorkFolder work(options.output);
  {
    Store store(options);
    Journal journal(work, work.read_settings(), store.begin().launch, 0);
    const Task last = TaskList(work).read(0, 1).at(0);
    journal.add(last.index, made_up_result(last.molecule, saved_matrices(options.method)));
    journal.close();
    fs::remove(work.tasks());
    fs::create_directories(work.tasks() / "obstacle");
    EXPECT_THROW(store.finish(), fs::filesystem_error);
  }
  fs::remove_all(work.tasks());
  ASSERT_EQ(folders().size(), 1);
  EXPECT_EQ(launch(options), 0);
  EXPECT_TRUE(folders().empty());
  EXPECT_FALSE(fs::exists(work.path()));
  EXPECT_TRUE(holds_all_matrices(options.output));
}

TEST_F(Matrices, PartsThatAKilledConversionLeftBehindGoAtTheNextOne) {
  launch(options);
  const std::string whole = converted({options.output}, "whole.h5");
  // The state just after the new file has replaced the result.
  const WorkFolder work(options.output);
  make_folder(work.path());
  work.note_loose_parts(folders());
  fs::copy_file(whole, options.output, fs::copy_options::overwrite_existing);
  ASSERT_EQ(folders().size(), 1);
  EXPECT_TRUE(holds_all_matrices(converted({whole}, options.output.filename())));
  EXPECT_TRUE(folders().empty());
  EXPECT_FALSE(fs::exists(work.path()));
}

}  // namespace
}  // namespace assay::dataset
