# The engine for other programs: libassay.so with assay.h, and the Python package. Both link the program's own objects.
include(CMakePackageConfigHelpers)

set_target_properties(assay_base assay_device assay_chem assay_dataset assay_kernels_dft assay_dft assay_drivers assay_library
  PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

function(assay_bind target)
  target_compile_definitions(${target} PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${target} PRIVATE assay_library)
  target_link_options(${target} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH "${ARGN}" INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

add_library(assay_c SHARED src/c_api/assay.cpp)
assay_bind(assay_c $ORIGIN/assay)
set_target_properties(assay_c PROPERTIES OUTPUT_NAME assay EXPORT_NAME assay SOVERSION 1 PUBLIC_HEADER src/c_api/assay.h)
install(TARGETS assay_c EXPORT assay LIBRARY DESTINATION lib PUBLIC_HEADER DESTINATION include INCLUDES DESTINATION include)
install(EXPORT assay FILE assay-config.cmake NAMESPACE assay:: DESTINATION lib/cmake/assay)
write_basic_package_version_file(assay-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/assay-config-version.cmake DESTINATION lib/cmake/assay)

option(ASSAY_WITH_PYTHON "Build the Python package, for a Python_EXECUTABLE that has nanobind" OFF)
if(NOT ASSAY_WITH_PYTHON)
  return()
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
assay_glob(sources GLOB src/python/*)
nanobind_add_module(assay_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
assay_unite(assay_python "${sources}")
set_target_properties(assay_python PROPERTIES OUTPUT_NAME _core)
# NVIDIA's wheels, which PyTorch installs, come before the toolkit, so that a process holds one cuBLAS.
assay_bind(assay_python $ORIGIN/lib $ORIGIN/../nvidia/cu13/lib $ORIGIN/../nvidia/cublas/lib $ORIGIN/../nvidia/cusolver/lib)

# What a wheel holds.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS assay_python LIBRARY DESTINATION assay ${in_wheel})
install(DIRECTORY src/python/assay DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(FILES ${ASSAY_FETCHED_DISPERSION} DESTINATION assay/lib ${in_wheel})
