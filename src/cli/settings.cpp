#include "cli/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>
#include <utility>

#include "chem/spelling.hpp"
#include "chem/text.hpp"
#include "kernels/api/error.hpp"

namespace assay::cli {
namespace {

namespace po = boost::program_options;

std::string with_dashes(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string long_name(const Option& option) { return option.names.substr(0, option.names.find(',')); }

std::string short_name(const Option& option) {
  const std::size_t comma = option.names.find(',');
  return comma == std::string::npos ? "" : option.names.substr(comma + 1);
}

std::string unknown_option(const Options& options, const std::string& word, const std::string& prefix) {
  std::vector<std::string> names;
  for (const Option& option : options.all()) {
    if (!option.help.empty()) names.push_back(prefix + long_name(option));
  }
  if (prefix.empty() && !options.positional_name().empty()) names.push_back(options.positional_name());
  return "unknown option " + chem::excerpt(word) + suggestion(word, names);
}

std::vector<po::option> tokenize(const Options& options, std::vector<std::string> arguments) {
  po::options_description known;
  for (const Option& option : options.all()) {
    auto* value = po::value<std::string>();
    known.add_options()(with_dashes(option.names).c_str(), option.value_name.empty() ? value->zero_tokens() : value);
  }
  for (std::string& word : arguments) {
    if (word == "--") break;
    if (word.starts_with("--")) word.replace(0, word.find('='), with_dashes(word.substr(0, word.find('='))));
  }
  // An abbreviation that works today would break when an option is added.
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  try {
    return po::command_line_parser(arguments).options(known).style(style).allow_unregistered().run().options;
  } catch (const po::error& error) {
    throw InputError(error.what());
  }
}

/// The value without its quotes, or else without the comment that follows it.
std::string_view bare_value(std::string_view text) {
  text = chem::trimmed(text);
  if (text.starts_with('"') || text.starts_with('\'')) {
    const std::size_t close = text.find(text[0], 1);
    const std::string_view rest = close == std::string_view::npos ? text : chem::trimmed(text.substr(close + 1));
    if (rest.empty() || rest[0] == '#' || rest[0] == ';') return text.substr(1, close - 1);
  }
  return chem::trimmed(
      text.substr(0, std::min({text.find(" #"), text.find("\t#"), text.find(" ;"), text.find("\t;")})));
}

std::string read_section_name(std::string_view line, const std::string& place,
                              const std::vector<std::string>& sections) {
  line = bare_value(line);
  if (!line.ends_with(']')) throw InputError(fmt::format("{}: {} lacks its closing ]", place, chem::excerpt(line)));
  std::string name = chem::lower_case(chem::trimmed(line.substr(1, line.size() - 2)));
  if (std::ranges::find(sections, name) != sections.end()) return name;
  throw InputError(fmt::format("{}: there is no command {}{}", place, chem::excerpt(name), suggestion(name, sections)));
}

Setting read_setting(std::string_view line, const std::string& place) {
  const std::size_t equals = line.find('=');
  if (equals == std::string_view::npos) {
    throw InputError(fmt::format("{}: {} is neither `name = value` nor `[command]`", place, chem::excerpt(line)));
  }
  std::string name(chem::trimmed(line.substr(0, equals)));
  name.erase(0, name.find_first_not_of('-'));
  return {name.size() > 1 ? chem::lower_case(name) : name, std::string(bare_value(line.substr(equals + 1))), place};
}

std::string wrap(const std::string& text, std::size_t indent) {
  constexpr std::size_t kWidth = 110;
  std::string lines;
  std::size_t column = indent;
  std::istringstream words(text);
  for (std::string word; words >> word; column += word.size() + 1) {
    if (column > indent && column + word.size() >= kWidth) {
      lines += '\n' + std::string(indent, ' ');
      column = indent;
    }
    lines += ' ' + word;
  }
  return lines;
}

}  // namespace

const Option* find_option(const Options& options, const std::string& name) {
  const auto& all = options.all();
  auto found = std::ranges::find(all, with_dashes(name), [](const Option& o) { return with_dashes(long_name(o)); });
  if (found == all.end() && !name.empty()) found = std::ranges::find(all, name, short_name);
  return found == all.end() ? nullptr : &*found;
}

std::string suggestion(const std::string& word, const std::vector<std::string>& candidates) {
  const auto distance = [&](const std::string& candidate) { return chem::edit_distance(word, candidate); };
  const auto nearest = std::ranges::min_element(candidates, {}, distance);
  if (nearest == candidates.end() || distance(*nearest) > std::min<std::size_t>(2, word.size() / 2)) return {};
  return fmt::format("; did you mean '{}'?", *nearest);
}

Settings parse_arguments(const Options& options, const std::vector<std::string>& arguments) {
  Settings settings;
  for (const po::option& token : tokenize(options, arguments)) {
    if (token.unregistered) throw InputError(unknown_option(options, token.original_tokens.front(), "--"));
    const std::string value = token.value.empty() ? "true" : token.value.front();
    const bool is_word = token.string_key.empty();
    if (is_word && options.positional_target() == nullptr)
      throw InputError("unexpected argument " + chem::excerpt(value));
    if (!is_word && value.starts_with("--") && find_option(options, value.substr(2)) != nullptr) {
      throw InputError(fmt::format("--{} needs a value", token.string_key));
    }
    settings.push_back({is_word ? chem::lower_case(options.positional_name()) : token.string_key, value, ""});
  }
  return settings;
}

Config parse_config(std::string_view text, const std::string& file_name, const std::vector<std::string>& sections) {
  if (text.find('\0') != std::string_view::npos) throw InputError(file_name + " is not UTF-8 text");
  Config config;
  std::string section;
  text = chem::without_byte_order_mark(text);
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = chem::trimmed(chem::take_line(text));
    if (line.empty() || line[0] == '#' || line[0] == ';') continue;
    const std::string place = fmt::format("{}, line {}", file_name, number);
    if (line[0] == '[') {
      section = read_section_name(line, place, sections);
    } else {
      config[section].push_back(read_setting(line, place));
    }
  }
  return config;
}

void apply_settings(const Options& options, const std::vector<Settings>& layers) {
  std::map<const Option*, const Setting*> chosen;
  for (const Settings& layer : layers) {
    std::vector<std::string> words;
    for (const Setting& setting : layer) {
      if (const Option* option = find_option(options, setting.name)) {
        chosen[option] = &setting;
      } else if (options.positional_target() != nullptr &&
                 setting.name == chem::lower_case(options.positional_name())) {
        words.push_back(setting.value);
      } else {
        throw InputError(setting.place + ": " + unknown_option(options, setting.name, ""));
      }
    }
    if (!words.empty()) *options.positional_target() = words;
  }
  for (const auto& [option, setting] : chosen) {
    try {
      option->read(setting->value);
    } catch (const InputError& error) {
      const std::string letter = short_name(*option);
      const std::string typed = "--" + long_name(*option) + (letter.empty() ? "" : " (-" + letter + ")");
      const std::string where = setting->place.empty() ? typed : setting->place + ": " + setting->name;
      throw InputError(where + ": " + error.what());
    }
  }
}

std::string describe_options(const Options& options) {
  constexpr std::size_t kIndent = 33;
  std::string text;
  for (const Option& option : options.all()) {
    if (option.help.empty()) continue;
    const std::string letter = short_name(option);
    const std::string form =
        fmt::format("  {:4}--{} {}", letter.empty() ? "" : "-" + letter + ",", long_name(option), option.value_name);
    const std::string note = option.default_text.empty() ? "" : " (default " + option.default_text + ")";
    text += fmt::format("{:{}}{}\n", form, kIndent, wrap(option.help + note, kIndent));
  }
  return text;
}

}  // namespace assay::cli
