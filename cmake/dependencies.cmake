# Third-party libraries. Those that compute nodes often lack (Boost, libxc, libarchive, LMDB, the CUDA runtime) are
# linked statically into programs.

# A distribution's static libraries cannot go into a shared one, which therefore links `shared` instead.
function(assay_link_static_or_shared target static shared)
  set(in_program $<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>)
  list(TRANSFORM static REPLACE ".+" "$<${in_program}:\\0>")
  target_link_libraries(${target} INTERFACE ${static} $<$<NOT:${in_program}>:${shared}>)
endfunction()

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Iconv REQUIRED) # A part of glibc, but a library of its own on conda-forge.
find_package(fmt REQUIRED)
if(fmt_VERSION VERSION_GREATER_EQUAL 12) # Its core.h has fmt::format only on request.
  target_compile_definitions(assay_options INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()
find_package(nlohmann_json 3.9 REQUIRED)

find_package(HDF5 1.10 REQUIRED COMPONENTS C)
add_library(assay_hdf5 INTERFACE)
target_include_directories(assay_hdf5 SYSTEM INTERFACE ${HDF5_C_INCLUDE_DIRS})
target_link_libraries(assay_hdf5 INTERFACE ${HDF5_C_LIBRARIES})

find_path(ASSAY_LIBXC_INCLUDE xc.h REQUIRED)
find_library(ASSAY_LIBXC NAMES libxc.a xc REQUIRED)
find_library(ASSAY_SHARED_LIBXC xc REQUIRED)
add_library(assay_libxc INTERFACE)
target_include_directories(assay_libxc SYSTEM INTERFACE ${ASSAY_LIBXC_INCLUDE})
assay_link_static_or_shared(assay_libxc ${ASSAY_LIBXC} ${ASSAY_SHARED_LIBXC})

find_path(ASSAY_LMDB_INCLUDE lmdb.h REQUIRED)
find_library(ASSAY_LMDB NAMES liblmdb.a lmdb REQUIRED)
find_library(ASSAY_SHARED_LMDB lmdb REQUIRED)
add_library(assay_lmdb INTERFACE)
target_include_directories(assay_lmdb SYSTEM INTERFACE ${ASSAY_LMDB_INCLUDE})
assay_link_static_or_shared(assay_lmdb ${ASSAY_LMDB} ${ASSAY_SHARED_LMDB})

# What libarchive.a needs depends on how it was built, so it is used only if it links with Debian's choice.
find_package(LibArchive 3.4 REQUIRED)
get_filename_component(archive_folder ${LibArchive_LIBRARIES} DIRECTORY)
set(static_archive archive lzma zstd bz2 nettle)
list(TRANSFORM static_archive REPLACE ".+" "${archive_folder}/lib\\0.a")
include(CheckCXXSourceCompiles)
include(CMakePushCheckState)
cmake_push_check_state(RESET)
set(CMAKE_REQUIRED_INCLUDES ${LibArchive_INCLUDE_DIRS})
set(CMAKE_REQUIRED_LIBRARIES ${static_archive} ZLIB::ZLIB Iconv::Iconv)
check_cxx_source_compiles("#include <archive.h>
  int main() {
    archive* a = archive_read_new();
    return archive_read_support_format_zip(a) + archive_read_support_format_tar(a) + archive_read_support_filter_xz(a) +
           archive_read_support_filter_bzip2(a) + archive_read_support_filter_zstd(a);
  }" ASSAY_STATIC_LIBARCHIVE)
cmake_pop_check_state()
add_library(assay_archive INTERFACE)
target_include_directories(assay_archive SYSTEM INTERFACE ${LibArchive_INCLUDE_DIRS})
if(ASSAY_STATIC_LIBARCHIVE)
  assay_link_static_or_shared(assay_archive "${static_archive}" LibArchive::LibArchive)
  target_link_libraries(assay_archive INTERFACE ZLIB::ZLIB Iconv::Iconv)
else()
  target_link_libraries(assay_archive INTERFACE LibArchive::LibArchive)
endif()

find_library(ASSAY_OPENBLAS openblas REQUIRED)
find_library(ASSAY_LAPACKE NAMES lapacke openblas REQUIRED) # OpenBLAS has it inside, unless a distribution splits it off.
# RHEL and SUSE keep these headers in a folder of their own.
find_path(ASSAY_CBLAS_INCLUDE cblas.h PATH_SUFFIXES openblas REQUIRED)
find_path(ASSAY_LAPACKE_INCLUDE lapacke.h PATH_SUFFIXES openblas lapacke REQUIRED)
target_include_directories(assay_options SYSTEM INTERFACE ${ASSAY_CBLAS_INCLUDE} ${ASSAY_LAPACKE_INCLUDE})
target_link_libraries(assay_options INTERFACE
  fmt::fmt OpenMP::OpenMP_CXX Threads::Threads ${ASSAY_LAPACKE} ${ASSAY_OPENBLAS} ${CMAKE_DL_LIBS})
target_link_options(assay_options INTERFACE LINKER:--as-needed)

if(ASSAY_WITH_CUDA)
  find_package(CUDAToolkit 12.3 REQUIRED) # The first with 128-bit atomic loads and stores, which the LU needs.
  # kernels/cuda/on_demand opens the first three. Naming them here puts their folder on the run-time search path.
  target_link_libraries(assay_options INTERFACE CUDA::cusolver CUDA::cublas CUDA::cublasLt CUDA::cudart_static)
endif()

# The rest is for the program alone.
if(NOT ASSAY_WITH_PROGRAM)
  return()
endif()
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS C)
target_compile_definitions(MPI::MPI_C INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
find_package(Boost CONFIG REQUIRED)
if(EXISTS ${Boost_DIR}/../../libboost_program_options.a) # conda-forge and many sites have only the shared library.
  set(Boost_USE_STATIC_LIBS ON)
endif()
find_package(Boost CONFIG REQUIRED COMPONENTS program_options)
if(ASSAY_WITH_CUDA)
  find_path(ASSAY_NCCL_INCLUDE nccl.h HINTS ENV NCCL_HOME ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
  find_library(ASSAY_NCCL_LIBRARY nccl HINTS ENV NCCL_HOME ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES lib lib64)
  if(NOT ASSAY_NCCL_INCLUDE OR NOT ASSAY_NCCL_LIBRARY)
    message(FATAL_ERROR "NCCL was not found. Install libnccl-dev (2.19 or later), set NCCL_HOME, or build for the CPU with `make CUDA=OFF`.")
  endif()
  add_library(assay_nccl INTERFACE)
  target_include_directories(assay_nccl SYSTEM INTERFACE ${ASSAY_NCCL_INCLUDE})
  target_link_libraries(assay_nccl INTERFACE ${ASSAY_NCCL_LIBRARY})
  set(ASSAY_NCCL assay_nccl)
endif()
