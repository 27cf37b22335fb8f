#include "formula/catalog.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>

#include "formula/domain.h"
#include "formula/message.h"

namespace losskit::formula {
namespace {

struct Catalog {
  std::array<LossInfo, kCatalogCapacity> entries{};
  std::atomic<std::size_t> size = 0;
  std::mutex adding;
};

/// Never destroyed: other threads may still use a loss while the process ends.
Catalog& the_catalog() {
  static auto* const catalog = new Catalog;
  return *catalog;
}

bool is_origin(const LossInfo& loss) {
  return loss.form == Form::listed || loss.form == Form::unlisted;
}

const char* expectation(Domain domain) {
  switch (domain) {
    case Domain::any:
      return "a number or an infinity";
    case Domain::scale:
    case Domain::positive:
      return "positive (from 1e-18 to 1e18)";
    case Domain::non_negative:
      return "zero or positive (up to 1e18)";
    case Domain::non_zero:
      return "non-zero (either sign, with a magnitude from 1e-18 to 1e18)";
    case Domain::fraction:
      return "above 0 and below 1";
    case Domain::even:
      return "an even integer from 2 to 1024";
    case Domain::flag:
      break;
  }
  return "true or false";
}

}  // namespace

std::size_t LossInfo::index() const { return static_cast<std::size_t>(this - catalog().data()); }

const LossInfo& LossInfo::origin() const {
  const LossInfo* loss = this;
  while (!is_origin(*loss)) {
    --loss;
  }
  return *loss;
}

const LossInfo* LossInfo::find(Form wanted) const {
  if (form == wanted) {
    return this;
  }
  for (const LossInfo& next : catalog().subspan(index() + 1)) {
    if (!is_origin(*this) || is_origin(next)) {
      break;
    }
    if (next.form == wanted) {
      return &next;
    }
  }
  return nullptr;
}

std::optional<std::size_t> LossInfo::scale_parameter() const {
  const auto found = std::ranges::find(parameters, Domain::scale, &Parameter::domain);
  return found == parameters.end() ? std::nullopt
                                   : std::optional<std::size_t>(found - parameters.begin());
}

std::string LossInfo::op_name() const {
  return origin().form == Form::unlisted ? "classification_loss"
                                         : name.substr(name.find('.') + 1) + "_loss";
}

std::span<const LossInfo> catalog() { return {the_catalog().entries.data(), the_catalog().size}; }

std::span<const LossInfo> add_to_catalog(std::span<const LossInfo> losses) {
  Catalog& all = the_catalog();
  const std::scoped_lock lock(all.adding);
  LOSSKIT_CHECK(all.size + losses.size() <= kCatalogCapacity,
                "losskit has room for {} losses and forms", kCatalogCapacity);
  const std::span added = std::span(all.entries).subspan(all.size, losses.size());
  std::ranges::copy(losses, added.begin());
  for (LossInfo& loss : added) {
    if (loss.op_namespace != kOwnNamespace) {
      loss.name = formatted("{}.{}", loss.op_namespace, loss.name);
    }
  }
  all.size += losses.size();
  return added;
}

const LossInfo& find_loss(std::string_view name) {
  for (const LossInfo& loss : catalog()) {
    if (is_origin(loss) && loss.name == name) {
      return loss;
    }
  }
  std::string names;
  for (const LossInfo& loss : catalog()) {
    if (is_origin(loss)) {
      names.append(names.empty() ? "" : ", ").append(loss.name);
    }
  }
  LOSSKIT_THROW_VALUE("unknown loss '{}'; the losses are {}", name, names);
}

void check_parameter(const LossInfo& loss, const Parameter& parameter, double value) {
  LOSSKIT_CHECK_VALUE(is_within(parameter.domain, value), "{}: {} must be {}, but got {}={}",
                      loss.op_name(), parameter.name, expectation(parameter.domain), parameter.name,
                      value);
}

}  // namespace losskit::formula
