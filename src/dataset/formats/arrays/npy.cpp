// The .npy format: a magic string, a header such as {'descr': '<f8', 'fortran_order': False, 'shape': (9, 3)}, data.
#include "dataset/formats/arrays/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/bytes.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/zip.hpp"
#include "dataset/limits.hpp"

namespace assay::dataset {
namespace {

/// The header's text after `'key':`.
std::string_view value_of(std::string_view header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? std::string_view() : trimmed(header.substr(colon + 1));
}

class NpyArray final : public Array {
 public:
  NpyArray(std::istream& stream, int member, const std::string& place)
      : Array(place), zip_(stream, place, kMostNpzArrays) {
    zip_.seek(member);
    const std::string header = read_header();
    const Kind kind = parse_type(value_of(header, "descr"));
    describe(parse_shape(value_of(header, "shape")), kind, static_cast<std::int64_t>(width_));
    if (kind != Kind::kOther && zip_.bytes_left() != static_cast<std::uint64_t>(rows() * row_size()) * width_) {
      fail("its size does not match its shape");
    }
    fortran_order_ = value_of(header, "fortran_order").starts_with("True") && shape().size() > 1;
  }

 protected:
  void read(std::int64_t first, std::vector<double>& values) override {
    decode(first, values, [this](std::string_view item) {
      if (type_ == 'u') return static_cast<double>(bits_of(item));
      if (type_ != 'f') return static_cast<double>(integer_of(item));
      return width_ == sizeof(double)
                 ? std::bit_cast<double>(bits_of(item))
                 : static_cast<double>(std::bit_cast<float>(static_cast<std::uint32_t>(bits_of(item))));
    });
  }

  void read(std::int64_t first, std::vector<std::int64_t>& values) override {
    decode(first, values, [this](std::string_view item) { return integer_of(item); });
  }

  void read(std::int64_t first, std::vector<std::string>& values) override {
    decode(first, values, [this](std::string_view item) {
      std::string text(type_ == 'S' ? item : "");
      if (type_ == 'U') append_as_utf8(item, big_endian_ ? "UTF-32BE" : "UTF-32LE", text);
      return text.substr(0, text.find('\0'));
    });
  }

 private:
  std::string read_header() {
    const std::string start = zip_.read(8);
    if (!start.starts_with("\x93NUMPY")) fail("is not a NumPy array");
    const std::size_t width = start[6] == 1 ? 2 : 4;
    const std::uint64_t length = little_endian(zip_.read(width), 0, width);
    if (length > kLongestTextBytes) fail("its header is too long");
    return zip_.read(length);
  }

  Kind parse_type(std::string_view text) {
    if (text.size() < 4 || text[0] != '\'') return Kind::kOther;
    big_endian_ = text[1] == '>';
    type_ = text[2];
    const std::int64_t count = parse_integer(text.substr(3, text.find('\'', 3) - 3)).value_or(0);
    if (count < 1 || count > kLongestTextBytes) return Kind::kOther;
    width_ = static_cast<std::size_t>(type_ == 'U' ? 4 * count : count);
    if (type_ == 'S' || type_ == 'U') return Kind::kText;
    if (type_ == 'f' && (width_ == sizeof(float) || width_ == sizeof(double))) return Kind::kReal;
    return (type_ == 'i' || type_ == 'u' || type_ == 'b') && width_ <= sizeof(std::int64_t) ? Kind::kInteger
                                                                                            : Kind::kOther;
  }

  [[nodiscard]] Shape parse_shape(std::string_view text) const {
    if (!text.starts_with('(')) fail("its header gives no shape");
    std::string lengths(text.substr(1, text.find(')') - 1));
    std::ranges::replace_if(lengths, [](char c) { return c == ',' || c == 'L'; }, ' ');  // Python 2 wrote 9L.
    std::vector<std::string_view> words;
    split_words(lengths, words);
    Shape shape;
    for (const std::string_view word : words) shape.push_back(parse_integer(word).value_or(-1));
    return shape;
  }

  [[nodiscard]] std::uint64_t bits_of(std::string_view item) const {
    return big_endian_ ? little_endian(std::string(item.rbegin(), item.rend()), 0, width_)
                       : little_endian(item, 0, width_);
  }

  [[nodiscard]] std::int64_t integer_of(std::string_view item) const {
    const std::uint64_t sign = type_ == 'i' ? std::uint64_t{1} << ((8 * width_) - 1) : 0;
    return static_cast<std::int64_t>((bits_of(item) ^ sign) - sign);
  }

  /// Where item `index` of the C order lies in Fortran order.
  [[nodiscard]] std::size_t transposed(std::int64_t index) const {
    std::int64_t at = 0;
    for (std::size_t axis = shape().size(); axis-- > 0;) {
      at = (at * shape()[axis]) + (index % shape()[axis]);
      index /= shape()[axis];
    }
    return static_cast<std::size_t>(at);
  }

  template <class T, class Convert>
  void decode(std::int64_t first, std::vector<T>& values, Convert convert) {
    if (!fortran_order_) {
      bytes_ = zip_.read(values.size() * width_);
    } else if (first == 0) {
      if (zip_.bytes_left() > kLargestPieceBytes) {
        fail(fmt::format("an array in Fortran order may hold at most {} GiB; save it in C order",
                         kLargestPieceBytes >> 30));
      }
      bytes_ = zip_.read(zip_.bytes_left());
    }
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t item = fortran_order_ ? transposed((first * row_size()) + static_cast<std::int64_t>(i)) : i;
      values[i] = convert(std::string_view(bytes_).substr(item * width_, width_));
    }
  }

  ZipReader zip_;
  char type_ = 0;
  std::size_t width_ = 0;
  bool big_endian_ = false;
  bool fortran_order_ = false;
  std::string bytes_;
};

}  // namespace

std::unique_ptr<Array> open_npy(std::istream& stream, int member, const std::string& place) {
  return std::make_unique<NpyArray>(stream, member, place);
}

}  // namespace assay::dataset
