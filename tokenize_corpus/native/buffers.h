// Two kinds of plain memory for the hot paths, where std::vector's zeroing would show.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace kernel {

// A zeroed array that costs nothing until it is touched. It asks for huge pages, since the word
// cache is read at random.
template <typename T>
class Pages {
 public:
  explicit Pages(size_t count) : count_(count) {
    void* memory =
        mmap(nullptr, count * sizeof(T), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    madvise(memory, count * sizeof(T), MADV_HUGEPAGE);
#endif
    data_ = static_cast<T*>(memory);
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { munmap(data_, count_ * sizeof(T)); }

  T* data() const { return data_; }
  size_t size() const { return count_; }
  T& operator[](size_t index) const { return data_[index]; }

 private:
  T* data_;
  size_t count_;
};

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
  void truncate(size_t size) { size_ = size; }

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
