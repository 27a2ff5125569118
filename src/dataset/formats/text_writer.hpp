#pragma once

#include <string>

#include "dataset/formats/writer.hpp"

namespace assay::dataset {

/// A writer of a text format, which appends each entry to a buffer.
class TextWriter : public Writer {
 public:
  bool write(const Entry& entry) final {
    if (buffer_.size() >= kBufferBytes) flush();
    return append(entry, buffer_);
  }

  void close() final {
    flush();
    file_.close();
  }

 protected:
  TextWriter(const Path& path, std::string header) : file_(path, File::Mode::kReplace), buffer_(std::move(header)) {}

  virtual bool append(const Entry& entry, std::string& text) = 0;

 private:
  static constexpr std::size_t kBufferBytes = 1U << 20U;

  void flush() {
    file_.append(buffer_);
    buffer_.clear();
  }

  File file_;
  std::string buffer_;
};

}  // namespace assay::dataset
