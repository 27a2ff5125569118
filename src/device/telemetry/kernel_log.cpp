#include "device/telemetry/kernel_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <system_error>

#include "base/text.hpp"

namespace assay::device {
namespace {

constexpr int kRecoveryAction = 154;

/// The device gives a record for each read, and EPIPE where records were overwritten meanwhile.
Known<std::string> read_records(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return {{}, "/dev/kmsg cannot be read: " + std::generic_category().message(errno)};
  std::string text;
  std::array<char, 8192> record{};
  for (;;) {
    const ssize_t count = read(descriptor, record.data(), record.size());
    if (count > 0) {
      text.append(record.data(), count);
    } else if (count == 0 || (errno != EPIPE && errno != EINTR)) {
      break;
    }
  }
  close(descriptor);
  return {text, {}};
}

/// "PRIORITY,NUMBER,MICROSECONDS,FLAGS;" and then "NVRM: Xid (PCI:0000:3b:00): 79, ..." or
/// "nvidia-nvswitch0: SXid (PCI:0000:c2:00.0): 20034, Fatal, ...". Under MIG, the instance follows the address.
std::optional<LoggedError> parse_record(std::string_view record, double uptime_seconds) {
  constexpr std::string_view kMark = "Xid (PCI:";
  const std::size_t mark = record.find(kMark);
  const std::size_t end = record.find("): ", mark);
  if (mark == 0 || end == std::string_view::npos) return std::nullopt;
  const std::string line(record);
  const std::string address = lower_case(line.substr(mark + kMark.size(), end - mark - kMark.size()));
  const double microseconds = std::strtod(&line[line.find(',', line.find(',') + 1) + 1], nullptr);
  return LoggedError{.of_switch = line[mark - 1] == 'S',
                     .pci_bus_id = address.substr(0, address.find_first_of(". ")) + ".0",
                     .code = static_cast<int>(std::strtol(&line[end + 3], nullptr, 10)),
                     .fatal = line.find(" Fatal", end) != std::string::npos,
                     .age_seconds = uptime_seconds - 1e-6 * microseconds};
}

}  // namespace

Known<std::vector<LoggedError>> read_kernel_log(const std::string& root) {
  double uptime_seconds = 0;
  std::ifstream(root + "/proc/uptime") >> uptime_seconds;
  return read_records(root + "/dev/kmsg").map([&](std::string_view text) {
    std::vector<LoggedError> errors;
    while (!text.empty()) {
      const std::string_view record = take_line(text);
      if (record.find(";NVRM: loading NVIDIA") != std::string_view::npos) errors.clear();
      const std::optional<LoggedError> error = parse_record(record, uptime_seconds);
      if (!error) continue;
      errors.push_back(*error);
      // "154, GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)" withdraws the request.
      if (error->code != kRecoveryAction || record.find(" to 0x0 ") == std::string_view::npos) continue;
      std::erase_if(errors, [&](const LoggedError& each) {
        return each.code == kRecoveryAction && each.pci_bus_id == error->pci_bus_id;
      });
    }
    return errors;
  });
}

}  // namespace assay::device
