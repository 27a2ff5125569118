// assay infer
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/atomic_file.hpp"
#include "base/text.hpp"
#include "cli/infer/output.hpp"
#include "cli/model_options.hpp"
#include "kernels/api/error.hpp"

namespace assay::cli {
namespace {

using models::DataType;
using models::Scenario;

/// In the order of models::Config's alternatives.
struct Kind {
  const char* name;
  const char* shape;
  int length;
  int offline_batch;
  DataType precision;
};
constexpr std::array<Kind, 3> kKinds = {{{"resnet50", "ResNet-50", 224, 256, DataType::kHalf},
                                         {"bert", "BERT-base", 384, 64, DataType::kHalf},
                                         {"llm", "qwen2.5-0.5b", 128, 64, DataType::kBfloat16}}};
constexpr const char* kChoices = "resnet50, bert or llm";
constexpr int kLargestImage = 2048;

std::string without_dashes(const std::string& text) {
  std::string word = lower_case(text);
  std::erase_if(word, [](char c) { return c == '-' || c == '_'; });
  return word;
}

Scenario parse_scenario(const std::string& text) {
  for (const Scenario scenario : {Scenario::kSingleStream, Scenario::kOffline}) {
    if (without_dashes(text) == without_dashes(scenario_name(scenario))) return scenario;
  }
  throw InputError(excerpt(text) + " is neither single-stream nor offline");
}

int longest_input(const models::Config& config) {
  if (const auto* bert = std::get_if<models::BertConfig>(&config)) return bert->positions;
  if (const auto* decoder = std::get_if<models::DecoderConfig>(&config)) return decoder->positions;
  return kLargestImage;
}

class InferCommand final : public Command {
 public:
  void declare(Options& options) override {
    options.positional("model", words_);
    options.text("weights", "DIR", folder_,
                 "a Hugging Face folder: config.json and safetensors (default: seeded random weights)");
    options.text(
        "shape", "NAME|FILE", shape_,
        "for random weights, a config.json; for llm also qwen2.5-0.5b (the default), qwen2.5-1.5b, qwen2.5-3b, "
        "tinyllama-1.1b, smollm2-135m, smollm2-360m, smollm2-1.7b, llama3.1-8b or llama3.1-70b");
    declare_precision(options, precision_, {DataType::kFloat, DataType::kHalf, DataType::kBfloat16},
                      "default: bf16 for llm and else fp16; fp32 on the CPU");
    options.add({"scenario", "single-stream|offline",
                 "one query at a time, or the device kept busy (default: offline if --batch is above 1)", "",
                 [this](const std::string& text) { scenario_ = parse_scenario(text); }});
    options.integer("batch", query_.batch, 1, kMostBatch,
                    "samples in a query (default: 1; offline 256 images or 64 sequences, and 2 on the CPU)");
    options.integer("length", query_.length, 1, kMostLength,
                    "pixels along an image (224), or tokens of a sequence (384) or of a prompt (128)");
    options.integer("new-tokens", query_.new_tokens, 1, kMostLength,
                    "tokens that llm generates (default: 128; 8 on the CPU)");
    options.integer("iterations", options_.length.iterations, 1, INT64_MAX, "end after this many queries on each rank");
    options.duration("duration", options_.length.seconds,
                     "end after this long (default: 5s, unless there is --iterations)");
    options.text("save", "FILE", save_path_, "write the input and the outputs as safetensors");
  }

  void prepare(Context& context) override {
    const bool on_gpu = context.world.device().backend() == device::Backend::kCuda;
    const Kind& kind = find_kind();
    models::Model& model = options_.model;
    model.type = choose_precision(context.world, precision_, {kind.precision, DataType::kHalf});
    options_.scenario = scenario_.value_or(query_.batch > 1 ? Scenario::kOffline : Scenario::kSingleStream);
    if (options_.length.iterations == 0 && options_.length.seconds == 0) options_.length.seconds = 5;
    options_.save_path = save_path_;
    const std::int64_t memory = common_memory(context.world);
    context.world.together([&] {
      read_model(kind);
      complete_query(kind, on_gpu);
      require_room(memory);
      models::Storage counter(model.type);
      model.weights.require(model.build(counter)->parameters());
      if (context.world.is_root() && !save_path_.empty()) require_free_to_save(context);
    });
  }

  report::Status run(Context& context) override {
    LiveRow row(context, "infer");
    const auto view = [&](const models::InferenceOutcome& outcome) {
      return InferenceView{names_, options_, context.world.ranks(), outcome};
    };
    const auto outcome = run_inference(context.world, options_, [&](const auto& so_far) { row.update(view(so_far)); });
    warn_if_unfused(context, outcome.why_unfused);
    if (context.world.is_root()) {
      row.set(view(outcome).json());
      context.console.print(view(outcome).text());
    }
    if (context.world.sum(std::ssize(outcome.problems)) > 0) return report::Status::kFailed;
    return outcome.interrupted ? report::Status::kInterrupted : report::Status::kPassed;
  }

 private:
  [[nodiscard]] const Kind& find_kind() const {
    const std::string word = model_argument(words_, kChoices);
    for (const Kind& kind : kKinds) {
      if (without_dashes(word) == kind.name) return kind;
    }
    throw InputError(
        fmt::format("the model is {}, not {}; --shape and --weights choose among their kind", kChoices, excerpt(word)));
  }

  void read_model(const Kind& kind) {
    if (!folder_.empty() && !shape_.empty()) throw InputError("--weights brings its own shape, so leave out --shape");
    if (!folder_.empty() && !std::filesystem::is_directory(folder_)) {
      throw InputError(
          fmt::format("--weights takes a folder with config.json and safetensors, and {} is none", folder_));
    }
    if (without_dashes(shape_) == without_dashes(kind.shape)) shape_.clear();
    const std::string& source = folder_.empty() ? shape_ : folder_;
    names_ = {kind.name, source.empty() ? kind.shape : source, folder_.empty() ? "random" : folder_};
    models::Model& model = options_.model;
    if (names_.model == "llm" && folder_.empty()) {
      model.config = models::find_decoder(names_.shape);
    } else if (!source.empty()) {
      model.config = models::read_config(source);
    } else if (names_.model == "bert") {
      model.config = models::BertConfig{};
    }
    if (const Kind& found = kKinds.at(model.config.index()); &found != &kind) {
      throw InputError(fmt::format("{} is a model for `assay infer {}`", source, found.name));
    }
    if (model.generates() && std::get<models::DecoderConfig>(model.config).experts > 0) {
      throw InputError(source + " is a mixture of experts, which only `assay train` runs");
    }
    if (folder_.empty()) return;
    models::StoredTensors tensors = models::list_model_folder(folder_);
    const bool tied = model.generates() && std::get<models::DecoderConfig>(model.config).tied;
    if (tied && tensors.contains("lm_head.weight")) {  // A tied table is saved under either of its names.
      tensors.emplace("model.embed_tokens.weight", tensors["lm_head.weight"]);
    }
    model.weights = {folder_, std::move(tensors)};
  }

  void complete_query(const Kind& kind, bool on_gpu) {
    models::Model& model = options_.model;
    models::Query& query = model.query = query_;
    const int longest = longest_input(model.config);
    if (!model.generates() && query.new_tokens > 0) throw InputError("--new-tokens is for llm only");
    if (model.generates() && query.new_tokens == 0) {
      query.new_tokens = std::clamp(longest - (query.length > 0 ? query.length : longest / 2), 1, on_gpu ? 128 : 8);
    }
    if (query.length == 0) query.length = std::clamp(longest - query.new_tokens, 1, kind.length);
    if (query.batch == 0) query.batch = options_.scenario == Scenario::kOffline ? (on_gpu ? kind.offline_batch : 2) : 1;
    if (query.length + query.new_tokens > longest) {
      throw InputError(fmt::format("--length{} may be {} at most for {}", model.generates() ? " plus --new-tokens" : "",
                                   longest, names_.shape));
    }
    if (std::int64_t{query.batch} * query.length > kMostRows) {
      throw InputError(fmt::format("--batch times --length may be {} at most", kMostRows));
    }
  }

  void require_room(std::int64_t memory) const {
    models::Model candidate = options_.model;
    const std::int64_t needed = candidate.bytes_needed();
    if (needed <= memory) return;
    const int batch = largest_fitting(candidate.query.batch, [&](int size) {
      candidate.query.batch = size;
      return candidate.bytes_needed() <= memory;
    });
    throw InputError(fmt::format("{} needs {} at batch {}, and a rank has {}; {}", names_.shape,
                                 report::format_bytes(needed), options_.model.query.batch, report::format_bytes(memory),
                                 batch > 0 ? fmt::format("--batch {} fits", batch) : "not even one sample fits"));
  }

  void require_free_to_save(const Context& context) const {
    require_writable(save_path_);
    namespace fs = std::filesystem;
    const fs::path path = fs::absolute(save_path_);
    std::error_code absent;
    const bool in_folder =
        fs::equivalent(path.parent_path(), folder_, absent) || fs::equivalent(path.parent_path(), shape_, absent);
    if (in_folder || fs::equivalent(path, shape_, absent)) {
      throw InputError(fmt::format("--save {} is among the model's own files; choose another place", save_path_));
    }
    context.claim_output(save_path_, dataset::Content::kModelOutputs);
  }

  std::vector<std::string> words_;
  std::string folder_;
  std::string shape_;
  std::string save_path_;
  std::optional<DataType> precision_;
  std::optional<Scenario> scenario_;
  models::Query query_{.batch = 0};
  ModelNames names_;
  models::InferenceOptions options_;
};

}  // namespace

std::unique_ptr<Command> make_infer_command() { return std::make_unique<InferCommand>(); }

}  // namespace assay::cli
