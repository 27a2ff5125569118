#include "device/profiler_range.hpp"

#ifdef ASSAY_WITH_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace assay::device {
namespace {

#ifdef ASSAY_WITH_CUDA
std::uint64_t start_range(const char* name) { return nvtxRangeStartA(name); }
void end_range(std::uint64_t id) { nvtxRangeEnd(id); }
#else
std::uint64_t start_range(const char* /*name*/) { return 0; }
void end_range(std::uint64_t /*id*/) {}
#endif

}  // namespace

ProfilerRange::ProfilerRange(const char* name) : id_(start_range(name)) {}

ProfilerRange::~ProfilerRange() { end_range(id_); }

}  // namespace assay::device
