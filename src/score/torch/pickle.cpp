// The opcodes are those that Python's pickletools module documents.
#include "score/torch/pickle.hpp"

#include <fmt/core.h>

#include <bit>
#include <map>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "kernels/api/error.hpp"

namespace assay::score::pickle {
namespace {

using Kind = Object::Kind;

enum Opcode : std::uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBytes4 = 'B',
  kBytes1 = 'C',
  kFloat = 'G',
  kInt4 = 'J',
  kInt1 = 'K',
  kInt2 = 'M',
  kNone = 'N',
  kPersistent = 'Q',
  kReduce = 'R',
  kText4 = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kGet1 = 'h',
  kGet4 = 'j',
  kPut1 = 'q',
  kPut4 = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProtocol = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kTrue = 0x88,
  kFalse = 0x89,
  kLong = 0x8a,
  kText1 = 0x8c,
  kEmptySet = 0x8f,
  kFrozenSet = 0x91,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray = 0x96,
};

[[noreturn]] void refuse_content(std::string_view what) {
  throw InputError(fmt::format("holds {}, and only tensors, NumPy arrays and plain values are read", what));
}

}  // namespace

class Pickle::Machine {
 public:
  Machine(Pickle& pickle, const std::function<bool(std::string_view)>& allows)
      : pickle_(pickle), allows_(allows), rest_(pickle.bytes_) {}

  const Object* run() {
    for (std::size_t steps = 0; steps < kMostSteps; ++steps) {
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == kStop) return pop();
      if (!push_value(opcode) && !build_container(opcode) && !note_call(opcode) && !keep_books(opcode))
        refuse_content(fmt::format("the pickle instruction 0x{:02x}", static_cast<int>(opcode)));
    }
    throw InputError(fmt::format("its pickle is longer than the limit of {} instructions", kMostSteps));
  }

 private:
  // Each of these four returns false for an opcode that is not its own.

  bool push_value(Opcode opcode) {
    switch (opcode) {
      case kNone:
        return push({});
      case kTrue:
        return push({Kind::kInteger, 1});
      case kFalse:
        return push({Kind::kInteger, 0});
      case kInt1:
        return push({Kind::kInteger, static_cast<std::int64_t>(number(1))});
      case kInt2:
        return push({Kind::kInteger, static_cast<std::int64_t>(number(2))});
      case kInt4:
        return push({Kind::kInteger, signed_number(4)});
      case kLong:
        return push({Kind::kInteger, signed_number(number(1))});
      case kFloat:
        return push({.kind = Kind::kReal, .real = std::bit_cast<double>(__builtin_bswap64(number(8)))});
      case kText1:
        return push({.kind = Kind::kText, .text = take(number(1))});
      case kText4:
        return push({.kind = Kind::kText, .text = take(number(4))});
      case kBytes1:
        return push({.kind = Kind::kBytes, .text = take(number(1))});
      case kBytes4:
        return push({.kind = Kind::kBytes, .text = take(number(4))});
      case kByteArray:
        return push({.kind = Kind::kBytes, .text = take(number(8))});
      default:
        return false;
    }
  }

  bool build_container(Opcode opcode) {
    switch (opcode) {
      case kEmptyDict:
        return push({Kind::kDict});
      case kEmptyList:
      case kEmptyTuple:
        return push({Kind::kSequence});
      case kTuple:
        return push({.kind = Kind::kSequence, .items = pop_to_mark()});
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return push({.kind = Kind::kSequence, .items = pop_many(opcode - kTuple1 + 1)});
      case kAppend:
        return extend(Kind::kSequence, pop_many(1));
      case kAppends:
        return extend(Kind::kSequence, pop_to_mark());
      case kSetItem:
        return extend(Kind::kDict, pop_many(2));
      case kSetItems:
        return extend(Kind::kDict, pop_to_mark());
      case kEmptySet:
      case kFrozenSet:
        refuse_content("a set");
      default:
        return false;
    }
  }

  bool note_call(Opcode opcode) {
    switch (opcode) {
      case kGlobal: {
        const std::string_view module = line();
        return push_name(module, line());
      }
      case kStackGlobal: {
        const std::string_view name = pop_as(Kind::kText).text;
        return push_name(pop_as(Kind::kText).text, name);
      }
      case kReduce: {
        const Object& arguments = pop_as(Kind::kSequence);
        const std::string_view name = pop_as(Kind::kName).text;
        if (name == "collections.OrderedDict") return push({Kind::kDict});
        return push({.kind = Kind::kCall, .text = name, .arguments = &arguments});
      }
      case kBuild: {
        const Object* state = pop();
        top().state = state;
        return true;
      }
      case kPersistent:
        return push({.kind = Kind::kPersistent, .arguments = &pop_as(Kind::kSequence)});
      default:
        return false;
    }
  }

  bool keep_books(Opcode opcode) {
    switch (opcode) {
      case kProtocol:
        take(1);
        break;
      case kFrame:
        take(8);
        break;
      case kMark:
        marks_.push_back(stack_.size());
        break;
      case kPut1:
        remember(number(1));
        break;
      case kPut4:
        remember(number(4));
        break;
      case kMemoize:
        remember(memo_.size());
        break;
      case kGet1:
        recall(number(1));
        break;
      case kGet4:
        recall(number(4));
        break;
      default:
        return false;
    }
    return true;
  }

  [[noreturn]] void damaged() const {
    throw InputError(fmt::format("its pickle is damaged at byte {}", pickle_.bytes_.size() - rest_.size()));
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) damaged();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  std::uint64_t number(std::size_t width) { return little_endian(take(width), 0, width); }

  std::int64_t signed_number(std::size_t width) {
    if (width > sizeof(std::int64_t)) refuse_content("an integer of more than 64 bits");
    if (width == 0) return 0;
    const std::size_t unused_bits = 64 - 8 * width;
    return static_cast<std::int64_t>(number(width) << unused_bits) >> unused_bits;
  }

  bool push(Object object) {
    stack_.push_back(&pickle_.objects_.emplace_back(std::move(object)));
    return true;
  }

  bool push_name(std::string_view module, std::string_view name) {
    constexpr std::size_t kLongestPart = 64;
    const std::string& whole =
        pickle_.names_.emplace_back(fmt::format("{}.{}", module.substr(0, kLongestPart), name.substr(0, kLongestPart)));
    if (!allows_(whole)) refuse_content(excerpt(whole));
    return push({.kind = Kind::kName, .text = whole});
  }

  Object& top() {
    if (stack_.empty()) damaged();
    return *stack_.back();
  }

  const Object* pop() {
    const Object* object = &top();
    stack_.pop_back();
    return object;
  }

  const Object& pop_as(Kind kind) {
    if (top().kind != kind) damaged();
    return *pop();
  }

  std::vector<const Object*> pop_many(std::size_t count) {
    if (count > stack_.size()) damaged();
    std::vector<const Object*> items(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<const Object*> pop_to_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) damaged();
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop_many(count);
  }

  bool extend(Kind kind, const std::vector<const Object*>& items) {
    if (top().kind != kind || (kind == Kind::kDict && items.size() % 2 != 0)) damaged();
    top().items.insert(top().items.end(), items.begin(), items.end());
    return true;
  }

  void remember(std::uint64_t key) { memo_[key] = &top(); }

  void recall(std::uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) damaged();
    stack_.push_back(found->second);
  }

  Pickle& pickle_;
  const std::function<bool(std::string_view)>& allows_;
  std::string_view rest_;
  std::vector<Object*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, Object*> memo_;
};

Pickle::Pickle(std::string bytes, const std::function<bool(std::string_view)>& allows) : bytes_(std::move(bytes)) {
  root_ = Machine(*this, allows).run();
}

}  // namespace assay::score::pickle
