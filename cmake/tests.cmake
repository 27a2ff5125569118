# tests/FOLDER becomes test_FOLDER, and benchmarks/NAME.cpp becomes bench_NAME.
find_package(GTest REQUIRED)

# The tests' own code gains nothing from optimisation, which would double its compile time.
function(assay_skip_optimisation target)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
endfunction()

assay_glob(sources GLOB tests/support/*)
assay_add_library(assay_test_support "${sources}" assay_device GTest::gtest nlohmann_json::nlohmann_json)
assay_skip_optimisation(assay_test_support)
set_source_files_properties(tests/support/paths.cpp PROPERTIES COMPILE_DEFINITIONS
  "ASSAY_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\"")

assay_add_library(assay_test_ranks tests/support/ranks/world.cpp assay_test_support assay_cluster)
assay_skip_optimisation(assay_test_ranks)

file(GLOB folders RELATIVE ${PROJECT_SOURCE_DIR}/tests CONFIGURE_DEPENDS tests/*)
list(REMOVE_ITEM folders support)
foreach(folder IN LISTS folders)
  assay_glob(sources GLOB_RECURSE tests/${folder}/*)
  if(NOT sources)
    continue()
  endif()
  # A folder named after a library links that library alone, so it builds without the other workloads.
  set(subject assay_cli)
  if(TARGET assay_${folder})
    set(subject assay_${folder})
  endif()
  # The engine's tests link no MPI, NCCL or HDF5, which proves that it needs none.
  set(support assay_test_ranks)
  if(folder MATCHES "^(dft|drivers|library)$")
    set(support assay_test_support)
  endif()
  add_executable(test_${folder} ${sources})
  target_link_libraries(test_${folder} PRIVATE ${support} ${subject})
  assay_unite(test_${folder} "${sources}")
  assay_skip_optimisation(test_${folder})
  add_test(NAME ${folder} COMMAND test_${folder})
  set_tests_properties(${folder} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
  if(folder STREQUAL gpu)
    set_tests_properties(${folder} PROPERTIES LABELS gpu)
  endif()
endforeach()
# It writes zip files, for which libarchive.a would need libxml2 too.
target_link_libraries(test_base PRIVATE LibArchive::LibArchive)
# Replays recorded telemetry, as the NVML that the health tests put on the loader's path.
add_library(nvml_stand_in SHARED tests/support/nvml/stand_in.cpp)
target_include_directories(nvml_stand_in PRIVATE src)
set_target_properties(nvml_stand_in PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY nvml-stand-in)
add_dependencies(test_health nvml_stand_in)

# The product's calls of NCCL, compiled for the CPU backend against a strict stand-in. As objects, they take the place
# of those in assay_cluster.
set(open_cpu _ZN5assay6device8open_cpuEv)
file(GLOB sources CONFIGURE_DEPENDS src/cluster/nccl/*.cpp tests/support/nccl/*.cpp)
add_library(nccl_stand_in OBJECT ${sources})
assay_skip_optimisation(nccl_stand_in)
set_source_files_properties(tests/support/nccl/channel.cpp PROPERTIES COMPILE_OPTIONS -O2) # It reduces the data.
target_include_directories(nccl_stand_in BEFORE PRIVATE tests/support/nccl)
target_compile_definitions(nccl_stand_in PRIVATE ASSAY_NCCL_BACKEND=kCpu ASSAY_OPEN_CPU="${open_cpu}")
target_link_libraries(nccl_stand_in PUBLIC assay_cluster)
target_link_options(nccl_stand_in INTERFACE LINKER:--wrap=${open_cpu})
add_executable(assay_over_stand_in src/main.cpp)
target_link_libraries(assay_over_stand_in PRIVATE nccl_stand_in assay_cli)
target_link_libraries(test_over_nccl PRIVATE nccl_stand_in)
add_dependencies(test_over_nccl assay_over_stand_in)

add_test(NAME install COMMAND ${PROJECT_SOURCE_DIR}/tests/install/install_test.sh ${PROJECT_BINARY_DIR})

if(TARGET assay_python)
  add_test(NAME python COMMAND ${PROJECT_SOURCE_DIR}/tests/python/run.sh ${PROJECT_BINARY_DIR} ${Python_EXECUTABLE})
  set_tests_properties(python PROPERTIES TIMEOUT 900)
endif()

find_program(ASSAY_PYTHON python3)
if(ASSAY_PYTHON)
  add_test(NAME page COMMAND ${ASSAY_PYTHON} -B ${PROJECT_SOURCE_DIR}/tests/page/run.py)
  set_tests_properties(page PROPERTIES ENVIRONMENT ASSAY_BINARY=$<TARGET_FILE:assay> TIMEOUT 900 SKIP_RETURN_CODE 77)
  add_test(NAME machines COMMAND ${ASSAY_PYTHON} -B -m unittest discover -s ${PROJECT_SOURCE_DIR}/tests/machines
    -p *_test.py)
  set_tests_properties(machines PROPERTIES ENVIRONMENT ASSAY_BINARY=$<TARGET_FILE:assay> TIMEOUT 900)
endif()

# assay with MPICH, for the tests under Slurm. Only src/cluster includes mpi.h, so the other libraries are shared: these
# objects come first in the link, and leave nothing to be taken from assay_cluster or its MPI.
find_path(ASSAY_MPICH_INCLUDE mpich/mpi.h)
find_library(ASSAY_MPICH_LIBRARY mpich)
if(ASSAY_MPICH_INCLUDE AND ASSAY_MPICH_LIBRARY)
  assay_glob(sources GLOB_RECURSE src/cluster/*)
  add_library(cluster_mpich OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(cluster_mpich SYSTEM PRIVATE ${ASSAY_MPICH_INCLUDE}/mpich)
  target_compile_definitions(cluster_mpich PRIVATE MPICH_SKIP_MPICXX)
  target_link_libraries(cluster_mpich PRIVATE assay_options assay_device ${ASSAY_NCCL})
  set_target_properties(cluster_mpich PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
  assay_skip_optimisation(cluster_mpich)
  add_executable(assay_mpich EXCLUDE_FROM_ALL src/main.cpp $<TARGET_OBJECTS:cluster_mpich>)
  target_link_libraries(assay_mpich PRIVATE ${ASSAY_MPICH_LIBRARY} assay_cli)
  set_target_properties(assay_mpich PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()

option(ASSAY_SANITIZE "Instrument the parsers and the store, as `make test-sanitize` does" OFF)
if(ASSAY_SANITIZE)
  include(cmake/sanitize.cmake)
endif()

add_custom_target(benchmarks)
assay_glob(sources GLOB benchmarks/*)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE assay_cli)
  add_dependencies(benchmarks bench_${name})
endforeach()
