// The values that the user gave, on the command line or in a --config file, on their way into a command's options.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "cli/options.hpp"

namespace assay::cli {

struct Setting {
  std::string name;
  std::string value;
  std::string place;  ///< "run.ini, line 3", or empty for the command line.
};

using Settings = std::vector<Setting>;

/// The settings of each section. Those above the first section are under the empty name.
using Config = std::map<std::string, Settings>;

/// Throws InputError, as do the next two.
Settings parse_arguments(const Options& options, const std::vector<std::string>& arguments);

Config parse_config(std::string_view text, const std::string& file_name, const std::vector<std::string>& sections);

/// Later layers override earlier ones. The words that are no options come from the last layer that has any.
void apply_settings(const Options& options, const std::vector<Settings>& layers);

/// Null if there is none of that name, long or short.
const Option* find_option(const Options& options, const std::string& name);

/// "; did you mean 'x'?" if one of the candidates is a slip of the finger away.
std::string suggestion(const std::string& word, const std::vector<std::string>& candidates);

/// One line or more for each option, for --help.
std::string describe_options(const Options& options);

}  // namespace assay::cli
