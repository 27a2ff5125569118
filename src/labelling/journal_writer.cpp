#include "labelling/journal_writer.hpp"

namespace assay::dft {
namespace {

/// A third of a second for an ordinary disk, so that a request to stop finds little unwritten.
constexpr std::size_t kLargestPileBytes = 64U << 20U;
constexpr std::size_t kLargestPile = 4096;

std::size_t bytes_of(const chem::MoleculeResult& result) {
  std::size_t values = (3 * result.forces.size()) + result.mulliken_charges.size();
  for (const chem::Matrix matrix : chem::kMatrices) values += result.matrices[matrix].size();
  return sizeof(result) + (values * sizeof(double));
}

}  // namespace

JournalWriter::JournalWriter(dataset::Journal& journal)
    : journal_(&journal), thread_([this](const std::stop_token& dismissed) {
        try {
          write(dismissed);
        } catch (...) {
          const std::scoped_lock lock(mutex_);
          error_ = std::current_exception();
          changed_.notify_all();
        }
      }) {}

void JournalWriter::expect(std::int64_t index, const dataset::MatrixShape& shape) {
  const std::scoped_lock lock(mutex_);
  pile_.expected.emplace_back(index, shape);
}

void JournalWriter::add(std::vector<Finished> finished) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] {
    return error_ || finished.empty() || (pile_.bytes < kLargestPileBytes && pile_.finished.size() < kLargestPile);
  });
  if (error_) std::rethrow_exception(error_);
  if (finished.empty()) return;
  for (Finished& molecule : finished) {
    pile_.bytes += bytes_of(molecule.result);
    pile_.finished.push_back(std::move(molecule));
  }
  lock.unlock();
  changed_.notify_all();
}

/// Holds no results only when the scribe is dismissed and none are left.
JournalWriter::Pile JournalWriter::next_pile(const std::stop_token& dismissed) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, dismissed, [this] { return !pile_.finished.empty(); });
  changed_.notify_all();
  return std::exchange(pile_, {});
}

void JournalWriter::write(const std::stop_token& dismissed) {
  while (true) {
    const Pile pile = next_pile(dismissed);
    if (pile.finished.empty()) return;
    for (const auto& [index, shape] : pile.expected) journal_->expect(index, shape);
    for (const Finished& molecule : pile.finished) journal_->add(molecule.index, molecule.result);
    journal_->flush();
  }
}

void JournalWriter::dismiss() {
  thread_.request_stop();
  thread_.join();
  if (error_) std::rethrow_exception(error_);
}

}  // namespace assay::dft
