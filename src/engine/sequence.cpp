#include "engine/sequence.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/pages.h"

namespace puna {
namespace {

size_t blocks_for(const StreamGroup& group, size_t length) {
  return group.is_paged() ? divide_up(length, group.block_tokens()) : std::min<size_t>(length, 1);
}

/// The first block that will be read or written after `length` tokens.
size_t first_needed(const StreamGroup& group, size_t length) {
  const size_t end = length + (group.is_read_again ? 0 : 1);
  return group.window() == 0 || end < group.window() ? 0 : (end - group.window()) / page_tokens;
}

size_t first_written(const StreamGroup& group, size_t length) {
  return group.is_paged() ? length / group.block_tokens() : 0;
}

}  // namespace

bool forgets_earlier_states(std::span<const StreamGroup> groups) {
  return std::ranges::any_of(groups, [](const StreamGroup& group) { return !group.is_paged() || group.window() > 0; });
}

Sequence::Sequence(BlockPool& pool, AdapterScales scales)
    : pool_(&pool), tables_(pool.groups().size()), adapter_scales_(std::move(scales)) {}

Sequence::Sequence(BlockPool& pool, size_t length, size_t source_length, const std::function<int32_t(size_t)>& block)
    : Sequence(pool) {
  length_ = length;
  source_length_ = source_length;
  for (size_t group = 0; group < tables_.size(); ++group) {
    const StreamGroup& streams = pool.groups()[group];
    tables_[group].assign(first_needed(streams, length), BlockPool::none);
    while (tables_[group].size() < blocks_for(streams, length)) tables_[group].push_back(block(group));
  }
}

Sequence::Sequence(const Sequence& other)
    : pool_(other.pool_),
      tables_(other.tables_),
      length_(other.length_),
      source_length_(other.source_length_),
      adapter_scales_(other.adapter_scales_) {
  for (size_t group = 0; group < tables_.size(); ++group) {
    for (const int32_t block : tables_[group]) pool_->share(group, block);
  }
}

Sequence::Sequence(Sequence&& other) noexcept
    : pool_(other.pool_),
      tables_(std::exchange(other.tables_, {})),
      length_(std::exchange(other.length_, 0)),
      source_length_(std::exchange(other.source_length_, 0)),
      adapter_scales_(std::move(other.adapter_scales_)) {}

Sequence& Sequence::operator=(Sequence other) noexcept {
  std::swap(pool_, other.pool_);
  std::swap(tables_, other.tables_);
  std::swap(adapter_scales_, other.adapter_scales_);
  std::swap(length_, other.length_);
  std::swap(source_length_, other.source_length_);
  return *this;
}

Sequence::~Sequence() {
  for (size_t group = 0; group < tables_.size(); ++group) release(group, 0, tables_[group].size());
}

void Sequence::release(size_t group, size_t first, size_t end) {
  for (size_t index = first; index < end; ++index) {
    pool_->release(group, std::exchange(tables_[group][index], BlockPool::none));
  }
}

bool Sequence::can_truncate(size_t length) const {
  if (length == 0 || length >= length_) return length <= length_;
  // Only the token that starts a reply shows that another source of tokens ends at the same place.
  if (length < source_length_ + (pool_->program().reply_start ? 1 : 0)) return false;
  for (size_t group = 0; group < tables_.size(); ++group) {
    const StreamGroup& streams = pool_->groups()[group];
    if (!streams.is_paged() || tables_[group][first_needed(streams, length)] == BlockPool::none) return false;
  }
  return true;
}

void Sequence::truncate(size_t length) {
  if (!can_truncate(length)) fail("a sequence of {} tokens cannot go back to {}", length_, length);
  for (size_t group = 0; group < tables_.size(); ++group) {
    const size_t kept = blocks_for(pool_->groups()[group], length);
    release(group, kept, tables_[group].size());
    tables_[group].resize(kept);
  }
  length_ = length;
  if (length == 0) source_length_ = 0;
}

size_t Sequence::blocks_needed(size_t group, size_t count) const {
  const StreamGroup& streams = pool_->groups()[group];
  const std::vector<int32_t>& table = tables_[group];
  const size_t written = first_written(streams, length_);
  const bool is_copied = written < table.size() && pool_->is_shared(group, table[written]);
  return blocks_for(streams, length_ + count) - table.size() + (is_copied ? 1 : 0);
}

size_t Sequence::bytes() const {
  size_t bytes = 0;
  for (size_t group = 0; group < tables_.size(); ++group) {
    bytes += (tables_[group].size() - first_needed(pool_->groups()[group], length_)) * pool_->block_bytes(group);
  }
  return bytes;
}

void Sequence::reserve(size_t count) {
  leave_windows();
  for (size_t group = 0; group < tables_.size(); ++group) {
    const StreamGroup& streams = pool_->groups()[group];
    std::vector<int32_t>& table = tables_[group];
    for (size_t index = first_written(streams, length_); index < table.size(); ++index) {
      table[index] = pool_->make_private(group, table[index]);
    }
    while (table.size() < blocks_for(streams, length_ + count)) table.push_back(pool_->take(group));
  }
}

void Sequence::leave_windows() {
  for (size_t group = 0; group < tables_.size(); ++group) {
    size_t end = first_needed(pool_->groups()[group], length_);
    for (; end > 0 && tables_[group][end - 1] != BlockPool::none; --end) release(group, end - 1, end);
  }
}

}  // namespace puna
