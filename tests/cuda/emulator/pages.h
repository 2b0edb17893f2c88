#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <new>
#include <span>

namespace puna::emulator {

/// Memory that ends where a page begins that nothing may touch.
class Pages {
 public:
  explicit Pages(size_t size) : size_(size), usable_((size + page() - 1) / page() * page()) {
    void* mapping = mmap(nullptr, usable_ + 2 * page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    first_ = static_cast<std::byte*>(mapping) + page();
    // Each change of protection visits every page.
    madvise(first_, usable_, MADV_HUGEPAGE);
    allow(true);
  }
  ~Pages() { munmap(first_ - page(), usable_ + 2 * page()); }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::span<std::byte> bytes() const { return {first_ + usable_ - size_, size_}; }
  void allow(bool is_allowed) const { mprotect(first_, usable_, is_allowed ? PROT_READ | PROT_WRITE : PROT_NONE); }

 private:
  static size_t page() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

  size_t size_;
  size_t usable_;
  std::byte* first_;
};

}  // namespace puna::emulator
