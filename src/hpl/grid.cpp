#include "hpl/grid.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace assay::hpl {

std::unique_ptr<Grid> Grid::join(cluster::World& world, GridShape shape, KernelStream& kernel_stream) {
  const int rank = world.rank();
  const bool member = rank < shape.ranks();
  const bool by_rows = shape.order == RankOrder::kRowMajor;
  const int my_row = by_rows ? rank / shape.q : rank % shape.p;
  const int my_column = by_rows ? rank % shape.q : rank / shape.p;
  const auto communicator = [&](int size, int color, int key) {
    return GridCommunicator(size > 1 ? world.collectives().split(member ? color : -1, key) : nullptr,
                            kernel_stream.stream());
  };
  GridCommunicator row = communicator(shape.q, my_row, my_column);
  GridCommunicator column = communicator(shape.p, my_column, my_row);
  return member ? std::make_unique<Grid>(std::move(row), std::move(column), world.device(), kernel_stream) : nullptr;
}

Grid::Grid(GridCommunicator row, GridCommunicator column, device::Device& device, KernelStream& kernel_stream)
    : row_(std::move(row)), column_(std::move(column)), kernel_stream_(kernel_stream), scalar_(device, 1) {}

double Grid::sum_over_rows(double value) {
  const std::span<double> staged = stage(value);
  column_.all_reduce(staged);
  row_.broadcast(staged, 0);
  return kernel_stream_.download(staged).front();
}

double Grid::max(double value) {
  const std::span<double> staged = stage(std::isnan(value) ? std::numeric_limits<double>::infinity() : value);
  column_.all_reduce(staged, cluster::ReduceOp::kMax);
  row_.all_reduce(staged, cluster::ReduceOp::kMax);
  return kernel_stream_.download(staged).front();
}

std::span<double> Grid::stage(double value) {
  const std::span<double> staged(scalar_.data(), 1);
  kernel_stream_.upload({value}, staged);
  return staged;
}

}  // namespace assay::hpl
