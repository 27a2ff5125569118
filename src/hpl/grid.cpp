#include "hpl/grid.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace assay::hpl {

std::unique_ptr<Grid> Grid::join(cluster::World& world, GridShape shape, Lane& lane) {
  const int rank = world.rank();
  const bool member = rank < shape.ranks();
  const bool by_rows = shape.order == RankOrder::kRowMajor;
  const int my_row = by_rows ? rank / shape.q : rank % shape.p;
  const int my_column = by_rows ? rank % shape.q : rank / shape.p;
  const auto form_team = [&](int size, int which, int place) {
    return Team(size > 1 ? world.collectives().split(member ? which : -1, place) : nullptr, lane.stream());
  };
  Team row = form_team(shape.q, my_row, my_column);
  Team column = form_team(shape.p, my_column, my_row);
  return member ? std::make_unique<Grid>(std::move(row), std::move(column), world.device(), lane) : nullptr;
}

Grid::Grid(Team row, Team column, device::Device& device, Lane& lane)
    : row_(std::move(row)), column_(std::move(column)), lane_(lane), scalar_(device, 1) {}

double Grid::sum_over_rows(double value) {
  const std::span<double> staged = stage(value);
  column_.all_reduce(staged);
  row_.broadcast(staged, 0);
  return lane_.download(staged).front();
}

double Grid::max(double value) {
  const std::span<double> staged = stage(std::isnan(value) ? std::numeric_limits<double>::infinity() : value);
  column_.all_reduce(staged, cluster::ReduceOp::kMax);
  row_.all_reduce(staged, cluster::ReduceOp::kMax);
  return lane_.download(staged).front();
}

std::span<double> Grid::stage(double value) {
  const std::span<double> staged(scalar_.data(), 1);
  lane_.upload({value}, staged);
  return staged;
}

}  // namespace assay::hpl
