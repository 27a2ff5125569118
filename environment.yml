# All that building and running assay takes, for users without root. docs/installing.md has the commands.
# CUDA 12.9 is the last that compiles for Volta (sm_70); for later cards any version that the driver supports will do.
name: assay
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=13
  - cmake>=3.22
  - make
  - ninja
  - openmpi>=5
  - hdf5=*=nompi*
  - openblas
  - liblapacke
  - libblas=*=*openblas
  - zlib
  - libarchive
  - lmdb
  - libsqlite
  - fmt
  - nlohmann_json
  - libboost-devel
  - libxc-c=*=cpu*
  - gtest
  - simple-dftd3
  - dftd4
  # Without a GPU, leave out the rest (2 GB).
  - cuda-version=12.9
  - cuda-nvcc
  - cuda-cuobjdump
  - cuda-cudart-dev
  - cuda-cudart-static
  - cuda-nvml-dev
  - cuda-nvtx-dev
  - libcublas-dev
  - libcusolver-dev
  - libcusparse-dev
  - libnvjitlink-dev
  - nccl
