// Two kinds of plain memory for the hot paths, where std::vector's zeroing would show.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

namespace kernel {

// Scratch memory is kept for the next use, unless it was for something larger than this.
constexpr size_t kMostScratchKept = 16 << 20;

// A zeroed array that costs nothing until it is touched. It is for tables that are read at
// random, so a large one asks for huge pages, which spare most address translations.
template <typename T>
class Pages {
 public:
  explicit Pages(size_t count)
      : count_(count),
        mapped_bytes_(count * sizeof(T) + 2 * kHugePage),
        mapping_(
            mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)) {
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    if (count * sizeof(T) >= kHugePage / 4) madvise(mapping_, mapped_bytes_, MADV_HUGEPAGE);
#endif
    const size_t to_boundary = -reinterpret_cast<uintptr_t>(mapping_) % kHugePage;
    data_ = reinterpret_cast<T*>(static_cast<char*>(mapping_) + to_boundary);
    ASAN_POISON_MEMORY_REGION(mapping_, to_boundary);
    ASAN_POISON_MEMORY_REGION(data_ + count, kHugePage);
  }
  explicit Pages(const std::vector<T>& values) : Pages(values.size()) {
    std::copy(values.begin(), values.end(), data_);
  }
  Pages(const Pages&) = delete;
  Pages& operator=(Pages&& other) noexcept {
    std::swap(count_, other.count_);
    std::swap(mapped_bytes_, other.mapped_bytes_);
    std::swap(mapping_, other.mapping_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~Pages() {
    ASAN_UNPOISON_MEMORY_REGION(mapping_, mapped_bytes_);
    munmap(mapping_, mapped_bytes_);
  }

  T* data() const { return data_; }
  size_t size() const { return count_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  static constexpr size_t kHugePage = 2 << 20;

  size_t count_, mapped_bytes_;
  void* mapping_;
  T* data_;
};

// `append_padded` may read this many values past those that it is given.
template <typename T>
constexpr size_t kPadding = 64 / sizeof(T);

// A growing array that can be written past its end: ask for room, write, then keep a part.
template <typename T>
class Appender {
 public:
  Appender() = default;
  Appender(const Appender&) = delete;
  Appender& operator=(const Appender&) = delete;
  ~Appender() { std::free(data_); }

  T* room(size_t count) {
    if (capacity_ - size_ < count) grow(count);
    return data_ + size_;
  }
  void keep(size_t count) { size_ += count; }
  void push(T value) {
    *room(1) = value;
    ++size_;
  }
  void append(const T* values, size_t count) {
    std::copy_n(values, count, room(count));
    size_ += count;
  }
  // Copying whole blocks is quicker for a few values, since it takes no branch on their number.
  void append_padded(const T* values, size_t count) {
    T* const end = room(count + kPadding<T>);
    size_t done = 0;
    do {
      std::memcpy(end + done, values + done, kPadding<T> * sizeof(T));
    } while ((done += kPadding<T>) < count);
    size_ += count;
  }
  void truncate(size_t size) { size_ = size; }
  void swap(Appender& other) {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
  }
  void release() {
    std::free(std::exchange(data_, nullptr));
    size_ = capacity_ = 0;
  }

  T* data() const { return data_; }
  size_t size() const { return size_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  [[gnu::noinline]] void grow(size_t count) {
    const size_t capacity = std::max(size_ + count, capacity_ * 2);
    void* memory = std::realloc(data_, capacity * sizeof(T));
    if (!memory) throw std::bad_alloc();
    data_ = static_cast<T*>(memory);
    capacity_ = capacity;
  }

  T* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace kernel
