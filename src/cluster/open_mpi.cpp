#include "cluster/open_mpi.h"

#include "base/error.h"
#include "base/shared_library.h"

namespace puna::cluster {
namespace {

SharedLibrary open_library() {
  try {
    return SharedLibrary("libmpi.so.40");
  } catch (const Error& error) {
    fail("mpirun started several ranks, but Open MPI's library cannot be loaded: {}", error.what());
  }
}

}  // namespace

OpenMpi::OpenMpi() {
  const SharedLibrary library = open_library();
  const auto find = [&]<typename Thing>(Thing*& target, const char* name) { target = library.find<Thing>(name); };
  find(world, "ompi_mpi_comm_world");
  find(byte, "ompi_mpi_byte");
  find(init_thread, "MPI_Init_thread");
  find(finalize, "MPI_Finalize");
  find(comm_rank, "MPI_Comm_rank");
  find(comm_size, "MPI_Comm_size");
  find(isend, "MPI_Isend");
  find(irecv, "MPI_Irecv");
  find(iprobe, "MPI_Iprobe");
  find(get_count, "MPI_Get_count");
  find(testall, "MPI_Testall");
}

}  // namespace puna::cluster
