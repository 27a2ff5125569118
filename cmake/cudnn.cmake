# cuDNN 9, which the program opens at run time, and the headers of its front end: in .cudnn (see `make cudnn`),
# CUDNN_HOME, the toolkit or the system.
option(ASSAY_WITH_CUDNN "Use cuDNN if it and its front end are found" ON)

function(assay_find_cudnn)
  set(prefixes ${PROJECT_SOURCE_DIR}/.cudnn $ENV{CUDNN_HOME} $ENV{CONDA_PREFIX})
  find_path(ASSAY_CUDNN_INCLUDE cudnn_graph.h HINTS ${prefixes} ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
  find_path(ASSAY_CUDNN_FRONT_END cudnn_frontend.h HINTS ${prefixes} PATH_SUFFIXES include)
  find_library(ASSAY_CUDNN_LIBRARY libcudnn.so.9 HINTS ${prefixes} ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES lib lib64)
  if(NOT ASSAY_WITH_CUDNN OR NOT ASSAY_CUDNN_INCLUDE OR NOT ASSAY_CUDNN_FRONT_END OR NOT ASSAY_CUDNN_LIBRARY)
    message(STATUS "assay: no cuDNN 9 or no front end for it, so convolutions and attention are not fused")
    return()
  endif()
  message(STATUS "assay: cuDNN from ${ASSAY_CUDNN_LIBRARY}")
  set(users kernels/cuda/models/cudnn.cpp kernels/cuda/models/cudnn_loader.cpp)
  set_property(SOURCE ${users} APPEND PROPERTY COMPILE_DEFINITIONS
    "ASSAY_CUDNN_LIBRARY=\"${ASSAY_CUDNN_LIBRARY}\"" CUDNN_FRONTEND_SKIP_JSON_LIB)
  # The front end only describes work, and optimising it would triple its compile time.
  set_property(SOURCE ${users} APPEND PROPERTY COMPILE_OPTIONS
    -O0 -isystem${ASSAY_CUDNN_FRONT_END} -idirafter${ASSAY_CUDNN_INCLUDE})
endfunction()

if(ASSAY_WITH_CUDA)
  assay_find_cudnn()
endif()
