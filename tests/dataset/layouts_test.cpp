// The made-up fixtures come from scripts/make_dataset_fixtures.py.
#include <algorithm>
#include <numeric>

#include "dataset/formats/hdf5/matrix_input.hpp"
#include "dataset/formats/hdf5/published_reader.hpp"
#include "tests/dataset/helpers.hpp"

namespace assay::dataset {
namespace {

void expect_geometries(const std::vector<Entry>& entries) {
  ASSERT_EQ(entries.size(), 2);
  for (int frame = 0; frame < 2; ++frame) {
    ASSERT_EQ(entries[frame].numbers, (std::vector{8, 1, 1, 1}));
    EXPECT_NEAR(entries[frame].positions_angstrom[0][2], 0.125 + 0.25 * frame, 1e-6);
    EXPECT_NEAR(entries[frame].positions_angstrom[3][1], -0.875 + 0.25 * frame, 1e-6);
  }
}

TEST(Layouts, EachGivesTheSameMoleculesAndLabelsInAtomicUnits) {
  for (const char* name :
       {"rmd17.npz", "md17.npz", "spice.h5", "ani1x.h5", "ani2x.h5", "qm7x.h5", "qhflow2.h5", "own.h5"}) {
    SCOPED_TRACE(name);
    const Read read = read_all({fixture(name)});
    expect_geometries(read.entries);
    EXPECT_NEAR(read.entries.at(0).reference_energy, -76.5, 1e-12);
    EXPECT_NEAR(read.entries.at(1).reference_energy, -76.25, 1e-12);
    EXPECT_NEAR(read.entries.at(1).reference_forces.at(2)[1], 0.19, 1e-12);
    EXPECT_EQ(read.warnings, "");
  }
}

TEST(Layouts, NamesSourcesAndExtraKeysAreKept) {
  const auto second = [](const char* name) { return read_all({fixture(name)}).entries.at(1); };
  EXPECT_EQ(second("rmd17.npz").extra, "old_indices=-9");
  EXPECT_EQ(second("md17.npz").extra, "theory=PBE+TS");
  EXPECT_EQ(second("ani1x.h5").extra, "hf_dz.energy=nan");
  EXPECT_EQ(second("own.h5").extra, "split=test");
  EXPECT_EQ(second("qhflow2.h5").extra, "idx=7");
  EXPECT_EQ(second("own.h5").name, "2nd");
  EXPECT_EQ(second("qm7x.h5").name, "Geom-m1-i1-c1");
  EXPECT_EQ(second("spice.h5").name, "ion-1");
  EXPECT_EQ(second("spice.h5").source, fixture("spice.h5") + ":/ion[1]");
}

TEST(Layouts, PerAtomArraysAreKept) {
  const Entry spice = read_all({fixture("spice.h5")}).entries.at(1);
  ASSERT_EQ(spice.atom_arrays.size(), 1);
  EXPECT_EQ(spice.atom_arrays[0].kind(), "mbis_dipoles:R:3:e*bohr");
  EXPECT_EQ(spice.atom_arrays[0].numbers.at(7), 0.19);
  EXPECT_EQ(read_all({fixture("own.h5")}).entries.at(1).atom_arrays.at(0).numbers, (std::vector<double>{4, 5, 6, 7}));
}

TEST(Layouts, NamesTellChargesFromADipoleOfThreeAtoms) {
  const Entry cation = read_all({fixture("water.h5")}).entries.at(1);
  EXPECT_EQ(cation.extra, "wb97x_dz.dipole=\"4 5 6\"");
  EXPECT_EQ(cation.atom_arrays.at(0).numbers, (std::vector{0.0, 0.25, 0.75}));
  EXPECT_EQ(std::pair(cation.charge, cation.multiplicity), std::pair(1, 2));
}

TEST(Layouts, SpiceTakesTheChargeFromTheSmiles) {
  EXPECT_EQ(read_all({fixture("spice.h5")}).entries.at(0).charge, 1);
  EXPECT_EQ(charge_of_smiles("C-C"), 0);
  EXPECT_EQ(charge_of_smiles("[NH3+]CC(=O)[O-:12].[Ca+2:3].[Fe+++].[O--]"), 3);
  EXPECT_EQ(charge_of_smiles("[Na+"), std::nullopt);
}

TEST(Layouts, WhatAFileLeavesAmbiguousMustBeGiven) {
  ReadOptions options;
  EXPECT_TRUE(refuses([&] { read_all({fixture("spice_input.h5")}, options); }, "/ion: has no smiles"));
  options.charge = 1;
  EXPECT_TRUE(refuses([&] { read_all({fixture("spice_input.h5")}, options); }, "/ion/conformations: has no attribute"));
  EXPECT_TRUE(refuses([&] { read_all({fixture("own_unitless.h5")}); }, "/atoms/positions: has no attribute 'units'"));
  options.angstrom_per_unit = 10;
  expect_geometries(read_all({fixture("spice_input.h5")}, options).entries);
}

TEST(Layouts, DamageIsRefusedWithItsPlace) {
  const test::ScratchFolder folder;
  EXPECT_TRUE(refuses([] { read_all({fixture("own_miscounted.h5")}); }, "/atoms/numbers: holds 8 atoms, but"));
  const std::string hdf5 = test::read_file(fixture("own.h5"));
  EXPECT_TRUE(refuses([&] { read_all({folder.write("cut", hdf5.substr(0, hdf5.size() / 2))}); },
                      "cut: cannot be opened as HDF5"));
  std::string npz = test::read_file(fixture("rmd17.npz"));
  EXPECT_TRUE(refuses([&] { read_all({folder.write("cut", npz.substr(0, npz.size() / 2))}); }, "cut short"));
  npz[npz.find("(2, 4, 3)") + 100] ^= 1;
  EXPECT_TRUE(refuses([&] { read_all({folder.write("flipped", npz)}); }, "array coords: the zip archive is damaged"));
}

TEST(Layouts, AnArrayBeyondTheLimitIsRefusedUnread) {
  const test::ScratchFolder folder;
  std::string npz = test::read_file(fixture("rmd17.npz"));
  const std::string huge = "(2000000000, 4, 3), }";
  npz.replace(npz.find("(2, 4, 3)"), huge.size(), huge);
  EXPECT_TRUE(refuses([&] { read_all({folder.write("huge", npz)}); }, "array coords: unpacks to more than the limit"));
}

// result_v1.h5 was written by release 0.1.0 and is never made again: every later release must open it.
TEST(Layouts, AVersion1ResultFileOpens) {
  const std::vector<Entry> entries = read_results(fixture("result_v1.h5")).entries;
  ASSERT_EQ(entries.size(), 4);
  const chem::MoleculeResult fused = entries[0].result.value_or(chem::MoleculeResult());
  EXPECT_EQ(fused.status, chem::Status::kInvalid);
  EXPECT_TRUE(mentions(fused.message, "on top of each other"));

  const Entry& entry = entries[2];
  const chem::MoleculeResult result = entry.result.value_or(chem::MoleculeResult());
  EXPECT_EQ(entry.name, "lithium hydride");
  EXPECT_EQ(entry.source, "two.xyz:5");
  EXPECT_EQ(entry.positions_angstrom.at(1)[0], 1.6);
  EXPECT_TRUE(mentions(entry.extra, "PySCF"));
  EXPECT_EQ(result.nao, 14);
  EXPECT_LT(result.homo, result.lumo);
  EXPECT_NEAR(result.energy, entry.reference_energy, 1e-7);
  EXPECT_NEAR(result.forces.at(1)[0], entry.reference_forces.at(1)[0], 1e-5);
}

TEST(Layouts, AVersion1ResultFileHasItsOpenShellsAndMatrices) {
  ReadOptions options;
  options.keep_results = options.keep_matrices = true;
  const Entry cation = read_all({fixture("result_v1.h5")}, options).entries.at(3);
  const chem::MoleculeResult result = cation.result.value_or(chem::MoleculeResult());
  EXPECT_EQ(cation.atom_arrays.at(0).kind(), "tags:I:1:");
  EXPECT_EQ(result.spin_channels, 2);
  EXPECT_EQ(result.dispersion_energy, 0);
  EXPECT_NEAR(result.spin_squared, 0.75, 1e-3);
  EXPECT_NEAR(result.mulliken_charges.at(0) + result.mulliken_charges.at(1), 1, 1e-9);
  ASSERT_EQ(cation.blocks.size(), 12);
  const auto values = [&](MatrixArray array) {
    return BlockReader().read(*std::ranges::find(cation.blocks, array, &StoredBlock::array),
                              array.block_size(shape_of(result)));
  };
  const std::vector<double> overlap = values({chem::Matrix::kOverlap});
  const auto electrons = [&](bool beta) {
    return std::inner_product(overlap.begin(), overlap.end(), values({chem::Matrix::kDensity, beta}).begin(), 0.0);
  };
  EXPECT_NEAR(electrons(false), 3, 1e-9);
  EXPECT_NEAR(electrons(true), 1, 1e-9);
}

}  // namespace
}  // namespace assay::dataset
