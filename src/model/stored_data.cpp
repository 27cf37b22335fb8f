// The file is a ZIP archive, whose record data.pkl is a pickle of the attributes. LibTorch's own
// readers of it check no checksum, and trust the sizes that the pickle claims.
#include "model/stored_data.h"

#include <ATen/ops/from_blob.h>
#include <caffe2/serialize/inline_container.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <sstream>
#include <string_view>
#include <vector>

#include "formula/message.h"

namespace losskit {
namespace {

constexpr const char* kNotOurs = "it was not written by save_torchscript";

/// Takes little-endian fields from the front of some bytes.
class Bytes {
 public:
  explicit Bytes(std::string_view bytes) : left_(bytes) {}

  std::string_view take(std::uint64_t count) {
    LOSSKIT_CHECK_VALUE(count <= left_.size(), "it is damaged: it ends too soon");
    return std::exchange(left_, left_.substr(count)).substr(0, count);
  }

  std::uint64_t number(std::size_t size) {
    const std::string_view digits = take(size);
    std::uint64_t value = 0;
    for (std::size_t i = size; i-- > 0;) {
      value = value << 8 | static_cast<std::uint8_t>(digits[i]);
    }
    return value;
  }

  Bytes& skip(std::uint64_t count) {
    take(count);
    return *this;
  }

  std::string_view line() {
    const std::string_view text = take(left_.find('\n'));
    take(1);
    return text;
  }

  [[nodiscard]] bool starts_with(std::string_view text) const { return left_.starts_with(text); }

 private:
  std::string_view left_;
};

std::uint32_t crc32_of(std::string_view bytes) {
  static constexpr auto kTable = [] {
    std::array<std::uint32_t, 256> table{};
    for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
      table[byte] = byte;
      for (int bit = 0; bit < 8; ++bit) {
        table[byte] = table[byte] >> 1 ^ (table[byte] % 2 * 0xedb88320);
      }
    }
    return table;
  }();
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc = crc >> 8 ^ kTable[(crc ^ static_cast<std::uint8_t>(byte)) & 0xff];
  }
  return ~crc;
}

using Records = std::map<std::string, at::Tensor, std::less<>>;

std::string_view bytes_of(const at::Tensor& record) {
  return {static_cast<const char*>(record.const_data_ptr()), record.nbytes()};
}

/// Each as a tensor of bytes, checked against the checksum in the archive's directory.
Records read_records(const std::string& archive) {
  const std::size_t end = archive.rfind("PK\5\6");
  LOSSKIT_CHECK_VALUE(end != std::string::npos, "it is not a ZIP archive, or is cut short");
  std::uint64_t start = Bytes(archive).skip(end + 16).number(4);
  if (start == 0xffffffff) {
    start = Bytes(archive).skip(archive.rfind("PK\6\6")).skip(48).number(8);
  }
  std::istringstream stream(archive);
  caffe2::serialize::PyTorchStreamReader reader(&stream);
  Records records;
  for (Bytes directory = Bytes(archive).skip(start); directory.starts_with("PK\1\2");) {
    const std::uint64_t checksum = directory.skip(16).number(4);
    const std::uint64_t name_size = directory.skip(8).number(2);
    std::uint64_t others_size = directory.number(2);
    others_size += directory.number(2);
    const std::string_view path = directory.skip(12).take(name_size);
    directory.skip(others_size);
    const std::string name(path.substr(path.find('/') + 1));
    if (path.ends_with('/') || records.contains(name)) {
      continue;
    }
    const auto [data, size] = reader.getRecord(name);
    records[name] = at::from_blob(data.get(), static_cast<std::int64_t>(size), at::kByte).clone();
    LOSSKIT_CHECK_VALUE(crc32_of(bytes_of(records[name])) == checksum,
                        "it is damaged: a checksum does not match");
  }
  return records;
}

/// The part of the pickle protocol that LibTorch writes for plain attributes. A name of a class or
/// a function is only ever compared as text.
class PickleReader {
 public:
  PickleReader(const Records& records, std::size_t archive_size)
      : records_(records), most_size_(1000 * archive_size) {}

  c10::IValue read() {
    for (Bytes bytes(bytes_of(record("data.pkl"))); !bytes.starts_with(".");) {
      step(bytes);
    }
    return pop().value;
  }

 private:
  struct Item {
    c10::IValue value;
    // With references followed. The bounds keep a small file from standing for a huge value.
    std::size_t size = 1;
    int depth = 0;
  };

  void step(Bytes& bytes) {
    switch (const auto code = static_cast<char>(bytes.number(1))) {
      case '\x80':  // the protocol's version
        bytes.skip(1);
        return;
      case '(':
        return marks_.push_back(stack_.size());
      case 'N':
        return stack_.push_back({});
      case '\x88':
      case '\x89':
        return stack_.push_back({code == '\x88'});
      case 'K':
      case 'M':
        return stack_.push_back({static_cast<std::int64_t>(bytes.number(code == 'K' ? 1 : 2))});
      case 'J':
        return stack_.push_back({static_cast<std::int32_t>(bytes.number(4))});
      case '\x8a':
        return stack_.push_back({static_cast<std::int64_t>(bytes.number(bytes.number(1)))});
      case 'X':
        return push_text(bytes.take(bytes.number(4)));
      case 'c':  // a module, and a name in it
        bytes.line();
        return push_text(bytes.line());
      case 'q':
      case 'r':
        stack_.push_back(memory_[bytes.number(code == 'q' ? 1 : 4)] = pop());
        return;
      case 'h':
      case 'j':
        return stack_.push_back(memory_[bytes.number(code == 'h' ? 1 : 4)]);
      case ')':
      case ']':
      case '}':
        return gather(0);
      case '\x85':
      case '\x86':
      case '\x87':
        return gather(code - '\x84');
      case 't':
        return gather(since_mark());
      case 'e':  // fills a list, or a dict with keys and values in turn
      case 'u':
        gather(since_mark());
        return drop_below_top();
      case '\x81':  // makes an object, which only its state will stand for
      case 'b':
        return drop_below_top();
      case 'Q':
        return stack_.push_back({storage(pop().value.toTupleRef().elements().vec())});
      case 'R':
        return call();
      default:
        LOSSKIT_THROW_VALUE("{}", kNotOurs);
    }
  }

  Item pop() {
    LOSSKIT_CHECK_VALUE(!stack_.empty(), "{}", kNotOurs);
    Item top = std::move(stack_.back());
    stack_.pop_back();
    return top;
  }

  void drop_below_top() {
    Item top = pop();
    pop();
    stack_.push_back(std::move(top));
  }

  void push_text(std::string_view text) { stack_.push_back({std::string(text), text.size() + 1}); }

  std::size_t since_mark() {
    LOSSKIT_CHECK_VALUE(!marks_.empty() && marks_.back() <= stack_.size(), "{}", kNotOurs);
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  /// Replaces the top items by a tuple of them.
  void gather(std::size_t count) {
    constexpr int kMostDepth = 16;
    Item tuple;
    std::vector<c10::IValue> elements(count);
    while (count-- > 0) {
      Item item = pop();
      tuple.size += item.size;
      tuple.depth = std::max(tuple.depth, item.depth + 1);
      elements[count] = std::move(item.value);
    }
    LOSSKIT_CHECK_VALUE(tuple.depth <= kMostDepth && tuple.size <= most_size_, "{}", kNotOurs);
    tuple.value = c10::ivalue::Tuple::create(std::move(elements));
    stack_.push_back(std::move(tuple));
  }

  [[nodiscard]] const at::Tensor& record(std::string_view name) const {
    const auto found = records_.find(name);
    LOSSKIT_CHECK_VALUE(found != records_.end(), "it is damaged: a record is missing");
    return found->second;
  }

  /// From ("storage", its class, its record's name, ...).
  [[nodiscard]] at::Tensor storage(const std::vector<c10::IValue>& fields) const {
    static const std::map<std::string, at::ScalarType> types{
        {"FloatStorage", at::kFloat}, {"DoubleStorage", at::kDouble},
        {"HalfStorage", at::kHalf},   {"BFloat16Storage", at::kBFloat16},
        {"LongStorage", at::kLong},   {"BoolStorage", at::kByte}};
    return record("data/" + fields.at(2).toStringRef()).view(types.at(fields.at(1).toStringRef()));
  }

  void call() {
    const Item given = pop();
    const std::vector<c10::IValue> arguments = given.value.toTupleRef().elements().vec();
    const std::string function = pop().value.toStringRef();
    if (function == "build_intlist" || function == "restore_type_tag") {
      stack_.push_back({arguments.at(0), given.size, given.depth});
    } else if (function == "OrderedDict") {  // a tensor's hooks, of which there are none
      stack_.emplace_back();
    } else {
      LOSSKIT_CHECK_VALUE(function == "_rebuild_tensor_v2", "{}", kNotOurs);
      // as_strided checks the bounds.
      stack_.push_back({arguments.at(0).toTensor().as_strided(
          integers_of(arguments.at(2)), integers_of(arguments.at(3)), arguments.at(1).toInt())});
    }
  }

  const Records& records_;
  std::size_t most_size_;
  std::vector<Item> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, Item> memory_;
};

}  // namespace

std::vector<std::int64_t> integers_of(const c10::IValue& list) {
  std::vector<std::int64_t> integers;
  for (const c10::IValue& element : list.toTupleRef().elements()) {
    integers.push_back(element.toInt());
  }
  return integers;
}

std::map<std::string, c10::IValue> read_attributes(const std::string& archive) {
  const Records records = read_records(archive);
  const c10::IValue state = PickleReader(records, archive.size()).read();
  const auto& entries = state.toTupleRef().elements();
  std::map<std::string, c10::IValue> attributes;
  for (std::size_t i = 0; i + 1 < entries.size(); i += 2) {
    attributes[entries[i].toStringRef()] = entries[i + 1];
  }
  LOSSKIT_CHECK_VALUE(attributes.contains("losskit_format"), "{}", kNotOurs);
  return attributes;
}

}  // namespace losskit
