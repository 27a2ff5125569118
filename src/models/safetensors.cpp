#include "models/safetensors.hpp"

#include <fmt/core.h>

#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

#include "base/atomic_file.hpp"
#include "base/json_limits.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"
#include "kernels/api/error.hpp"
#include "models/json_file.hpp"

namespace assay::models {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::uint64_t kLengthBytes = 8;

const std::map<std::string, DataType>& known_types() {
  static const std::map<std::string, DataType> kTypes = {
      {"F32", DataType::kFloat}, {"F16", DataType::kHalf}, {"BF16", DataType::kBfloat16}, {"I32", DataType::kInt32}};
  return kTypes;
}

std::string read_part(const fs::path& path, std::uint64_t offset, std::uint64_t bytes) {
  std::string part(bytes, '\0');
  part.resize(File(path, File::Mode::kRead).read_at(offset, part));
  return part;
}

void require_file(const fs::path& path) {
  if (fs::exists(path) && !fs::is_regular_file(path)) throw InputError(path.string() + " is not a file");
}

std::uint64_t readable_size(const fs::path& path) {
  require_file(path);
  try {
    return File(path, File::Mode::kRead).size();
  } catch (const RunError& error) {
    throw InputError(error.what());
  }
}

bool is_list_of_counts(const json& value) {
  return value.is_array() && std::all_of(value.begin(), value.end(), [](const json& number) {
           return number.is_number_unsigned() && number.get<std::uint64_t>() <= INT64_MAX;
         });
}

StoredTensor read_entry(const fs::path& file, const std::string& name, const json& entry, std::uint64_t data_offset,
                        std::uint64_t file_bytes) {
  const auto broken = [&](const std::string& why) {
    return InputError(fmt::format("{}: tensor {} {}", file.string(), excerpt(name), why));
  };
  const auto field = [&](const char* key) -> const json& {
    if (!entry.contains(key)) throw broken(fmt::format("has no {}", key));
    return entry[key];
  };
  const json& range = field("data_offsets");
  if (!field("dtype").is_string()) throw broken("has a dtype that is no text");
  if (!is_list_of_counts(field("shape"))) throw broken("has a shape that is no list of sizes");
  if (!is_list_of_counts(range) || range.size() != 2 || range[0] > range[1]) throw broken("has invalid data_offsets");
  const std::uint64_t begin = data_offset + range[0].get<std::uint64_t>();
  const std::uint64_t end = data_offset + range[1].get<std::uint64_t>();
  if (end > file_bytes) {
    throw broken(fmt::format("ends at byte {}, but the file has {}: was its download cut short?", end, file_bytes));
  }
  StoredTensor tensor{file, entry["dtype"], entry["shape"], begin, end - begin};
  if (const auto type = known_types().find(tensor.dtype); type != known_types().end()) {
    auto bytes = static_cast<double>(size_of(type->second));
    for (const std::int64_t size : tensor.shape) bytes *= static_cast<double>(size);
    if (bytes != static_cast<double>(tensor.bytes)) {
      throw broken(fmt::format("has {} bytes, but its shape needs {:.0f}", tensor.bytes, bytes));
    }
  }
  return tensor;
}

}  // namespace

json parse_json_object(const std::string& text, const std::string& place) {
  constexpr std::size_t kDeepest = 64;
  if (exceeded_limit(text, {.levels = kDeepest, .keys = text.size()}))
    throw InputError(fmt::format("{} is nested more than {} deep", place, kDeepest));
  try {
    json object = json::parse(text);
    if (!object.is_object()) throw InputError(place + " holds no JSON object");
    return object;
  } catch (const json::exception& error) {
    const std::string_view reason = error.what();
    const std::size_t start = reason.find("] ") + 2;
    throw InputError(
        fmt::format("{} is not JSON: {}", place, reason.substr(start, reason.find("; last read") - start)));
  }
}

json read_json_object(const fs::path& path) {
  require_file(path);
  return parse_json_object(read_text_file(path, kMostJsonBytes, path.string() + " is larger than 64 MiB"),
                           path.string());
}

DataType StoredTensor::float_type(const std::string& name) const {
  const auto type = known_types().find(dtype);
  if (type != known_types().end() && type->second != DataType::kInt32) return type->second;
  throw InputError(
      fmt::format("{}: {} has the type {}, and not F32, F16 or BF16", file.string(), name, excerpt(dtype)));
}

std::string StoredTensor::read(std::uint64_t first, std::uint64_t most) const {
  const std::uint64_t wanted = std::min(most, bytes - first);
  std::string part = read_part(file, offset + first, wanted);
  if (part.size() != wanted) throw RunError(file.string() + " has become shorter");
  return part;
}

StoredTensors list_safetensors(const fs::path& file) {
  const std::uint64_t file_bytes = readable_size(file);
  const std::string start = read_part(file, 0, 32);
  if (start.starts_with("version https://git-lfs")) {
    throw InputError(file.string() + " is a Git LFS pointer, not the weights; fetch them with `git lfs pull`");
  }
  std::uint64_t header_bytes = 0;
  if (start.size() > kLengthBytes) std::memcpy(&header_bytes, start.data(), kLengthBytes);
  if (header_bytes == 0 || header_bytes > kMostJsonBytes)
    throw InputError(file.string() + " is not a safetensors file");
  if (kLengthBytes + header_bytes > file_bytes) {
    throw InputError(file.string() + " ends inside its header: was its download cut short?");
  }
  const json header = parse_json_object(read_part(file, kLengthBytes, header_bytes), "the header of " + file.string());
  StoredTensors tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name != "__metadata__") tensors[name] = read_entry(file, name, entry, kLengthBytes + header_bytes, file_bytes);
  }
  return tensors;
}

StoredTensors list_model_folder(const fs::path& folder) {
  const fs::path whole = folder / "model.safetensors";
  const fs::path index_path = folder / "model.safetensors.index.json";
  if (fs::exists(fs::symlink_status(whole))) return list_safetensors(whole);
  if (!fs::exists(index_path)) {
    throw InputError(fmt::format("{} has neither model.safetensors nor model.safetensors.index.json{}", folder.string(),
                                 fs::exists(folder / "pytorch_model.bin") ? "; pytorch_model.bin is not read" : ""));
  }
  const json index = read_json_object(index_path);
  if (!index.contains("weight_map") || !index["weight_map"].is_object()) {
    throw InputError(index_path.string() + " has no weight_map");
  }
  std::set<std::string> shards;
  for (const auto& [name, shard] : index["weight_map"].items()) {
    if (!shard.is_string())
      throw InputError(fmt::format("{} names no file for {}", index_path.string(), excerpt(name)));
    shards.insert(shard.get<std::string>());
  }
  StoredTensors tensors;
  for (const std::string& shard : shards) tensors.merge(list_safetensors(folder / shard));
  return tensors;
}

void write_safetensors(const fs::path& file, const std::vector<Tensor>& tensors, kernels::Stream& stream) {
  json header = json::object();
  std::string data;
  for (const Tensor& tensor : tensors) {
    const std::size_t begin = data.size();
    data.resize(begin + tensor.bytes());
    stream.copy(data.data() + begin, tensor.data, tensor.bytes());
    stream.synchronize();
    header[tensor.name] = {{"shape", tensor.shape}, {"data_offsets", {begin, data.size()}}};
    for (const auto& [dtype, type] : known_types()) {
      if (type == tensor.type) header[tensor.name]["dtype"] = dtype;
    }
  }
  std::string text = header.dump();
  text.resize(round_up(std::ssize(text), kLengthBytes), ' ');
  const std::uint64_t header_bytes = text.size();
  const AtomicFile output(file.string() + ".part", file);
  File out(output.path(), File::Mode::kReplace);
  out.append({reinterpret_cast<const char*>(&header_bytes), kLengthBytes});
  out.append(text);
  out.append(data);
  out.close();
  output.commit();
}

}  // namespace assay::models
