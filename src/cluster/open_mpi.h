#pragma once

#include <array>
#include <cstdint>

// The part of Open MPI that puna uses. It is opened at run time, so neither building nor starting needs it. Versions 3
// to 5 share this interface, in which a handle is the address of one of the library's own objects.
namespace puna::cluster {

struct OpenMpi {
  using Handle = void*;
  struct Status {
    std::array<int64_t, 3> fields;
  };
  static constexpr int thread_serialized = 2;

  /// Fails if the library is missing.
  OpenMpi();

  Handle world;
  Handle byte;
  int (*init_thread)(int* count, char*** arguments, int wanted, int* provided);
  int (*finalize)();
  int (*comm_rank)(Handle world, int* rank);
  int (*comm_size)(Handle world, int* size);
  int (*isend)(const void* bytes, int count, Handle type, int to, int tag, Handle world, Handle* request);
  int (*irecv)(void* bytes, int count, Handle type, int from, int tag, Handle world, Handle* request);
  int (*iprobe)(int from, int tag, Handle world, int* has_message, Status* status);
  int (*get_count)(const Status* status, Handle type, int* count);
  int (*testall)(int count, Handle* requests, int* are_done, Status* statuses);
};

}  // namespace puna::cluster
