# One static library per folder.

# The C++ and CUDA files that match the patterns, less those of the parts that are switched off.
function(assay_glob out mode)
  list(TRANSFORM ARGN APPEND ".cpp" OUTPUT_VARIABLE host)
  list(TRANSFORM ARGN APPEND ".cu" OUTPUT_VARIABLE device)
  file(${mode} files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${host} ${device})
  if(NOT ASSAY_WITH_CUDA)
    list(FILTER files EXCLUDE REGEX "\\.cu$|^kernels/cuda/|^src/cluster/nccl/")
  endif()
  if(NOT ASSAY_WITH_DFT)
    list(FILTER files EXCLUDE REGEX "/(dft|drivers|labelling|library|score)")
  endif()
  set(${out} ${files} PARENT_SCOPE)
endfunction()

# Most of a small file's compile time goes into the standard headers. So that a folder compiles as one file, its files'
# private names must differ. Kernels stay apart, so that their machine code does not depend on this option,
# and so do the calls of NCCL, so that the tests can link others in their place.
option(ASSAY_UNITY "Compile each folder of src/ and tests/ as one file: a faster first build, slower later ones" OFF)

function(assay_unite target sources)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ASSAY_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  list(FILTER sources INCLUDE REGEX "^kernels/|\\.cu$|^src/cluster/(no_)?nccl")
  set_property(SOURCE ${sources} PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

function(assay_add_library name sources)
  if(sources)
    add_library(${name} STATIC ${sources})
    target_link_libraries(${name} PUBLIC assay_options ${ARGN})
    assay_unite(${name} "${sources}")
  else()
    add_library(${name} INTERFACE)
    target_link_libraries(${name} INTERFACE assay_options ${ARGN})
  endif()
endfunction()

# assay_FOLDER: src/FOLDER.
function(assay_library folder)
  assay_glob(sources GLOB_RECURSE src/${folder}/*)
  assay_add_library(assay_${folder} "${sources}" ${ARGN})
endfunction()

# assay_device: src/device and the kernel files that all workloads share.
function(assay_device_library)
  assay_glob(sources GLOB src/device/* src/device/telemetry/* kernels/cpu/* kernels/cuda/* kernels/cuda/on_demand/*)
  list(FILTER sources EXCLUDE REGEX "^src/device/(lu|emulated|sweep|dft|health|models)_")
  assay_add_library(assay_device "${sources}" assay_base)
endfunction()

add_custom_target(kernels)

# assay_kernels_NAME: both backends of one workload, and src/device/NAME_*.cpp, which chooses between them.
function(assay_kernel_library name)
  assay_glob(sources GLOB_RECURSE kernels/cpu/${name}/* kernels/cuda/${name}/* src/device/${name}_*)
  assay_add_library(assay_kernels_${name} "${sources}" assay_device)
  add_dependencies(kernels assay_kernels_${name})
endfunction()

# Hopper's wgmma needs sm_90a, whose code runs on no later card. Those get the PTX of plain sm_90.
function(assay_use_warpgroup_products target)
  if(ASSAY_WITH_CUDA)
    set(architectures ${CMAKE_CUDA_ARCHITECTURES})
    list(TRANSFORM architectures REPLACE "^90-real$" "90a-real")
    list(TRANSFORM architectures REPLACE "^90$" "90a-real;90-virtual")
    set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${architectures}")
  endif()
endfunction()

# Adds SOURCE, which was just written as SOURCE.new.
function(assay_add_generated target source)
  configure_file("${source}.new" "${source}" COPYONLY) # Leaves an unchanged source alone.
  set_source_files_properties("${source}" PROPERTIES COMPILE_OPTIONS -Wno-overlength-strings)
  target_sources(${target} PRIVATE "${source}")
endfunction()
