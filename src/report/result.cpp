#include "report/result.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <nlohmann/json.hpp>

#include "kernels/api/error.hpp"

namespace assay::report {
namespace {

namespace fs = std::filesystem;

constexpr std::array kStatusNames = {"passed", "failed", "interrupted"};

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

Json to_json(const cluster::RankInfo& rank) {
  const device::Properties& device = rank.device;
  Json row = {{"rank", rank.rank},
              {"host", rank.host},
              {"backend", device::backend_name(device.backend)},
              {"device", device.name},
              {"uuid", device.uuid},
              {"node", rank.node},
              {"local_rank", rank.local_rank},
              {"memory_bytes", device.total_bytes},
              {"cores", cluster::format_ranges(rank.cores)},
              {"threads", rank.threads}};
  if (device.backend == device::Backend::kCuda) {
    row.update(
        {{"gpu", device.ordinal},
         {"pci_bus_id", device.pci_bus_id},
         {"numa_node", device.numa_node},
         {"peers", device.peers},
         {"compute_capability", fmt::format("{}.{}", device.compute_capability / 10, device.compute_capability % 10)},
         {"driver_version", device.driver_version},
         {"nccl_version", rank.nccl_version}});
  }
  return row;
}

/// A pipe, a device or a link such as /dev/stdout is written through; anything else is replaced in one step.
fs::path draft_path(const std::string& path) {
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  return fs::exists(status) && !fs::is_regular_file(status) ? path : fmt::format("{}.{}.tmp", path, getpid());
}

std::string cannot_write(const std::string& path, int error) {
  return fmt::format("cannot write {}: {}", path, std::generic_category().message(error));
}

}  // namespace

const char* status_name(Status status) { return kStatusNames.at(static_cast<std::size_t>(status)); }

struct Result::State {
  std::mutex mutex;
  std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  Json json = {
      {"format", "assay-result"}, {"format_version", 1}, {"version", version()},  {"command", ""}, {"status", ""},
      {"started", utc_now()},     {"seconds", 0.0},      {"ranks", Json::array()}};
};

Result::Result() : state_(std::make_unique<State>()) {}

Result::~Result() = default;

void Result::set_command(const std::string& command) { set("command", command); }

void Result::set_ranks(const std::vector<cluster::RankInfo>& ranks) {
  Json rows = Json::array();
  for (const cluster::RankInfo& rank : ranks) rows.push_back(to_json(rank));
  set("ranks", std::move(rows));
}

void Result::add_warning(const std::string& warning) { append("warnings", warning); }

void Result::set(const std::string& key, Json value) {
  const std::scoped_lock lock(state_->mutex);
  state_->json[key] = std::move(value);
}

void Result::append(const std::string& key, Json row) {
  const std::scoped_lock lock(state_->mutex);
  state_->json[key].push_back(std::move(row));
}

void Result::write(const std::string& path, Status status, const std::string& error) const {
  const std::scoped_lock lock(state_->mutex);
  Json& json = state_->json;
  json["status"] = status_name(status);
  json["seconds"] = std::chrono::duration<double>(std::chrono::steady_clock::now() - state_->began).count();
  if (!error.empty()) json["error"] = error;

  const fs::path draft = draft_path(path);
  std::ofstream file(draft);
  file << json.dump(1, ' ', false, Json::error_handler_t::replace) << '\n';
  file.close();
  if (file && (draft == path || std::rename(draft.c_str(), path.c_str()) == 0)) return;
  const int reason = errno;
  if (draft != path) unlink(draft.c_str());
  throw RunError(cannot_write(path, reason));
}

void require_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw InputError(cannot_write(path, EISDIR));
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) throw InputError(cannot_write(path, errno));
  const fs::path draft = draft_path(path);
  if (draft == path) return;
  if (!std::ofstream(draft)) throw InputError(cannot_write(path, errno));
  fs::remove(draft, ignored);
}

const char* version() { return ASSAY_VERSION; }

}  // namespace assay::report
