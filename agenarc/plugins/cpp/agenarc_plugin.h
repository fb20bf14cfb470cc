// An AgenArc operator in C++. `agenarc plugins --include-dir` prints this file's folder.
//
//     struct Answer {
//       std::string execute(const std::string& request) { return R"({"value": 42})"; }
//     };
//     AGENARC_OPERATOR(Answer)
//
// The request is {"inputs": {...}, "context": {...}}, and the reply is the outputs by port. Both
// are JSON in UTF-8. An exception fails the node. One object serves all calls, one at a time.
//
// For a symbol S the macro exports these, which a library in another language can export itself:
//
//     void* create_S(void* context);                  `context` is null; returns null on failure
//     void destroy_S(void* handle);
//     const char* S_execute(void* handle, const char* request);    returns null on failure
//     const char* S_error(void* handle);              optional: why the last call failed
//
// A returned string stays the library's, and must last until the next call on that handle.

#ifndef AGENARC_PLUGIN_H
#define AGENARC_PLUGIN_H

#include <cstdio>
#include <exception>
#include <string>

#ifdef _WIN32
#define AGENARC_EXPORT extern "C" __declspec(dllexport)
#else
#define AGENARC_EXPORT extern "C" __attribute__((visibility("default")))
#endif

namespace agenarc {

// Keeps exceptions from crossing the C boundary, and owns the string that does.
template <class Operator>
class Handle {
 public:
  static Handle* create() noexcept {
    try {
      return new Handle();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s\n", error.what());
    } catch (...) {
    }
    return nullptr;
  }

  const char* execute(const char* request) noexcept {
    try {
      text_ = instance_.execute(std::string(request));
      return text_.c_str();
    } catch (const std::exception& error) {
      text_ = error.what();
    } catch (...) {
      text_ = "it threw something that is not a std::exception.";
    }
    return nullptr;
  }

  const char* error() const noexcept { return text_.c_str(); }

 private:
  Operator instance_{};
  std::string text_;
};

}  // namespace agenarc

#define AGENARC_OPERATOR(S)                                                       \
  AGENARC_EXPORT void* create_##S(void*) { return agenarc::Handle<S>::create(); } \
  AGENARC_EXPORT void destroy_##S(void* handle) {                                 \
    delete static_cast<agenarc::Handle<S>*>(handle);                              \
  }                                                                               \
  AGENARC_EXPORT const char* S##_execute(void* handle, const char* request) {     \
    return static_cast<agenarc::Handle<S>*>(handle)->execute(request);            \
  }                                                                               \
  AGENARC_EXPORT const char* S##_error(void* handle) {                            \
    return static_cast<agenarc::Handle<S>*>(handle)->error();                     \
  }

#endif  // AGENARC_PLUGIN_H
