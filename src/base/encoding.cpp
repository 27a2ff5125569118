#include "base/encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "kernels/api/error.hpp"

namespace assay {

std::size_t append_as_utf8(std::string_view bytes, const char* encoding, std::string& text) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (std::bit_cast<std::intptr_t>(converter) == -1)
    throw InputError(std::string("this system cannot decode ") + encoding + " text");
  std::string input(bytes);
  std::string output(2 * bytes.size(), '\0');
  char* from = input.data();
  char* to = output.data();
  std::size_t unread = input.size();
  std::size_t room = output.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.append(output, 0, output.size() - room);
  return bytes.size() - unread;
}

void make_utf8(std::string& text) {
  if (std::ranges::all_of(text, [](char c) { return static_cast<signed char>(c) > 0; })) return;
  std::ranges::replace(text, '\0', ' ');
  std::string converted;
  if (append_as_utf8(text, "UTF-8", converted) == text.size()) return;
  converted.clear();
  append_as_utf8(text, "ISO-8859-1", converted);
  text = std::move(converted);
}

}  // namespace assay
