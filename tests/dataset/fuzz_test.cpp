// Seeded mutations of valid input: our parsers may accept or refuse them, but do nothing else.
// ASSAY_FUZZ_ROUNDS lengthens the run, which is most telling under the sanitizers.
#include <cstdlib>
#include <random>
#include <sstream>

#include "chem/basis.hpp"
#include "dataset/formats/database/ase_row.hpp"
#include "dataset/formats/database/readers.hpp"
#include "dataset/formats/hdf5/published_reader.hpp"
#include "dataset/formats/text/readers.hpp"
#include "dataset/store/codec.hpp"
#include "tests/dataset/helpers.hpp"
#include "tests/dataset/typed_inputs.hpp"

namespace assay::dataset {
namespace {

std::string mutated(std::string text, std::mt19937& random) {
  const std::vector<std::string> words = {"\n",
                                          "\r",
                                          " ",
                                          "=",
                                          "\"",
                                          "\\",
                                          "[",
                                          "]",
                                          ":",
                                          "-",
                                          "0",
                                          "9999999999",
                                          "nan",
                                          "1e308",
                                          "\xFF\xFF\xFF\xFF",
                                          "\xC2",
                                          std::string(4, '\0')};
  for (std::size_t edits = 1 + random() % 4; edits > 0 && !text.empty(); --edits) {
    const std::size_t at = random() % text.size();
    const std::string& word = words[random() % words.size()];
    switch (random() % 8) {
      case 0:
        text.erase(at, 1 + random() % 20);
        break;
      case 1:
        text.insert(at, word);
        break;
      case 2:
        text.insert(at, text.substr(random() % text.size(), random() % 40));
        break;
      case 3:
      case 4:
        text.replace(at, word.size(), word);
        break;
      default:
        text[at] = static_cast<char>(random());
    }
  }
  return text;
}

template <class Refusal = InputError>
void fuzz(const std::vector<std::string>& seeds, const std::function<void(const std::string&)>& parse) {
  const char* const wanted = std::getenv("ASSAY_FUZZ_ROUNDS");
  const int rounds = wanted == nullptr ? 3000 : std::stoi(wanted);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    try {
      parse(mutated(seeds[round % seeds.size()], random));
    } catch (const Refusal&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, rounds);
}

void expect_consistent(const Entry& entry) {
  ASSERT_EQ(entry.positions_angstrom.size(), entry.numbers.size());
  ASSERT_TRUE(entry.reference_forces.empty() || entry.reference_forces.size() == entry.numbers.size());
  for (const AtomArray& array : entry.atom_arrays)
    ASSERT_EQ(array.numbers.size() + array.texts.size(), entry.numbers.size() * array.width);
}

auto through(void (*reader)(std::istream&, Reading&)) {
  return [reader](const std::string& bytes) {
    std::istringstream stream(bytes);
    Reading reading({}, expect_consistent);
    reading.begin_file("fuzz");
    reader(stream, reading);
    reading.end_file();
  };
}

std::vector<std::string> seeds_from(std::initializer_list<std::string> names) {
  std::vector<std::string> seeds;
  for (const std::string& name : names) seeds.push_back(test::read_file(fixture("formats/" + name)));
  return seeds;
}

/// As a user's file goes: through the recognition of its format and its packing.
void fuzz_as_file(const std::vector<std::string>& seeds) {
  const test::ScratchFolder folder;
  fuzz(seeds, [&](const std::string& bytes) { read_inputs({folder.write("fuzz", bytes)}, {}, expect_consistent); });
}

TEST(Fuzz, Xyz) {
  const std::string extended =
      "2\nLattice=\"9 0 0 0 9 0 0 0 9\" Properties=species:S:1:pos:R:3:forces:R:3:q:L:1:s:S:2 pbc=[T, T, F] charge=1 "
      "spin=2 "
      "energy=-1 "
      "name='a b' k={1 2}\nH1 0 0 0 1 2 3 T a b\n1 0 0 1D0 4 5 6 F c d\n";
  fuzz({hydrogens(3), "1\n-1.5\nHe 0 0 0 1 2 3\n",
        std::string("\xFF\xFE\x31\0\n\0\n\0H\0 \0\x30\0 \0\x30\0 \0\x30\0", 22), extended,
        "1\ngdb 1 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15\nC 0 0 1*^-2 0\n1.0 2.0\nC C\nInChI=1S InChI=1S\n"},
       through(read_xyz));
}

TEST(Fuzz, Npz) {
  fuzz({test::read_file(fixture("rmd17.npz")), test::read_file(fixture("md17.npz"))}, through(read_npz));
}

TEST(Fuzz, NpzWithUsualNames) { fuzz(seeds_from({"flat.npz", "padded.npz"}), through(read_npz)); }

TEST(Fuzz, Sdf) {
  std::vector<std::string> seeds = seeds_from({"v2000.sdf", "v3000.sdf"});
  for (std::string& seed : seeds) seed.resize(seed.find("carbene"));
  fuzz(seeds, through(text::read_sdf));
}

TEST(Fuzz, Mol2) { fuzz({kHydroxideMol2}, through(text::read_mol2)); }

TEST(Fuzz, Pdb) { fuzz(seeds_from({"hydronium.pdb", "ase.pdb"}), through(text::read_pdb)); }

TEST(Fuzz, Gaussian) { fuzz({kGaussianJobs, kGaussianZMatrix}, through(text::read_gaussian)); }

TEST(Fuzz, Orca) { fuzz({kOrcaJobs, kOrcaZMatrices}, through(text::read_orca)); }

TEST(Fuzz, QcSchema) { fuzz(seeds_from({"hydronium.json", "ghost.json"}), through(text::read_qcschema)); }

TEST(Fuzz, AseTrajectory) { fuzz(seeds_from({"hydronium.traj", "states.traj"}), through(database::read_traj)); }

// LMDB trusts the pages of its file, so only what they hold is mutated.
TEST(Fuzz, AseLmdbRow) {
  const std::string row = R"({"numbers": {"__ndarray__": [[2], "int64", [8, 1]]}, "positions": [[0, 0, 0], [0, 0, 1]],
      "energy": -1.5, "forces": [1, 2, 3, 4, 5, NaN], "cell": [9, 0, 0, 0, 9, 0, 0, 0, 9], "pbc": [true, true, false],
      "data": {"charge": -1, "q": {"__ndarray__": [[2, 1], "float64", [0.5, -Infinity]]}, "notes": ["a", {"b": 1}]}})";
  fuzz({row}, [](const std::string& text) {
    Reading reading({}, expect_consistent);
    MoleculeRecord record(reading, "fuzz");
    database::emit_ase_row(parse_json_object(text, record), record);
  });
}

TEST(Fuzz, Sqlite) { fuzz_as_file(seeds_from({"qh9_stable.db", "qh9_dynamic.db", "nabla.db", "hydronium.db"})); }

TEST(Fuzz, PackedFiles) {
  fuzz_as_file(seeds_from({"hydronium.sdf.gz", "hydronium.sdf.xz", "hydronium.sdf.bz2", "hydronium.sdf.zst",
                           "hydronium.zip", "hydronium.tar.gz"}));
}

TEST(Fuzz, Recognition) { fuzz_as_file({kHydroxideMol2, kGaussianJobs, kOrcaJobs, seeds_from({"ase.pdb"})[0]}); }

TEST(Fuzz, ArrayMap) {
  fuzz({"positions=where:bohr,elements=kinds,gradient=dU:kcal/mol/A"},
       [](const std::string& text) { parse_array_map(text); });
}

TEST(Fuzz, Basis) {
  fuzz({"BASIS \"ao basis\"\nH S\n 3.4 0.15 0\n 0.6 0.5 1\nC SP\n 2.9D0 -0.1 0.2 # note\nEND\n"},
       [](const std::string& text) { chem::BasisSet::parse(text, "fuzz"); });
}

TEST(Fuzz, Smiles) {
  fuzz({"[NH3+]CC(=O)[O-:12].[Ca+2:3]"}, [](const std::string& text) {
    if (!charge_of_smiles(text)) throw InputError("malformed");
  });
}

TEST(Fuzz, RecordPayloads) {
  const Entry entry = read_all({fixture("own.h5")}).entries.at(0);
  fuzz<RunError>({encode(entry)}, [](const std::string& bytes) { decode_entry(bytes); });
  fuzz<RunError>({encode(3, made_up_result(entry.molecule()), {{.array = {}, .file = "a.part"}})},
                 [](const std::string& bytes) { decode_result(bytes); });
  fuzz<RunError>({encode(store_options("", "").method)}, [](const std::string& bytes) { decode_settings(bytes); });
}

}  // namespace
}  // namespace assay::dataset
